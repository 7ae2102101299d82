"""Whole commands on real leaves: against the script that a user would write, or alone where there is none."""

import shlex
import tempfile
from pathlib import Path

import joblib
import numpy as np
import polars as pl

import speclib
from benchmarks.harness import Comparison, Cost, Row, command, python, real_data
from tests.registry.leaves import add, leaves
from tests.registry.real import CAMPAIGNS, import_campaigns

# The same search as ours: 5 x 5 folds, up to 30 components, then a fit on all the rows. The requirements are stated,
# which spares MLflow a second process to infer them.
PEER_RUN = """
import joblib, mlflow, numpy as np, pandas as pd
from ikpls.numpy import PLS
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

def tuned(X, y):
    errors = 0
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        model = PLS(algorithm=1, scale_X=False, scale_Y=False)
        model.fit(X[train], y[train], 30)
        errors = errors + ((model.predict(X[test])[:, :, 0] - y[test]) ** 2).sum(axis=1)
    model.fit(X, y, count := int(errors.argmin()) + 1)
    linear = LinearRegression()
    linear.coef_ = model.B[count - 1][:, 0]
    linear.intercept_ = y.mean() - X.mean(axis=0) @ linear.coef_
    return linear

table = pd.read_parquet("train.parquet").set_index("sample_id")
y, X = table.pop("N").to_numpy(), table.to_numpy()
predicted = np.empty(len(y))
for train, test in KFold(5, shuffle=True, random_state=0).split(X):
    predicted[test] = tuned(X[train], y[train]).predict(X[test])
joblib.dump(model := tuned(X, y), "pls.joblib")
mlflow.set_tracking_uri("sqlite:///peer.db")
with mlflow.start_run():
    mlflow.log_metric("rmse", np.sqrt(np.mean((predicted - y) ** 2)))
    mlflow.sklearn.log_model(model, name="model", pip_requirements=["scikit-learn"], serialization_format="cloudpickle")
"""
PEER_PREDICT = """
import sys, joblib, pandas as pd
table = pd.read_csv(sys.argv[1], engine=sys.argv[2], index_col="sample_id")
values = table.drop(columns=["N", "cultivar"], errors="ignore").to_numpy()
pd.Series(joblib.load("pls.joblib").predict(values), table.index).to_csv("peer.csv")
"""
# The least that gives a number: no model object, no interval, and no look at the spectra.
BARE_PREDICT = """
import sys, numpy as np, polars as pl
intercept, *coefficients = np.load("coefficients.npy")
with open("peer.csv", "wb") as out:
    for number, table in enumerate(pl.scan_csv(sys.argv[1]).collect_batches()):
        values = table.drop("sample_id", "N", "cultivar", strict=False).to_numpy()
        table.select("sample_id", N=values @ coefficients + intercept).write_csv(out, include_header=number == 0)
"""
BARE = "polars, and coefficients in NumPy"
REPEATS = 4
RUN = ("run", "--target", "nitrogen")
STUDY, NEW = "--target nitrogen --where \"dataset != 'tropics'\"", "--where \"dataset = 'tropics'\""
REPORT_OF_PLS, TRANSFER = "`report` of a PLS model", "`transfer --source others --bands 6`"
COMMANDS = {
    "`run`": f"run {STUDY} --register auto",
    "`report` of that run": "report auto",
    "`report --no-refit`": "report auto --no-refit",
    REPORT_OF_PLS: "report pls",
    "`run --bands 6`": f"run {STUDY} --bands 6",
    "`run --model pls --bands 6 --across dataset`": "run --target nitrogen --model pls --bands 6 --across dataset",
    "`run --model pls --select none --select cars`": f"run {STUDY} --model pls --select none --select cars",
    TRANSFER: "transfer --target nitrogen --by dataset --source others --bands 6",
    "`predict` of 131 new leaves": "predict auto new.csv --out predictions.csv",
    "`pick 20 --model` among them": f"pick 20 --model auto {NEW}",
    "`models check` on them": "models check auto/1",
    "`models recalibrate` with them": f"models recalibrate auto/1 {NEW}",
    "`models promote`": "models promote auto/2",
    "`models card`": "models card auto/1",
    "`models export` as a bundle": "models export auto/1 --out model.zip",
    "`models export` as an R script": "models export auto/1 --out model.R",
    "`models export` as coefficients": "models export pls --out coefficients.csv",
    "`models import` of those": "models import coefficients.csv --register published --target nitrogen:%",
    "`similar`, for the 131 leaves": "similar new.csv --out nearest.csv",
    "`check`": "check",
    "`edit --derive`": "edit --derive nitrogen_area=nitrogen*lma/100",
    "`export` to CSV": "export leaves.csv",
    "`export --format ecosis`, one campaign": "export ecosis.csv --dataset crops --format ecosis",
    "`export --format datapackage`, one campaign": "export package --dataset crops --format datapackage",
}


def bare_prediction(folder, table, repeats):
    """What it takes to apply the PLS in the folder's `pls.joblib` without scikit-learn."""
    model = joblib.load(folder / "pls.joblib")
    intercept = model.predict(np.zeros((1, model.coef_.size)))
    np.save(folder / "coefficients.npy", np.r_[np.ravel(intercept), np.ravel(model.coef_)])
    return python(folder, "-c", BARE_PREDICT, table, repeats=repeats)


def against_scripts(folder):
    tables = [pl.read_csv(real_data() / "tables" / "labs" / f"{name}.csv.gz") for name in CAMPAIGNS]
    rows = pl.concat(table.select("sample_id", "N", r"^\d+$") for table in tables)
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    rows.head(1000).write_csv(folder / "train.csv")
    rows.head(1000).write_parquet(folder / "train.parquet")  # Our side, too, has parsed the table beforehand.
    rows.tail(200).drop("N").write_csv(folder / "new.csv")
    speclib.import_files(folder / "library", folder / "train.csv", "leaves", traits={"N": "nitrogen:%"})
    # The first run of each side makes its MLflow store, and so is not the quickest.
    script, peer = python(folder, "-c", PEER_RUN, repeats=REPEATS).seconds, "pandas, nested ikpls, MLflow"
    ours = command(folder, *RUN, "--model", "pls", repeats=REPEATS).seconds
    yield Comparison("`run --model pls`, 1,000 x 951", ours, peer, script, at_least=1.5)
    ours = command(folder, *RUN, "--register", "auto", repeats=REPEATS).seconds
    yield Comparison("`run`, which fits `auto`, 1,000 x 951", ours, "the same PLS script", script, at_least=0.5)
    script = python(folder, "-c", PEER_PREDICT, "new.csv", "c", repeats=REPEATS).seconds
    ours = command(folder, "predict", "auto", "new.csv", "--out", "ours.csv", repeats=REPEATS).seconds
    yield Comparison("`predict` with `auto`, 200 x 951", ours, "pandas, a PLS from joblib", script, at_least=1.5)
    script = bare_prediction(folder, "new.csv", REPEATS).seconds
    yield Comparison("`predict` with `auto`, 200 x 951, against a bare dot product", ours, BARE, script)


def _usages(folder, names):
    """Of each of `COMMANDS`, in a library of these campaigns. The tropical leaves are the new ones."""
    library = speclib.Library(folder / "library")
    import_campaigns(library, real_data(), names)
    pl.read_csv(real_data() / "tables" / "labs" / "tropics.csv.gz").drop("N", "LMA").write_csv(folder / "new.csv")
    speclib.run(library, target="nitrogen", model="pls", where="dataset != 'tropics'", register="pls")
    return [command(folder, *shlex.split(words)) for words in COMMANDS.values()]


def alone(folder):
    small, large = _usages(folder / "small", ("crops", "tropics")), _usages(folder / "large", CAMPAIGNS)
    heading = ("Command", "Seconds, 178 leaves", "Seconds, 1,148 leaves", "Peak GB, 1,148 leaves")
    for name, few, many in zip(COMMANDS, small, large, strict=True):
        yield Row(heading, name, [f"{figure:.1f}" for figure in (few.seconds, *many)], many.gigabytes > 2)


def simulated_campaigns(library, count):
    """Campaigns of 150 leaves x 2,151 bands, named from "0", and a PLS model `pls` of all but that first one."""
    for number in range(count + 1):
        spectra, nitrogen = leaves(150, number, np.arange(350.0, 2501))
        add(library, str(number), spectra, nitrogen + number / 100)
    speclib.run(library, target="nitrogen", model="pls", where="dataset != '0'", register="pls")


def many_campaigns(folder):
    simulated_campaigns(speclib.Library(folder / "library"), 20)
    for name in (REPORT_OF_PLS, TRANSFER):
        yield Cost(f"{name}, 20 campaigns, 3,000 x 2,151", *command(folder, *shlex.split(COMMANDS[name])))


def measure():
    for part in (against_scripts, alone, many_campaigns):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
