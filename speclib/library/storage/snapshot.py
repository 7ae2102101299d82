"""One version of the library, to read. It stays the same whatever is written meanwhile."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from speclib.errors import InputError
from speclib.library.storage import frames, parquet, signals
from speclib.library.storage.catalog import Catalog, Part
from speclib.parallel import read_ahead
from speclib.schemas.tables import DATASETS, GRIDS, TRAITS, TableSchema
from speclib.schemas.traits import VOCABULARY, Trait
from speclib.spectra import Floats, Ints, Spectra

UNPACKED_ROWS = 50_000
"""Unpacking takes several times the memory of its result, so it is done in portions."""


def id_hashes(ids: pl.Series) -> Ints:
    return np.array([zlib.crc32(text.encode()) for text in ids.drop_nulls().unique().to_list()], dtype="<u4")


def _run_ends(rows: pl.DataFrame, *key: str) -> Ints:
    return rows.select(pl.struct(key).rle().struct.field("len").cum_sum()).to_series().to_numpy().astype(np.int64)


class Snapshot:
    def __init__(self, catalog: Catalog, at: int | None = None) -> None:
        self.catalog = catalog
        latest = self._latest()
        if at is not None and not 0 <= at <= latest:
            raise InputError(f"There is no version {at}: the library has versions 1 to {latest}. See speclib log.")
        self.version = latest if at is None else at
        self.sketches: dict[int, Floats] = {}
        """A few bands of the wide scans that a change has just written, by part, so that its check need not read."""
        self._grids: dict[str, Spectra] = {}
        self._parts: dict[tuple[object, ...], list[Part]] = {}
        self._lookups: dict[int, bytes] = {}

    def _latest(self) -> int:
        return self.catalog.version

    def parts(
        self, table: TableSchema, datasets: Sequence[str] | None = None, near: pl.Series | None = None
    ) -> list[Part]:
        """The table's parts; with `near`, only those that may hold one of these ids."""
        asked = (table.name, datasets is None, *(datasets or ()))
        if asked not in self._parts:
            self._parts[asked] = self.catalog.parts_at(self.version, table.name, datasets) if self.version else []
        parts = self._parts[asked]
        return parts if near is None or len(parts) < 2 else self.holding(parts, id_hashes(near))

    def holding(self, parts: list[Part], wanted: Ints) -> list[Part]:
        if unread := [part.id for part in parts if part.id not in self._lookups]:
            self._lookups |= self.catalog.lookups(unread)
        lists = [self._lookups[part.id] for part in parts]
        hashes = np.frombuffer(b"".join(lists), "<u4")
        # A sieve of the low bits spares sorting the million hashes of a large dataset.
        sieve = np.zeros(1 << 16, dtype=bool)
        sieve[wanted.astype(np.uint16)] = True
        places = np.flatnonzero(sieve.take(hashes.astype(np.uint16)))
        places = places[np.isin(hashes[places], wanted)]
        ends = np.cumsum([len(each) // 4 for each in lists])
        return [parts[number] for number in np.unique(np.searchsorted(ends, places, "right"))]

    def read_parts(self, table: TableSchema, parts: Sequence[Part]) -> pl.DataFrame:
        if not parts:
            return frames.empty(table)
        names = list(dict.fromkeys(name for part in parts for name in json.loads(part.attributes)))
        spans: list[Part] = []
        for part in sorted(parts, key=lambda part: (part.path, part.start)):
            if spans and (spans[-1].path, spans[-1].start + spans[-1].rows) == (part.path, part.start):
                spans[-1] = replace(spans[-1], rows=spans[-1].rows + part.rows)
            else:
                spans.append(part)
        spans.sort(key=lambda part: part.id)
        done, waiting = [], []
        for span, following in zip(spans, [*spans[1:], None], strict=True):
            waiting.append(parquet.read_part(self.catalog, span))  # small parts are unpacked faster together
            if not following or following.rows > parquet.GROUP_ROWS or sum(map(len, waiting)) >= UNPACKED_ROWS:
                done.append(frames.unpack(pa.concat_tables(waiting).combine_chunks(), table, names))
                waiting = []
        return frames.in_one_piece(frames.stack(done)) if len(done) > 1 else done[0]

    def read(
        self, table: TableSchema, datasets: Sequence[str] | None = None, near: pl.Series | None = None
    ) -> pl.DataFrame:
        """Rows in the order in which they came, with each attribute as a text column."""
        stored = self.read_parts(table, self.parts(table, datasets, near))
        rows = frames.stack([stored, *self.pending(table, datasets)])
        return rows if rows["_order"].is_sorted() else rows.sort("_order")

    def pending(self, table: TableSchema, datasets: Sequence[str] | None = None) -> list[pl.DataFrame]:
        """Rows that are in no file yet. Only a change has them."""
        return []

    def datasets(self) -> list[str]:
        return [part.dataset for part in self.parts(DATASETS)]

    def attribute_names(self, table: TableSchema) -> list[str]:
        lists = dict.fromkeys(part.attributes for part in self.parts(table))
        return list(dict.fromkeys(name for names in lists for name in json.loads(names)))

    @cached_property
    def traits(self) -> dict[str, Trait]:
        return self.read_traits()

    def read_traits(self) -> dict[str, Trait]:
        """The vocabulary and the user's own traits."""
        rows = frames.with_columns(self.read(TRAITS), ["formula"])
        return VOCABULARY | {
            name: replace(VOCABULARY.get(name) or Trait(name, *about), formula=formula)
            for name, formula, *about in rows.select("trait", "formula", "unit", "low", "high", "description").rows()
        }

    def grid(self, grid_id: str) -> Spectra:
        """An axis, as spectra without scans."""
        if grid_id not in self._grids:
            for row in self.read(GRIDS, near=pl.Series([grid_id])).iter_rows(named=True):
                nm, widths = np.array(row["wavelengths"]), row["widths"] and np.array(row["widths"])
                self._grids[row["grid_id"]] = Spectra(
                    np.empty((0, len(nm))), nm, widths=widths, splices=tuple(row["splices"])
                )
        if grid_id not in self._grids:
            raise InputError(f'There is no grid "{grid_id}".')
        return self._grids[grid_id]

    def signal_parts(self, numbers: list[int]) -> list[Part]:
        """The parts of these ascending numbers."""
        return self.catalog.parts("id IN (SELECT value FROM json_each(?))", json.dumps(numbers))

    def _any_has(self, scans: pl.DataFrame, attribute: str) -> bool:
        return any(signals.has(part, attribute) for part in self.signal_parts(scans["_part"].unique().sort().to_list()))

    def may_have_gaps(self, scans: pl.DataFrame) -> bool:
        """False if the catalog knows that these scans have a value in every band."""
        return self._any_has(scans, "gaps")

    def has_spread(self, scans: pl.DataFrame) -> bool:
        return self._any_has(scans, "spread")

    def _by_file(self, parts: Ints, rows: Ints) -> Iterator[tuple[Part, Ints, Ints]]:
        """For each file among these places: a part of it, ascending rows from that part's first, and whose they are."""
        numbers, part_of = np.unique(parts, return_inverse=True)
        found = self.signal_parts(numbers.tolist())
        leaders = {part.path: place for place, part in enumerate(found)}
        files = np.array([leaders[part.path] for part in found])[part_of]
        rows = rows + np.array([part.start for part in found])[part_of]
        order = np.lexsort((rows, files))
        for run in np.split(order, np.flatnonzero(np.diff(files[order])) + 1):
            part = found[files[run[0]]]
            yield part, rows[run] - part.start, run

    def lists(self, parts: Ints, rows: Ints, column: str = "signal") -> pa.ChunkedArray:
        """The signals at these places, in this order, whatever their grids."""
        files = list(self._by_file(parts, rows))
        chunks = [some for part, own, _ in files for some in signals.as_lists(self.catalog, part, own, column)]
        lists, order = pa.chunked_array(chunks), np.concatenate([run for _, _, run in files])
        return lists if (np.diff(order) == 1).all() else lists.take(pl.Series(np.argsort(order)).to_arrow())

    def files(self, scans: pl.DataFrame) -> Iterator[tuple[Ints, signals.Pieces]]:
        """For each file that holds any of these scans: their places in the frame, and their values, yet to be read."""
        for part, rows, places in self._by_file(scans["_part"].to_numpy(), scans["_row"].to_numpy()):
            yield places, signals.pieces(self.catalog, part, rows)

    def spectra(self, scans: pl.DataFrame) -> Spectra:
        """The values of scans of one grid and quantity."""
        grid = self.grid(scans["grid_id"][0])
        values = np.empty((len(scans), len(grid.wavelengths)), np.float32)
        for places, pieces in self.files(scans):
            for some, piece in pieces:
                values[places[some]] = piece
        return Spectra(values, grid.wavelengths, scans["quantity"][0], grid.widths, grid.splices)

    def stream(self, scans: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Spectra]]:
        return read_ahead(lambda block: (block, self.spectra(block)), self.blocks(scans))

    def blocks(self, scans: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Scans in their order, cut into blocks of one grid and quantity that are small enough to read.

        A block ends with a part, so that no part is read twice. A merged file may serve two blocks.
        """
        start, part_ends = 0, _run_ends(scans, "_part")
        for stop in _run_ends(scans, "grid_id", "quantity").tolist():
            size = signals.FILE_VALUES // len(self.grid(scans["grid_id"][start]).wavelengths)
            while start < stop:
                whole = part_ends[np.searchsorted(part_ends, start + size, "right") - 1]
                end = min(stop, int(whole) if start < whole <= start + size else start + size)
                yield scans[start:end]
                start = end
