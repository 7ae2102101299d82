"""What a sheet shows and its values leave out: percent formats, merged cells, and formulas without a result.

The workbook reader gives none of these, so they are looked up in the XML.
"""

import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from speclib.errors import InputError

_BUILT_IN_PERCENT = {"9", "10"}
_MERGED = re.compile(r'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})"')
_FORMULA = re.compile(
    r"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?(?:v|is)\b[^>/]*>([^<]*))?"
)
"""A formula's cell, by its attributes, and its stored result."""


def column_number(letters: str) -> int:
    """0 for A, 26 for AA."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


@dataclass(frozen=True)
class CellFormats:
    """Rows and columns count from 0."""

    percent: dict[int, list[int]] = field(default_factory=dict)
    """By column, the rows."""
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The first row and column of each range, and its last."""

    def apply(self, cells: pl.DataFrame, header: int) -> pl.DataFrame:
        """The cells below the header as the sheet shows them: `12%` for 0.12, and a merged value in all its cells."""
        if not (self.percent or self.merged):
            return cells
        columns = cells.get_columns()
        for column, all_rows in self.percent.items():
            if 0 <= column < cells.width and (rows := [row for row in all_rows if header < row < cells.height]):
                text = columns[column].gather(rows)
                shown = (text.cast(pl.Float64, strict=False) * 100).round_sig_figs(14).cast(pl.String)
                columns[column].scatter(rows, (shown.str.strip_suffix(".0") + "%").fill_null(text))
        filled: dict[int, dict[int, str]] = defaultdict(dict)
        for top, left, bottom, right in self.merged:
            is_title = left == 0 and right > left
            if header < top < cells.height and 0 <= left < cells.width and not is_title:
                rows = list(range(top, min(bottom + 1, cells.height)))
                for column in range(left, min(right + 1, cells.width)):
                    filled[column] |= dict.fromkeys(rows, columns[left][top])
        for column, values in filled.items():
            columns[column].scatter(sorted(values), pl.Series([values[row] for row in sorted(values)], dtype=pl.String))
        return pl.DataFrame(columns)


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(member)).findall(path) if member in archive.namelist() else []


def _percent_styles(archive: zipfile.ZipFile) -> list[str]:
    formats = set(_BUILT_IN_PERCENT)
    for own in _elements(archive, "xl/styles.xml", "{*}numFmts/{*}numFmt"):
        # A percent sign in quotes or after a backslash is only text, and does not scale the value.
        is_percent = "%" in re.sub(r'"[^"]*"|\\.', "", own.get("formatCode", ""))
        (formats.add if is_percent else formats.discard)(own.get("numFmtId", ""))
    styles = _elements(archive, "xl/styles.xml", "{*}cellXfs/{*}xf")
    return [str(number) for number, style in enumerate(styles) if style.get("numFmtId") in formats]


def _sheet_xml(archive: zipfile.ZipFile, name: str) -> str:
    sheets = [
        sheet for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/{*}sheet") if sheet.get("name") == name
    ]
    ids = {value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    for link in _elements(archive, "xl/_rels/workbook.xml.rels", "{*}Relationship"):
        member = posixpath.normpath(posixpath.join("/xl", link.get("Target", ""))).lstrip("/")
        if link.get("Id") in ids and member in archive.namelist():
            return archive.read(member).decode(errors="replace")
    return ""


def _refuse_uncalculated(path: Path, sheet: str, xml: str, to_recalculate: bool) -> None:
    """Scripts write a formula without its result, or with 0 for every result and a request to calculate them."""
    formulas = _FORMULA.findall(xml) if "f>" in xml else []
    placeholders = to_recalculate and all(result in ("", "0") for _, result in formulas)
    # A formula may well give an empty text, and its cell then says that it is text.
    cells = [cell for cell, result in formulas if placeholders or not (result or 't="str"' in cell)]
    if cells:
        first = "".join(re.findall(r'\br="(\w+)"', cells[0]))
        raise InputError(
            f'{path}, sheet "{sheet}": {len(cells):,} formulas, from cell {first} on, have no stored result. Open the '
            "workbook in Excel or LibreOffice, recalculate it (Ctrl+Shift+F9) and save it; or write plain values."
        )


def read_formats(path: Path, sheet: str, skipped: int) -> CellFormats:
    """The formats of a sheet of an xlsx file, whose first `skipped` columns are not counted."""
    with zipfile.ZipFile(path) as archive:
        styles, xml = _percent_styles(archive), _sheet_xml(archive, sheet)
        settings = _elements(archive, "xl/workbook.xml", "{*}calcPr")
    _refuse_uncalculated(path, sheet, xml, any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings))
    percent = defaultdict(list)
    numbers = rf'<(?:\w+:)?c (?=[^>]*\bs="(?:{"|".join(styles)})")(?![^>]*\bt="(?:s|str|inlineStr)")'
    styled = numbers + r'[^>]*?\br="([A-Z]{1,3})(\d{1,7})"'
    for letters, row in re.findall(styled, xml) if styles else ():
        percent[column_number(letters) - skipped].append(int(row) - 1)
    merged = [
        (int(top) - 1, column_number(left) - skipped, int(bottom) - 1, column_number(right) - skipped)
        for left, top, right, bottom in _MERGED.findall(xml.partition("mergeCells")[2])
    ]
    return CellFormats(percent, merged)
