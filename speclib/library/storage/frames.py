"""Rows in memory. There each attribute is a text column of its own; in a file they share one JSON column."""

import json
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from speclib.errors import InputError
from speclib.schemas.tables import BOOKKEEPING, TableSchema


def empty(table: TableSchema) -> pl.DataFrame:
    return _no_rows(table).clone()


@cache
def _no_rows(table: TableSchema) -> pl.DataFrame:
    return pl.DataFrame(schema={**table.columns, "_order": pl.Int64})


def constant(name: str, dtype: pl.DataType, count: int) -> pl.Series:
    """An empty column, which takes no memory, in a twentieth of the time of `pl.repeat`."""
    return pl.Series(name, [None], dtype).new_from_index(0, count)


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One frame's rows after another's, with the columns of all."""
    frames = list(frames)
    return pl.concat(frames, how="diagonal", rechunk=False) if len(frames) > 1 else frames[0]


def in_one_piece(frame: pl.DataFrame) -> pl.DataFrame:
    """Without seams, at which many a later step would copy every column, and give the empty ones memory too."""
    return pl.DataFrame(
        [each.rechunk() if each.count() else constant(each.name, each.dtype, len(frame)) for each in frame]
    )


def partitions(frame: pl.DataFrame, *key: str) -> list[pl.DataFrame]:
    """As `partition_by`, but a frame that is all one part is not copied."""
    if len(frame) and all(frame[name].eq_missing(frame[name].head(1)).all() for name in key):
        return [frame]
    return frame.partition_by(key)


def attributes_of(frame: pl.DataFrame, table: TableSchema) -> list[str]:
    return [name for name in frame.columns if name not in table.types and name not in BOOKKEEPING]


def with_columns(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """The frame, with an empty text column for each of these names that it lacks."""
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names if name not in frame)


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype.is_float():
        column = column.fill_nan(None) if len(column) else column
        if dtype == pl.String and (column % 1 == 0).all() and not (column.abs() > 1e15).any():
            column = column.cast(pl.Int64)
    if column.dtype == dtype:
        return column
    try:
        if column.dtype == pl.String and dtype == pl.Date:
            return column.str.to_date("%Y-%m-%d")
        if column.dtype == pl.String and dtype == pl.Boolean:
            return column.str.to_lowercase().replace_strict({"true": True, "false": False}, return_dtype=dtype)
        return column.cast(dtype)
    except pl.exceptions.PolarsError as error:
        kind = {pl.Date: "dates such as 2024-06-30", pl.String: "text", pl.Boolean: "true or false"}
        some = ", ".join(f'"{value}"' for value in column.drop_nulls().head(3))
        raise InputError(f'"{column.name}" must hold {kind.get(type(dtype), "numbers")}, and has {some}.') from error


def conform(frame: pl.DataFrame, table: TableSchema) -> pl.DataFrame:
    """The table's columns in their types, null where missing, then every other column as text."""
    given = {column.name: column for column in frame}
    known = [
        _cast(given.pop(name), dtype) if name in given else constant(name, dtype, len(frame))
        for name, dtype in table.columns.items()
    ]
    if "attributes" in given:
        given["attributes_given"] = given.pop("attributes").alias("attributes_given")
    others = [column if name == "_order" else _cast(column, pl.String()) for name, column in given.items()]
    return pl.DataFrame(known + others)


def with_json(frame: pl.DataFrame, table: TableSchema) -> tuple[pl.DataFrame, list[str]]:
    """The frame with its `attributes` column, and the names in that."""
    names = [name for name in attributes_of(frame, table) if frame[name].count()]
    encoded = pl.DataFrame([frame[name] for name in names]).to_struct().struct.json_encode() if names else pl.lit("{}")
    return frame.with_columns(attributes=encoded), names


def pack(frame: pl.DataFrame, table: TableSchema) -> tuple[pa.Table, str]:
    """Rows as a file holds them, and the names of their attributes as JSON."""
    frame, names = with_json(frame, table)
    rows = frame.select(table.arrow.names).to_arrow(compat_level=pl.CompatLevel.oldest())
    return pa.Table.from_arrays(rows.columns, schema=table.arrow), json.dumps(names)


def unpack(rows: pa.Table, table: TableSchema, names: Sequence[str]) -> pl.DataFrame:
    """A file's rows, with a column for each of these attributes."""
    held = pl.DataFrame(rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)]))
    columns = {column.name: column for column in held}
    *fields, attributes = (
        columns[name] if name in columns else constant(name, dtype, len(rows))
        for name, dtype in (*_no_rows(table).schema.items(), ("attributes", pl.String()))
    )
    if not names:
        return pl.DataFrame(fields)
    runs = attributes.rle().struct  # neighbours often have the same
    decoded = runs["value"].str.json_decode(pl.Struct(dict.fromkeys(names, pl.String))).struct.unnest()
    return pl.DataFrame(fields).hstack(decoded[np.repeat(np.arange(len(decoded)), runs["len"].to_numpy())])


def _alike(frame: pl.DataFrame, other: pl.DataFrame, key: Sequence[str]) -> bool:
    """Whether two frames have the same keys row by row, as tables from one file do. Then no join is needed."""
    return len(frame) == len(other) and all(frame[name].equals(other[name]) for name in key)


def is_in(frame: pl.DataFrame, other: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """For each row, whether the other frame has its key."""
    if _alike(frame, other, key):
        return pl.repeat(True, len(frame), eager=True)
    return look_up(frame, other.select(*key, _found=True).unique(), key)["_found"].fill_null(False)


def look_up(frame: pl.DataFrame, other: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """For each row, the further columns of the other frame's one row with its key. A left join would copy both."""
    if _alike(frame, other, key):
        return other.drop(key)
    numbered = other.select(key).with_row_index("_number")
    places = frame.select(key).join(numbered, on=key, how="left", maintain_order="left")["_number"]
    return pl.DataFrame(
        [
            each.gather(places) if each.count() else constant(each.name, each.dtype, len(frame))
            for each in other.drop(key)
        ]
    )


def as_numbers(column: pl.Series) -> pl.Series:
    """Text as numbers where that loses nothing: `007` and `12E1` stay text, and so do `1.1` and `1.10` side by side."""
    values = column.drop_nulls().unique()
    if (
        values.is_empty()
        or not values.str.contains(r"^-?(0|[1-9]\d{0,14})(\.\d+([eE]\d\d?)?|(\.\d+)?[eE][-+]\d\d?)?$").all()
    ):
        return column
    if values.str.contains(r"^-?\d+$").all():
        return column.cast(pl.Int64)
    respelt = values.str.replace(r"\.0$", "").n_unique() > values.cast(pl.Float64).n_unique()
    return column if respelt else column.cast(pl.Float64)


def typed(frame: pl.DataFrame, attributes: Iterable[str]) -> pl.DataFrame:
    """The frame with each of these attributes as numbers, if it holds nothing else. Ids stay text."""
    return frame.with_columns(as_numbers(frame[name]) for name in attributes if not name.lower().endswith("_id"))


def public(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(BOOKKEEPING, strict=False)


def matching(frame: pl.DataFrame, other: pl.DataFrame, key: Sequence[str], keep: bool = True) -> pl.DataFrame:
    """The rows whose key is (or, without `keep`, is not) in the other frame."""
    if frame.is_empty() or other.is_empty():
        return frame.clear() if keep else frame
    if _alike(frame, other, key):
        return frame if keep else frame.clear()
    return frame.join(other, on=list(key), how="semi" if keep else "anti", nulls_equal=True, maintain_order="left")


def differing(frame: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The rows that the other frame does not have exactly."""
    both = stack([frame, other])
    return matching(both[: len(frame)], both[len(frame) :], public(both).columns, keep=False)
