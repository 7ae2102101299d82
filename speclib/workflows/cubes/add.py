"""Record cubes in the library, with their references and a preview. The pixels stay where they lie."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.imaging import pictures
from speclib.imaging.survey import survey_cube
from speclib.jsonable import jsonable
from speclib.library import Batch, Library
from speclib.parallel import Workers
from speclib.progress import Progress, counted, silent
from speclib.workflows.cubes.batch import within_each
from speclib.workflows.cubes.drafts import CubeDraft, draft_cubes
from speclib.workflows.cubes.record import UNCALIBRATED, CubeRecord, cube_rows, records_by_id, save_picture, scans_of
from speclib.workflows.importing.files.paths import Paths

Previewed = tuple[CubeDraft, bytes | None]
"""A draft with its checksums, and its preview unless the library has that."""


@dataclass(frozen=True)
class AddedCube:
    cube_id: str
    status: str
    """`added`, `unchanged`, `relinked` or `updated`."""
    path: Path
    lines: int
    samples: int
    bands: int
    quantity: str
    """What its spectra will be."""
    preview: Path


@dataclass(frozen=True)
class AddReport:
    dataset: str
    library_version: int
    cubes: list[AddedCube]
    skipped: list[Path]
    """Images in a folder that are references, masks, maps, spectral libraries, or a second form of a recording."""
    notes: list[str]

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in Counter(c.status for c in self.cubes).items())
        return "\n".join([f"Cubes of {self.dataset}: {counts}.", *self.notes])


@contextmanager
def making_checksums(
    record: CubeRecord, library: Path, workers: Workers
) -> Iterator[tuple[Future[CubeRecord], Workers]]:
    """A checksum fills one core. The others can work on the pixels meanwhile, and the disk is read once for both."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(record.with_checksums, library), Workers(max(1, workers.threads - 1))


def _previewed(shared: tuple[Path, Workers], draft: CubeDraft) -> Previewed:
    (library, workers), record = shared, draft.record
    if draft.old and (library / record.preview).is_file():
        return draft, None
    with making_checksums(record, library, workers) as (linked, others):
        step = pictures.step_for(record.shape, pictures.PREVIEW_PIXELS)
        png = pictures.preview(survey_cube(record.calibration(library), step, others))
    return replace(draft, record=linked.result()), png


def with_previews(
    library: Library, drafts: Sequence[CubeDraft], workers: Workers, progress: Progress
) -> Iterator[Previewed]:
    results = workers.map(_previewed, (library.path, within_each(workers, len(drafts))), drafts)
    return counted(results, len(drafts), "Reading cubes", progress)


def _status(record: CubeRecord, old: CubeRecord | None) -> str:
    if old is None:
        return "added"
    same_details = (old.fields, old.sample_id, old.mask) == (record.fields, record.sample_id, record.mask)
    if not (same_details and old.same_values(record)):
        return "updated"
    return "relinked" if any(link.path != old.links[role].path for role, link in record.links.items()) else "unchanged"


def _added(draft: CubeDraft, library: Path) -> AddedCube:
    record = draft.record
    status = _status(record, draft.old)
    return AddedCube(record.cube_id, status, draft.cube.path, *record.shape, record.quantity, library / record.preview)


def calibration_notes(records: Sequence[CubeRecord]) -> list[str]:
    def referenced(record: CubeRecord) -> bool:
        return "white" in record.links or record.settings.panel is not None

    cases = {
        UNCALIBRATED: [record for record in records if not record.calibrated],
        "has no --dark, so its dark current is taken as 0.": [
            r for r in records if referenced(r) and "dark" not in r.links
        ],
        "is not reflectance, by its header. For reflectance, add it again with --white or --panel.": [
            r for r in records if r.quantity not in ("reflectance", "counts") and not r.settings.quantity
        ],
        "has no reference, and its values are taken as reflectance.": [
            r for r in records if r.quantity == "reflectance" and not referenced(r) and not r.settings.quantity
        ],
    }
    return [
        f"{cubes[0].cube_id}{f' (like {len(cubes) - 1} more)' if cubes[1:] else ''} {text}"
        for text, cubes in cases.items()
        if cubes
    ]


def _pass_on_fields(library: Library, old: CubeRecord, new: CubeRecord) -> None:
    """Give a cube's spectra the fields that have just been corrected, where they still have the cube's old value."""
    changed = {name: value for name, value in new.fields.items() if old.fields.get(name, value) != value}
    if not (changed and new.extractions):
        return
    scans = library.scan_fields().filter(dataset=new.dataset, cube_id=new.cube_id)
    for name in changed.keys() & scans.columns:
        if ids := scans.filter(pl.col(name).cast(pl.String) == old.fields[name])["spectrum_id"].to_list():
            library.edit({name: changed[name]}, dataset=new.dataset, scan=ids, reason="given with the cube")


def store_cubes(library: Library, dataset: str, previewed: Iterable[Previewed]) -> tuple[list[CubeDraft], str | None]:
    """Record the cubes as one version. Returns them, and a note if spectra were dropped."""
    drafts: list[CubeDraft] = []
    stale: list[str] = []

    def under_the_write_lock() -> Iterator[Batch]:
        now = records_by_id(library, dataset)
        for cube_id in (draft.record.cube_id for draft in drafts if now.get(draft.record.cube_id) != draft.old):
            raise InputError(f'Another command has just changed the cube "{cube_id}". Run this one again.')
        if renewed := [each.old.cube_id for each in drafts if each.old and not each.old.same_values(each.record)]:
            stale.extend(scans_of(library, dataset, renewed)["spectrum_id"])
        rows = cube_rows(draft.record for draft in drafts).with_columns(
            wavelengths=pl.Series([draft.cube.wavelengths.tolist() for draft in drafts]),
            widths=pl.Series([jsonable(draft.cube.widths) for draft in drafts], dtype=pl.List(pl.Float64)),
        )
        yield Batch(dataset, cubes=rows, replaces=stale)

    with TemporaryDirectory() as waiting:
        for draft, png in previewed:
            if png:
                save_picture(Path(waiting, draft.record.preview), png)
            drafts.append(draft)
        library.add(under_the_write_lock(), command=f"cube add --dataset {dataset}")
        for picture in Path(waiting).rglob("*.png"):
            save_picture(library.path / picture.relative_to(waiting), picture.read_bytes())
    for draft in drafts:
        if draft.old:
            _pass_on_fields(library, draft.old, draft.record)
    return drafts, f"{len(stale)} spectra of the earlier pixels or calibration were dropped." if stale else None


@checked(set="constants", replace="replace_changed")
def add_cubes(
    library: Library | Path | str | None,
    paths: Paths,
    dataset: str,
    *,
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
    allow_counts: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> AddReport:
    """Record hyperspectral images with their references: all of them, or none. The pixels stay where they lie.

    Adding a cube again relinks it, or updates what is given.

    Parameters
    ----------
    library : Library or path
        The library, or its folder.
    paths : path or list of paths
        ENVI or GeoTIFF cubes, folders of them, or manifests (tables with a column `path`).
    dataset : str
        The campaign that the cubes belong to.
    white, dark : path, optional
        Reference frames. `{folder}` and `{name}` stand for each cube's.
    panel : str or four ints, optional
        A white reference inside the scene: `X,Y,WIDTH,HEIGHT` in pixels from the top left.
    panel_reflectance : float or path, default 1
        Of the white frame or panel: a fraction, or a table of wavelength (nm) and reflectance.
    divide_by : float, optional
        What turns stored values into reflectance, such as 10000.
    quantity : str, optional
        What values with no reference are, such as "counts" or "radiance".
    saturation : float, optional
        The stored value at which the detector clips.
    wavelengths : path, optional
        A list of wavelengths in nm, for files that give none.
    constants, set : dict, optional
        Fields of every cube, such as `{"cultivar": "Syrah"}`.
    replace_changed, replace : bool, default False
        Record known cubes afresh, even if their files have changed.
    allow_counts : bool, default True
        Let a cube of raw counts wait for its references. Otherwise it is refused.
    jobs : int, optional
        Cores to use. Default: all.
    progress : callable, optional
        Called with the task's name, the steps done and their total.

    Returns
    -------
    AddReport
        What became of each of the `cubes`, the files that were `skipped`, and `notes`.

    Examples
    --------
    >>> frames = {"white": "WHITEREF_simulated-vine.hdr", "dark": "DARKREF_simulated-vine.hdr"}
    >>> speclib.add_cubes(library, "simulated-vine.hdr", "canopies", **frames)
    Cubes of canopies: 1 added.
    """
    library = Library(library)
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
    workers = Workers(jobs)
    drafts, skipped = draft_cubes(library, paths, dataset, options, constants or {}, replace_changed, workers, progress)
    if not allow_counts:
        for draft in drafts:
            draft.record.require_calibrated()
    drafts, dropped = store_cubes(library, dataset, with_previews(library, drafts, workers, progress))
    notes = calibration_notes([draft.record for draft in drafts])
    if dropped:
        notes.append(f"{dropped} Run cube extract again.")
    return AddReport(dataset, library.version, [_added(draft, library.path) for draft in drafts], skipped, notes)
