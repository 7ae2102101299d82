"""The one way to find spectra that run down a file: rows of numbers beside an axis, whatever stands around them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.layouts.layout import LayoutHints
from speclib.formats.layouts.makers import AXIS, INDEX, role_of
from speclib.formats.limits import MAX_CELLS, check_limit
from speclib.formats.tables.bands import LEAST_BANDS, band_number, in_nanometres
from speclib.formats.tables.header import is_number, is_remark, is_row_of_units
from speclib.formats.tables.numbers import is_missing
from speclib.formats.tables.table import JOINT, Row, TableFile, find_column, plain_name

LEAST_UNNAMED_BANDS = 20
"""Without a heading that says so, fewer rows are not taken for a spectrum."""
_NO_LABEL = re.compile(r"|w|x|[vx]1|unnamed\d+|\d+(?:e\d+)?")
_ID_LABEL = re.compile(r".*(?:id|no|number|code)|sample|plot|plant|vine|tree|leaf|row|year|day|doy|time\w*|.*shift.*")


@dataclass
class NumberBlock:
    above: list[list[str]]
    """The rows between the block and the start of the file, or the block before."""
    broken_at: int = 0
    """The number of the row that ended the block before."""
    rows: list[int] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Each row's cells in one string, which takes far less memory than a list."""
    has_footer: bool = False

    def cells(self, names: Sequence[str]) -> pl.DataFrame:
        fields = pl.col("line").str.split_exact(JOINT, len(names) - 1).struct.rename_fields(names)
        return pl.DataFrame({"line": self.lines}).select(fields.struct.unnest())


def filled_rows(rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with trimmed cells and without the empty cells at their ends."""
    for number, given in rows:
        cells = list(map(str.strip, given))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _number_in(cells: Sequence[str], column: int) -> float | None:
    return band_number(cells[column]) if column < len(cells) else None


def _numbers(rows: Sequence[list[str]], column: int) -> np.ndarray:
    """The numbers in a column, down to the first cell that is none."""
    numbers = np.array([_number_in(cells, column) for cells in rows], float)
    return numbers[: np.isnan(np.r_[numbers, np.nan]).argmax()]


def _is_axis(numbers: np.ndarray) -> bool:
    return in_nanometres(numbers) is not None and len(set(numbers)) > 0.7 * len(numbers)


def is_counter(numbers: np.ndarray) -> bool:
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _under_heading(head: list[list[str]]) -> tuple[int, int] | None:
    """Wavelengths under a heading that says so. Rows of units or fields may stand between."""
    for row, cells in enumerate(head[:200]):
        headings = [(role_of(cell), column) for column, cell in enumerate(cells[:50]) if not is_number(cell)]
        for role, column in sorted((role, column) for role, column in headings if role in (AXIS, INDEX)):
            start = next((at for at in range(row + 1, len(head)) if _number_in(head[at], column) is not None), 0)
            named = role == AXIS or plain_name(cells[column]) == "band"
            if start and named and len(head[start]) > 1 and _is_axis(_numbers(head[start : start + 100], column)):
                return start, column
    return None


def _are_smooth(rows: list[list[str]], column: int) -> bool:
    """Whether most columns after the axis change little from row to row, as spectra do and lab values do not."""
    columns = [[cell.replace(",", ".") for cell in cells[column + 1 : column + 9]] for cells in rows]
    text = pl.DataFrame([cells for cells in columns if len(cells) == len(columns[0])], orient="row")
    values = np.nan_to_num(text.cast(pl.Float64, strict=False).to_numpy())
    spread = np.ptp(np.percentile(values, [5, 95], axis=0), axis=0)
    return bool(np.mean(np.median(np.abs(np.diff(values, axis=0)), axis=0) < 0.12 * spread) > 0.5)


def _is_bare_band(cell: str) -> bool:
    """`550`, or `550nm`, or R's `X550`."""
    return is_number(cell) or bool(re.fullmatch(r"X[\d.]+|[\d.]+ ?nm", cell))


def is_row_of_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:50] if cell]
    return bool(filled) and _is_bare_band(filled[0]) and sum(map(is_number, filled)) >= len(filled) / 2


def first_filled(cells: Sequence[str]) -> int:
    return next(column for column, cell in enumerate(cells) if cell)


def _without_heading(head: list[list[str]], hints: LayoutHints) -> tuple[int, int] | None:
    """The first long run of numbers, if its first column is in order and nothing makes it a lab sheet."""
    start, least = 0, LEAST_BANDS if hints.axis else LEAST_UNNAMED_BANDS
    for numeric, group in groupby(head, lambda cells: len(cells) > 1 and is_row_of_numbers(cells)):
        rows = list(group)
        if numeric and len(rows) >= least:
            break
        start += len(rows)
    else:
        return None
    column = first_filled(rows[-1])
    if not _is_bare_band(rows[0][column] if column < len(rows[0]) else ""):  # a header of numbers, as pandas writes it
        start, rows = start + 1, rows[1:]
    if is_counter(_numbers(rows, column)) and len(rows[0]) > column + 2:
        column += 1
    numbers = _numbers(rows, column)
    rising = (np.diff(numbers) > 0).mean() if len(numbers) >= least else 0.5
    if not _is_axis(numbers) or 0.1 < rising < 0.9:
        return None
    above = [cells for cells in head[:start] if not is_row_of_units(cells)]
    header = above[-1] if above and len(above[-1]) == len(rows[0]) else None
    if header is None:
        return start, column
    label = plain_name(header[column])
    if _ID_LABEL.fullmatch(label) or any(find_column(header, name) for name in hints.columns):
        return None
    unlabelled = _NO_LABEL.fullmatch(label) and (label or (numbers % 1).any() or np.ptp(numbers) > len(numbers))
    # Under a heading in another language, or a row of fields, the numbers themselves must look like spectra.
    nm = in_nanometres(numbers)
    optical = nm is not None and nm.min() >= 140 and np.ptp(nm) >= 100
    return (start, column) if hints.axis or unlabelled or (optical and _are_smooth(rows, column)) else None


def find_axis(head: list[list[str]], hints: LayoutHints) -> tuple[int, int] | None:
    """The row and the column at which wavelengths start to run down these first rows of a file."""
    return _under_heading(head) or _without_heading(head, hints)


def number_blocks(path: Path, rows: Iterable[tuple[int, list[str]]], start: int, column: int) -> list[NumberBlock]:
    """The block that begins at the `start`th of these rows, and any further ones. What follows them is a footer."""
    blocks: list[NumberBlock] = []
    block, count, first = NumberBlock([]), 0, ""
    for index, (number, cells) in enumerate(rows):
        label = cells[column] if column < len(cells) else ""
        # Where each scan has its own axis, the first may end before the others.
        if index >= start and (band_number(label) is not None if label else block.rows and is_row_of_numbers(cells)):
            if len(block.rows) > 1 and label == first:
                block = NumberBlock(block.above)
            if not block.rows:
                blocks.append(block)
                first = label
            block.rows.append(number)
            block.widths.append(len(cells))
            block.lines.append(JOINT.join(cells))
            count += len(cells)
            if count > MAX_CELLS:
                break
        elif not block.rows:
            block.above.append(cells)
        else:
            block.has_footer = True
            if not is_remark(cells):
                block = NumberBlock([cells], number)
    check_limit(path, count, MAX_CELLS, "cells in a table that does not have a scan a row")
    if _starts_with_fault(blocks[0], column):
        raise InputError(f"{path}: the row above row {blocks[0].rows[0]} has no wavelength. Correct or delete it.")
    for before, after in pairwise(blocks):
        if after.broken_at and _continues(before, after, column):
            raise InputError(f"{path}, row {after.broken_at} has no wavelength. Correct or delete the row.")
    least = min(len(blocks[0].rows), LEAST_UNNAMED_BANDS)
    return blocks[:1] + [each for each in blocks[1:] if len(each.rows) >= least and _is_axis(_axis_of(each, column))]


def plain_block(file: TableFile, head: list[tuple[int, list[str]]], start: int, column: int) -> list[NumberBlock]:
    """As `number_blocks`, without a look at each row: for a small file with nothing but one block from `start` on."""
    number, cells = head[start]
    lines = [] if column else file.numbers_from(number)
    if not lines or "\n".join(lines).count(f"\n{cells[0]}{JOINT}"):
        return []
    [block] = number_blocks(file.path, head[: start + 1], start, column)
    return [
        replace(block, rows=list(range(number, number + len(lines))), widths=[len(cells)] * len(lines), lines=lines)
    ]


def _axis_of(block: NumberBlock, column: int) -> np.ndarray:
    return _numbers([line.split(JOINT, column + 1) for line in block.lines], column)


def _starts_with_fault(block: NumberBlock, column: int) -> bool:
    """Whether the row between a heading and the block is the first band, mistyped, and no row of fields."""
    *higher, row = block.above or [[]]
    headed = any(column < len(cells) and role_of(cells[column]) == AXIS for cells in higher)
    if not (headed and len(row) == block.widths[0] and is_row_of_numbers(row[column + 1 :])):
        return False
    first = band_number(block.lines[0].split(JOINT)[column]) or 0
    near = any(abs(float(number) - first) < first / 10 for number in re.findall(r"\d{3,5}", row[column]))
    return bool(is_missing(pl.Series([row[column]]))[0]) or is_number(row[column]) or near


def _continues(before: NumberBlock, after: NumberBlock, column: int) -> bool:
    """Whether the axis goes on after a row that is not numbers, which is then a fault and no footer."""
    old, new = _axis_of(before, column), _axis_of(after, column)
    if len(old) < 2 or not len(new) or after.widths[0] != before.widths[-1]:
        return False
    step = (old[-1] - old[0]) / (len(old) - 1)
    return bool(step) and 0 < (new[0] - old[-1]) / step < len(after.above) + 4
