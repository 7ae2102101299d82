"""One change to the library: made under the write lock, and seen by others only once it is whole."""

import getpass
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa

from speclib.errors import InputError, unknown_name
from speclib.library.storage import frames, parquet, signals
from speclib.library.storage.catalog import Catalog, Part, StoredFile, Version
from speclib.library.storage.snapshot import Snapshot, id_hashes
from speclib.schemas.tables import DATASETS, SIGNALS, TABLES, TableSchema
from speclib.spectra import Floats

if TYPE_CHECKING:
    from filelock import FileLock

LOCK_FILE = "write.lock"
ORDERS_A_VERSION = 2**32
"""A row's `_order` lasts through edits, and tells the version that first held it."""
PART_ROWS = 20_000
"""An edit writes anew each part that it touches, so parts are kept small."""
_AUTHOR: ContextVar[str | None] = ContextVar("author", default=None)


def lookup_ids(frame: pl.DataFrame, table: TableSchema) -> pl.Series:
    return frame.select(pl.coalesce(table.lookup)).to_series()


def _by_dataset(frame: pl.DataFrame, table: TableSchema) -> Iterator[tuple[str, pl.DataFrame]]:
    if "dataset" in table.types:
        yield from ((str(rows["dataset"][0]), rows) for rows in frames.partitions(frame, "dataset"))
    elif len(frame):
        yield "", frame


@contextmanager
def authored_by(name: str | None) -> Iterator[None]:
    """Sign this thread's versions and runs with a name, where one process serves several people."""
    earlier = _AUTHOR.set(name)
    try:
        yield
    finally:
        _AUTHOR.reset(earlier)


def author() -> str:
    try:
        return _AUTHOR.get() or os.environ.get("SPECLIB_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


class Change(Snapshot):
    """The latest version with rows put and deleted. Only the parts that hold a changed row are written anew."""

    def __init__(self, catalog: Catalog, dry_run: bool = False) -> None:
        super().__init__(catalog)
        self.dry_run = dry_run
        self._last_part = catalog.last_part() if self.version else 0
        self._next_order = (self.version + 1) * ORDERS_A_VERSION
        self._pending: dict[tuple[str, str], pl.DataFrame] = {}
        self._removed: set[int] = set()
        self._new_parts: dict[int, Part] = {}
        self._files: list[StoredFile] = []
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def _latest(self) -> int:
        return self.catalog.version if self.catalog.exists else 0

    def parts(
        self, table: TableSchema, datasets: Sequence[str] | None = None, near: pl.Series | None = None
    ) -> list[Part]:
        return [part for part in super().parts(table, datasets, near) if part.id not in self._removed]

    def pending(self, table: TableSchema, datasets: Sequence[str] | None = None) -> list[pl.DataFrame]:
        return [
            rows
            for (name, dataset), rows in self._pending.items()
            if name == table.name and (datasets is None or dataset in datasets)
        ]

    def datasets(self) -> list[str]:
        pending = [dataset for (name, dataset), rows in self._pending.items() if name == DATASETS.name and len(rows)]
        return super().datasets() + pending

    def signal_parts(self, numbers: list[int]) -> list[Part]:
        self._finish_writing()
        new = [self._new_parts[number] for number in numbers if number in self._new_parts]
        return new if len(new) == len(numbers) else super().signal_parts(numbers) + new

    def stored(self, table: TableSchema, like: pl.DataFrame) -> pl.DataFrame:
        """The rows that have the keys of these rows."""
        datasets = [dataset for dataset, _ in _by_dataset(like, table)]
        return frames.matching(self.read(table, datasets, lookup_ids(like, table)), like, table.key)

    def delete(self, table: TableSchema, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        for dataset, doomed in _by_dataset(rows, table):
            kept = [self._pending.get((table.name, dataset), frames.empty(table))]
            for part in self.parts(table, [dataset], lookup_ids(doomed, table)):
                held = self.read_parts(table, [part])
                if len(frames.matching(held, doomed, table.key)):
                    self._removed.add(part.id)
                    kept.append(held)
            self._pending[table.name, dataset] = frames.matching(frames.stack(kept), doomed, table.key, keep=False)

    def drop(self, dataset: str) -> None:
        if dataset not in self.datasets():
            raise unknown_name("dataset", dataset, self.datasets())
        self._removed |= {part.id for table in TABLES.values() for part in self.parts(table, [dataset])}

    @property
    def differs(self) -> bool:
        return bool(self._removed) or any(len(rows) for rows in self._pending.values())

    def put(self, table: TableSchema, rows: pl.DataFrame) -> int:
        """Add rows, each in place of a row with its key. Returns how many differ from what was there."""
        if rows.is_empty():
            return 0
        old = self.stored(table, rows)
        if len(old):
            rows = frames.differing(rows, old)
            self.delete(table, frames.matching(old, rows, table.key))
            places = old.select(*table.key, _old="_order")
            rows = rows.join(places, on=table.key, how="left", nulls_equal=True, maintain_order="left")
        given = [name for name in ("_old", "_order") if name in rows]
        fresh = pl.int_range(pl.len(), dtype=pl.Int64) + self._next_order
        rows = rows.with_columns(_order=pl.coalesce(*given, fresh)).drop("_old", strict=False)
        self._next_order += len(rows)
        for dataset, new in _by_dataset(rows, table):
            before = self._pending.get((table.name, dataset), frames.empty(table))
            self._pending[table.name, dataset] = frames.stack([before, new])
        return len(rows)

    def write_signals(self, dataset: str, values: Floats, spread: Floats | None) -> int:
        """Write a part of signals at once, so that an import need not hold them. Returns its number."""
        return self._write(SIGNALS, dataset, *signals.pack(values, spread), values.shape[1])

    def _write(self, table: str, dataset: str, rows: pa.Table, attributes: str, width: int = 1) -> int:
        """Number a part, and write it on another core while the next is made."""
        number = self._last_part = self._last_part + 1

        def write() -> None:
            self._files.append(file := parquet.write_file(self.catalog.folder, table, rows))
            count = len(rows) // width
            self._new_parts[number] = Part(
                number, table, dataset, file.path, 0, count, attributes, width, file.checksum
            )

        if not self.dry_run:
            self._finish_writing()
            self._writing = self._writer.submit(write)
        return number

    def _finish_writing(self) -> None:
        """Wait for the last file, and raise what went wrong with it."""
        if self._writing:
            self._writing.result()

    def commit(self, command: str, summary: str, undoes: int | None = None) -> int | None:
        """Make the new version and return its number; None if nothing differs, and on a dry run."""
        if self.dry_run or not (self.differs or undoes):
            return None
        lookups = {}
        for (name, dataset), pending in self._pending.items():
            for rows in pending.iter_slices(PART_ROWS):
                part = self._write(name, dataset, *frames.pack(rows, TABLES[name]))
                lookups[part] = np.sort(id_hashes(lookup_ids(rows, TABLES[name]))).tobytes()
        self._finish_writing()
        parquet.sync_folder(self.catalog.folder / "tables")
        now = datetime.now(UTC).isoformat(timespec="seconds")
        version = Version(self.version + 1, now, author(), command, summary, undoes)
        self.catalog.commit(version, self._files, list(self._new_parts.values()), self._removed, lookups)
        parquet.sync_folder(self.catalog.folder)
        return version.number

    def discard(self) -> None:
        """Delete what was written, unless the catalog took it in."""
        self._writer.shutdown()
        if self._files and self._latest() == self.version:
            for file in self._files:
                (self.catalog.folder / file.path).unlink(missing_ok=True)


@contextmanager
def write_lock(catalog: Catalog) -> Iterator[None]:
    """Writers take turns. The system frees the lock of a process that dies; readers never take it."""
    from filelock import FileLock

    folder = catalog.folder
    if catalog.exists:
        catalog.query("SELECT 1")  # a newer format is refused before anything is touched
    elif folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a library is a folder. Name another with --library.")
    new_folder = not folder.exists()
    lock = FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(poll_interval=0.01)
    except OSError as error:
        raise InputError(
            f"Cannot write to the library at {folder}: {error.strerror}. Check the folder's permissions, "
            "or work on a copy. Nothing was changed."
        ) from error
    try:
        yield
    finally:
        if catalog.exists:
            lock.release()
        else:
            _release_without_trace(lock, folder, new_folder)


def _release_without_trace(lock: "FileLock", folder: Path, with_folder: bool) -> None:
    """A first import that is refused leaves nothing behind. What is not empty, or is held open, stays."""
    with suppress(OSError):
        for empty in (*folder.glob("tables/*/"), *folder.glob("tables/")):
            empty.rmdir()
        if sys.platform == "win32":  # where a file that anyone has open cannot be deleted
            lock.release()
        (folder / LOCK_FILE).unlink(missing_ok=True)
        if with_folder:
            folder.rmdir()
    lock.release()


@contextmanager
def changing(catalog: Catalog, dry_run: bool = False) -> Iterator[Change]:
    """A change to the latest version. Unless it is committed, nothing is left of it."""
    with nullcontext() if dry_run else write_lock(catalog):
        change = Change(catalog, dry_run)
        try:
            yield change
        finally:
            change.discard()
