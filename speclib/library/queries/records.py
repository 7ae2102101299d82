"""Samples and scans with every field and trait beside them, by its plain name."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from speclib.library.queries.derived import with_derived
from speclib.library.storage import frames
from speclib.library.storage.snapshot import Snapshot
from speclib.schemas.tables import (
    CUBES,
    FLAGS,
    LAB_VALUES,
    PARCELS,
    SAMPLE_FIELDS,
    SAMPLES,
    SERIES,
    SPECTRA,
    TableSchema,
)

SAMPLE = list(SAMPLES.key)
EXCLUDED = "excluded_because"
CURATOR = "curator"
"""The rule of a flag that a person set."""
ONE_VALUE = pl.concat_str(pl.lit(CURATOR), pl.col("method", "replicate").fill_null(""), separator="/")
"""That of a flag on one of a sample's several lab values of a trait: `curator/Dumas/3`."""


def _left_join(frame: pl.DataFrame, other: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    return frame.hstack(frames.look_up(frame, other, on))


class Records:
    """The joins of these datasets, or `only` of these samples, each made on first use."""

    def __init__(
        self, snapshot: Snapshot, datasets: Sequence[str] | None = None, only: pl.DataFrame | None = None
    ) -> None:
        if only is not None and datasets is None:
            datasets = only["dataset"].unique().to_list()
        self.snapshot, self.datasets, self.only = snapshot, datasets, only
        self._tables: dict[TableSchema, pl.DataFrame] = {}

    def read(self, table: TableSchema) -> pl.DataFrame:
        if table not in self._tables:
            self._tables[table] = self._read(table)
        return self._tables[table]

    def _read(self, table: TableSchema) -> pl.DataFrame:
        if self.only is None:
            return self.snapshot.read(table, self.datasets)
        near = self.only["sample_id"]
        if len(table.lookup) > 1:
            near = pl.concat([near, self.stored_samples["pool_id"]])
        rows = self.snapshot.read(table, self.datasets, near if table.lookup[0] == "sample_id" else None)
        if rows.is_empty():
            return rows
        of_no_sample = self.only.select("dataset", sample_id=pl.lit(None, pl.String)).unique()
        return frames.matching(rows, pl.concat([self.only, of_no_sample]), SAMPLE)

    @cached_property
    def stored_samples(self) -> pl.DataFrame:
        return self.read(SAMPLES).drop("_order")

    @cached_property
    def stored_scans(self) -> pl.DataFrame:
        return self.read(SPECTRA).drop("_order")

    @cached_property
    def _exclusions(self) -> pl.DataFrame:
        return self.read(FLAGS).filter("excluded")

    def _reasons(self, rows: pl.DataFrame, kind: str, record: str, *key: str) -> pl.Series:
        """Why each row is excluded, if it is."""
        if self.read(FLAGS).is_empty() or kind not in self._exclusions["kind"]:
            return frames.constant(EXCLUDED, pl.String(), len(rows))
        flags = self._exclusions.filter(pl.col("rule").str.contains("/") == ("rule" in key), kind=kind)
        flags = flags.unique(["dataset", "record", *key], keep="first")
        why = pl.format(
            "{}: {}", pl.col("rule").str.replace("/.*", "").str.replace_all("_", " "), pl.col("reason").fill_null("")
        )
        flags = flags.select("dataset", *key, pl.col("record").alias(record), why.alias(EXCLUDED))
        return _left_join(rows.select("dataset", record, *key), flags, ["dataset", record, *key])[EXCLUDED]

    @cached_property
    def measurements(self) -> pl.DataFrame:
        """Each sample's lab values: its own, and its pool's for a trait of which it has none."""
        values = self.read(LAB_VALUES)
        values = values.select(
            *SAMPLE,
            "pool_id",
            "trait",
            "value",
            "label",
            "method",
            "replicate",
            "censored",
            owner=pl.coalesce("sample_id", "pool_id"),
        )
        reasons = self._reasons(values, "lab_value", "owner", "trait")
        if self.read(FLAGS)["rule"].str.contains("/").any():
            own_flags = values.with_columns(rule=ONE_VALUE)
            reasons = reasons.fill_null(self._reasons(own_flags, "lab_value", "owner", "trait", "rule"))
        values = values.with_columns(reasons)
        own, pooled = values.drop_nulls("sample_id"), values.drop_nulls("pool_id").drop("sample_id")
        if pooled.is_empty():
            return own
        members = self.stored_samples.select(*SAMPLE, "pool_id")
        shared = pooled.join(members, on=["dataset", "pool_id"], maintain_order="left_right")
        return frames.stack([own, frames.matching(shared, own, [*SAMPLE, "trait"], keep=False)])

    @cached_property
    def trait_values(self) -> dict[str, pl.DataFrame]:
        """For each trait, a value a sample: its replicates' mean, their one label, or a formula's result."""
        values, usable = {}, ~pl.col("censored") & pl.col(EXCLUDED).is_null()
        label = pl.when(pl.col("label").n_unique() == 1).then(pl.col("label").first())
        for measured in frames.partitions(self.measurements, "trait"):
            trait = measured["trait"][0]
            rows, is_label = measured.filter(usable), self.snapshot.traits[trait].is_label
            if rows["sample_id"].n_unique() == len(rows):  # no replicates
                values[trait] = rows.select(*SAMPLE, pl.col("label" if is_label else "value").alias(trait))
            else:
                values[trait] = rows.group_by(SAMPLE).agg((label if is_label else pl.col("value").mean()).alias(trait))
        return with_derived(values, self.snapshot.traits, self.measurements) if values else values

    @cached_property
    def matches(self) -> pl.DataFrame:
        """Each sample's key, whether it is `scanned` (or imaged, or has a series), and whether it is `analysed`."""
        measured = frames.stack(self.read(table).select(SAMPLE) for table in (SPECTRA, SERIES, PARCELS, CUBES))
        samples = self.stored_samples.select(SAMPLE)
        return samples.with_columns(
            scanned=frames.is_in(samples, measured, SAMPLE), analysed=frames.is_in(samples, self.measurements, SAMPLE)
        )

    def _with_traits(self, frame: pl.DataFrame, attributes: list[str]) -> pl.DataFrame:
        # An imported column has no known unit, so it never stands in for a trait of its name.
        frame = frames.typed(frame, attributes)
        frame = frame.rename({name: f"{name}_field" for name in self.trait_values if name in frame})
        for values in self.trait_values.values():
            frame = _left_join(frame.drop(values.columns[3:], strict=False), values, SAMPLE)
        return frame

    @cached_property
    def samples(self) -> pl.DataFrame:
        samples = self._with_traits(self.stored_samples, frames.attributes_of(self.stored_samples, SAMPLES))
        return samples.with_columns(self._reasons(samples, "sample", "sample_id"))

    @cached_property
    def scans(self) -> pl.DataFrame:
        samples, scans = self.stored_samples, self.stored_scans
        joined = scans.with_columns(
            scans[column.name].fill_null(column) if column.name in scans else column
            for column in frames.look_up(scans, samples, SAMPLE)
        )
        known = list(dict.fromkeys(["dataset", *SAMPLE_FIELDS, *SPECTRA.types]))
        attributes = [name for name in joined.columns if name not in known and name != EXCLUDED]
        joined = self._with_traits(pl.DataFrame([joined[name] for name in known + attributes]), attributes)
        reasons = self._reasons(joined, "scan", "spectrum_id").fill_null(self._reasons(joined, "sample", "sample_id"))
        return joined.with_columns(reasons)


def field_names(snapshot: Snapshot) -> list[str]:
    """Every field of the library, from the catalog alone."""
    names = [*SAMPLES.types, *SPECTRA.types, *snapshot.attribute_names(SAMPLES), *snapshot.attribute_names(SPECTRA)]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def for_users(frame: pl.DataFrame) -> pl.DataFrame:
    """Without the library's own columns, and without reasons for exclusion where there are none."""
    return frames.public(frame.drop(EXCLUDED) if EXCLUDED in frame and not frame[EXCLUDED].count() else frame)
