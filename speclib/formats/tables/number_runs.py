"""The quick way through a wide table: all its numbers parsed as one long column.

A parser's cost for each column outweighs the parsing itself at thousands of columns, and one long column is already
in the order in which scans are held.
"""

import re

import numpy as np
import polars as pl

from speclib.spectra import Floats

_END = -(2**50)


def _as_numbers(run: bytes, separator: str, decimal: str | None) -> Floats | None:
    try:
        column = pl.read_csv(
            run,
            has_header=False,
            schema={"value": pl.Float64},
            separator="\0",
            eol_char=separator,
            quote_char=None,
            null_values="NA" if b"N" in run else None,
            decimal_comma=decimal == "," and separator != ",",
        ).to_series()
    except pl.exceptions.PolarsError:
        return None
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])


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
        stops = [data.rfind(mark, start, max(stop, 0)) for start, stop in zip(starts, stops, strict=True)]
    if (np.array(stops) < firsts).any():
        return None
    runs = [view[first:stop] for first, stop in zip(firsts, stops, strict=True)]
    # Each run is closed by a number that no table holds: in its place after each, it shows that no row is ragged.
    numbers = _as_numbers((b"%s%d%s" % (mark, _END, mark)).join([*runs, b""]), separator, decimal)
    if numbers is None or len(numbers) != len(runs) * (count + 1):
        return None
    rows = numbers.reshape(len(runs), count + 1)
    texts = b"".join([data[stop:first] for stop, first in zip([0, *stops], [*firsts, len(data)], strict=True)])
    return (texts, rows[:, :-1]) if (rows[:, -1] == _END).all() else None
