"""Many cubes side by side, where a bad one holds up no other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from speclib.errors import InputError
from speclib.parallel import Workers
from speclib.progress import Progress, counted
from speclib.workflows.cubes.record import CubeRecord

Result = TypeVar("Result")
Work = Callable[[CubeRecord, Workers], Result]


@dataclass(frozen=True)
class CubeResult:
    cube_id: str
    status: str
    """`extracted`, `unchanged` (extracted before) or `mapped`; else `no vegetation`, `empty` or `failed`."""
    message: str = ""
    regions: Sequence[dict[str, Any]] = ()
    """`sample_id`, `region` and `n_pixels` of each stored spectrum."""
    overlay: Path | None = None
    raster: Path | None = None
    """A map with a band a trait; NaN outside the mask and where the model refused."""
    pictures: Sequence[Path] = ()
    traits: Sequence[dict[str, Any]] = ()
    """A map's `trait`, `unit`, `mean` or `classes`, the pixels that are `ok`, `caution`, `refused`, and `reasons`."""

    def __str__(self) -> str:
        pixels = sum(region["n_pixels"] for region in self.regions)
        stored = f"{pixels:,} pixels in {len(self.regions)} region(s)." if self.regions else ""
        return " ".join(filter(None, (f"{self.cube_id}:", stored, self.message)))


def within_each(workers: Workers, n_cubes: int) -> Workers:
    """The threads for the blocks of one cube: the cores that running cubes side by side leaves over."""
    return Workers(1 if workers.cluster else max(1, workers.threads // n_cubes))


def attempt(work: Work[Result], record: CubeRecord, workers: Workers) -> Result | CubeResult:
    try:
        return work(record, workers)
    except InputError as error:
        return CubeResult(record.cube_id, "failed", str(error))


def _attempt_job(job: tuple[Work[Any], Workers], record: CubeRecord) -> Any:
    work, workers = job
    return attempt(work, record, workers)


def each_cube(
    work: Work[Result], records: Sequence[CubeRecord], workers: Workers, task: str, progress: Progress
) -> Iterator[Result | CubeResult]:
    results = workers.map(_attempt_job, (work, within_each(workers, len(records))), records)
    return counted(results, len(records), task, progress)


def refuse_if_all_failed(outcomes: Sequence[CubeResult]) -> None:
    if all(outcome.status == "failed" for outcome in outcomes):
        raise InputError("\n".join(f"{outcome.cube_id}: {outcome.message}" for outcome in outcomes))
