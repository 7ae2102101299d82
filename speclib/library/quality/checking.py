"""Run every quality rule, on the library or on what is being added to it."""

from collections.abc import Iterable, Iterator

import polars as pl

from speclib.library.quality import campaign_rules, copy_rules, name_rules, outlier_rules
from speclib.library.quality.findings import Findings
from speclib.library.quality.scan_rules import SCAN_RULES
from speclib.library.queries.choosing import PORTION_SCANS, dataset_portions
from speclib.library.queries.records import CURATOR, EXCLUDED, SAMPLE, Records
from speclib.library.storage import frames
from speclib.library.storage.change import Change
from speclib.library.storage.snapshot import Snapshot
from speclib.progress import Progress
from speclib.schemas.tables import FLAGS, SPECTRA

CONTEXT_IMPORTS, CONTEXT_SCANS = 2, 300
"""What is added is compared with this much of the latest imports, so that its check never grows with the library."""


def check(snapshot: Snapshot, portions: Iterable[Records], signals: bool = True) -> Findings:
    """Most rules look within a dataset. For those that look across, little is kept of each portion."""
    findings, contents, names, campaigns = [], [], [], []
    about = ["spectrum_id", "sample_id", "source_file", "grid_id", "quantity", "_part", "_row", "_digest"]
    for records in portions:
        scans = records.scans.select(*about, *outlier_rules.SET_UP, *outlier_rules.PEERS)
        scans = scans.filter(records.scans[EXCLUDED].is_null())
        flags = records.read(FLAGS).with_columns(pl.col("rule").str.replace("/.*", ""))
        flags = flags.filter(pl.col("rule").is_in([*SCAN_RULES, CURATOR]))
        files = records.stored_scans.select("dataset", "source_file", record="spectrum_id")
        findings.append(flags.hstack(frames.look_up(flags, files, ["dataset", "record"])))
        findings += [outlier_rules.lab_outliers(records), *name_rules.unmatched(records)]
        contents.append(scans.select("dataset", *about))
        names += name_rules.names_in(records)
        if signals and len(scans):
            for some in frames.partitions(scans, "grid_id", "quantity"):
                findings += outlier_rules.spectral_outliers(snapshot, some)
            campaigns += campaign_rules.campaigns_in(snapshot, scans)
    if contents:
        findings.append(outlier_rules.duplicates(frames.stack(contents)))
    if contents and signals:
        findings += copy_rules.near_duplicates(snapshot, frames.stack(contents))
    if names:
        findings += name_rules.near_names(frames.stack(names))
    return Findings.of([*findings, campaign_rules.odd_campaigns(campaigns)])


def portions(
    snapshot: Snapshot, datasets: list[str] | None, only: pl.DataFrame | None, progress: Progress
) -> Iterator[Records]:
    """The records of a few datasets at a time, so that a large library is checked in little memory."""
    together = dataset_portions(snapshot, datasets)
    for number, some in enumerate(together):
        progress("Checking", number, len(together))
        yield Records(snapshot, some, only)


def check_added(change: Change, samples: pl.DataFrame) -> tuple[Findings, pl.DataFrame]:
    """Check these samples within a change, beside the latest imports. Returns the findings and their `matches`."""
    latest = change.parts(SPECTRA)[-CONTEXT_IMPORTS:]
    context = [change.read_parts(SPECTRA, [part]).select(SAMPLE).head(CONTEXT_SCANS) for part in latest]
    findings, matches = [], []
    for start in range(0, max(len(samples), 1), PORTION_SCANS):
        some = samples.slice(start, PORTION_SCANS)
        records = Records(change, only=frames.stack([some, *context]).unique())
        matches.append(frames.matching(records.matches, some, SAMPLE))
        if change.differs and len(some):
            findings += _check_and_flag(change, records, some)
    return Findings.of(findings), frames.stack(matches)


def _check_and_flag(change: Change, records: Records, samples: pl.DataFrame) -> list[pl.DataFrame]:
    """The findings about these samples. Those about their scans and lab values are kept in `flags`."""
    rows = check(change, [records], signals=not change.dry_run).findings.filter(pl.col("kind") != "pool")
    own = frames.matching(rows.drop_nulls("sample_id"), samples, SAMPLE)
    wide = rows.filter(pl.col("sample_id").is_null())
    # A difference between two campaigns or spellings may be laid at the door of either.
    wide = wide.filter(pl.col("dataset").is_in(samples["dataset"].unique().implode()) | (pl.col("kind") != "dataset"))
    lasting = own.filter(pl.col("kind").is_in(["scan", "lab_value"]), pl.col("rule") != CURATOR).drop("source_file")
    lasting = lasting.unique(FLAGS.key, maintain_order=True)
    change.put(FLAGS, frames.matching(lasting, records.read(FLAGS), FLAGS.key, keep=False))
    return [own, wide]
