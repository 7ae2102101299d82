"""Store the mean spectrum of each region of a dataset's cubes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.imaging.canopy import MIN_PIXELS
from speclib.library import Batch, Library
from speclib.parallel import Workers
from speclib.progress import Progress, silent
from speclib.workflows.cubes.add import calibration_notes, store_cubes, with_previews
from speclib.workflows.cubes.batch import CubeResult, attempt, each_cube, refuse_if_all_failed
from speclib.workflows.cubes.drafts import CubeDraft, draft_cubes
from speclib.workflows.cubes.fields import split_fields
from speclib.workflows.cubes.measuring import Measurement, NewCube, measure_cube
from speclib.workflows.cubes.record import (
    CubeRecord,
    chosen_records,
    cube_rows,
    picked,
    records_by_id,
    save_picture,
    scans_of,
)
from speclib.workflows.cubes.regions import Regions
from speclib.workflows.importing.files.paths import Paths

SAVE_EVERY_S = 2


@dataclass(frozen=True)
class ExtractReport:
    dataset: str
    library_version: int
    n_spectra: int
    cubes: list[CubeResult]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.cubes), *self.notes])

    @property
    def failures(self) -> list[CubeResult]:
        return [cube for cube in self.cubes if cube.status == "failed"]


def _batches(library: Library, dataset: str, extracted: Sequence[Measurement]) -> Iterator[Batch]:
    """Each cube's new scans, in place of its earlier ones from the same source or of the same samples.

    This runs under the write lock, so it sees what others have stored while the pixels were read.
    """
    records = records_by_id(library, dataset)
    stored = scans_of(library, dataset, [done.record.cube_id for done in extracted])
    for done in extracted:
        new, record = done.extraction(library.path), records.get(done.record.cube_id)
        if record is None or record.key != done.record.key:
            raise InputError("The cube was changed in the library while it was read. Run the command again.")
        stale = set(new.sample_ids).union(*(old.sample_ids for old in record.extractions if old.source == new.source))
        others = [
            old if len(left) == len(old.sample_ids) else replace(old, key="", sample_ids=left)
            for old in record.extractions
            if (left := sorted(set(old.sample_ids) - stale))
        ]
        replaced = stored.filter(
            pl.col("cube_id") == record.cube_id, pl.col("sample_id").is_in(list(map(record.present_id, stale)))
        )
        samples, scans = split_fields(done.scans())
        yield Batch(
            dataset,
            samples=samples,
            scans=[(scans.with_columns(spread=pl.Series(done.spread)), done.spectra)],
            cubes=cube_rows([replace(record, extractions=[*others, new])]),
            replaces=replaced["spectrum_id"].to_list(),
        )


def _save(library: Library, dataset: str, extracted: Sequence[Measurement], notes: list[str]) -> list[CubeResult]:
    """As one version; or, if the library refuses one of the cubes, one by one. Its remarks are added to `notes`."""
    try:
        added = library.add(_batches(library, dataset, extracted), command=f"cube extract --dataset {dataset}")
    except InputError as error:
        if len(extracted) > 1:
            return [outcome for done in extracted for outcome in _save(library, dataset, [done], notes)]
        cause, is_conflict, _ = str(error).partition(" If these are")
        remedy = ' If these are different samples, give a pattern: --sample-id "{region}_{date}".'
        return [CubeResult(extracted[0].record.cube_id, "failed", cause + remedy if is_conflict else cause)]
    notes += [note.replace("--replace takes the new", "speclib edit corrects it") for note in added.notes]
    for done in extracted:
        for path, png in done.pictures(library.path).items():
            save_picture(path, png)
    return [done.outcome(library.path) for done in extracted]


def _save_all(
    library: Library,
    dataset: str,
    results: Sequence[NewCube | Measurement | CubeResult],
    drafts: Mapping[str, CubeDraft],
    notes: list[str],
) -> list[CubeResult]:
    """Record the cubes that are new, and then store what was measured."""
    if new := [each for each in results if isinstance(each, NewCube)]:
        previewed = [(replace(drafts[each.record.cube_id], record=each.record), each.preview) for each in new]
        store_cubes(library, dataset, previewed)
    settled = [each.result if isinstance(each, NewCube) else each for each in results]
    measured = [each for each in settled if isinstance(each, Measurement)]
    outcomes = [each for each in settled if isinstance(each, CubeResult)]
    return outcomes + (_save(library, dataset, measured, notes) if measured else [])


def _check_before_adding(
    library: Library, dataset: str, named: Sequence[CubeRecord], cubes: Sequence[str], regions: Regions
) -> None:
    """Refuse what would store no spectrum, while the library is as it was."""
    for record in named:
        record.require_calibrated()
    by_id = records_by_id(library, dataset) | {record.cube_id: record for record in named}

    def look_for_regions(record: CubeRecord, _: Workers) -> CubeResult:
        regions.for_cube(record, library.path).key()
        return CubeResult(record.cube_id, "found")

    chosen = picked(by_id, cubes) if cubes else named
    refuse_if_all_failed([attempt(look_for_regions, record, Workers(1)) for record in chosen])


@checked(cube="cubes", labelme="mask", rectangle="rectangles", id="plot_id", set="constants", replace="replace_changed")
def extract_cubes(
    library: Library | Path | str | None,
    dataset: str,
    paths: Paths = (),
    *,
    cubes: Sequence[str] = (),
    mask: Path | str | None = None,
    rectangles: Sequence[str] = (),
    plots: Path | str | None = None,
    plot_id: str | None = None,
    vegetation_only: bool = False,
    min_pixels: int = MIN_PIXELS,
    windows: bool = False,
    regions: Regions | None = None,
    sample_id: str | None = None,
    white: Path | str | None = None,
    dark: Path | str | None = None,
    panel: str | Sequence[int] | None = None,
    panel_reflectance: float | Path | str | None = None,
    divide_by: float | None = None,
    quantity: str | None = None,
    saturation: float | None = None,
    wavelengths: Path | str | None = None,
    constants: Mapping[str, str] | None = None,
    replace_changed: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> ExtractReport:
    """Store the mean spectrum of each region of a dataset's cubes: by default of each canopy.

    Results are saved every few seconds, and cubes that are already done are passed over, so an interrupted call
    carries on when it is repeated. A cube that cannot be extracted is reported as `failed`, and the others go ahead.
    If all failed and nothing was changed, that is raised.

    Parameters
    ----------
    library : Library or path
        The library, or its folder.
    dataset : str
        The campaign that the cubes belong to.
    paths : path or list of paths, optional
        Cubes, folders or manifests to add first. Only these are then extracted.
    cubes, cube : list of str, optional
        The ids of the cubes to take. Default: all.
    mask, labelme : path, optional
        A mask, label image or LabelMe file. `{folder}` and `{name}` stand for each cube's.
    rectangles, rectangle : list of str, optional
        Each `X,Y,WIDTH,HEIGHT` or `NAME=X,Y,WIDTH,HEIGHT`, in pixels from the top left.
    plots : path, optional
        Plot polygons, for a georeferenced cube.
    plot_id, id : str, optional
        The column that names the plots.
    vegetation_only : bool, default False
        Keep only the canopy within each region.
    min_pixels : int, default 500
        The canopy mask drops smaller patches.
    windows : bool, default False
        Five windows of 20 x 20 pixels a plot, not all of it.
    regions : Regions, optional
        The same choices as one object.
    sample_id : str, optional
        A pattern of `{cube}`, `{sample}`, `{region}` and fields that names the samples, such as "{region}_{date}".
    white, dark, panel, panel_reflectance, divide_by, quantity, saturation, wavelengths : optional
        How the cubes in `paths` are calibrated, as for `add_cubes`.
    constants, set : dict, optional
        Fields of every cube in `paths`.
    replace_changed, replace : bool, default False
        Record known cubes in `paths` afresh, even if their files have changed.
    jobs : int, optional
        Cores to use. Default: all.
    cluster : str, optional
        The address of a Dask scheduler whose workers see the same paths.
    progress : callable, optional
        Called with the task's name, the steps done and their total.

    Returns
    -------
    ExtractReport
        `n_spectra`, `notes`, and for each of the `cubes` its status, regions and overlay picture.

    Examples
    --------
    >>> frames = {"white": "WHITEREF_simulated-vine.hdr", "dark": "DARKREF_simulated-vine.hdr"}
    >>> speclib.extract_cubes(library, "canopies", "simulated-vine.hdr", **frames).n_spectra
    1
    """
    library, workers = Library(library), Workers(jobs, cluster)
    regions = Regions(mask, rectangles, plots, plot_id, windows, vegetation_only, min_pixels).or_else(regions)
    options = {
        "white": white,
        "dark": dark,
        "panel": panel,
        "panel_reflectance": panel_reflectance,
        "divide_by": divide_by,
        "quantity": quantity,
        "saturation": saturation,
        "wavelengths": wavelengths,
    }
    version = library.version if library.exists else 0
    notes: list[str] = []
    new: dict[str, CubeDraft] = {}
    if paths:
        here = Workers(jobs)
        drafts, _ = draft_cubes(library, paths, dataset, options, constants or {}, replace_changed, here, progress)
        _check_before_adding(library, dataset, [draft.record for draft in drafts], cubes, regions)
        notes += calibration_notes([draft.record for draft in drafts])
        # New cubes are recorded as they are extracted, so that each is read once.
        new = {} if cubes else {draft.record.cube_id: draft for draft in drafts if not draft.old}
        if others := [draft for draft in drafts if draft.record.cube_id not in new]:
            _, dropped = store_cubes(library, dataset, with_previews(library, others, here, progress))
            notes += [dropped] if dropped else []
            cubes = cubes or [draft.record.cube_id for draft in others]
    elif constants or replace_changed or any(value is not None for value in options.values()):
        raise InputError("References and fields are given with a cube's path: name it here, or use speclib cube add.")
    records = [draft.record for draft in new.values()]
    if cubes or not paths:
        records += chosen_records(library, dataset, cubes)
    work = partial(measure_cube, library.path, regions, sample_id)
    outcomes: list[CubeResult] = []
    waiting: list[NewCube | Measurement | CubeResult] = []
    saved = time.monotonic()
    try:
        for result in each_cube(work, records, workers, "Extracting", progress):
            waiting.append(result)
            if time.monotonic() - saved > SAVE_EVERY_S:
                due, waiting = waiting, []
                outcomes += _save_all(library, dataset, due, new, notes)
                saved = time.monotonic()
    finally:  # also after Ctrl-C
        outcomes += _save_all(library, dataset, waiting, new, notes)
    outcomes.sort(key=lambda outcome: outcome.cube_id)
    if not library.exists or library.version == version:
        refuse_if_all_failed(outcomes)
    return ExtractReport(dataset, library.version, sum(len(cube.regions) for cube in outcomes), outcomes, notes)
