"""What every benchmark shares. A benchmark is a module whose `measure()` yields rows of docs/benchmarks.md."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from speclib.parallel import Workers

CORES = Workers().threads
# A child starts with its parent's peak memory on record, so a small process in between does the measuring.
MEASURE = """
import json, os, resource, subprocess, sys, time
if sys.argv[1] == "1" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.sync()  # Files that were written before must not be timed on their way to the disk.
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[2:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
print(json.dumps([time.perf_counter() - start, peak]))
"""


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}"


@dataclass(frozen=True)
class Figure:
    """A figure that does not depend on the machine, and what lies behind it. Its limits are for developers."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    heading = ("Figure", "Measured", "Behind it")

    def __str__(self) -> str:
        return _row(self.name, f"{self.value:.3g}", self.detail)

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)


@dataclass(frozen=True)
class Comparison:
    """The seconds of speclib and of a peer for the same work, on the same number of cores."""

    name: str
    ours: float
    peer: str
    theirs: float
    cores: int = CORES
    at_least: float = 2

    heading = ("Work", "Seconds", "Peer", "Its seconds", "Times as fast", "Cores, each")

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        return _row(self.name, _rounded(self.ours), self.peer, _rounded(self.theirs), _rounded(ratio), self.cores)

    @property
    def missed(self) -> bool:
        return self.theirs / self.ours < self.at_least


@dataclass(frozen=True)
class Cost:
    """What some work takes, where no peer does the same."""

    name: str
    seconds: float
    gigabytes: float | None = None
    cores: int = CORES

    heading = ("Work", "Seconds", "Peak GB", "Cores")

    def __str__(self) -> str:
        memory = "" if self.gigabytes is None else _rounded(self.gigabytes)
        return _row(self.name, _rounded(self.seconds), memory, self.cores)

    @property
    def missed(self) -> bool:
        return (self.gigabytes or 0) > 2


@dataclass(frozen=True)
class Row:
    """A row of a table that has headings of its own. Numbers are shown to two decimals."""

    heading: tuple[str, ...]
    name: str
    cells: Sequence[float | str]
    missed: bool = False

    def __str__(self) -> str:
        return _row(self.name, *(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in self.cells))


class Usage(NamedTuple):
    seconds: float
    gigabytes: float


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best wall-clock time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def python(folder: Path, *arguments: object, repeats: int = 1, one_core: bool = False) -> Usage:
    """The quickest of a few whole Python processes in a folder, with the peak memory of its largest."""
    command = [sys.executable, "-c", MEASURE, str(int(one_core)), *map(str, arguments)]
    unset = ("PYTHONDONTWRITEBYTECODE", "SPECLIB_LIBRARY", "MLFLOW_TRACKING_URI")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    runs = [subprocess.run(command, cwd=folder, env=environment, capture_output=True) for _ in range(repeats)]
    for run in runs:
        if run.returncode:
            raise RuntimeError(run.stderr.decode())
    return min(Usage(*json.loads(run.stdout)) for run in runs)


def command(folder: Path, *arguments: object, repeats: int = 1, one_core: bool = False) -> Usage:
    """A command of speclib, on the library in a folder."""
    return python(folder, "-m", "speclib", *arguments, repeats=repeats, one_core=one_core)


def real_data() -> Path:
    """The folder of real files."""
    if "SPECLIB_TEST_DATA" not in os.environ:
        raise SystemExit("This benchmark needs SPECLIB_TEST_DATA to name the folder of real files.")
    return Path(os.environ["SPECLIB_TEST_DATA"]).resolve()
