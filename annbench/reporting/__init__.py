"""What people read: the final table, the HTML and Markdown reports, and comparisons."""

from annbench.reporting.comparison import Comparison, compare
from annbench.reporting.files import rebuild_reports, write_reports
from annbench.reporting.terminal import print_comparison, print_summary, print_table, say

__all__ = [
    "Comparison",
    "compare",
    "print_comparison",
    "print_summary",
    "print_table",
    "rebuild_reports",
    "say",
    "write_reports",
]
