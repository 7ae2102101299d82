"""A scan a column: from a block of numbers and the rows above it to scans with their names and fields."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.layouts import makers
from speclib.formats.layouts.cut_short import refuse_cut_blocks
from speclib.formats.layouts.layout import IN_COLUMNS, SCAN_NAME, LayoutHints, TableLayout, file_name
from speclib.formats.layouts.makers import AXIS, BESIDE, INDEX, SAMPLE, role_of
from speclib.formats.layouts.mistyped import refuse_stray_number
from speclib.formats.layouts.number_block import NumberBlock, is_counter
from speclib.formats.tables.bands import band_numbers, cut_overlap, unit_of
from speclib.formats.tables.dittos import without_dittos
from speclib.formats.tables.header import COMMENT_MARKS, UNNAMED, column_names, is_number, is_row_of_units, tidied
from speclib.formats.tables.numbers import decimal_marks
from speclib.formats.tables.table import JOINT, REPEAT, Table, find_column, plain_name
from speclib.spectra import Floats

_NAME_ROWS = ("filename", "file", "name", "sample", "sampleid", "samplename", "id", "spectrum", "label")
_ENDING = re.compile(rf"(?i)(?:\.(?:asd|sed|sig|(?:irr|trm|abs|rfl|raw)8?)(?:\.\w+)?)?(?:{REPEAT}\d+)?$")


@dataclass(frozen=True)
class _Headings:
    """The rows above a block, sorted out. Each list has a cell for each of the block's columns."""

    names: list[str]
    units: list[str]
    fields: list[list[str]]
    """Rows with a label in the axis's column, and a cell for each scan."""
    over_names: list[str]
    file_names: list[str] | None
    """Where files were joined into one table, theirs. The header then holds comments, which many may share."""
    ragged: list[str]
    """The labels of rows whose cells cannot be dealt to the scans."""


def _fitted(cells: list[str], width: int, axis: int) -> list[str] | None:
    """The row with a cell for each column, though units or a text that all scans share hold the separator."""
    if len(cells) > width:
        cells = cells[1:] if cells[0] in COMMENT_MARKS else cells
    if len(cells) > width:
        cells = re.sub(rf"{JOINT}(?=[(\[]|[Dd]ev)", " ", JOINT.join(cells)).split(JOINT)
    if len(cells) <= width:
        return cells + [""] * (width - len(cells))
    scans = max(width - axis - 1, 1)
    parts = cells[axis + 1 :]
    one = parts[: len(parts) // scans]
    return [*cells[: axis + 1], *[", ".join(one)] * scans] if scans > 1 and one * scans == parts else None


def _legend(above: list[list[str]], width: int) -> list[str] | None:
    """The header, where a line for each column takes its place."""
    lines = (makers.LEGEND.fullmatch(" ".join(cells)) for cells in above)
    names = {int(line[1]): line[2] for line in lines if line}
    return list(names.values()) if list(names) == list(range(1, width + 1)) else None


def _header_row(rows: list[list[str]], axis: int, after_prose: bool) -> int | None:
    """The row that names the columns: by the word in its axis's cell, or else by its place."""
    full = [at for at, cells in enumerate(rows) if any(cells[axis + 1 :]) and not is_row_of_units(cells[axis + 1 :])]
    axes = [at for at, cells in enumerate(rows) if role_of(cells[axis]) == AXIS and not cells[axis].endswith(":")]
    # `[nm], [%]` under a header is its units; `nm, %T` alone is the header.
    named = ([at for at in axes if at in full] or [at for at in axes if any(rows[at][axis + 1 :])])[-1:]
    named = named or [at for at in full if plain_name(rows[at][axis]) in _NAME_ROWS and all(rows[at][axis + 1 :])]
    if named:
        return named[0]
    last = max((at for at, cells in enumerate(rows) if not is_row_of_units(cells)), default=None)
    for at in (
        at for at in (None if after_prose else 0, last) if at is not None and at in full and all(rows[at][axis + 1 :])
    ):
        label, names = rows[at][axis], rows[at][axis + 1 :]
        is_setting = makers.preamble_key(label) or ":" in label or (label and all(map(is_number, names)))
        # Two words above two columns may be any prose, and would give every file's scan one name.
        if not is_setting and (len(names) > 1 or (at == last and (not label or role_of(names[0])))):
            return at
    return None


def _headings(block: NumberBlock, axis: int) -> _Headings:
    width = max(block.widths)
    if legend := _legend(block.above, width):
        return _Headings(legend, [""] * width, [], [""] * width, None, [])
    fitted = [_fitted(cells, width, axis) for cells in block.above]
    rows = [cells for cells in fitted if cells]
    at, blank = _header_row(rows, axis, after_prose=fitted[:1] == [None]), [""] * width
    below = range(0 if at is None else at + 1, len(rows))
    units = next((row for row in below if is_row_of_units(rows[row]) and rows[row][axis]), None)
    # Above one scan, rows of two cells are the instrument's settings; above several, they describe each scan.
    described = width > axis + 2 or (at is not None and role_of(rows[at][axis]) != AXIS)
    fields = [
        cells
        for row, cells in enumerate(rows)
        if row not in (at, units) and cells[axis] and any(cells[axis + 1 :]) and not is_row_of_units(cells[axis + 1 :])
        if (at is not None and row > at) or (described and (at is None or all(cells[axis + 1 :])))
    ]
    return _Headings(
        blank if at is None else rows[at],
        blank if units is None else rows[units],
        fields,
        rows[at - 1] if at else blank,
        next((cells for cells in rows[: at or 0] if plain_name(cells[axis]) == "filename"), None),
        [cells[0] for cells, fit in zip(block.above, fitted, strict=True) if fit is None and fields],
    )


def _refuse_ragged(path: Path, block: NumberBlock, axis: int) -> None:
    """Cells that a row lacks are gaps, but extra cells belong to no scan."""
    counts = Counter(block.widths)
    usual = counts.most_common(1)[0][0]
    headed = max((len(cells) for cells in block.above if role_of(cells[min(axis, len(cells) - 1)]) == AXIS), default=0)
    for width in counts:
        if width > max(usual, headed) or width > headed > axis + 1:
            row = block.rows[block.widths.index(width)]
            raise InputError(f"{path}, row {row} has {width} cells, which is too many. Check its separators.")


def _as_table(path: Path, block: NumberBlock, names: Sequence[str], decimal: str | None) -> Table:
    frame = block.cells(names)
    if decimal is None:
        marks = decimal_marks(pl.concat(frame[:100, :4].get_columns()))
        decimal = marks if len(marks) == 1 else None
    return Table(path, frame.select(pl.all().replace("", None)), np.array(block.rows), decimal)


def _further_axes(table: Table, names: list[str], axis: int) -> list[int]:
    """Columns that are wavelengths too: by their heading or, without one, by starting as the first does."""
    if role_of(names[axis]) == AXIS:
        return [at for at in range(axis + 1, len(names)) if role_of(names[at]) == AXIS]
    starts = np.array([band_numbers(pl.Series(row, dtype=pl.String)) for row in table.frame[:5].rows()])
    alike = np.isclose(starts, starts[:, [axis]], rtol=0.1).all(axis=0)
    return list(range(axis + 2, len(names), 2)) if alike[axis::2].all() and not alike[axis + 1 :: 2].any() else []


def _choose(path: Path, headings: dict[str, str], hints: LayoutHints) -> tuple[list[str], str | None, tuple[str, ...]]:
    """Of the columns beside an axis, with their headings: the scans, what they hold, and notes."""
    roles = {name: role_of(heading) for name, heading in headings.items()}
    letters = {plain_name(heading): name for name, heading in headings.items()}
    if {"d", "r", "s"} <= set(letters):  # Ocean Optics: dark, reference, sample
        roles[letters["r"]] = BESIDE
    if None in roles.values() and (parts := makers.kinds_in_names(list(headings.values()))):
        return _choose_kind(path, dict(zip(headings, parts, strict=True)), hints)
    spelt_out = [name for name in roles if makers.quantity_of(roles[name]) and len(plain_name(headings[name])) > 2]
    if hints.values or (None not in roles.values() and set(roles.values()) != {BESIDE}):
        kinds = {name.partition(REPEAT)[0]: role for name, role in roles.items()}
        chosen, notes = makers.choose_values(path, kinds, hints)
        return [name for name in roles if name.partition(REPEAT)[0] == chosen], kinds[chosen], notes
    if spelt_out:
        other = next(name for name, role in roles.items() if role is None)
        raise InputError(f'{path} has both "{spelt_out[0]}" and "{other}". Name the one to read with --values.')
    return list(roles), None, ()


def _choose_kind(
    path: Path, parts: dict[str, tuple[str, str]], hints: LayoutHints
) -> tuple[list[str], str | None, tuple[str, ...]]:
    """As `_choose`, where each heading names a sample and a kind of values."""
    if hints.values and (one := find_column(parts, hints.values)):
        return [one], role_of(parts[one][1]), ()
    chosen, notes = makers.choose_values(path, {kind: role_of(kind) for _, kind in parts.values()}, hints)
    return [name for name, (_, kind) in parts.items() if kind == chosen], role_of(chosen), notes


def _scan_names(path: Path, scans: list[str], known: bool, before: int, single: bool) -> list[str]:
    if single and (known or scans[0].startswith(UNNAMED)):
        return [file_name(path)]
    return [
        f"{file_name(path)}_{number}" if known or name.startswith(UNNAMED) else _ENDING.sub("", name)
        for number, name in enumerate(scans, before + 1)
    ]


def _names_above(said: _Headings, axis: int, places: list[int], paired: bool) -> list[str] | None:
    """Where the header says only what the values are, the scans' names may stand in a row above it."""
    if paired and (title := said.over_names[axis] or said.over_names[places[0]]):
        return [title] * len(places)
    rows = ([cells[place] for place in places] for cells in said.fields if plain_name(cells[axis]) in _NAME_ROWS)
    return next(([_ENDING.sub("", name) for name in names] for names in rows if all(names)), None)


def _fields(path: Path, rows: list[list[str]], axis: int, places: list[int], scan_names: list[str]) -> pl.DataFrame:
    labels = [cells[axis].removesuffix("-->").rstrip(": ") for cells in rows]
    timed = [makers.preamble_key(label) == "scan_time" for label in labels]
    for at, cells in enumerate(rows):
        if timed[at] and "scan_time" not in labels and re.search(r"\d\W.*\d\W.*\d:\d", cells[places[0]]):
            labels[at] = "scan_time"
    columns = [scan_names, *([row[place] for place in places] for row in rows)]
    return pl.DataFrame(columns, dict.fromkeys(column_names(path, [SCAN_NAME, *labels]), pl.String), orient="col")


def _scan_columns(table: Table, names: list[str], axis: int) -> dict[int, list[int]]:
    """Each axis's column, with the columns beside it that may be scans."""
    found = [axis, *_further_axes(table, names, axis)]
    axes = [at for at in found if at - 1 not in found]  # next to another, it is the same axis in another unit
    filled = [at for at, column in enumerate(table.frame) if column.count() and role_of(names[at]) not in (AXIS, INDEX)]
    # Remarks in a column of their own, and row numbers, are no scans.
    filled = [at for at in filled if at not in found and _has_numbers(table.frame[:, at])]
    filled = [at for at in filled if at > axis + 1 or not is_counter(band_numbers(table.frame[:, at]))]
    if len(axes) > 1 and filled and filled[0] < axis:
        raise InputError(f"{table.path} has values before their wavelengths. Put each wavelength column first.")
    ends = zip(axes, [*axes[1:], len(names)], strict=True)
    return {own: [at for at in filled if at < end and (at > own or len(axes) == 1)] for own, end in ends}


def _has_numbers(cells: pl.Series) -> bool:
    return is_number(cells[0] or "") or cells.str.contains(r"^[+-]?[\d.,]+(?:[eE%].*)?$").any()


def _on_axis(
    table: Table, axis: str, unit: str | None, scans: list[str], hints: LayoutHints
) -> tuple[Floats, Floats, tuple[str, ...]]:
    """Scans x bands, their axis in nm, and notes."""
    part = replace(table, frame=table.frame.select(axis, *scans))
    if part.frame[axis].has_nulls():
        part = part.take(part.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy())
    numbers = band_numbers(part.frame[axis])
    part.refuse(axis, pl.Series(np.isnan(numbers)), "is not a wavelength. Correct it.")
    values = part.with_values(scans).values
    assert values is not None
    nm, notes = hints.to_nanometres(table.path, numbers, unit, values.transpose)
    if nm is None:
        raise InputError(f'{table.path}: the column "{axis}" must hold wavelengths. Check it, and --axis.')
    refuse_stray_number(table.path, nm)
    return values.T, nm, notes


def _layouts(path: Path, block: NumberBlock, axis: int, hints: LayoutHints, before: int) -> Iterator[TableLayout]:
    """A layout for each axis of a block, which has `before` scans above it in the file."""
    _refuse_ragged(path, block, axis)
    said = _headings(block, axis)
    names = column_names(path, said.names)
    table = _as_table(path, block, names, hints.decimal)
    by_axis = _scan_columns(table, names, axis)
    for own, beside in by_axis.items():
        if len(by_axis) > 1 and makers.BASELINE.fullmatch(said.over_names[own]):
            continue
        if not beside:
            raise InputError(f'{path} has no values beside "{names[own]}". Check that it was saved in full.')
        scans, role, notes = _choose(path, {names[at]: said.names[at] for at in beside}, hints)
        places = beside if len(scans) == len(beside) else [at for at in beside if names[at] in scans]
        # Beside dark and reference columns, the rows above are settings, and describe no scan.
        by_sample = role is not None and bool(said.names[places[0]]) and role_of(said.names[places[0]]) is None
        about = said.fields if (places == beside or by_sample) and len(by_axis) == 1 else []
        preamble = makers.read_preamble(path, [row for row in block.above if row not in about])
        headings = [f"{said.names[at]} {said.units[at]}" for at in places]
        quantity = makers.quantity_of(role) or makers.quantity_in_units(path, headings) or preamble.quantity
        # The sample beside a dark or a reference scan is what the detector saw, and so are those two.
        is_signal = (role in (SAMPLE, BESIDE) and places != beside) or all(map(makers.signal_named, headings))
        unit = unit_of(f"{said.names[own]} {said.units[own]}") or preamble.axis_unit
        values, nm, assumed = _on_axis(table, names[own], unit, scans, hints)
        kept, splices = cut_overlap(path, nm)
        known = (role is not None or bool(hints.values and len(beside) == 1)) and not by_sample
        scan_names = _scan_names(path, scans, known, before, len(scans) == len(by_axis) == 1 and not before)
        if said.file_names and len(by_axis) == 1 and all(said.file_names[place] for place in places):
            scan_names = [_ENDING.sub("", said.file_names[place]) for place in places]
        elif known:
            scan_names = _names_above(said, own, places, len(by_axis) > 1) or scan_names
        before += len(scans)
        frame = _fields(path, about, axis, places, scan_names)
        wide = Table(path, frame, np.array(places) + 1, table.decimal, np.ascontiguousarray(values[:, kept]), "column")
        wide = tidied(wide, guarded=True)
        # A maker's program means its percent sign; in a table that someone typed, units lie.
        in_percent = "%" in headings[0] and places != beside and known
        if about and said.ragged:
            notes += (f"Left out the rows {', '.join(said.ragged[:5])}, whose cells hold the separator.",)
        yield TableLayout(
            IN_COLUMNS,
            (list(without_dittos([wide])) if len(wide) > 1 else [wide]).__iter__,
            nm[kept],
            splices,
            quantity,
            100.0 if in_percent else None,
            fields=preamble.fields,
            notes=(*assumed, *notes),
            signal=headings[0].strip() if is_signal else preamble.signal,
        )


def _title(block: NumberBlock) -> str:
    """The line that says what a block holds, such as `Absorbance`."""
    lines = (" ".join(filter(None, cells)) for cells in block.above[:3])
    return next((" ".join(line.split()) for line in lines if role_of(line) in makers.VALUES and len(line) > 2), "")


def _axis_first(block: NumberBlock, axis: int) -> NumberBlock:
    """The block with its axis moved before the scans, and with it the labels of the rows above."""

    def moved(cells: list[str]) -> list[str]:
        return [cells[axis], *cells[:axis], *cells[axis + 1 :]] if len(cells) > axis else cells

    above = [
        cells if makers.preamble_key(cells[0]) or cells[0].endswith(":") else moved(cells) for cells in block.above
    ]
    return replace(block, above=above, lines=[JOINT.join(moved(line.split(JOINT))) for line in block.lines])


def _has_scans_before(block: NumberBlock, axis: int) -> bool:
    """Whether values stand to the left of a block's only axis, and not just numbers of rows or pixels."""
    one_axis = all(sum(role_of(cell) == AXIS for cell in cells) <= 1 for cells in block.above)
    before = block.lines[0].split(JOINT)[:axis]
    return one_axis and min(block.widths) > axis and any(is_number(cell) and not cell.isdigit() for cell in before)


def column_layouts(path: Path, blocks: list[NumberBlock], axis: int, hints: LayoutHints) -> list[TableLayout]:
    """The scans of a file's blocks. Of blocks with different titles, those of one title are read."""
    refuse_cut_blocks(path, blocks, axis)
    if _has_scans_before(blocks[0], axis):
        blocks, axis = [_axis_first(block, axis) for block in blocks], 0
    titles = {_title(block): role_of(_title(block)) for block in blocks}
    notes: tuple[str, ...] = ()
    if len(titles) > 1 or (hints.values and makers.named_values(list(titles), hints.values)):
        chosen, notes = makers.choose_values(path, titles, hints)
        blocks, hints = [block for block in blocks if _title(block) == chosen], replace(hints, values=None)
    layouts: list[TableLayout] = []
    scans = 0
    for block in blocks:
        for layout in _layouts(path, block, axis, hints, scans):
            layouts.append(replace(layout, notes=(*notes, *layout.notes)))
            scans += len(next(layout.blocks()))
    return layouts
