"""A file that comes again, changed or read with other options: which stored rows it would take the place of."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from speclib.errors import InputError
from speclib.library.storage import frames
from speclib.library.storage.change import ORDERS_A_VERSION, Change
from speclib.schemas.tables import CUBES, FLAGS, LAB_VALUES, PARCELS, SAMPLES, SERIES, SPECTRA

SHOWN = 5
REMEDY = "To store the new in place of the old, use --replace; speclib undo takes that back."
_TO_DROP = "To drop the earlier values, keep their rows in the file with empty cells, and use --replace."
IN_DOUBT = f"Is this that sheet, shortened, or another? {_TO_DROP} To keep them, give the file another name."
KEPT = f"They stay, since this sheet is of other samples or analyses. {_TO_DROP}"
_NAME = ["source_file", "source_part"]
_VERSION = [*_NAME, "source_sha256"]
"""One state of a file."""


def _some(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:SHOWN]) + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")


def _sharing(old: pl.DataFrame, new: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The states of files among `old` that have a row with the key of a new one."""
    return frames.matching(old, new, key).select(_VERSION).unique()


def superseded_scans(old: pl.DataFrame, new: pl.DataFrame, edited: pl.DataFrame) -> pl.DataFrame:
    """Stored scans of an earlier state of the new files, which those no longer hold.

    `edited` are scans of the files that an edit has deleted or moved, and that are therefore not among `new`.
    """
    old, new = (frames.with_columns(rows, _NAME).filter(pl.col("cube_id").is_null()) for rows in (old, new))
    absent = frames.matching(frames.matching(old, new, ["spectrum_id"], keep=False), edited, ["_digest"], keep=False)
    if absent.is_empty():
        return absent
    fresh = frames.matching(new, old, ["spectrum_id"], keep=False)
    grown, saved_again = frames.matching(new, fresh, _VERSION), frames.matching(new, old, _VERSION, keep=False)
    # A name alone does not make it the same file: every day's may be called scans.csv.
    earlier = [_sharing(old, grown, [*_NAME, key]) for key in ("source_sha256", "sample_id", "_digest")]
    earlier += [_sharing(old, grown, ["source_sha256", "_digest"]), _sharing(old, saved_again, [*_NAME, "spectrum_id"])]
    # Under another name, a file that repeats stored scans corrects only the samples that it has new scans of.
    renamed = frames.matching(absent, _sharing(old, grown, ["spectrum_id"]), _VERSION)
    corrected = frames.matching(renamed, fresh, ["sample_id", "quantity", "instrument", "scale", "presentation"])
    gone = frames.stack([frames.matching(absent, frames.stack(earlier), _VERSION), corrected])
    return gone.unique("spectrum_id", maintain_order=True)


def changed_scans(gone: pl.DataFrame, old: pl.DataFrame, new: pl.DataFrame) -> InputError:
    """The refusal, with what has changed."""
    fresh = frames.matching(new, old, ["spectrum_id"], keep=False)
    moved = gone.join(fresh.select("_digest", now="sample_id").unique("_digest"), on="_digest", maintain_order="left")
    moved = moved.filter(pl.col("sample_id") != pl.col("now"))
    others = frames.matching(gone, moved, ["spectrum_id"], keep=False)
    changes: dict[str, pl.Series | list[str]] = {
        "have other values, or another quantity or axis": frames.matching(others, fresh, ["sample_id"])["sample_id"],
        "have another id": [f"{was} is now {now}" for was, now in moved.select("sample_id", "now").rows()],
        "are no longer there": frames.matching(others, fresh, ["sample_id"], keep=False)["sample_id"],
    }
    told = "; ".join(f"{len(ids):,} {what} ({_some(ids)})" for what, ids in changes.items() if len(ids))
    return InputError(
        f"{_some(gone['source_file'])} came before, and is now read differently. Of its stored scans, {told}. {REMEDY} "
        "If these are further scans, name the earlier file in the same command, or give the new one another name."
    )


class MissingLabValues(NamedTuple):
    """Stored values that came from files of the same names as the new ones, and that the new ones lack."""

    dropped: pl.DataFrame
    """The new sheet is plainly the earlier one, without these."""
    blanked: pl.DataFrame
    """It still has their rows, and half or more of the column is empty."""
    in_doubt: pl.DataFrame
    """It has only some of the earlier one's samples: it may be that one shortened, or another."""
    of_others: pl.DataFrame
    """It has none of the earlier one's samples: each batch from a lab may be called results.csv."""


def missing_lab_values(
    old: pl.DataFrame, new: pl.DataFrame, listed: pl.DataFrame, edited: pl.DataFrame
) -> MissingLabValues:
    """`listed` has a row for each cell of the new sheets, empty or not."""
    key, origin = list(LAB_VALUES.key), ["source_file", "trait"]
    old = frames.matching(old.drop_nulls("source_file"), listed, origin)
    absent = frames.matching(old, new, key, keep=False)
    absent = frames.matching(absent, edited, [*origin, "given_value"], keep=False)
    found = {name: [absent.clear()] for name in MissingLabValues._fields}
    imports = old.with_columns(_version=pl.col("_order") // ORDERS_A_VERSION) if len(absent) else old.clear()
    for rows in imports.partition_by(*origin, "_version") if len(imports) else ():
        missing, now = frames.matching(absent, rows, key), frames.matching(new, rows, origin)
        # The same sheet has most of its samples still, or else the same numbers under other ids.
        same_numbers = rows["value"].n_unique() > 2 and rows["value"].equals(now["value"])
        if len(missing) < len(rows) / 2 or same_numbers:
            found["dropped"].append(missing)
            continue
        unlisted = frames.matching(missing, listed, [*key, "source_file"], keep=False)
        is_same = len(unlisted) < len(rows) / 2
        found["blanked"].append(missing if is_same else frames.matching(missing, unlisted, key, keep=False))
        if not is_same:
            found["in_doubt" if len(unlisted) < len(rows) else "of_others"].append(unlisted)
    return MissingLabValues(**{name: frames.stack(parts) for name, parts in found.items()})


def changed_lab_values(gone: pl.DataFrame, remedy: str = REMEDY) -> str:
    owners = gone.select(pl.coalesce("sample_id", "pool_id")).to_series()
    return (
        f"{_some(gone['source_file'])} came before with {len(gone):,} lab values that it no longer has under the same "
        f"id, method and replicate ({_some(owners)}). {remedy}"
    )


def drop_unused(change: Change, dataset: str, samples: pl.DataFrame) -> None:
    """Of these samples, drop those that a replacement has left with nothing."""
    for table in (SPECTRA, LAB_VALUES, CUBES, PARCELS, SERIES):
        samples = frames.matching(samples, change.read(table, [dataset]), SAMPLES.key, keep=False)
    change.delete(FLAGS, frames.matching(change.read(FLAGS, [dataset]), samples, SAMPLES.key))
    change.delete(SAMPLES, change.stored(SAMPLES, samples))
