"""The steps away from its training data that a model has been tested on: a new campaign, species, season and so on.

A step is tested where held-out rows had a value that the rows which trained their model lacked.
"""

import numpy as np
import polars as pl

from speclib.registry.inference.margins import Margin, half_width
from speclib.registry.inference.signature import comparable
from speclib.registry.inference.status import STEP_OF_FIELD

NEW_CAMPAIGN = "campaign"
FEWEST_VALUES, FEWEST_GROUPS = 3, 5
MOST_ACCURACY_LOST = 0.1


def of_a_number(predictions: pl.DataFrame) -> bool:
    return "observed" in predictions and predictions["observed"].count() > 0


def errors_of(predictions: pl.DataFrame) -> pl.Series:
    """For classes, 1 where the class is wrong."""
    if of_a_number(predictions):
        return predictions["predicted"] - predictions["observed"]
    return (predictions["predicted_class"] != predictions["observed_class"]).cast(pl.Float64)


def margin_of(predictions: pl.DataFrame, shared_by: pl.Series | None = None) -> Margin:
    """From one target's held-out predictions. Rows with one value of `shared_by` share errors, and count as one."""
    errors, groups, weights = errors_of(predictions).to_numpy(), predictions["group"].n_unique(), None
    if shared_by is not None:
        weights = 1 / shared_by.to_frame("value").select(pl.len().over("value")).to_series().to_numpy()
    factor = usual = None
    if "deviation" in predictions and not predictions["deviation"].has_nulls():
        factor = half_width(errors / predictions["deviation"].to_numpy(), groups, weights)
        squares = pl.DataFrame({"by": shared_by, "error": errors**2, "expected": predictions["deviation"] ** 2})
        usual = float(np.sqrt(np.median(squares.group_by("by").agg(pl.sum("error") / pl.sum("expected"))["error"])))
    error = np.average(errors**2, weights=weights) ** (0.5 if of_a_number(predictions) else 1)
    return Margin(half_width(errors, groups, weights), factor, float(error), usual_ratio=usual)


def _new_values(predictions: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """The predictions whose `_value` no row outside their fold has. `values` is null for rows that taught nothing."""
    rows = predictions.with_columns(_value=values.gather(predictions["row"])).drop_nulls("_value")
    totals = values.alias("_value").value_counts(name="_total")
    tested = pl.col("row").n_unique().over("_value", *(name for name in ("repeat", "fold") if name in rows))
    return rows.join(totals, on="_value", maintain_order="left").filter(tested == pl.col("_total"))


def field_steps(
    sources: list[pl.DataFrame], fields: pl.DataFrame, taught: pl.Series, held_out: str | None = None
) -> dict[str, Margin]:
    """By field, the margin of a new value, from the first of one target's tables of predictions that has enough.

    `fields` has a row for each `row` of theirs, and `taught` says which of those have the target.
    """
    steps = {}
    for name in (name for name in STEP_OF_FIELD if name in fields):
        values = pl.Series(
            [comparable(v) if has else None for v, has in zip(fields[name], taught, strict=True)], dtype=pl.String
        )
        for rows in (_new_values(predictions, values) for predictions in sources):
            fewest = 2 if name == held_out else FEWEST_VALUES
            if rows["_value"].n_unique() >= fewest and rows["group"].n_unique() >= FEWEST_GROUPS:
                steps[name] = margin_of(rows, rows["_value"])
                break
    return steps
