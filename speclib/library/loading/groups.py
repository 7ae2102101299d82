"""Groups: rows that must never stand on both sides of a fold."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from speclib.alike import first_alike
from speclib.errors import InputError, unknown_name
from speclib.library.storage import frames
from speclib.schemas.fields import FIELD_OF
from speclib.spectra import Ints

Names = str | Iterable[str] | None


def as_list(names: Names) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or ()))


def field_in(frame: pl.DataFrame, name: str, kind: str = "field") -> str:
    """The frame's spelling of a field, whatever its letter case, or by a usual other name (`year`)."""
    spelt = {column.lower(): column for column in reversed(frames.public(frame).columns)}
    if name.lower() not in spelt and FIELD_OF.get(name.lower()) in spelt:
        return FIELD_OF[name.lower()]
    if name not in frame and name.lower() not in spelt:
        raise unknown_name(kind, name, spelt.values())
    return name if name in frame else spelt[name.lower()]


def joined(groups: Ints, pairs: Ints) -> Ints:
    """The groups, with those of each pair of rows made one, numbered from 0 in the order of their lowest number."""
    if not len(pairs):
        return groups
    root, ends = np.arange(groups.max() + 1), groups[pairs]
    while (root[ends[:, 0]] != root[ends[:, 1]]).any():
        np.minimum.at(root, root[ends].max(axis=1), root[ends].min(axis=1))
        while (root[root] != root).any():
            root = root[root]
    return np.unique(root[groups], return_inverse=True)[1]


def pairs_within(groups: Ints) -> Ints:
    """Each row with the first of its group."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return np.column_stack([np.arange(len(groups)), first[group_of]])


def _same_key(rows: pl.DataFrame, key: Sequence[str]) -> Ints:
    """Pairs of rows that agree in a key whose last part they have."""
    if not rows[key[-1]].count():
        return np.empty((0, 2), np.intp)
    numbers, first = np.arange(len(rows)), first_alike(rows, key)
    return np.column_stack([numbers, first])[(first != numbers) & rows[key[-1]].is_not_null().to_numpy()]


def loose_id(ids: pl.Expr) -> pl.Expr:
    """An id without what typing or a spreadsheet changes: case, leading zeros, a final `.0`, spaces and dashes."""
    ids = ids.cast(pl.String).str.to_lowercase().str.replace_all(r"(^|\D)0+(\d)", "$1$2").str.replace(r"\.0$", "")
    return ids.str.replace_all(r"(\d)[\W_]+(\d)", "${1}x${2}").str.replace_all(r"[\W_]", "")


def _in_doubt(rows: pl.DataFrame) -> dict[str, Ints]:
    """Pairs of rows that may be one plant, by the reason for the doubt."""
    if "plant_id" not in rows or not rows["plant_id"].count():
        return {}
    names = ["site", "species", "plant_id", "sample_id"]
    rows = frames.with_columns(rows, names).select(names).cast(pl.String).with_row_index("number")
    # A season without plant ids may have used them for its samples. A bare number is more likely that of a row.
    named = pl.coalesce("plant_id", pl.when(pl.col("sample_id").str.contains(r"\p{L}")).then("sample_id"))
    rows = rows.select("number", "site", "species", plant=named, stated=pl.col("plant_id").is_not_null())
    rows = rows.drop_nulls("plant").unique(["site", "species", "plant", "stated"], keep="first", maintain_order=True)
    rows = rows.with_columns(loose_id(pl.col("site", "species", "plant")))
    rows = rows.filter(pl.col("plant").is_in(rows.filter("stated")["plant"].implode()))
    unsited = rows.filter(pl.col("site").is_null()).unique(["plant", "species"])
    unsited = unsited.join(rows.drop_nulls("site"), on="plant")
    unsited = unsited.filter((pl.col("species") == pl.col("species_right")).fill_null(True))
    return {
        "their ids differ only in how they are written": rows["number"].to_numpy()[_same_key(rows, ["site", "plant"])],
        "they have one plant_id, and some have no site": unsited.select("number", "number_right").to_numpy(),
    }


def with_doubtful_plants(rows: pl.DataFrame, groups: Ints) -> tuple[Ints, list[str]]:
    """The groups, joined where they may be one plant, and notes that say so."""
    notes = []
    for reason, pairs in _in_doubt(rows).items():
        pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
        if len(pairs):
            before, groups = groups.max(), joined(groups, pairs)
            one, other = (_plant(rows.row(int(row), named=True)) for row in pairs[0])
            notes.append(
                f"{before - groups.max():,} plant(s) may be the same as another, and are kept in one fold with it: "
                f"{reason}, as {one} and {other}. To settle it, correct site or plant_id with speclib edit."
            )
    return groups, notes


def _plant(row: dict[str, object]) -> str:
    name = f'"{row["plant_id"] or row["sample_id"]}"'
    return f"{name} at {row['site']}" if row.get("site") else name


def stated_groups(rows: pl.DataFrame, group: Names = None) -> Ints:
    """Number the rows so that those joined by sample, plant, pool, identical spectrum or a `group` field agree.

    A plant is (site, plant_id) in whichever dataset and letter case. Groups are numbered from 0 as they first appear.
    """
    fields = [field_in(rows, name) for name in as_list(group)]
    for name in fields:
        if len(rows) and not rows[name].count():
            raise InputError(f'The field "{name}" is empty for all of these samples, so it cannot group them.')
    rows = frames.with_columns(rows, ["site", "plant_id", "pool_id", "_digest"])
    rows = rows.with_columns(pl.col("site", "plant_id").cast(pl.String).str.to_lowercase())
    keys = [["dataset", "sample_id"], ["site", "plant_id"], ["dataset", "pool_id"], ["_digest"], *([f] for f in fields)]
    return joined(np.arange(len(rows)), np.vstack([_same_key(rows, key) for key in keys]))


def connected_groups(rows: pl.DataFrame, group: Names = None) -> Ints:
    """The `stated_groups`, joined where they may be one plant."""
    return with_doubtful_plants(rows, stated_groups(rows, group))[0]
