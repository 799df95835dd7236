"""Rename reports/matrix for the time at which it was last changed."""

import time
from pathlib import Path

matrix = Path("reports", "matrix")
if matrix.exists():
    changed = time.strftime("%Y%m%d-%H%M%S", time.localtime(matrix.stat().st_mtime))
    print(f"The earlier matrix is now {matrix.rename(f'{matrix}-{changed}')}")
