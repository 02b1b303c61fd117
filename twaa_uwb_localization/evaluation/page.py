"""One self-contained HTML page of headings, tables and figures. It loads nothing and runs no script."""

import warnings
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from twaa_uwb_localization.errors import printable
from twaa_uwb_localization.evaluation.table import Table
from twaa_uwb_localization.files.atomic import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
INK, GREY = "#1c2430", "#8a94a3"

STYLE: Any = {
    "axes.edgecolor": "#c5ccd6",
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9,
    "grid.color": "#e9edf2",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "svg.hashsalt": "report",  # the same input gives the same file
    "text.color": INK,
    "text.parse_math": False,  # a $ in a user's id is not TeX
    "text.usetex": False,
    "xtick.color": "#5b6675",
    "ytick.color": "#5b6675",
}

_CSS = """
body { margin: 0; background: #f4f6f9; color: #1c2430; font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1040px; margin: 0 auto; padding: 32px 20px 64px; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 28px }
h2 { margin: 40px 0 12px; font-size: 20px }
.quiet, figcaption, dt, th { color: #5b6675 }
.quiet { margin: 4px 0 20px }
.notice { padding: 10px 14px; border-left: 4px solid #e69f00; background: #fff7e3 }
figure, .table, dl div { background: #fff; border: 1px solid #dfe4eb; border-radius: 8px }
figure { margin: 14px 0; padding: 14px; break-inside: avoid }
figure img { display: block; width: 100% }
figcaption { margin-top: 8px; font-size: 13px }
dl { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 12px; margin: 14px 0 }
dl div { padding: 12px 16px }
dt { font-size: 13px }
dd { margin: 0; font-size: 24px; font-weight: 600 }
.table { margin: 14px 0; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 7px 12px; text-align: right; overflow-wrap: normal }
th { font-size: 13px; font-weight: 600; vertical-align: bottom }
td { border-top: 1px solid #edf0f4; white-space: nowrap }
.name { text-align: left }
"""


class Page:
    """Every text given is shown as text, never as markup."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>", f'<p class="quiet">{escape(subtitle)}</p>']

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def notice(self, text: str) -> None:
        self._parts.append(f'<p class="notice">{escape(text)}</p>')

    def tiles(self, figures: Iterable[tuple[str, str]]) -> None:
        """Headline figures, each a label and a value."""
        tiles = (f"<div><dt>{escape(label)}</dt><dd>{escape(value)}</dd></div>" for label, value in figures)
        self._parts.append(f"<dl>{''.join(tiles)}</dl>")

    def table(self, table: Table) -> None:
        def row(cells: Iterable[str], tag: str) -> str:
            kinds = ("name" if place < table.labels else "number" for place in range(len(table.header)))
            pairs = zip(kinds, cells, strict=True)
            return (
                "<tr>"
                + "".join(f'<{tag} class="{kind}">{escape(cell)}</{tag}>' for kind, cell in pairs)
                + "</tr>"
            )

        rows = [row(table.header, "th"), *(row(cells, "td") for cells in table.rows)]
        self._parts.append(f'<div class="table"><table>{"".join(rows)}</table></div>')

    @contextmanager
    def figure(self, caption: str, height: float = 3.4) -> Iterator[Figure]:
        """Yield a figure as wide as the page and `height` inches tall, to draw on inside the block."""
        image = BytesIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
            figure = Figure(figsize=(10, height), layout="constrained")
            yield figure
            figure.savefig(image, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
        source, text = "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode(), escape(caption)
        self._parts.append(
            f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
        )

    def write(self, path: Path, rerun: bool = False) -> None:
        """With `rerun`, an earlier page of ours with this title is replaced, and not set aside."""
        lines = [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">'
            f'<meta name="generator" content="twaa-uwb"><title>{self._title}</title>',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<style>{_CSS}</style></head><body><main>",
            *self._parts,
            "</main></body></html>\n",
        ]
        with replacing(path, rerun) as scratch:
            scratch.write_text(printable("\n".join(lines)), encoding="utf-8", errors="replace")
