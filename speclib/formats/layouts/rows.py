"""A scan a row: which of a header's columns are the bands."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from speclib.errors import InputError
from speclib.formats.layouts import cut_short, makers
from speclib.formats.layouts.layout import LayoutHints, TableLayout
from speclib.formats.layouts.mistyped import refuse_mistyped_header, refuse_renamed_repeats, refuse_stray_number
from speclib.formats.tables.bands import BandFamily, band_families, cut_overlap, in_nanometres, unit_of
from speclib.formats.tables.camera_bands import bare_colours, camera_families
from speclib.formats.tables.table import Table, TableFile, find_column
from speclib.spectra import Floats, Ints

FEW_BANDS = 10
"""Fewer numbered headers may be a photometer's readings in a lab sheet, such as `A470`, `A649` and `A665`."""
MANY_BANDS = 20
"""So many numbered headers are no fields."""
LAST_DAY = 366
"""Bare headers that end here are days of the year: no plant is scanned in the ultraviolet alone."""


def _is_lab_reading(family: BandFamily, file: TableFile, hints: LayoutHints) -> bool:
    if 100 <= family.numbers.max() <= LAST_DAY and family.prefix in ("", "x") and not (family.unit or hints.axis):
        return True
    if len(family.names) >= FEW_BANDS:
        return False
    named = any(find_column(file.columns, name) in family.names for name in hints.columns)
    return named or (bool(re.fullmatch(r"a|abs\w*", family.prefix)) and not hints.axis)


def _are_labels(family: BandFamily) -> bool:
    """In a file without a header, the first scan's values pass for numbered headers."""
    steps = np.diff(family.numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    return bool(family.prefix or (in_order and (family.numbers.min() >= 100 or (steps == 1).all())))


def _candidates(file: TableFile, families: list[BandFamily], hints: LayoutHints) -> list[BandFamily]:
    if hints.wavelengths:
        return [family for family in families if len(family.names) == len(hints.wavelengths) and _are_labels(family)]
    plausible = [family for family in families if in_nanometres(family.numbers) is not None]
    plausible = [family for family in plausible if not _is_lab_reading(family, file, hints)]
    usual = [family for family in plausible if family.usual]
    most = max((len(family.names) for family in usual), default=0)
    if not usual and not (hints.values or hints.axis):
        return []
    return [family for family in plausible if len(family.names) >= min(most or MANY_BANDS, MANY_BANDS)]


def _camera_candidates(file: TableFile, hints: LayoutHints, most: int) -> list[BandFamily]:
    """A camera's bands, where they are more than the `most` that any run of numbered headers has."""
    if most >= MANY_BANDS:
        return []
    families = camera_families(file.columns)
    if hints.wavelengths:
        names = bare_colours(file.columns)
        families.append(BandFamily("", names, np.arange(len(names), dtype=float), None, True))
        families = [family for family in families if len(family.names) == len(hints.wavelengths)]
    return [family for family in families if len(family.names) > most and not _is_lab_reading(family, file, hints)]


def _in_order(path: Path, nm: Floats) -> tuple[Ints | None, tuple[float, ...]]:
    """Where the axis steps back between detectors, the bands to keep and the splices. Other orders are sorted later."""
    steps = np.diff(nm if nm[0] < nm[-1] else nm[::-1])
    back = np.flatnonzero(steps <= 0)
    if 0 < len(back) <= 3 and len(nm) > 50 and steps.min() > -150:
        # On an even axis, a step back by one band is a column that was moved or copied.
        usual = np.median(steps)
        uneven = len(nm) > 200 and np.mean(np.isclose(steps, usual)) < 0.5
        if uneven or steps.min() < -1.5 * usual:
            return cut_overlap(path, nm)
    unique, counts = np.unique(nm, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"{path}: two columns are the band at {unique[counts.argmax()]:g} nm. Delete one.")
    return None, ()


def row_layout(file: TableFile, hints: LayoutHints) -> TableLayout | None:
    """None if no run of headers is bands. Of several runs, such as SCiO's spectrum and raw signals, one is read."""
    candidates = _candidates(file, band_families(file.columns), hints)
    camera = _camera_candidates(file, hints, max((len(family.names) for family in candidates), default=0))
    if not (candidates := camera or candidates):
        return None
    by_prefix = {family.prefix: family for family in candidates}
    # One letter by itself says too little: `T550` may be a time, and templates write `R` for anything.
    both = {"r", "t"} <= set(by_prefix)
    roles = {prefix: makers.role_of(prefix) if len(prefix) > 1 or both else None for prefix in by_prefix}
    roles |= {prefix: makers.SAMPLE for prefix, family in by_prefix.items() if not (family.usual or roles[prefix])}
    prefix, notes = makers.choose_values(file.path, roles, hints)
    chosen = by_prefix[prefix]
    preamble = makers.read_preamble(file.path, file.above)
    # speclib's own exports are in nm, however far they reach.
    written = chosen.unit or file.axis_unit or preamble.axis_unit or ("nm" if "grid_id" in file.columns else None)
    label = file.columns[file.columns.index(chosen.names[0]) - 1]
    written = written or unit_of(prefix) or (unit_of(label) if makers.role_of(label) == makers.AXIS else None)
    nm, assumed = hints.to_nanometres(
        file.path, chosen.numbers, written, lambda: next(file.blocks(chosen.names)).values
    )
    if nm is None:
        return None
    named = {find_column(file.columns, name) or name for name in hints.columns}
    others = {name for family in band_families(file.columns) if len(family.names) >= FEW_BANDS for name in family.names}
    if not camera:  # whose bands follow no step and no order
        refuse_mistyped_header(file.path, file.columns, chosen, named | others)
        refuse_renamed_repeats(file.path, chosen.numbers)
        refuse_stray_number(file.path, nm)
    cut_short.refuse_fewer(file.path, file.above, cut_short.BANDS, len(nm), "bands")
    kept, splices = _in_order(file.path, nm)
    left_out = {name for family in candidates if len(family.names) >= MANY_BANDS for name in family.names}
    wanted = left_out | set(chosen.names)
    numeric = [name for name in file.columns if name in wanted]
    places: Ints | None = np.flatnonzero(np.isin(numeric, chosen.names)) if len(numeric) > len(nm) else None
    if kept is not None:
        nm, places = nm[kept], kept if places is None else places[kept]

    def blocks() -> Iterator[Table]:
        scans = 0
        for table in file.blocks(numeric):
            scans += len(table)
            yield table if places is None or table.values is None else replace(table, values=table.values[:, places])
        cut_short.refuse_fewer(file.path, file.above, cut_short.SCANS, scans, "scans")

    quantity = makers.quantity_of(roles[prefix]) or preamble.quantity
    return TableLayout(
        "a scan a row",
        blocks,
        nm,
        splices,
        None if quantity == "reflectance" else quantity,  # templates say so, whatever a file holds
        fields={name: value for name, value in preamble.fields.items() if name == "instrument"},
        notes=(*assumed, *notes),
        signal=makers.signal_named(prefix, file.units.get(chosen.names[0])) or preamble.signal,
    )
