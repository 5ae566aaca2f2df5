"""A report for the terminal, as Markdown, and as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import rich.box
import rich.console
import rich.table
from matplotlib.figure import Figure
from rich.text import Text

from varselect.errors import printable
from varselect.report.tables import Table
from varselect.runtime import markdown as md
from varselect.runtime.files import write_json, write_text

_STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "varselect",
}


class Page(NamedTuple):
    definitions: str
    tables: list[Table]
    plots: Mapping[str, Callable[[Figure], object]]  # By caption.
    models: Sequence[str] = ()  # Rows to highlight.


def write_report(folder: Path, content: Mapping[str, Any], page: Page) -> None:
    write_text(folder / "report.md", _markdown(page))
    write_text(folder / "report.html", _html(page))
    write_json(folder / "report.json", content)


def print_tables(tables: Sequence[Table]) -> None:
    console = rich.console.Console()
    for table in tables:
        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
        grid.add_column(table.header[0], overflow="fold")
        for heading in table.header[1:]:
            grid.add_column(heading, justify="right", no_wrap=True)
        for row in table.rows:
            grid.add_row(*map(Text, map(printable, row)))
        note = Text(printable(table.note))
        console.print(Text(table.title, style="bold"), note, grid, sep="\n")


def _markdown(page: Page) -> str:
    blocks = ["# varselect report\n", f"{page.definitions}\n"]
    for table in page.tables:
        blocks += [f"## {table.title}\n", *([f"{md.escape(table.note)}\n"] if table.note else [])]
        blocks.append(md.table(table.header, table.rows))
    return "\n".join(blocks)


def _html(page: Page) -> str:
    loader = jinja2.PackageLoader("varselect.report", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, finalize=printable)
    images = {
        caption: base64.b64encode(_svg(draw)).decode() for caption, draw in page.plots.items()
    }
    return pages.get_template("page.html").render(page._asdict() | {"plots": images})


def _svg(draw: Callable[[Figure], object]) -> bytes:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, image = Figure((5.4, 3.2), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
