"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from speclib.errors import InputError
from speclib.formats.tables.dittos import quoted_dittos, swallowed_rows
from speclib.formats.tables.header import (
    COMMENT_MARKS,
    HEAD_ROWS,
    column_names,
    find_header,
    is_number,
    is_remark,
    tidied,
)
from speclib.formats.tables.number_runs import split_numbers
from speclib.formats.tables.numbers import decimal_marks
from speclib.formats.tables.table import JOINT, Row, Table, TableFile
from speclib.formats.text import line_blocks
from speclib.parallel import read_ahead
from speclib.spectra import Floats, Ints

SEPARATORS = "\t;,| "
HEAD_BYTES = 100_000
SMALL_BYTES = 1_000_000
_CLOSING = re.compile(r"(?i)>>>|\*\*\*|\W*end(?: of |\W*$)")


def _records(path: Path, lines: Iterable[str], separator: str, before: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its last line."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    try:
        for cells in reader:
            yield before + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {before + reader.line_num}: {error}. Look for an unclosed quote.") from None


def _lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(), newline="").readlines()


def _count_lines(data: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`."""
    parts = np.array_split(np.frombuffer(data, np.uint8), len(data) // 2**21 + 1)
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts) or data.count(b"\r")


def _numbers_parted(lines: Sequence[str], separator: str) -> int:
    """How many numbers the separator sets side by side, in lines that hold little else."""
    count = 0
    for line in lines:
        if separator in line:
            cells = [cell for part in line[:1000].split(separator) if (cell := part.strip())]
            numbers = sum(map(is_number, cells))
            count += numbers if numbers >= max(2, 0.8 * len(cells)) else 0
    return count


def _separator(lines: Sequence[str]) -> str:
    """The separator of a block of numbers, or else the one that cuts the most lines into equally many cells.

    Spaces count only if nothing else does.
    """
    bare = [line.strip("\r\n ") for line in re.sub(r'"[^"]*"', "q", "".join(lines)).splitlines() if line.strip()]
    # Semicolons and tabs go before commas, which may be decimal, and those before spaces, which may be padding.
    for separator in SEPARATORS:
        if _numbers_parted(bare[-30:], separator) >= 24:
            return separator

    def agreement(separator: str) -> tuple[bool, int]:
        counts = Counter(len(line.split()) - 1 if separator == " " else line.count(separator) for line in bare)
        agreeing = max((lines for count, lines in counts.items() if count), default=0)
        if separator == " ":
            return False, agreeing if agreeing >= len(bare) - 1 > 1 else -1
        # Decimal commas are in every line but the header.
        return agreeing > len(bare) / 2, agreeing + (separator != "," and agreeing > 1)

    return max(SEPARATORS, key=agreement)


@dataclass(frozen=True)
class _Dialect:
    path: Path
    separator: str
    decimal: str | None
    names: list[str]

    def _cells(self, data: bytes, names: list[str]) -> pl.DataFrame | None:
        """The block as text, if each line is one full row."""
        try:
            parsed = pa.csv.read_csv(
                pa.BufferReader(data),
                pa.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
                pa.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        frame = pl.DataFrame(parsed)
        odd = frame.select(pl.any_horizontal(pl.all().str.contains('\n|^ +"')).any()).item()
        return None if odd else frame

    def plain(self, data: bytes, before: int, numeric: Sequence[str]) -> Table | None:
        """The block, if its bands are plain numbers side by side: the usual case, and the quick one."""
        first = self.names.index(numeric[0])
        others = self.names[:first] + self.names[first + len(numeric) :]
        if self.names[first : first + len(numeric)] != list(numeric):
            return None
        parts = split_numbers(data, self.separator, self.decimal, first, len(numeric), len(others) - first)
        frame = parts and self._cells(parts[0], [*self.names[: first + 1], *others[first:]])
        if parts is None or frame is None or len(frame) != len(parts[1]):
            return None
        return self._table(frame.drop(numeric[0]), before + 1 + np.arange(len(frame)), parts[1])

    def _table(self, frame: pl.DataFrame, rows: Ints, values: Floats | None = None) -> Table:
        return tidied(Table(self.path, frame, rows, self.decimal, values), guarded=True)

    def read(self, data: bytes, before: int, numeric: Sequence[str]) -> Table:
        """The rows of a block that has `before` lines above it, by the quickest way that fits it."""
        ends_in_ditto = data[-10:].rstrip(b" ").endswith(f'{self.separator}"'.encode())
        if self.separator != " " and not ends_in_ditto:
            if numeric and (table := self.plain(data, before, numeric)) is not None:
                return table
            if (frame := self._cells(data, self.names)) is not None:
                return self._table(frame, before + 1 + np.arange(len(frame))).with_values(numeric)
        return self.irregular(_lines(data), before, numeric)

    def irregular(self, lines: list[str], before: int, numeric: Sequence[str]) -> Table:
        """The block, row by row, so that whatever is wrong can be named."""
        width, numbers, rows = len(self.names), [], []
        lines = quoted_dittos(lines, self.separator, width)
        needed = self.names.index(numeric[-1]) + 1 if numeric else 0
        previous = before
        for number, cells in _records(self.path, lines, self.separator, before):
            own, previous = lines[previous - before : number - before], number
            unfinished = number == before + len(lines) and not lines[-1].endswith(("\n", "\r"))
            remark = cells and len(cells) < width and (is_remark(cells) or _CLOSING.match(cells[0]))
            if remark or not any(map(str.strip, cells)):
                continue
            short = len(cells) < (width if unfinished or self.separator == " " else needed)
            if short or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{self.path}, row {number} has {len(cells)} cells, but the header has {width}. "
                    + ("Is the file cut short? Complete or delete the row." if short else "Check its separators.")
                )
            if len(own) > 1 and swallowed_rows(own, cells, self.separator):
                raise InputError(
                    f'{self.path}: a lone " in row {number - len(own) + 1} opens a quote that takes in the next row. '
                    "Close it, or write out what it stands for."
                )
            if cells[-1].endswith(("\n", "\r")) and number == before + len(lines) and lines[-1].count('"') == 0:
                raise InputError(f"{self.path}: a quote opened before row {number} is never closed. Close it.")
            numbers.append(number)
            rows.append(cells[:width] + [""] * (width - len(cells)))
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.names, pl.String), orient="row")
        return self._table(frame, np.array(numbers, dtype=int)).with_values(numeric)


def _numbered_pieces(path: Path) -> Iterator[tuple[list[str], int]]:
    """The lines of each piece of a file, with the count of lines before it."""
    before = 0
    for piece in line_blocks(path):
        yield (lines := _lines(piece)), before
        before += len(lines)


def _number_lines(lines: list[str], separator: str) -> list[str]:
    """The lines with JOINT between their cells, if each holds as many plain numbers and nothing else."""
    text = "".join(lines).replace("\r\n", "\n").rstrip("\n")
    if " " in text:
        text = "\n".join([line.strip(" ") for line in text.split("\n")])
        text = re.sub(" +", " ", text) if separator == " " else text.replace(f"{separator} ", separator)
    text = text.replace(separator, JOINT)
    others = text.partition("\n")[0].count(JOINT)
    row = rf"\d++(?:[.,]\d++)?+(?:{JOINT}[-+\d.,eE]++){{{others}}}"
    return text.split("\n") if re.fullmatch(rf"(?a){row}(?:\n{row})*+", text) else []


def open_delimited(path: Path, decimal: str | None) -> TableFile:
    pieces = line_blocks(path)
    first = next(pieces, b"")
    lines = list(islice(io.TextIOWrapper(io.BytesIO(first), "utf-8", newline=""), HEAD_ROWS))
    within = sum(size <= HEAD_BYTES for size in accumulate(map(len, lines)))
    lines = lines[: max(8, within + 4)]
    separator = _separator(lines)
    records = list(_records(path, lines, separator))
    found = find_header(path, [cells for _, cells in records])
    index, header, header_line = found.last_row, found.cells, records[found.last_row][0]
    body = [cells for _, cells in records[index + 1 :] if len(cells) > 1]
    if body and all(len(cells) == len(header) + 1 for cells in body):
        # R leaves the column of row names out of the header; other programs end each row with a separator.
        header = ["", *header] if any(cells[-1].strip() for cells in body) else [*header, ""]
    elif separator == " " and body and header[0] in COMMENT_MARKS and len(header) == len(body[-1]) + 1:
        header = header[1:]
    if decimal is None:
        marks = decimal_marks(pl.Series(list(islice(chain(*body), 5000)), dtype=pl.String).str.strip_chars())
        decimal = marks if len(marks) == 1 else None
    dialect = _Dialect(path, separator, decimal, column_names(path, header))
    unread = [chain([first], pieces)]
    all_lines = _lines(first) if len(first) == path.stat().st_size <= SMALL_BYTES else []

    def below_header() -> Iterator[tuple[bytes, int]]:
        skip, before = len("".join(lines[:header_line]).encode()), header_line
        for piece in unread.pop() if unread else line_blocks(path):
            data, skip = piece[skip:], 0
            ends_blank = data.endswith((b"\n\n", b"\n\r\n"))
            yield data.rstrip(b"\r\n") + b"\n" if ends_blank else data, before
            before += _count_lines(data)

    def blocks(numeric: Sequence[str]) -> Iterator[Table]:
        return read_ahead(lambda piece: dialect.read(*piece, numeric), below_header())

    def rows() -> Iterator[Row]:
        widths, ended = (0, 0), True
        for piece_lines, before in [(all_lines, 0)] if all_lines else _numbered_pieces(path):
            for number, cells in _records(path, piece_lines, separator, before):
                widths = widths[1], len(cells)
                yield number, header if number == records[found.row][0] else cells
            ended = piece_lines[-1].endswith(("\n", "\r"))
        if not ended and widths[1] < widths[0] and cells and is_number(cells[0].strip()):
            raise InputError(f"{path}, row {number} has too few cells. Is the file cut short? Complete or delete it.")

    return TableFile(
        path,
        dialect.names,
        blocks,
        rows,
        units=dict(zip(dialect.names, found.units, strict=False)),
        above=[cells for _, cells in records[: found.row]],
        axis_unit=found.axis_unit,
        decimal=decimal,
        numbers_from=lambda row: _number_lines(all_lines[row - 1 :], separator),
    )
