"""Which rows of a table with a value a row make one scan."""

from collections import Counter

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.errors import InputError
from speclib.formats.tables.bands import LEAST_BANDS
from speclib.formats.tables.table import Table
from speclib.spectra import Ints, Mask

LEAST_SHARE = 2 / 3
"""Of the bands under one id, for a repeat that lacks some. The two halves of one scan cannot both have as many."""
MOST_AXES = 10
"""The commonest sets of bands, which the two parts of a split scan are held against."""


def _named(table: Table, fields: pl.DataFrame, row: int) -> str:
    cells = ", ".join(f'"{cell}"' for cell in fields.row(int(row)) if cell)
    return f"{table.place(int(row))} ({cells or 'no id'})"


def _turns(alike: Ints, band: Ints) -> Ints:
    """How often each row's wavelength has come before under the same fields."""
    keys = alike * (band.max() + 1) + band
    order = np.argsort(keys, kind="stable")
    turn = np.empty(len(keys), int)
    turn[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turn


def _starts(alike: Ints, repeat: Ints) -> Ints:
    return first_alike(pl.DataFrame({"alike": alike, "repeat": repeat}), ["alike", "repeat"])


def _refuse_strays(table: Table, fields: pl.DataFrame, starts: Ints, read: list[str]) -> None:
    sizes = np.bincount(starts)
    if len(starts) < LEAST_BANDS * np.count_nonzero(sizes):
        names = " and ".join(f'"{name}"' for name in read)
        raise InputError(
            f"{table.path} has a value a row, but columns other than {names} change within a scan. Delete them."
        )
    if len(strays := np.flatnonzero((sizes > 0) & (sizes < LEAST_BANDS))):
        raise InputError(
            f"{table.path}, {_named(table, fields, strays[0])} belongs to no scan: its id or a field is spelt unlike "
            "those of the scan's other rows, or it repeats a wavelength. Correct or delete it or, if it is of "
            "another instrument, add a column for that."
        )


def _keep_their_turns(rows: pl.DataFrame) -> bool:
    """Whether the repeats are whole, and come one after another or in the same order at each wavelength."""
    band, turn = pl.col("band"), pl.col("turn")
    by_id = rows.group_by("alike").agg(
        whole=pl.len() == band.n_unique() * (turn.max() + 1),
        by_scan=(turn.diff() >= 0).all(),
        by_band=band.rle_id().max() + 1 == band.n_unique(),
    )
    if not by_id["whole"].all():
        return False
    if by_id["by_scan"].all():
        return True
    # A sort that does not keep the order of ties mixes the scans of different samples too, and that can be seen.
    in_order = rows.group_by("band").agg((pl.col("start").diff() > 0).all())["start"].all()
    return by_id["by_band"].all() and in_order


def _by_runs(rows: pl.DataFrame) -> pl.DataFrame:
    """With each row's `run` of rising, or else falling, wavelengths, and whether that is `sound` as a scan."""
    rows = rows.with_columns(step=pl.col("band").diff().sign().over("alike"))
    turns_back = pl.col("step") != (1 if rows["step"].sum() >= 0 else -1)
    rows = rows.with_columns(run=turns_back.fill_null(False).cum_sum().over("alike"))
    return rows.with_columns(
        sound=pl.len().over("alike", "run") >= LEAST_SHARE * pl.col("band").n_unique().over("alike")
    )


def scan_starts(table: Table, fields: pl.DataFrame, band: Ints, read: list[str]) -> Ints:
    """For each row, the first row of its scan. Scans under the same fields are told apart by the rows' order.

    `read` names the columns of wavelengths and values.
    """
    alike = first_alike(fields, fields.columns)
    turn = _turns(alike, band)
    has_repeats = turn.any()
    starts = _starts(alike, turn) if has_repeats else alike
    _refuse_strays(table, fields, starts, read)
    if not has_repeats:
        return starts
    rows = pl.DataFrame({"alike": alike, "band": band, "turn": turn, "start": starts}).with_row_index("row")
    rows = rows.filter(pl.col("turn").max().over("alike") > 0)
    if _keep_their_turns(rows):
        return starts
    rows = _by_runs(rows)
    if len(unsound := rows.filter(~pl.col("sound"))["row"]):
        raise InputError(
            f"{table.path}, {_named(table, fields, unsound[0])}: wavelengths come more than once under this id, and "
            "the rows do not show which scan each is of. If the id is mistyped in some rows, correct it. Otherwise add "
            "a column that tells the scans apart, such as replicate or instrument."
        )
    turn[rows["row"]] = rows["run"]
    return _starts(alike, turn)


def refuse_split_scans(table: Table, fields: pl.DataFrame, starts: Ints, present: Mask) -> None:
    """Refuse two scans, each with bands like no other's, that together have just those of a third."""
    bands = [int.from_bytes(row.tobytes()) for row in np.packbits(present, axis=1)]
    counts = Counter(bands)
    lone = {own: start for own, start in zip(bands, starts, strict=True) if counts[own] == 1}
    for whole, _ in counts.most_common(MOST_AXES):
        for own, start in lone.items():
            if own & whole == own and whole - own in lone:
                raise InputError(
                    f"{table.path}: the scans from {_named(table, fields, start)} and from "
                    f"{_named(table, fields, lone[whole - own])} each have just the wavelengths that the other lacks. "
                    "If they are one scan, spell its id and fields alike. If not, put one in a file of its own."
                )


def notes_on_gaps(table: Table, fields: pl.DataFrame, starts: Ints, present: Mask) -> list[str]:
    """Lost rows, as in a file that was cut short, are not seen in a long table as empty cells are in a wide one."""
    lacking = np.count_nonzero(~present, axis=1)
    if not lacking.any():
        return []
    first = np.flatnonzero(lacking)[0]
    return [
        f"{np.count_nonzero(lacking):,} of {len(starts):,} scans have no row for some wavelengths. The one from "
        f"{_named(table, fields, starts[first])} lacks {lacking[first]:,} of {present.shape[1]:,}."
    ]
