"""A value a row: a column of wavelengths and one of values, beside ids and fields."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.layouts import makers
from speclib.formats.layouts.layout import SCAN_NAME, LayoutHints, TableLayout, file_name
from speclib.formats.layouts.long_scans import notes_on_gaps, refuse_split_scans, scan_starts
from speclib.formats.limits import MAX_CELLS, check_limit
from speclib.formats.tables.bands import band_numbers, unit_of
from speclib.formats.tables.header import UNNAMED
from speclib.formats.tables.table import Table, plain_name
from speclib.spectra import Floats, Ints

_STARTS = re.compile(r"reflect|transmitt|absorb|radian|irradian|count|intensit")


def _role(column: str) -> str | None:
    """Among ids and fields, `sample`, `P` and `T` are no values; `reflectance_mean` is."""
    name = plain_name(column)
    if _STARTS.match(name):
        return next(
            (role for role in makers.VALUES if name.startswith(role)), makers.role_of(column) or makers.UNSTATED
        )
    role = makers.role_of(column)
    return role if role in makers.VALUES and role != makers.SAMPLE and (len(name) > 2 or name == "r") else None


def value_columns(columns: Sequence[str], hints: LayoutHints) -> list[str]:
    named = makers.named_values(columns, hints.values) if hints.values else None
    return [name for name in columns if name == named or _role(name)]


def _value_column(table: Table, axis: str, hints: LayoutHints) -> tuple[str, list[str], tuple[str, ...]]:
    """The column to read, the other columns of values, and notes."""
    values = value_columns([name for name in table.columns if name != axis], hints)
    chosen, notes = makers.choose_values(table.path, {name: _role(name) for name in values}, hints)
    beside = [name for name in table.columns if makers.role_of(name) == makers.BESIDE and len(name) > 1]
    varying = [name for name in beside if table.frame[name].n_unique() > len(table) / 3]
    return chosen, [name for name in {*values, *varying} if name != chosen], notes


def _distinct(numbers: Floats | Ints) -> tuple[np.ndarray, Ints]:
    """The numbers that occur, in order, and each one's place among them. Millions of them need no sorting."""
    distinct = pl.Series(numbers).unique().sort().to_numpy()
    return distinct, np.searchsorted(distinct, numbers)


def long_layout(table: Table, axis: str, hints: LayoutHints) -> TableLayout:
    value, others, notes = _value_column(table, axis, hints)
    given = band_numbers(table.frame[axis])
    table.refuse(axis, pl.Series(np.isnan(given)), "is not a wavelength. Correct it.")
    distinct, place = _distinct(given)
    numbers = table.numbers(value).to_numpy()

    def mean_scan() -> Floats:
        return (np.bincount(place, np.nan_to_num(numbers)) / np.bincount(place))[None]

    in_nm, assumed = hints.to_nanometres(table.path, distinct, unit_of(axis), mean_scan)
    if in_nm is None:
        raise InputError(f'{table.path}, column "{axis}" does not hold wavelengths in nm or micrometres. Correct it.')
    wavelengths, bands = _distinct(in_nm)
    band = bands[place]
    fields = table.frame.drop(axis, value, *others)
    if fields.width and fields.columns[0].startswith(UNNAMED) and fields[:, 0].is_unique().all():
        fields = fields[:, 1:]
    if not fields.width:
        fields = pl.DataFrame({SCAN_NAME: [file_name(table.path)] * len(table)})
    starts, scan = _distinct(scan_starts(table, fields, band, [axis, value]))
    check_limit(table.path, len(starts) * len(wavelengths), MAX_CELLS, "scans x bands in a long table")
    values = np.full((len(starts), len(wavelengths)), np.nan)
    present = np.zeros(values.shape, bool)
    values[scan, band], present[scan, band] = numbers, True
    refuse_split_scans(table, fields, starts, present)
    wide = replace(table, frame=fields[starts], rows=table.rows[starts], values=values)
    return TableLayout(
        "a value a row",
        [wide].__iter__,
        wavelengths,
        quantity=makers.quantity_of(_role(value)) or makers.quantity_in_units(table.path, [value]),
        notes=(*assumed, *notes, *notes_on_gaps(table, fields, starts, present)),
        signal=makers.signal_named(value),
    )
