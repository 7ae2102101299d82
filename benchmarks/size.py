"""A million simulated scans, from one CSV to their predictions. It needs 10 GB of disk, and the peer 9 GB of memory.

SPECLIB_BENCHMARK_SCANS sets another number.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import joblib
from sklearn.cross_decomposition import PLSRegression

import speclib
from benchmarks.commands import BARE, PEER_PREDICT, bare_prediction
from benchmarks.harness import Comparison, Cost, command, python
from benchmarks.importing import write_leaves

ROWS, BANDS = int(os.environ.get("SPECLIB_BENCHMARK_SCANS", 1_000_000)), 274


def measure() -> Iterator[Comparison | Cost]:
    size, nitrogen = f"{ROWS:,} x {BANDS}", ("--trait", "N=nitrogen:%")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_leaves(folder / "all.csv", ROWS, BANDS)
        write_leaves(folder / "few.csv", 200, BANDS)
        speclib.import_files(folder / "models", folder / "few.csv", "few", traits={"N": "nitrogen:%"})
        data = speclib.run(folder / "models", target="nitrogen", model="pls", register="pls").data
        joblib.dump(PLSRegression(10, scale=False).fit(data.features.values, data.y), folder / "pls.joblib")
        ours = command(folder, "predict", "pls", "all.csv", "--out", "ours.csv", "--library", "models", repeats=2)
        peer = python(folder, "-c", PEER_PREDICT, "all.csv", "pyarrow", repeats=2)
        script = f"pandas, a PLS from joblib, in {peer.gigabytes:.1f} GB against our {ours.gigabytes:.1f}"
        yield Comparison(f"`predict` with `pls`, {size}", ours.seconds, script, peer.seconds)
        peer = bare_prediction(folder, "all.csv", repeats=2)
        yield Comparison(f"`predict` with `pls`, {size}, against a bare dot product", ours.seconds, BARE, peer.seconds)
        commands = {
            f"`import` of one CSV, {size}": ("import", "all.csv", "--dataset", "all", *nitrogen),
            "`check` of that library": ("check",),
            "`sql` over its every signal": ("sql", "SELECT avg(spectral_index(signal, grid_id, 'NDVI')) FROM spectra"),
            "`similar`, one sample among them": ("similar", "--sample", "leaf0"),
            "`export` of them to CSV": ("export", "out.csv"),
        }
        for title, arguments in commands.items():
            yield Cost(title, *command(folder, *arguments))
