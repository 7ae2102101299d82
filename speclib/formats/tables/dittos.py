"""Ditto marks, which stand for the cell above."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from speclib.formats.tables.table import Table

_MARK = r"""(?:["“”„″〃]{1,2}|['\u2018’\u2032]{1,2}|,,)"""
"""A spreadsheet keeps one of two typed apostrophes."""
DITTO = rf"(?i)^(?:[-–—] ?)?(?:{_MARK}|ditt?o\.?|do\.|idem|(?:same )?as above)(?: ?[-–—])?$|^-do-$"
PARTLY_DITTO = r"""^(?:["“”〃]|'') +[^"“”']+$"""
REMARKS = re.compile(r"(?i)(?:note|comment|remark)s?")
"""Columns of prose, which stay as they were typed."""
_EITHER = f"{DITTO}|{PARTLY_DITTO}"


def without_dittos(blocks: Iterable[Table]) -> Iterator[Table]:
    """The blocks of one table, with the cell above in the place of each ditto mark."""
    above = None
    for table in blocks:
        # speclib's own exports hold what was stored, to the letter.
        if table.columns and len(table) and "grid_id" not in table.columns:
            if pl.concat(table.frame.get_columns()).str.contains(_EITHER).any():
                table = replace(table, frame=pl.DataFrame([_filled(table, name, above) for name in table.columns]))
            above = table.frame.tail(1)
        yield table


def _filled(table: Table, column: str, above: pl.DataFrame | None) -> pl.Series:
    cells = table.frame[column]
    if REMARKS.fullmatch(column):
        return cells
    table.refuse(column, cells.str.contains(PARTLY_DITTO), "has a ditto mark for a part of its text. Write it out.")
    marked = cells.str.contains(DITTO).fill_null(False)
    filled = cells.fill_null("").set(marked, None).forward_fill()
    filled = filled.fill_null((None if above is None else above[column][0]) or "").replace("", None)
    table.refuse(column, marked & filled.is_null(), "is a ditto mark with nothing to repeat. Write the value out.")
    return filled


def quoted_dittos(lines: list[str], separator: str, width: int) -> list[str]:
    """Lines of text in which a bare `"` is a cell, and would otherwise open a quote that swallows the next row."""
    with_quotes = [line for line in lines if '"' in line]
    if not with_quotes or any(line.count(separator) != width - 1 for line in with_quotes):
        return lines
    bare = re.compile(rf'(?<![^{separator}]) *" *(?![^{separator}\r\n])')
    if any('"' in bare.sub("", line) for line in with_quotes):
        return lines
    return [bare.sub('""""', line) for line in lines]


def swallowed_rows(lines: Sequence[str], cells: Sequence[str], separator: str) -> bool:
    """Whether the lines of one record were rows of their own, until a stray `"` joined them."""
    if len(cells) > 2 and all(line.count(separator) == len(cells) - 1 for line in lines):
        return True
    # Such a cell is all that lay between two bare marks.
    return any(
        "\n" in cell and (cell[0] == separator or (cell[0] in "\r\n" and cell[-1] == separator)) for cell in cells
    )
