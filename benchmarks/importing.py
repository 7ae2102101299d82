"""Importing 5,000 ASD files and a 20,000 x 2,151 table, loading the table, and exporting it."""

import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Comparison, command, python, real_data

FILES, ROWS, BANDS = 5000, 20_000, 2151


def write_asd_files(folder: Path, count: int) -> None:
    """Copies of one real scan, each with noise of its own."""
    data = (real_data() / "instruments" / "asd" / "ribb00003.asd").read_bytes()
    [bands] = struct.unpack_from("<H", data, 204)
    target, rng = np.frombuffer(data, "<f8", bands, 484), np.random.default_rng(0)
    folder.mkdir()
    for number in range(count):
        values = target * rng.normal(rng.uniform(0.9, 1.1), 0.002, bands)
        (folder / f"leaf{number:05}.asd").write_bytes(data[:484] + values.tobytes() + data[484 + values.nbytes :])


def write_leaves(path: Path, rows: int, bands: int) -> None:
    """Simulated leaves, to 6 decimals, with an id, a cultivar and nitrogen."""
    nm, rng = np.linspace(350, 2500, bands).round(2), np.random.default_rng(0)
    shape = 0.05 + 0.4 / (1 + np.exp((715 - nm) / 14))
    with path.open("wb") as file:
        for start in range(0, rows, step := 4_000_000 // bands):
            count = min(step, rows - start)
            values = shape * rng.uniform(0.9, 1.1, (count, 1)) + 0.005 * rng.random((count, bands))
            fields = {"sample_id": [f"leaf{start + row}" for row in range(count)], "cultivar": "Syrah"}
            frame = pl.DataFrame(fields | {"N": rng.uniform(1, 4, count)})
            frame = frame.hstack(pl.DataFrame(values, [f"{band:g}" for band in nm], orient="row"))
            frame.write_csv(file, include_header=start == 0, float_precision=6)


def _asd(folder: Path) -> Iterator[Comparison]:
    write_asd_files(folder / "asd", FILES)
    ours = command(folder, "import", "asd", "--dataset", "d", one_core=True).seconds
    peer = python(folder, "-c", "import specdal; specdal.Collection(name='d', directory='asd')", one_core=True).seconds
    yield Comparison(f"`import` of {FILES:,} ASD files", ours, "specdal, only reading them", peer, cores=1)


def _first_call(folder: Path, call: str) -> float:
    """The best time of a call in a few new processes, which have no memory at hand from an earlier one."""
    imports = "import time, pandas as pd, pyarrow.dataset, pyarrow.parquet; from speclib import Library"
    timed = f"start = time.perf_counter(); held = {call}; print(time.perf_counter() - start)"
    arguments = [sys.executable, "-c", f"{imports}; {timed}"]
    return min(float(subprocess.check_output(arguments, cwd=folder)) for _ in range(5))


def _table(folder: Path) -> Iterator[Comparison]:
    write_leaves(folder / "leaves.csv", ROWS, BANDS)
    ours = command(folder, "import", "leaves.csv", "--dataset", "d", "--trait", "N=nitrogen:%").seconds
    convert = "import pandas as pd; pd.read_csv('leaves.csv', engine='{}').to_parquet('leaves.parquet')"
    peer = min(python(folder, "-c", convert.format(engine)).seconds for engine in ("c", "pyarrow"))
    name = f"`import` of a {ROWS:,} x {BANDS:,} CSV"
    yield Comparison(name, ours, "pandas' faster engine, to Parquet", peer, at_least=1.5)
    peer = python(folder, "-c", "import polars as pl; pl.scan_csv('leaves.csv').sink_parquet('polars.parquet')").seconds
    yield Comparison(f"{name}, against polars", ours, "polars, to Parquet", peer)
    ours = _first_call(folder, "Library('library').load('nitrogen').X")
    peer = _first_call(folder, "pd.read_parquet('leaves.parquet')")
    yield Comparison("`Library.load` of it, as far as `.X` (a call)", ours, "pandas, from that Parquet file", peer)
    ours = command(folder, "export", "ours.csv").seconds
    peer = python(folder, "-c", "import polars as pl; pl.read_parquet('leaves.parquet').write_csv('peer.csv')").seconds
    yield Comparison("`export` of it to CSV", ours, "polars, from that Parquet file", peer)


def measure() -> Iterator[Comparison]:
    for part in (_asd, _table):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
