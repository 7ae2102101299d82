"""Tables without spectra: each must give something to some sample, and may do so row by row."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from speclib.errors import InputError
from speclib.formats.tables.camera_bands import HOW_TO_HEAD
from speclib.workflows.importing.columns import ID_COLUMNS
from speclib.workflows.importing.files.blocks import Block
from speclib.workflows.importing.intake import ParsedBlock

_OF_A_TRIAL = {"cultivar", "treatment"}
_IN_ANY_LOG = {"date", "lab_date", "instrument", "method", "batch", "replicate", "scale", "sample_id"}
_REMEDY = (
    "If it is a lab sheet, name its values with --trait. If it holds spectra, say what the file leaves out, with "
    f"--axis, --wavelengths or --values. {HOW_TO_HEAD}"
)


class LabSheets:
    """Keeps a file that was not understood from being stored as samples, one for each of its lines."""

    def __init__(self) -> None:
        self._scanned: list[pl.Series] = []
        self._described: list[pl.Series] = []
        self._must_join: dict[Path, pl.Series] = {}

    def admit(self, rows: ParsedBlock, is_sheet: bool) -> None:
        plan, path, ids = rows.plan, rows.block.source.path, rows.frame["sample_id"]
        fields = {*plan.fields, *(name for pattern in plan.patterns.values() for name in pattern.fields)} - _IN_ANY_LOG
        has_ids = bool(plan.ids) or "pool_id" in fields
        if not is_sheet:
            self._scanned.append(ids)
        elif plan.traits or fields & _OF_A_TRIAL or (fields and has_ids):
            self._described.append(ids)
        elif has_ids:
            self._must_join[path] = ids
        else:
            raise InputError(
                f"{path} has no spectra, no trait and no ids, so it gives nothing to any sample. {_REMEDY}"
            )

    def refuse_unjoined(self, stored: Callable[[], pl.Series]) -> None:
        """`stored` gives the ids that the dataset already has."""
        known = pl.concat([stored(), *self._scanned, *self._described]).implode() if self._must_join else None
        for path, ids in self._must_join.items():
            if known is not None and not ids.is_in(known).any():
                raise InputError(
                    f'{path} has no spectra and no trait, and none of its ids, such as "{ids[0]}", is a sample of '
                    f"this dataset. {_REMEDY}"
                )

    def by_row(self, blocks: Iterable[Block]) -> Iterable[Block]:
        """Sheets with the ids of the scans: a row for each scan, or for each sample, in the order they were read."""
        scans = pl.concat([pl.Series(dtype=pl.String), *self._scanned])
        samples = scans.unique(maintain_order=True)
        for block in blocks:
            table = block.table
            if len(table) not in (len(scans), len(samples)):
                raise InputError(
                    f"--by-row: {table.path} has {len(table):,} rows, for {len(scans):,} scans of "
                    f"{len(samples):,} samples. It needs a row for each scan, or for each sample."
                )
            ids = scans if len(table) == len(scans) else samples
            if (own := table.find(*ID_COLUMNS)) and table.frame[own].is_in(samples.implode()).all():
                table.refuse(own, table.frame[own] != ids, "is the id of another row's scan. Leave out --by-row.")
            frame = table.frame.rename({own: f"sheet_{own}"} if own else {}).with_columns(sample_id=ids)
            yield replace(block, table=replace(table, frame=frame))
