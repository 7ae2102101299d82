"""The records that cubes will get, with every check that can be made before a new cube's pixels are read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from speclib.errors import InputError
from speclib.formats.images.cube import Cube
from speclib.formats.images.cube_files import open_cube
from speclib.library import Library
from speclib.parallel import Workers
from speclib.progress import Progress, counted
from speclib.workflows.cubes.link import Link, portable
from speclib.workflows.cubes.record import CalibrationSettings, CubeRecord, records_by_id
from speclib.workflows.cubes.sources import CubeFile, beside, find_sources, parse_settings
from speclib.workflows.importing.files.paths import Paths, as_paths


@dataclass(frozen=True)
class CubeDraft:
    cube: Cube
    record: CubeRecord
    old: CubeRecord | None
    """What the library has under that id."""


def _names(source: CubeFile) -> list[str]:
    """The ids that a cube may take, the plainest first. A camera's reflectance is named for its recording."""
    path = source.cube.path
    stem = min(path.stem, (source.twin or path).stem, key=len)
    folders = path.resolve().parent.parts[1:]
    return [
        "/".join([*folders[len(folders) - depth :], name])
        for name in (stem, path.name)
        for depth in range(len(folders) + 1)
    ]


def _identify(sources: Sequence[CubeFile], known: Sequence[CubeRecord], library: Path) -> list[str]:
    """Each cube's id: as given, or the one it has from before (where it lay, or moved), or else a free name."""
    by_path = {record.links["scene"].path: record.cube_id for record in known}
    paths = {portable(source.cube.path, library): source for source in sources}
    elsewhere = {record.cube_id: record.links["scene"] for record in known if record.links["scene"].path not in paths}
    missing = {cube_id for cube_id, link in elsewhere.items() if not (library / link.path).exists()}
    uses = Counter([*by_path.values(), *(name for source in sources for name in set(_names(source)))])
    ids = []
    for path, source in paths.items():
        file = source.cube.path
        moved = (
            cube_id
            for cube_id, link in elsewhere.items()
            if (cube_id in missing or link.path.endswith(file.name)) and link.fits(file)
        )
        free = (name for name in _names(source) if uses[name] == 1)
        earlier = by_path.get(path) or (source.twin and by_path.get(portable(source.twin, library)))
        ids.append(source.options.get("cube_id") or earlier or next(moved, None) or next(free, path))
        elsewhere.pop(ids[-1], None)
    [(commonest, count)] = Counter(ids).most_common(1)
    if count > 1:
        raise InputError(f'Several cubes have the id "{commonest}". Give each its own, in a manifest column cube_id.')
    return ids


def _draft(shared: tuple[Path, str, bool], task: tuple[CubeFile, str, CubeRecord | None]) -> CubeDraft:
    """What is said of a cube now, over what was said before."""
    (library, dataset, afresh), (source, cube_id, old) = shared, task
    scene, options = source.cube, source.options
    images: dict[str, Cube] = {"scene": scene}
    for role in options.keys() & {"white", "dark"}:
        images[role] = open_cube(beside(options[role], scene.path), scene.bands.wavelengths)

    base = CubeRecord(
        dataset, cube_id, cube_id, {}, CalibrationSettings(), scene.shape, "counts", renamed=old.renamed if old else {}
    )
    if old and not afresh:
        link = Link.to(scene, library, old.links["scene"])
        if link.content != old.links["scene"].content:
            raise InputError(
                f'{scene.path} has changed since it was added as "{cube_id}". '
                "To accept it and drop the spectra of the old one, give --replace. Nothing was added."
            )
        base = old.moved_to(link, library)
        for role in base.links.keys() - images.keys():
            images[role] = base.links[role].open(library, scene.bands.wavelengths)
    overruled = {"divide_by": None, "quantity": None} if options.keys() & {"white", "panel"} else {}
    settings = replace(base.settings, **(overruled | parse_settings(options, scene.path)))
    quantity = settings.calibrate(images).quantity
    links = {
        role: Link.to(image, library, base.links.get(role)) if old else Link.unread(image, library)
        for role, image in images.items()
    }
    fields = {**base.fields, **source.fields}
    record = replace(
        base,
        sample_id=fields.pop("sample_id", base.sample_id),
        links=links,
        settings=settings,
        quantity=quantity,
        fields=fields,
        mask=portable(beside(options["mask"], scene.path), library) if "mask" in options else base.mask,
    )
    record = replace(record, extractions=old.extractions if old and old.same_values(record) else ())
    return CubeDraft(scene, record, old)


def draft_cubes(
    library: Library,
    paths: Paths,
    dataset: str,
    options: Mapping[str, Any],
    constants: Mapping[str, str],
    afresh: bool,
    workers: Workers,
    progress: Progress,
) -> tuple[list[CubeDraft], list[Path]]:
    """A draft for each cube, and the images that were passed over. `options` are `add_cubes`' for calibration."""
    given = {
        name: ",".join(map(str, value)) if name == "panel" and not isinstance(value, str) else str(value)
        for name, value in options.items()
        if value is not None
    }
    sources, skipped = find_sources(as_paths(paths), given, constants)
    known = records_by_id(library, dataset)
    ids = _identify(sources, list(known.values()), library.path)
    tasks = list(zip(sources, ids, map(known.get, ids), strict=True))
    drafts = workers.map(_draft, (library.path, dataset, afresh), tasks)
    return list(counted(drafts, len(tasks), "Checking cubes", progress)), skipped
