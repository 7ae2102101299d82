"""Add batches to the library as one version."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from speclib.errors import InputError
from speclib.library.editing import corrected, history
from speclib.library.editing.trait_edits import put_trait
from speclib.library.intake import merging, reimport, set_up
from speclib.library.intake.batch import Added, Batch
from speclib.library.intake.scan_intake import put_grid, take_in, with_ids
from speclib.library.quality import checking
from speclib.library.queries.records import CURATOR
from speclib.library.storage import frames
from speclib.library.storage.change import Change, lookup_ids
from speclib.schemas import tables
from speclib.schemas.tables import CUBES, DATASETS, FLAGS, LAB_VALUES, PARCELS, SAMPLES, SERIES, SPECTRA, TableSchema
from speclib.schemas.traits import Trait
from speclib.spectra import Spectra

_COUNTED = {"scans": "scans", "samples": "samples", "lab_values": "lab values", "cubes": "cubes", "parcels": "parcels"}
_COUNTED |= {"series": "series rows", "updated_samples": "updated samples"}
_REPLACED = {"replaced_scans": "scans", "replaced_lab_values": "lab values"}


class _DatasetIntake:
    """Gathers one dataset's batches, and then merges them with what the library holds."""

    def __init__(self, change: Change, dataset: str, counts: Counter[str]) -> None:
        if not dataset.strip() or dataset != dataset.strip() or not dataset.isprintable() or len(dataset) > 200:
            raise InputError(f'"{dataset[:200]}" cannot name a dataset. Use up to 200 characters on one line.')
        self.change, self.dataset, self.counts = change, dataset, counts
        self.given: dict[TableSchema, list[pl.DataFrame]] = defaultdict(list)
        self.findings: list[pl.DataFrame] = []
        self.about: dict[str, str] = {}
        self.replaces: list[str] = []
        self.replaces_traits: list[str] = []
        self.notes: list[str] = []
        self.numbered = False
        self.if_changed = "add"
        self.new_scans = frames.empty(SPECTRA)
        self.stated: list[str] = []
        self.withdrawn: dict[TableSchema, pl.DataFrame] = {}

    def take(self, batch: Batch) -> None:
        self._gather(SAMPLES, batch.samples)
        for frame, spectra in batch.scans:
            if len(frame) or len(spectra):
                self._require(frame, "scan", "sample_id")
                of_sample = [name for name in tables.SAMPLE_FIELDS if name in frame]
                self._gather(SAMPLES, frame.select(of_sample).unique(maintain_order=True))
                rows, findings = take_in(self.change, self.dataset, frame.drop(of_sample[1:]), spectra)
                self.given[SPECTRA].append(rows)
                self.findings.append(findings)
        self._gather(LAB_VALUES, batch.lab_values)
        if batch.lab_values is not None and "sample_id" in batch.lab_values and "pool_id" in batch.lab_values:
            self._gather(SAMPLES, batch.lab_values.select("sample_id", "pool_id").drop_nulls())
        self._gather(CUBES, None if batch.cubes is None else self._with_grids(batch.cubes))
        self._gather(PARCELS, batch.parcels)
        self._gather(SERIES, batch.series)
        self._gather(FLAGS, batch.flags)
        self.about |= {name: text for name in ("description", "citation", "licence") if (text := getattr(batch, name))}
        self.numbered |= batch.numbered
        self.if_changed = self.if_changed if batch.if_changed == "add" else batch.if_changed
        self.stated += batch.stated
        self.replaces += batch.replaces
        self.replaces_traits += batch.replaces_traits

    def _gather(self, table: TableSchema, frame: pl.DataFrame | None) -> None:
        if frame is not None and len(frame):
            if len(table.lookup) == 1:
                self._require(frame, f"row of {table.name}", table.lookup[0])
            rows = frames.conform(frames.public(frame), table)
            self.given[table].append(rows.with_columns(dataset=pl.lit(self.dataset)))

    @staticmethod
    def _require(frame: pl.DataFrame, what: str, column: str) -> None:
        if column not in frame or frame[column].has_nulls() or (frame[column].cast(pl.String) == "").any():
            raise InputError(f"Every {what} needs a {column}. Nothing was imported.")

    def _with_grids(self, cubes: pl.DataFrame) -> pl.DataFrame:
        if "wavelengths" not in cubes:
            return cubes
        ids = [
            put_grid(self.change, Spectra(np.empty((0, len(nm))), np.array(nm), widths=row.get("widths")))
            if (nm := row["wavelengths"])
            else row.get("grid_id")
            for row in cubes.to_dicts()
        ]
        return cubes.drop("wavelengths", "widths", strict=False).with_columns(grid_id=pl.Series(ids, dtype=pl.String))

    def rows(self, table: TableSchema) -> pl.DataFrame:
        if len(self.given[table]) > 1:
            self.given[table] = [frames.in_one_piece(frames.stack(self.given[table]))]
        return frames.stack([frames.empty(table), *self.given[table]])

    def merge(self) -> None:
        lab_values = merging.checked_lab_values(listed := self.rows(LAB_VALUES), self.change.traits)
        self.given[LAB_VALUES] = [lab_values]
        lab_values = self._leave_out_withdrawn(LAB_VALUES, "lab values", "value", "label")
        if self.given[SPECTRA]:
            self.given[SPECTRA] = [with_ids(self.rows(SPECTRA))]
            self._leave_out_withdrawn(SPECTRA, "scans")
        self._leave_out_withdrawn(FLAGS, "flags")
        before, samples = self._merge_samples()
        emptied = self._drop_superseded(listed) if self.if_changed in ("refuse", "replace") else None
        if self.given[SPECTRA] or self.replaces:
            self._merge_scans()
        if self.if_changed != "add":
            self._check_set_up(before, samples)
        if self.replaces_traits:
            earlier = self.change.read(LAB_VALUES, [self.dataset]).filter(pl.col("trait").is_in(self.replaces_traits))
            self.change.delete(LAB_VALUES, frames.differing(earlier, lab_values))
        if len(lab_values):
            old = self.change.stored(LAB_VALUES, lab_values)
            new = merging.new_lab_values(old, lab_values, self.replacing)
            self.counts["replaced_lab_values"] += len(frames.matching(new, old, LAB_VALUES.key))
            self.counts["lab_values"] += self.change.put(LAB_VALUES, new)
        for table in (CUBES, PARCELS, SERIES, FLAGS):
            if self.given[table]:
                rows = self.rows(table).unique(table.key, keep="last", maintain_order=True)
                self.counts[table.name] += self.change.put(table, rows)
        if emptied is not None and len(emptied):
            reimport.drop_unused(self.change, self.dataset, emptied)
        stored = self.change.read(DATASETS, [self.dataset])
        if self.about or (stored.is_empty() and any(len(self.rows(table)) for table in list(self.given))):
            row = stored if len(stored) else frames.conform(pl.DataFrame({"dataset": [self.dataset]}), DATASETS)
            self.change.put(DATASETS, row.with_columns(**{name: pl.lit(text) for name, text in self.about.items()}))

    @property
    def replacing(self) -> bool:
        return self.if_changed in ("replace", "overwrite")

    def _drop_superseded(self, listed: pl.DataFrame) -> pl.DataFrame:
        """Drop what earlier states of the files gave, or refuse to. Returns the samples that lose something."""
        change, lost = self.change, [frames.empty(SAMPLES).select(SAMPLES.key)]
        if self.given[SPECTRA]:
            old, new = change.read(SPECTRA, [self.dataset]), self.rows(SPECTRA)
            gone = reimport.superseded_scans(old, new, self.withdrawn[SPECTRA]) if len(old) else old
            if len(gone) and not self.replacing:
                raise reimport.changed_scans(gone, old, new)
            if self.numbered:
                merging.refuse_reused_numbers(frames.matching(old, gone, SPECTRA.key, keep=False), new)
            self.replaces += gone["spectrum_id"].to_list()
            self.counts["replaced_scans"] += len(gone)
            lost.append(gone.select(SAMPLES.key))
        if len(listed) and len(old := change.read(LAB_VALUES, [self.dataset])):
            left = frames.matching(frames.stack(lost), self.rows(SAMPLES), SAMPLES.key, keep=False)
            lost.append(self._drop_lab_values(old, listed, left).select(SAMPLES.key).drop_nulls())
        return frames.matching(frames.stack(lost).unique(), self.rows(SAMPLES), SAMPLES.key, keep=False)

    def _drop_lab_values(self, old: pl.DataFrame, listed: pl.DataFrame, unscanned: pl.DataFrame) -> pl.DataFrame:
        """Drop and return the values that the sheets no longer have. `unscanned` samples have just lost their scans."""
        new, key = self.rows(LAB_VALUES), LAB_VALUES.key
        missing = reimport.missing_lab_values(old, new, listed, self.withdrawn[LAB_VALUES])
        gone = frames.stack([missing.dropped, missing.blanked])
        if not self.replacing:
            if len(missing.dropped) and len(frames.matching(new, old, key, keep=False)):
                raise InputError(reimport.changed_lab_values(gone))
            if len(gone):
                self.notes.append(reimport.changed_lab_values(gone))
            return gone.clear()
        # The values that a table gave beside its scans go with them.
        beside = frames.matching(frames.matching(old, unscanned, SAMPLES.key), listed, ["source_file", "trait"])
        if len(in_doubt := frames.matching(missing.in_doubt, beside, key, keep=False)):
            raise InputError(reimport.changed_lab_values(in_doubt, reimport.IN_DOUBT))
        if len(kept := frames.matching(missing.of_others, beside, key, keep=False)):
            self.notes.append(reimport.changed_lab_values(kept, reimport.KEPT))
        self.change.delete(LAB_VALUES, gone := frames.stack([gone, beside]).unique(key))
        self.counts["replaced_lab_values"] += len(gone)
        return gone

    def _check_set_up(self, before: pl.DataFrame, samples: pl.DataFrame) -> None:
        scans = self.rows(SPECTRA)
        self.notes += set_up.apply_set_up(self.change, before, samples, self.new_scans, self.replacing)
        if len(scans):
            set_up.refuse_lab_readings(
                self.change, self.change.read(SPECTRA, [self.dataset], scans["sample_id"]), scans
            )

    def _leave_out_withdrawn(self, table: TableSchema, what: str, *also: str) -> pl.DataFrame:
        rows = self.rows(table)
        self.withdrawn[table] = gone = corrected.withdrawn(self.change, table, rows, also)
        if len(gone):
            self.given[table] = [rows := frames.matching(rows, gone, [*table.key, *also], keep=False)]
            self.notes.append(
                f"Left out {len(gone):,} {what} that an edit has deleted or moved to another id, such as of "
                f'"{lookup_ids(gone, table)[0]}". To have them back, undo that edit (speclib log).'
            )
        return rows

    def _merge_samples(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the given samples as they were stored, and as they are now."""
        new = self.rows(SAMPLES)
        if len(renamed := corrected.withdrawn(self.change, SAMPLES, new)):
            for table in (SPECTRA, LAB_VALUES, CUBES, PARCELS, SERIES):
                renamed = frames.matching(renamed, self.rows(table), SAMPLES.key, keep=False)
            new = frames.matching(new, renamed, SAMPLES.key, keep=False)
        named = frames.stack(self.rows(table).select(SAMPLES.key) for table in (LAB_VALUES, CUBES, PARCELS, SERIES))
        named = frames.matching(named.drop_nulls().unique(maintain_order=True), new, SAMPLES.key, keep=False)
        new = frames.stack([new, named])
        old = self.change.stored(SAMPLES, new)
        if len(old):
            new = corrected.without_corrected(self.change, old, new)
        kept = merging.giving_way(old, new, "sample_id", frames.public(new).columns) if self.replacing else old
        merged, notes = merging.merge_samples(kept, new, self.stated)
        self.notes += notes
        self.counts["samples"] += len(merged) - len(old)
        self.counts["updated_samples"] += self.change.put(SAMPLES, merged) - (len(merged) - len(old))
        return old, merged

    def _merge_scans(self) -> None:
        given = frames.with_columns(self.rows(SPECTRA), ["excluded_because"])
        self.given[SPECTRA] = [scans := given.drop("excluded_because")]
        if self.replaces:
            gone = pl.Series(list(set(self.replaces) - set(scans["spectrum_id"])), dtype=pl.String).implode()
            self.change.delete(
                SPECTRA, self.change.read(SPECTRA, [self.dataset]).filter(pl.col("spectrum_id").is_in(gone))
            )
            history.drop_stray_flags(self.change, [self.dataset])
        old = self.change.stored(SPECTRA, scans)
        said = corrected.scans_without_corrected(self.change, old, scans)
        kept = merging.giving_way(old, said, "spectrum_id", frames.public(said).columns) if self.replacing else old
        merged, conflicts = merging.fill_gaps(kept, said, "spectrum_id")
        if self.if_changed == "refuse":
            merging.refuse_other_values("scans", conflicts, [*self.stated, "scale", "presentation"])
        self.notes += merging.kept_first(
            "scans", {name: conflicts[name] for name in tables.SCAN_FIELDS if name in conflicts}
        )
        self.change.put(SPECTRA, merged)
        self.counts["scans"] += len(merged) - len(old)
        self.counts["known_scans"] += len(old)
        self.new_scans = frames.matching(given, old, SPECTRA.key, keep=False)
        if self.findings:
            self._flag(self.new_scans)

    def _flag(self, scans: pl.DataFrame) -> None:
        same = ["sample_id", "_digest", "grid_id", "quantity"]
        scans = scans.select("dataset", *same, record="spectrum_id", because="excluded_because")
        found = scans.join(frames.stack(self.findings), on=same, maintain_order="left")
        by_hand = frames.matching(scans.drop_nulls("because"), found.filter("excluded"), ["record"], keep=False)
        by_hand = by_hand.with_columns(rule=pl.lit(CURATOR), excluded=True, reason="because")
        flags = frames.stack([found, by_hand]).drop(*same[1:], "because").with_columns(kind=pl.lit("scan"))
        self.change.put(FLAGS, frames.conform(flags, FLAGS).unique(FLAGS.key, maintain_order=True))
        self.counts["excluded_scans"] += flags.filter("excluded")["record"].n_unique()


def define_traits(change: Change, traits: Iterable[Trait]) -> None:
    for trait in traits:
        known = change.traits.get(trait.name)
        if known is None:
            put_trait(change, trait)
        elif known.factor(trait.unit) != 1:
            raise InputError(f"{trait.name} is stored in {known.unit}, not in {trait.unit}.")
        elif trait.formula and not known.formula:
            put_trait(change, replace(known, formula=trait.formula))
        elif trait.formula and trait.formula.replace(" ", "") != (known.formula or "").replace(" ", ""):
            raise InputError(f"{trait.name} is derived here as {known.formula}, not as {trait.formula}.")


def add(change: Change, batches: Iterable[Batch], command: str) -> Added:
    counts: Counter[str] = Counter()
    intakes: dict[str, _DatasetIntake] = {}
    for batch in batches:
        if batch.dataset not in intakes:
            intakes[batch.dataset] = _DatasetIntake(change, batch.dataset, counts)
        intakes[batch.dataset].take(batch)
        define_traits(change, batch.traits)
    for intake in intakes.values():
        intake.merge()
    given = (intake.rows(table) for intake in intakes.values() for table in (SPECTRA, LAB_VALUES))
    samples = frames.stack(rows.select(SAMPLES.key) for rows in (frames.empty(SAMPLES), *given))
    for intake in intakes.values():
        intake.given.clear()
        intake.new_scans = intake.new_scans.clear()
    findings, matches = checking.check_added(change, samples.drop_nulls().unique(maintain_order=True))
    new = ", ".join(f"{counts[name]:,} {words}" for name, words in _COUNTED.items() if counts[name])
    summary = f"{', '.join(intakes)}: {new or 'no new rows'}"
    if old := " and ".join(f"{counts[name]:,} {words}" for name, words in _REPLACED.items() if counts[name]):
        summary += f"; in place of {old}"
    del counts["flags"]
    return Added(
        change.commit(command, summary),
        tuple(intakes),
        without_spectra=tuple(matches.filter(~pl.col("scanned"))["sample_id"]),
        without_lab_values=tuple(matches.filter(~pl.col("analysed"))["sample_id"]),
        notes=tuple(note for intake in intakes.values() for note in intake.notes),
        summary=summary,
        findings=findings,
        **counts,
    )
