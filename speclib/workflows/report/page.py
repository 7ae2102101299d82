"""An HTML page that needs no script, network or other file. All text is escaped here."""

import base64
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import polars as pl
import vl_convert

from speclib.jsonable import jsonable
from speclib.registry.record import Finding
from speclib.registry.runs import LoggedFinding
from speclib.wording import amount

MOST_ROWS = 100
MOST_LISTED = 30
HEADINGS = {"rmse": "RMSE", "r2": "R²", "r2_within": "R² within groups", "rpiq": "RPIQ", "rpd": "RPD", "sep": "SEP"}
HEADINGS |= {
    "cv_rmse": "cross-validated RMSE",
    "test_rmse": "test RMSE",
    "pretreat": "pre-treatment",
    "select": "selector",
}
STYLE = {
    # The converter lays text out by the widths of Liberation Sans, which are those of Arial.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "padding": {"left": 24, "right": 24, "top": 6, "bottom": 6},
    "legend": {"symbolOpacity": 1},
    "axisX": {"labelSeparation": 8},
    # A reader without those fonts gets a wider one, so labels need room to grow.
    "axisY": {"titlePadding": 14},
    "axisQuantitative": {
        "labelExpr": "datum.value && abs(datum.value) < 1e-4 ? format(datum.value, '.6~e') : datum.label"
    },
}
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 52rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }}
h1 {{ line-height: 1.2; margin-bottom: .3rem }} h2 {{ margin-top: 2.2rem; border-bottom: 1px solid #ddd }}
h2, h3 {{ break-after: avoid }} figure, .table, .warning {{ break-inside: avoid }}
.answer {{ font-size: 1.15rem }} .small, figcaption {{ font-size: 14px; color: #555 }}
.warning {{ border: 2px solid #d55e00; padding: .6rem .9rem; font-weight: 600 }}
.table {{ overflow-x: auto; margin: 1rem 0 }} table {{ border-collapse: collapse; font-size: 14px }}
th, td {{ padding: .25rem .9rem .25rem 0; border-bottom: 1px solid #e4e4e4; text-align: left; vertical-align: top }}
th {{ vertical-align: bottom }} .number {{ text-align: right }} td.number {{ white-space: nowrap }}
figure {{ margin: 1.6rem 0 }} img {{ max-width: 100% }}
pre {{ background: #f6f6f6; padding: 1rem; font-size: 12px; white-space: pre-wrap }}
@page {{ margin: 18mm }}
@media print {{ body {{ font-size: 10.5pt; margin: 0; padding: 0 }} img {{ max-height: 220mm }}
  .answer {{ font-size: 12pt }} pre {{ font-size: 7.5pt }}
  table, .small, figcaption {{ font-size: 8.5pt }} .table {{ overflow: visible }} th, td {{ padding-right: .5rem }} }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def _cell(value: Any) -> str:
    if isinstance(value, list):
        # Between commas, 1,330 would read as two numbers.
        items = [f"{item:g}" if isinstance(item, float) else _cell(item) for item in value[:MOST_LISTED]]
        return ", ".join([*items, "..."] if len(value) > MOST_LISTED else items)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if value != value else amount(round(value, 12) + 0.0)
    return "" if value is None else str(value)


def _tag(name: str, text: Any, kind: str = "") -> str:
    return f"<{name}{f' class={kind}' if kind else ''}>{escape(str(text))}</{name}>"


@dataclass(frozen=True, eq=False)
class Figure:
    """A Vega-Lite chart, with the table behind it."""

    name: str
    specification: dict[str, Any]
    data: pl.DataFrame

    @cached_property
    def svg(self) -> bytes:
        return vl_convert.vegalite_to_svg(self.specification, config=STYLE, allowed_base_urls=[]).encode()

    def pdf(self) -> bytes:
        return vl_convert.vegalite_to_pdf(self.specification, config=STYLE, allowed_base_urls=[])


def _figure_html(figure: Figure, title: str, caption: str) -> str:
    source = f"data:image/svg+xml;base64,{base64.b64encode(figure.svg).decode()}"
    return f'<figure><img alt="{escape(title)}" src="{source}"><figcaption>{caption}</figcaption></figure>'


@dataclass(eq=False)
class Page:
    """Its figures are drawn on a thread of their own, while the rest is worked out."""

    title: str
    parts: list[str | Future[str]] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    _drawing: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def heading(self, text: str, level: int = 2) -> None:
        self.parts.append(_tag(f"h{level}", text))

    def text(self, *paragraphs: str, kind: str = "") -> None:
        """`kind` is `answer`, `warning` or `small`."""
        self.parts += [_tag("p", line, kind) for text in paragraphs for line in text.splitlines() if line]

    def code(self, text: str) -> None:
        self.parts.append(_tag("pre", text))

    def table(self, rows: Sequence[Mapping[str, Any]], total: int | None = None) -> None:
        """The first rows, without the columns that they leave empty."""
        shown, total = rows[:MOST_ROWS], total or len(rows)
        keys = [key for key in dict.fromkeys(k for row in shown for k in row) if any(_cell(r.get(key)) for r in shown)]
        kinds = {key: "number" if any(type(r.get(key)) in (int, float) for r in shown) else "" for key in keys}
        head = "".join(_tag("th", HEADINGS.get(key, key.replace("_", " ")), kinds[key]) for key in keys)
        body = "".join(f"<tr>{''.join(_tag('td', _cell(r.get(key)), kinds[key]) for key in keys)}</tr>" for r in shown)
        if shown:
            self.parts.append(f"<div class=table><table><thead><tr>{head}</tr></thead>{body}</table></div>")
        if total > len(shown):
            self.text(f"The first {len(shown)} of {total:,} rows.", kind="small")

    def figure(self, finding: Finding | LoggedFinding) -> None:
        """A finding's chart, numbered, with its title and text as the caption."""
        assert finding.chart is not None
        chart = finding.chart if isinstance(finding.chart, dict) else jsonable(finding.chart.to_dict(validate=False))
        data = finding.table
        if data is None:
            data = pl.DataFrame(max(chart.get("datasets", {}).values(), key=len, default=[]), infer_schema_length=None)
        self.figures.append(figure := Figure(f"{len(self.figures) + 1:02}-{finding.name}", chart, data))
        title = finding.title if finding.title.endswith("?") else f"{finding.title}."
        caption = f"{_tag('strong', f'Figure {len(self.figures)}. {title}')} {escape(finding.text)}"
        self.parts.append(self._drawing.submit(_figure_html, figure, finding.title, caption))

    def html(self) -> str:
        body = "\n".join(part if isinstance(part, str) else part.result() for part in self.parts)
        return PAGE.format(title=escape(self.title), body=body)
