"""Which layout a table has. Each is read as a scan a row."""

import re
from collections import Counter
from itertools import chain, islice

import numpy as np

from speclib.errors import InputError
from speclib.formats.layouts.columns import column_layouts
from speclib.formats.layouts.layout import NO_SPECTRA, LayoutHints, TableLayout
from speclib.formats.layouts.long import long_layout, value_columns
from speclib.formats.layouts.makers import AXIS, BESIDE, INDEX, role_of
from speclib.formats.layouts.number_block import (
    filled_rows,
    find_axis,
    first_filled,
    is_row_of_numbers,
    number_blocks,
    plain_block,
)
from speclib.formats.layouts.rows import MANY_BANDS, row_layout
from speclib.formats.tables.bands import band_families, band_number, in_nanometres
from speclib.formats.tables.camera_bands import HOW_TO_HEAD, bare_colours
from speclib.formats.tables.header import UNNAMED, is_number
from speclib.formats.tables.table import REPEAT, Table, TableFile, find_column, plain_name
from speclib.formats.tables.table_files import whole

HEAD_ROWS, HEAD_CELLS = 600, 300_000
"""How far down a file its block of numbers is looked for."""
FEW_ROWS = 40
"""Enough where the header names the axis, and nothing but numbers follows."""


def _axis_column(file: TableFile) -> str | None:
    names = [name for name in file.columns if not is_number(name)]
    axes = [name for name in names if role_of(name) == AXIS] + [name for name in names if plain_name(name) == "band"]
    return axes[0] if axes else None


def _plainly_in_rows(file: TableFile) -> bool:
    """Whether the header alone shows it, which spares a large table a second look."""
    bands = [family for family in band_families(file.columns) if family.usual and len(family.names) >= MANY_BANDS]
    bands = [family for family in bands if in_nanometres(family.numbers) is not None]
    first = file.columns[0]
    return bool(bands) and role_of(first) != AXIS and not is_number(first) and plain_name(first) != "filename"


def _is_long(file: TableFile, axis: str, head: list[list[str]], hints: LayoutHints) -> bool:
    """Whether ids or fields stand beside the wavelengths and values, or the wavelengths come again and again."""
    values, place = value_columns(file.columns, hints), file.columns.index(axis)
    if not values or f"{axis}{REPEAT}2" in file.columns:
        return False
    rows = [cells for cells in head if place < len(cells) and band_number(cells[place]) is not None]
    if len(rows) < 3:
        return False
    if len({cells[place] for cells in rows}) <= 0.7 * len(rows):
        return sum(role_of(cells[place]) == AXIS for cells in head if place < len(cells)) <= 1
    for at, name in enumerate(file.columns):
        cells = {row[at] for row in rows[: len(rows) // 2 + 2] if at < len(row) and row[at]}
        is_field = len(cells) == 1 or not all(map(is_number, cells))
        if name not in (axis, *values) and role_of(name) not in (BESIDE, INDEX, AXIS) and is_field:
            return not all(map(is_number, cells)) or not any(role_of(other) == BESIDE for other in file.columns)
    return False


def _plainly_in_columns(
    file: TableFile, axis: str, first: list[tuple[int, list[str]]], hints: LayoutHints
) -> list[TableLayout]:
    """The usual file of one scan, which comes by the thousand and is spared the search."""
    head = [cells for _, cells in first]
    found = None if _is_long(file, axis, head, hints) else find_axis(head, hints)
    blocks = plain_block(file, first, *found) if found else []
    return column_layouts(file.path, blocks, 0, hints) if blocks else []


def _without_axis(file: TableFile, head: list[list[str]], hints: LayoutHints) -> list[TableLayout]:
    """Bare numbers, with as many rows or as many columns as --wavelengths lists."""
    start = next((at for at, cells in enumerate(head) if is_row_of_numbers(cells)), None)
    if start is None:
        return []
    column, count = first_filled(head[start]), len(hints.wavelengths)
    # A column of row numbers stands in for the axis.
    rows = (
        (number, [str(number) if is_row_of_numbers(cells) else "", *cells[column:]])
        for number, cells in filled_rows(file.rows())
    )
    block = number_blocks(file.path, rows, start, 0)[0]
    if set(block.widths) == {count + 1} and not start:
        names = [f"{UNNAMED}{number}" for number in range(count + 1)]
        cells = Table(file.path, block.cells(names).drop(names[0]), np.array(block.rows), hints.decimal or file.decimal)
        table = cells.with_values(names[1:])
        nm, notes = hints.to_nanometres(file.path, np.arange(count, dtype=float), None)
        return [TableLayout("a scan a row", lambda: iter([table]), nm, notes=notes)]
    if len(block.rows) != count or any(find_column(head[max(start - 1, 0)], name) for name in hints.columns):
        return []
    return column_layouts(file.path, [block], 0, hints)


def _refuse_unread_spectra(file: TableFile, axis: str | None, hints: LayoutHints) -> None:
    """What looks like spectra must not pass for a lab sheet."""
    for family in band_families(file.columns)[:1]:
        count, span = len(family.names), f'"{family.names[0]}" to "{family.names[-1]}"'
        if count > 50 or (count >= MANY_BANDS and family.usual and len(family.prefix) > 1):
            if hints.wavelengths:
                raise hints.misfit(file.path, f"has {count:,} numbered headers")
            plausible = in_nanometres(family.numbers) is not None
            option = "--axis nm, if they are" if family.usual else f'--values "{family.prefix}"'
            remedy = f"Say {option}" if plausible else "List theirs in a file, for --wavelengths"
            raise InputError(f"{file.path}: the {count:,} headers {span} are not known as wavelengths. {remedy}.")
    shapes = Counter(re.sub(r"\d+", "0", name) for name in file.columns if not name.startswith(UNNAMED))
    for shape, count in shapes.most_common(1):
        if count > 50:
            raise InputError(
                f'{file.path}: its {count:,} headers like "{shape}" are no bands. Head them as 550, 551, ...'
            )
    if axis and role_of(axis) == AXIS and not any(find_column(file.columns, name) for name in hints.columns):
        raise InputError(f'{file.path}: the column "{axis}" must hold wavelengths, in order, beside the values.')


def find_layouts(file: TableFile, hints: LayoutHints) -> list[TableLayout]:
    """One layout, or one for each axis where a file has several."""
    if _plainly_in_rows(file) and (layout := row_layout(file, hints)):
        return [layout]
    rows, axis = filled_rows(file.rows()), _axis_column(file)
    first = list(islice(rows, FEW_ROWS))
    if axis and (layouts := _plainly_in_columns(file, axis, first, hints)):
        return layouts
    first += islice(rows, min(HEAD_ROWS, max(HEAD_CELLS // len(file.columns), 60)) - FEW_ROWS)
    head = [cells for _, cells in first]
    if axis and _is_long(file, axis, head, hints):
        return [long_layout(whole(file), axis, hints)]
    if found := find_axis(head, hints):
        blocks = plain_block(file, first, *found) or number_blocks(file.path, chain(first, rows), *found)
        return column_layouts(file.path, blocks, found[1], hints)
    if layout := row_layout(file, hints):
        return [layout]
    if hints.wavelengths and (layouts := _without_axis(file, head, hints)):
        return layouts
    _refuse_unread_spectra(file, axis, hints)
    table = whole(file)
    colours = ", ".join(bare_colours(file.columns))
    if colours and hints.wavelengths:
        raise hints.misfit(file.path, f"has the bands {colours}")
    notes = (f"The columns {colours} give no wavelengths, so they are no scans. {HOW_TO_HEAD}",) if colours else ()
    return [TableLayout(NO_SPECTRA, lambda: iter([table]), notes=notes)]
