"""Scans on their way in: ids from their content, grids, and signals written as they come."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.library.quality.scan_rules import scan_findings, sketch_bands
from speclib.library.storage import frames, signals
from speclib.library.storage.change import Change
from speclib.schemas.tables import GRIDS, SPECTRA
from speclib.spectra import Floats, Spectra

MAX_BANDS = 20_000
WIDE_BANDS = 500


def _short_digests(contents: Iterable[Any]) -> pl.Series:
    return pl.Series([hashlib.sha256(content).hexdigest()[:20] for content in contents], dtype=pl.String)


def put_grid(change: Change, axis: Spectra) -> str:
    """Store an axis, if it is new, and return its id."""
    if not 0 < len(axis.wavelengths) <= MAX_BANDS:
        raise InputError(f"A scan may have 1 to {MAX_BANDS:,} bands, and these have {len(axis.wavelengths):,}.")
    lists = {
        name: None if nm is None else np.round(np.asarray(nm, dtype=float), 6).tolist()
        for name, nm in (("wavelengths", axis.wavelengths), ("widths", axis.widths), ("splices", axis.splices))
    }
    grid_id = hashlib.sha256(repr(lists).encode()).hexdigest()[:12]
    change.put(GRIDS, pl.DataFrame([{"grid_id": grid_id, **lists}], schema=GRIDS.columns))
    return grid_id


def _spread(frame: pl.DataFrame, bands: int) -> Floats | None:
    if "spread" not in frame or not frame["spread"].dtype.is_nested():
        return None
    lists = frame["spread"].cast(pl.List(pl.Float32))
    if (lists.list.len() != bands).any():
        raise InputError(f"A scan's spread needs a value for each of its {bands} bands.")
    return lists.list.to_array(bands).to_numpy()


def take_in(change: Change, dataset: str, frame: pl.DataFrame, spectra: Spectra) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Write the signals that the library lacks. Returns rows of `spectra` without ids, and findings by `_digest`."""
    if len(frame) != len(spectra):
        raise InputError(f"{len(spectra)} scans came with {len(frame)} rows of fields.")
    values = np.ascontiguousarray(spectra.values, dtype="<f4")
    if not np.isfinite(values).all():  # one bit pattern for "missing", so that equal scans have equal digests
        values = np.where(np.isfinite(values), values, np.float32("nan"))
    spread = _spread(frame, values.shape[1])
    saturated = frames.with_columns(frame, ["saturated_because"])["saturated_because"]
    frame = frame.drop("saturated_because", strict=False)
    rows = frames.conform(frames.public(frame if spread is None else frame.drop("spread")), SPECTRA).with_columns(
        dataset=pl.lit(dataset),
        quantity=pl.lit(spectra.quantity),
        grid_id=pl.lit(put_grid(change, spectra)),
        _digest=_short_digests(values),
    )
    same = ["sample_id", "_digest", "grid_id", "quantity"]
    known = change.read(SPECTRA, [dataset], rows["sample_id"]).select(*same, "_part", "_row").unique(same)
    places = rows.select(same).join(known, on=same, how="left", maintain_order="left")
    parts, numbers = (places[name].fill_null(-1).to_numpy().copy() for name in ("_part", "_row"))
    new = np.flatnonzero(parts < 0)
    flagged = rows.select(*same, reason=saturated).drop_nulls("reason")
    findings = [flagged.with_columns(rule=pl.lit("saturated"), excluded=False)]
    files = math.ceil(len(new) / (signals.FILE_VALUES // values.shape[1]))
    for chosen in np.array_split(new, files) if files else ():
        block = values[chosen]  # a copy: the caller may refill its array while this is being written
        part = change.write_signals(dataset, block, None if spread is None else spread[chosen])
        parts[chosen], numbers[chosen] = part, np.arange(len(chosen))
        if block.shape[1] >= WIDE_BANDS:
            change.sketches[part] = block[:, sketch_bands(change.grid(rows["grid_id"][0]).wavelengths)]
        found = scan_findings(replace(spectra, values=block))
        findings.append(rows[chosen[found["scan"].to_numpy()]].select(same).hstack(found.drop("scan")))
    none = rows.select(same).clear().hstack(scan_findings(spectra.take(slice(0))).drop("scan"))
    return rows.with_columns(_part=parts, _row=numbers), frames.stack([none, *findings])


def with_ids(rows: pl.DataFrame, copies: bool = False) -> pl.DataFrame:
    """Scans with their `spectrum_id`. Rows that repeat within a file are kept; copies of a file only if asked."""
    content = pl.concat_str("dataset", "sample_id", "grid_id", "quantity", "_digest", separator="\0")
    ids = (_short_digests(some.select(content.cast(pl.Binary)).to_series()) for some in rows.iter_slices(50_000))
    rows = rows.with_columns(spectrum_id=pl.concat([pl.Series(dtype=pl.String), *ids]))
    if rows["spectrum_id"].n_unique() == len(rows):
        return rows
    number = pl.int_range(pl.len())
    if not copies:
        rows = rows.filter(
            pl.struct("spectrum_id", "replicate", number.over("spectrum_id", "source_file")).is_first_distinct()
        )
    repeat = number.over("spectrum_id")
    suffix = pl.when(repeat > 0).then(pl.format("-{}", repeat + 1)).otherwise(pl.lit(""))
    return rows.with_columns(spectrum_id=pl.col("spectrum_id") + suffix)
