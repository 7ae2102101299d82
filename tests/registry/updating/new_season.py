"""The dataset that the tests update for, and its lab values."""

import polars as pl

import speclib

NEW = "dataset = 'new'"


def measure(library, rows, nitrogen):
    path = library.path.parent / f"lab-{rows[0]}.csv"
    pl.DataFrame({"sample_id": [f"s{row}" for row in rows], "N": nitrogen[rows]}).write_csv(path)
    speclib.import_files(library, path, "new", traits={"N": "nitrogen:%"})
