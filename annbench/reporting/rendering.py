"""A document as HTML, Markdown and pictures."""

import html
import re
from importlib.metadata import version

import jinja2
import vl_convert

from annbench._util.cache_entries import read_entry, write_entry
from annbench._util.terminal import printable
from annbench.reporting.choice import page_data
from annbench.reporting.comparison import Comparison
from annbench.reporting.document import Document
from annbench.reporting.ranking import HEADLINE_RECALL
from annbench.reporting.sections import Chart, Finding, Section

PICTURE_WIDTH = 620

# Marks that start formatting, then those that make a bare address into a link.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|@|:(?=//)|(?<=www)\.", re.I)


def markdown_text(text: str) -> str:
    """For use within a line: templates never start one with text from a user."""
    return html.escape(_MARKDOWN_MARKS.sub(r"\\\g<0>", printable(text)), quote=False)


def as_html(document: Document) -> str:
    data = {
        "specs": [chart.spec for chart in document.charts],
        "arenas": list(map(page_data, document.choices)),
    }
    return _render(
        "report.html", document=document, data=data, vega=_vega(), recall=HEADLINE_RECALL
    )


def as_markdown(document: Document) -> str:
    return _render("report.md", document=document, sections=document.sections)


def as_pictures(chart: Chart) -> dict[str, bytes | str]:
    """By suffix."""
    title = {
        "text": chart.title,
        "subtitle": printable(chart.about),
        "anchor": "start",
        "fontSize": 15,
        "subtitleFontSize": 12,
        "limit": PICTURE_WIDTH + 200,
    }
    spec = chart.spec | {"width": PICTURE_WIDTH, "title": title, "padding": 12}
    drawing = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return {"svg": drawing, "png": vl_convert.svg_to_png(drawing, scale=1.5)}


def comparison_markdown(comparison: Comparison) -> str:
    """For a pull request."""
    section = Section(
        "annbench",
        [Finding(comparison.summary, " ".join(comparison.notes))],
        tables=[comparison.table()],
    )
    return _render("sections.md", sections=[section]).lstrip()


def _vega() -> str:
    """The chart library as one script. Bundling it takes two seconds, so it is cached."""
    name = f"vega-{version('vl-convert-python')}"
    if not (script := read_entry("reports", name)):
        script = vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
        write_entry("reports", name, script)
    return script.decode()


def _render(template: str, **context: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"markdown": markdown_text, "printable": printable}
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return environment.get_template(template).render(context)
