"""The quick way through a wide table: all its numbers parsed as one long column.

A parser's cost for each column outweighs the parsing itself at thousands of columns, and one long column is already
in the order in which scans are held.
"""

import re

import numpy as np
import polars as pl

from speclib.spectra import Floats

_END = -(2**50)
_MISSING_WORDS = ["NA", "#N/A", "N/A", "n/a", "#DIV/0!", "#VALUE!", "null", "NULL"]


def _as_rows(runs: list[memoryview], count: int, separator: str, decimal: str | None, as_excel: bool) -> Floats | None:
    """Runs of `count` numbers each. `as_excel` allows quotes and more words for a missing value, which is slower."""
    # Each run is closed by a number that no table holds: in its place after each, it shows that no row is ragged.
    joined = f"{separator}{_END}{separator}".encode().join([*runs, b""])
    try:
        column = pl.read_csv(
            joined,
            has_header=False,
            schema={"value": pl.Float64},
            separator="\0",
            eol_char=separator,
            quote_char='"' if as_excel else None,
            null_values=_MISSING_WORDS if as_excel else "NA" if b"N" in joined else None,
            decimal_comma=decimal == "," and separator != ",",
        ).to_series()
    except pl.exceptions.PolarsError:
        return None
    if len(column) != len(runs) * (count + 1):
        return None
    rows = np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()]).reshape(len(runs), count + 1)
    return rows[:, :-1] if (rows[:, -1] == _END).all() else None


def _before_last_cell(data: bytes, mark: bytes, start: int, stop: int) -> int:
    """The place of the separator before the cell that ends at `stop`; -1 if the line from `start` has none."""
    if stop > start and data[stop - 1] == ord('"') and (place := data.rfind(mark + b'"', start, stop - 1)) >= 0:
        return place
    return data.rfind(mark, start, max(stop, 0))


def split_numbers(
    data: bytes, separator: str, decimal: str | None, before: int, count: int, after: int
) -> tuple[bytes, Floats] | None:
    """The lines with one empty cell in place of `count` numbers, and those as rows x count.

    None unless every line has `before` cells, then the plain or missing numbers, then `after` cells.
    """
    if not data:
        return None
    data = data if data.endswith(b"\n") else data + b"\n"
    mark, view = separator.encode(), memoryview(data)
    leading = re.compile(rb'(?:(?:"[^"\n]*")*+[^\n"%s]*+%s){%d}' % (re.escape(mark), re.escape(mark), before))
    starts, start = [], 0
    while start < len(data):
        starts.append(start)
        start = data.index(b"\n", start) + 1
    firsts = [cells.end() for start in starts if (cells := leading.match(data, start))]
    if len(firsts) < len(starts):
        return None
    ends = np.array([*starts[1:], len(data)]) - 1
    stops = (ends - (np.frombuffer(data, np.uint8)[ends - 1] == ord("\r"))).tolist()
    for _ in range(after):
        stops = [_before_last_cell(data, mark, *line) for line in zip(starts, stops, strict=True)]
    if (np.array(stops) < firsts).any():
        return None
    runs = [view[first:stop] for first, stop in zip(firsts, stops, strict=True)]
    if (rows := _as_rows(runs, count, separator, decimal, as_excel=False)) is None:
        rows = _as_rows(runs, count, separator, decimal, as_excel=True)
        # A line of such words alone would pass for an empty one, and be left out.
        if rows is None or np.isnan(rows).all(axis=1).any():
            return None
    return b"".join([data[stop:first] for stop, first in zip([0, *stops], [*firsts, len(data)], strict=True)]), rows
