"""Rows of a file with their spectra on the library's scale, before any column is given a meaning."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.formats.instruments import asd
from speclib.formats.instruments.envi_library import open_envi_library
from speclib.formats.instruments.exchange import exchange_format, open_exchange
from speclib.formats.instruments.instrument import Scan
from speclib.formats.layouts.finding import find_layouts
from speclib.formats.layouts.layout import IN_COLUMNS, NO_SPECTRA, SCAN_NAME, TableLayout, file_name
from speclib.formats.layouts.makers import quantity_in_units, signal_named
from speclib.formats.tables.numbers import MISSING_NUMBERS
from speclib.formats.tables.table import Table, find_column
from speclib.formats.tables.table_files import open_table
from speclib.formats.text import BLOCK_BYTES
from speclib.library.storage.upkeep import sha256_of
from speclib.spectra import QUANTITIES, Floats, Spectra
from speclib.workflows.importing.columns import (
    LIKELY_QUANTITY_COLUMNS,
    QUANTITY_COLUMNS,
    QUANTITY_WORDS,
    UNIT_COLUMNS,
    field_name,
)
from speclib.workflows.importing.files.paths import is_envi
from speclib.workflows.importing.files.scale import RATIOS, Scale
from speclib.workflows.importing.options import ImportOptions

FORMAT_NAMES = {"asd": "ASD", "sed": "Spectral Evolution", "sig": "SVC"}
DELETED_BELOW = -1e30
"""USGS marks deleted values as -1.23e34."""
_FOR_TABLES = {"axis", "wavelengths", "values", "divide_by", "quantity"}


@dataclass(eq=False)
class SourceFile:
    """A table, or a run of instrument files of one kind."""

    path: Path
    layout: str
    again: Callable[[], Iterable[Table]] = tuple
    """All of its rows, for what one block cannot settle."""
    notes: tuple[str, ...] = ()
    is_instrument: bool = False
    defaults: dict[str, str] = field(default_factory=dict)
    """Fields that the file gives all its rows."""
    units: Mapping[str, str | None] = field(default_factory=dict)
    sheet: str | None = None
    takes: set[str] = field(default_factory=set)
    """The options that have an effect on it."""
    part: str | None = None
    """The sheet or the values that the user chose, of several."""

    @property
    def has_header_fields(self) -> bool:
        """Whether its fields come from an instrument's header, and not from columns that someone typed."""
        return self.is_instrument or self.layout == IN_COLUMNS or bool(self.defaults)

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.path)


@dataclass(frozen=True, eq=False)
class Block:
    source: SourceFile
    table: Table
    spectra: Spectra | None = None
    """A scan for each row of the table."""
    assumed: bool = False
    """Whether nothing said that the values are reflectance."""
    divisor: float = 1.0

    def take(self, keep: np.ndarray) -> "Block":
        if keep.all():
            return self
        return replace(self, table=self.table.take(keep), spectra=self.spectra.take(keep) if self.spectra else None)


def is_export(table: Table) -> bool:
    """Whether speclib wrote this table."""
    return {"dataset", "sample_id", "spectrum_id", "quantity", "grid_id"} <= set(table.columns)


def agreed_quantity(path: Path, in_file: str | None, given: str | None) -> str | None:
    """The user may call a ratio transmittance, but nothing makes counts reflectance."""
    if in_file and given and given != in_file and (in_file, given) != RATIOS:
        raise InputError(f"{path} holds {in_file}, not {given}. Leave out the file, or --quantity.")
    return given or in_file


def _stored(values: Floats, divisor: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        if divisor == 1:
            stored = values.astype(np.float32, order="C")
        else:
            stored = np.divide(values, divisor, out=np.empty(values.shape, np.float32), casting="unsafe")
    stored[np.isinf(stored)] = np.nan
    return stored


def instrument_block(kind: str, files: list[tuple[Path, str, Scan]], quantity: str) -> Block:
    """Files that share an axis and a quantity, each with its SHA-256, as one block."""
    path, _, first = files[0]
    rows = [
        {SCAN_NAME: file_name(file), "source_file": str(file), "source_sha256": sha, **scan.fields}
        for file, sha, scan in files
    ]
    names = dict.fromkeys(name for row in rows for name, value in row.items() if value)
    frame = pl.DataFrame(
        {name: [row.get(name) or None for row in rows] for name in names}, dict.fromkeys(names, pl.String)
    )
    with np.errstate(over="ignore"):
        values = np.array([scan.values for _, _, scan in files], np.float32)
    values[np.isinf(values)] = np.nan
    source = SourceFile(path if len(files) == 1 else path.parent, FORMAT_NAMES[kind], is_instrument=True)
    source.takes = {"quantity"}
    table = Table(source.path, frame, np.arange(len(files)), ".", row_word="file")
    return Block(source, table, Spectra(values, first.wavelengths, quantity, splices=first.splices))


def _open(path: Path, start: bytes, options: ImportOptions) -> list[tuple[SourceFile, TableLayout]]:
    if name := exchange_format(path, start):
        layouts, notes = open_exchange(path, name, options.hints)
        file = SourceFile(path, name, notes=notes, takes=_FOR_TABLES)
    elif is_envi(path):
        layouts, file = [open_envi_library(path)], SourceFile(path, "", takes={"divide_by", "quantity"})
    else:
        table = open_table(path, options.sheet, options.decimal)
        layouts = find_layouts(table, options.hints)
        takes = {"by_row"} if layouts[0].name == NO_SPECTRA else _FOR_TABLES
        file = SourceFile(path, "", notes=table.notes, units=table.units, sheet=table.sheet, takes=takes)
        if (title := (table.sheet or "").strip().lower()) in QUANTITIES and title != "reflectance":
            layouts = [replace(layout, quantity=layout.quantity or title) for layout in layouts]
        if asd.TEXT_SIGNATURE in (prose := start.decode("latin-1")):
            layouts = [_as_asd_text(path, layout, prose, options) for layout in layouts]
    file.part = " ".join(filter(None, [options.sheet if file.notes else None, options.values])).casefold() or None
    return [
        (
            replace(
                file, layout=each.name, again=each.blocks, notes=file.notes + each.notes, defaults=dict(each.fields)
            ),
            each,
        )
        for each in layouts
    ]


def _as_asd_text(path: Path, layout: TableLayout, prose: str, options: ImportOptions) -> TableLayout:
    if options.quantity is None:
        raise InputError(
            f"{path} is an ASD text export, which does not say what its values are. "
            "Name it with --quantity reflectance, radiance, irradiance or counts."
        )
    fields, splices = asd.text_header(prose)
    return replace(layout, name="ASD text", splices=splices, fields=fields)


def _quantities(table: Table, options: ImportOptions) -> pl.Series | None:
    """Each row's quantity, where a column gives it."""
    named = [table.find(name) for name, target in options.fields.items() if field_name(target) == "quantity"]
    for column in filter(None, [*named, *map(table.find, QUANTITY_COLUMNS)]):
        words = table.frame[column].str.to_lowercase().str.replace(r"\s*[(\[].*$", "")
        said = words.replace_strict(QUANTITY_WORDS, default=None, return_dtype=pl.String)
        # Whatever a file holds, templates say reflectance: that alone is no more than an assumption.
        spelt_out = said.filter(words.str.len_chars() > 3) if said.has_nulls() else said
        if column in named or (spelt_out != "reflectance").any():
            table.refuse(column, said.is_null(), f"is no quantity. Write one of {', '.join(QUANTITIES)}.")
            return said
    for column in filter(None, (find_column(table.columns, name) for name in LIKELY_QUANTITY_COLUMNS)):
        words = table.frame[column].str.to_lowercase()
        # In such a column a letter may be anything, and `raw` the state of a fruit.
        spelt = {word: name for word, name in QUANTITY_WORDS.items() if len(word) > 4 or word == "dn"}
        said = words.replace_strict(spelt, default=None, return_dtype=pl.String)
        if not said.has_nulls() and (said != "reflectance").any():
            return said
    return None


def _quantity_of_signal(source: SourceFile, layout: TableLayout, table: Table, options: ImportOptions) -> str | None:
    """Values that the file calls energy or the like are never taken for reflectance, however small they are."""
    columns = filter(None, (find_column(table.columns, name) for name in UNIT_COLUMNS))
    units = [unit for column in columns for unit in table.frame[column].drop_nulls().unique()[:20]]
    of_light = (unit for unit in units if quantity_in_units(source.path, [unit]))
    signal = layout.signal or signal_named(source.sheet, *units) or next(of_light, None)
    if signal and options.assumed_quantity in (None, "absorbance", *RATIOS):
        raise InputError(
            f'{source.path} says "{signal}" of its values, which is no reflectance. Say what they are '
            "with --quantity: counts for a raw signal, radiance, irradiance, or reflectance if they are that after all."
        )
    return options.assumed_quantity if signal else None


def _runs(table: Table, options: ImportOptions) -> Iterator[tuple[Table, str | None]]:
    """Rows of one grid and quantity, with that quantity where a column gives it."""
    if is_export(table):
        run = table.frame.select(pl.struct("quantity", "grid_id").rle_id()).to_numpy().ravel()
        parts = (table.take(run == number) for number in range(run[-1] + 1))
        yield from ((part, QUANTITY_WORDS.get(part.frame["quantity"][0])) for part in parts)
    elif (said := _quantities(table, options)) is None:
        yield table, None
    else:
        names = said.unique(maintain_order=True).to_list()
        if options.quantity and len(names) > 1:
            raise InputError(f"{table.path} has rows of {' and '.join(names)}, and says which. Leave out --quantity.")
        yield from ((table.take((said == name).to_numpy()), name) for name in names)


def _with_spectra(
    source: SourceFile, layout: TableLayout, table: Table, scale: Scale, keep_empty: bool
) -> Iterator[Block]:
    """The table's scans, and apart from them the rows with no value in any band, unless those are kept as scans."""
    values, wavelengths = table.values, layout.wavelengths
    assert values is not None and wavelengths is not None
    if np.fmin.reduce(values, axis=None) <= max(MISSING_NUMBERS):
        values = np.where(np.isin(values, MISSING_NUMBERS) | (values < DELETED_BELOW), np.nan, values)
    table, empty = replace(table, values=None), np.isnan(values[:, 0])
    empty[empty] = np.isnan(values[empty]).all(axis=1)
    if empty.any() and (not keep_empty or (empty.all() and is_export(table))):  # An export lists unscanned samples.
        yield Block(source, table.take(empty))
        table, values = table.take(~empty), values[~empty]
    if not len(table):
        return
    divisor = 1.0 if keep_empty and empty.all() else scale.settle(table, values, wavelengths)
    bands: slice | np.ndarray = slice(None) if wavelengths[0] < wavelengths[-1] else slice(None, None, -1)
    if (np.diff(wavelengths[bands]) < 0).any():
        bands = np.argsort(wavelengths)
    values, wavelengths = np.ascontiguousarray(_stored(values, divisor)[:, bands]), wavelengths[bands]
    spectra = Spectra(values, wavelengths, scale.quantity or "reflectance", layout.widths, layout.splices)
    yield Block(
        source, table, _on_own_grid(table, spectra) if is_export(table) else spectra, not scale.quantity, divisor
    )


def _on_own_grid(table: Table, spectra: Spectra) -> Spectra:
    """An export has a column for each band of any of its grids, and gives each row's splice points."""
    if "splices" in table.columns:
        splices = (table.frame["splices"][0] or "").split()
        spectra = replace(
            spectra, splices=tuple(pl.Series(splices, dtype=pl.String).cast(float, strict=False).drop_nulls())
        )
    used = ~np.isnan(spectra.values).all(axis=0)
    if used.all() or "bands" not in table.columns:
        return spectra
    return replace(spectra, values=np.ascontiguousarray(spectra.values[:, used]), wavelengths=spectra.wavelengths[used])


def _ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """Parse the next block while this one is being stored."""
    with ThreadPoolExecutor(1) as parser:
        coming = parser.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = parser.submit(next, tables, None)
            yield table


def table_blocks(path: Path, start: bytes, options: ImportOptions, keep_empty: bool) -> Iterator[Block]:
    """The blocks of a table or an ENVI library, whose first bytes are `start`."""
    for source, layout in _open(path, start, options):
        yield from _layout_blocks(source, layout, options, keep_empty)


def _layout_blocks(
    source: SourceFile, layout: TableLayout, options: ImportOptions, keep_empty: bool
) -> Iterator[Block]:
    path = source.path
    if layout.wavelengths is None:
        yield from (Block(source, table) for table in layout.blocks())
        return
    scales: dict[str | None, Scale] = {}
    for table in _ahead(layout.blocks()) if path.stat().st_size > BLOCK_BYTES // 20 else layout.blocks():
        for run, said in _runs(table, options) if len(table) else ():
            # The user overrules a heading of reflectance, which templates have whatever they hold; and PolyPen and
            # Avantes write transmittance for either ratio.
            overruled = layout.quantity == "reflectance" or (layout.quantity in RATIOS and options.quantity in RATIOS)
            heading = None if overruled else layout.quantity
            quantity = agreed_quantity(path, said or heading, options.quantity) or layout.quantity
            quantity = quantity or _quantity_of_signal(source, layout, run, options)
            scale = Scale(quantity, options.divide_by or layout.divisor, options.assumed_quantity, is_export(run))
            yield from _with_spectra(source, layout, run, scales.setdefault(quantity, scale), keep_empty)
    if not any(scale.divisor for scale in scales.values()):
        raise InputError(f"{path} has bands in its header but no values. Check that it was saved or copied in full.")
