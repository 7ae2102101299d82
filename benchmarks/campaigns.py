"""What a library is worth to a new campaign: each left out in turn, with no lab value and with ten picked ones."""

from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import speclib
from benchmarks.auto import CHAINS, careful_pls
from benchmarks.harness import Row, real_data
from tests.registry.real import import_campaigns

DRAWS = 20
LIMITS = (0.6, 0.59, 0.83)
HEADING = (
    "Left out in turn",
    "No lab value, over PLS",
    "Ten, over PLS with slope and bias",
    "Ten, over PLS on 50 of its own",
    "Intervals that hold, before and after",
    "Error that `pick` expects over the measured, before and after",
    "Refused, with no lab value",
)


def import_others(library, folder):
    tables = folder / "tables"
    absorbance = {"quantity": "absorbance"}
    seasons, corn = tables / "cassava-carotene-seasons.csv.gz", tables / "corn-three-instruments.csv.gz"
    speclib.import_files(library, seasons, "cassava", traits={"tbc": "carotene:ug/g"}, **absorbance)
    speclib.import_files(library, tables / "grape-sugar.csv", "grapes", traits={"Sugar content (g/l)": "sugar:g/L"})
    # Each instrument gets a third of the samples, so that a new one also brings new samples.
    rows = pl.read_csv(corn).filter(pl.col("sample") % 3 == pl.col("instrument").rank("dense") - 1)
    rows.write_csv(path := library.path.parent / "corn.csv")
    speclib.import_files(library, path, "corn", ids=["sample"], traits={"protein": "protein:%"}, **absorbance)


# Name: trait, and the field whose values are left out in turn.
TASKS = {
    "Leaf N": ("nitrogen", "dataset"),
    "Leaf mass per area": ("lma", "dataset"),
    "Cassava seasons": ("carotene", "season"),
    "Grape cultivars": ("sugar", "cultivar"),
    "Corn instruments": ("protein", "instrument"),
}


def rmse(predicted, observed):
    return float(np.sqrt(np.mean((predicted - observed) ** 2)))


def over_pls(known, new, before, after, chains):
    """Our error over that of PLS on the library, that with slope and bias, and PLS on 50 of the campaign's own.

    Both sides are scored on the same rows: those that we answered, and whose lab value neither side was given.
    """
    X, y, rng = new.features, new.y, np.random.default_rng(0)
    predicted = careful_pls(known.features, known.y, known.groups, X, chains)

    def errors(ours, theirs, given):
        rows = np.setdiff1d(np.flatnonzero(np.isfinite(ours)), given)
        return rmse(ours[rows], y[rows]), rmse(theirs[rows], y[rows])

    pairs = {"none": [errors(before, predicted, [])], "slope": [], "own": []}
    for order in (rng.permutation(len(y)) for _ in range(DRAWS)):
        ten, fifty = order[:10], order[: min(50, len(y) - 10)]
        pairs["slope"].append(errors(after, np.polyval(np.polyfit(predicted[ten], y[ten], 1), predicted), ten))
        pairs["own"].append(errors(after, careful_pls(X.rows(fifty), y[fifty], None, X, chains), fifty))
    return {key: np.divide(*np.mean(drawn, axis=0)) for key, drawn in pairs.items()}


def scored(library, model, where, new, skip=()):
    """Each row's prediction, NaN if it is refused or skipped; their RMSE; and the share of intervals that hold."""
    table = speclib.load_model(model, library).predict(where=where).filter(~pl.col("sample_id").is_in(list(skip)))
    rows = new.samples.select("sample_id").with_columns(y=new.y)
    table = rows.join(table, on="sample_id", how="left", maintain_order="left")
    inside = table.select(pl.col("y").is_between("lower", "upper").mean()).item()
    answered = table.drop_nulls("prediction")
    return table["prediction"].to_numpy(), rmse(answered["prediction"].to_numpy(), answered["y"].to_numpy()), inside


def left_out(library, trait, field, value):
    """The figures of one new campaign, through the calls that a lab would make."""
    name, rest = f"{trait}-{value}", f"{field} != '{value}'"
    where = f"{field} = '{value}' AND {trait} IS NOT NULL"
    speclib.run(library, target=trait, where=rest, register=name)
    known, new = library.load(trait, rest), library.load(trait, where)
    before, error, covered = scored(library, f"{name}/1", where, new)
    picks = speclib.pick(library, 10, f"{name}/1", where)
    ids = picks.samples["sample_id"].to_list()
    measured = f"{where} AND sample_id IN ({', '.join(map(repr, ids))})"
    version = speclib.recalibrate(library, f"{name}/1", measured)["model_version"]
    expected = picks.expected_error[trait]
    after, error_after, covered_after = scored(library, version, where, new, ids)
    return {
        **over_pls(known, new, before, after, CHAINS),
        **{f"{key}, untreated": ratio for key, ratio in over_pls(known, new, before, after, ["raw"]).items()},
        "refused": np.mean(np.isnan(before)),
        "covered": covered,
        "covered_after": covered_after,
        "expected": expected[0] / error,
        "expected_after": expected[10] / error_after,
    }


def table_of(library, task):
    trait, field = TASKS[task]
    values = library.load(trait).samples[field].unique(maintain_order=True)
    return pl.DataFrame([left_out(library, trait, field, value) for value in values]).cast(pl.Float64)


def rows(task, table):
    ratios, shares = table.select(pl.all().log().mean().exp()).row(0, named=True), table.mean().row(0, named=True)
    keys = ("none", "slope", "own")
    covered = ", ".join(
        "none" if (share := shares[key]) is None else f"{share:.0%}" for key in ("covered", "covered_after")
    )
    expected = f"{ratios['expected']:.2f}, {ratios['expected_after']:.2f}"
    yield Row(HEADING, task, [*(ratios[key] for key in keys), covered, expected, f"{shares['refused']:.1%}"])
    if task == "Leaf N":
        errors = [ratios[f"{key}, untreated"] for key in keys]
        yield Row(HEADING, "Leaf N, against untreated PLS", [*errors, "", "", ""], any(np.greater(errors, LIMITS)))


def measure():
    with TemporaryDirectory() as folder:
        library = speclib.Library(f"{folder}/library")
        import_campaigns(library, real_data())
        import_others(library, real_data())
        for task in TASKS:
            yield from rows(task, table_of(library, task))
