"""The regions of one cube, measured: their fields, mean spectra and pictures, ready to be stored."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speclib.imaging import pictures
from speclib.imaging.calibration import CubeCalibration
from speclib.imaging.canopy import without_mixed_edge
from speclib.imaging.extraction import region_spectra
from speclib.imaging.regions import Region, union
from speclib.imaging.survey import Survey, survey_cube
from speclib.parallel import Workers
from speclib.spectra import Floats, Spectra
from speclib.workflows.cubes.add import making_checksums
from speclib.workflows.cubes.batch import CubeResult, attempt
from speclib.workflows.cubes.fields import fill
from speclib.workflows.cubes.link import digest, portable
from speclib.workflows.cubes.record import CubeRecord, Extraction
from speclib.workflows.cubes.regions import Regions


@dataclass(frozen=True, eq=False)
class Measurement:
    record: CubeRecord
    source: str
    choice: tuple[str, str | None]
    """The key of the regions, and the pattern of the sample ids."""
    rows: list[dict[str, Any]]
    spectra: Spectra
    spread: Floats
    pngs: dict[str, bytes]
    """The `overlay`, and an automatic `mask`."""
    message: str

    def pictures(self, library: Path) -> dict[Path, bytes]:
        return {_picture(library, self.record, self.choice, name): png for name, png in self.pngs.items()}

    def extraction(self, library: Path) -> Extraction:
        sample_ids = sorted({row["sample_id"] for row in self.rows})
        overlay = portable(_picture(library, self.record, self.choice), library)
        return Extraction(self.source, _key(self.record, self.choice), sample_ids, overlay)

    def scans(self) -> list[dict[str, Any]]:
        scene = self.record.links["scene"]
        origin = {"source_file": scene.path, "source_sha256": scene.sha256}
        return [row | origin | {"sample_id": self.record.present_id(row["sample_id"])} for row in self.rows]

    def outcome(self, library: Path) -> CubeResult:
        shown = [{name: row[name] for name in ("sample_id", "region", "n_pixels")} for row in self.scans()]
        drawn = list(self.pictures(library))
        return CubeResult(self.record.cube_id, "extracted", self.message, shown, drawn[0], pictures=drawn)


@dataclass(frozen=True, eq=False)
class NewCube:
    """A cube that is not in the library yet, read once for its checksums, its preview and its spectra."""

    record: CubeRecord
    preview: bytes
    result: Measurement | CubeResult


def _key(record: CubeRecord, choice: tuple[str, str | None]) -> str:
    return digest(record.key, *choice, record.sample_id, record.fields)


def _picture(library: Path, record: CubeRecord, choice: tuple[str, str | None], name: str = "overlay") -> Path:
    return library / record.folder / f"{name}-{_key(record, choice)}.png"


def _row(record: CubeRecord, regions: Regions, region: Region, pattern: str | None) -> dict[str, Any]:
    """The fields of a region's scan and of its sample."""
    fields = {"scale": regions.scale, **record.fields, **region.fields}
    # Leaves of one vine, and one plot on several dates, must stay in one fold.
    plant_id: str | None
    if regions.plots:
        sample_id, plant_id = region.name, region.name
    else:
        sample_id = "_".join(filter(None, (record.sample_id, region.name)))
        plant_id = record.sample_id if regions.scale == "leaf" else None
    if pattern:
        names = {"cube": record.cube_id, "sample": record.sample_id, "region": region.name}
        sample_id = fill("--sample-id", pattern, fields | names)
    if region.part:
        fields["replicate"] = region.part
    if plant_id not in (None, sample_id):
        fields.setdefault("plant_id", plant_id)
    return fields | {
        "sample_id": sample_id,
        "cube_id": record.cube_id,
        "region": " ".join(filter(None, (region.name, region.part))) or regions.source.split()[0],
        "n_pixels": region.n_pixels,
    }


def _measure(
    library: Path,
    regions: Regions,
    pattern: str | None,
    calibration: CubeCalibration,
    survey: Survey | None,
    record: CubeRecord,
    workers: Workers,
) -> Measurement | CubeResult:
    choice = regions.key(), pattern
    if any(earlier.key == _key(record, choice) for earlier in record.extractions):
        return CubeResult(record.cube_id, "unchanged", "Extracted before.", overlay=_picture(library, record, choice))
    record.require_calibrated()
    survey, found = regions.find(calibration, workers, survey)
    kept = [region for region in found if region.n_pixels]
    masked = np.mean(~survey.usable)
    notes = [f"{masked:.2%} of the pixels are saturated, dead or empty, and left out."] if masked else []
    if not kept:
        status, cause = regions.nothing_found()
        return CubeResult(record.cube_id, status, " ".join([cause, *notes, "Nothing was stored."]))
    if empty := [region.name for region in found if not region.n_pixels]:
        notes.append(f"{len(empty)} regions have no pixel left and were not stored: {', '.join(empty[:10])}.")
    rows = [_row(record, regions, region, pattern) for region in kept]
    mask, panel = union(kept, record.shape[:2]), record.settings.panel_region(calibration.cube)
    drawn = {"overlay": pictures.overlay(survey, mask, kept, panel)}
    if regions.automatic:
        drawn["mask"] = pictures.mask_picture(mask)
        kept = [Region.of("", without_mixed_edge(survey.images, mask))]
        if mixed := rows[0]["n_pixels"] - kept[0].n_pixels:
            notes.append(f"{mixed:,} edge pixels are mixed with the background, and left out of the mean.")
    spectra, spread = region_spectra(calibration, kept, workers)
    return Measurement(record, regions.source, choice, rows, spectra, spread, drawn, " ".join(notes))


def measure_cube(
    library: Path, regions: Regions, pattern: str | None, record: CubeRecord, workers: Workers
) -> NewCube | Measurement | CubeResult:
    regions, calibration = regions.for_cube(record, library), record.calibration(library)
    measure = partial(_measure, library, regions, pattern, calibration)
    if not record.is_unread:
        return measure(None, record, workers)
    with making_checksums(record, library, workers) as (linked, others):
        step = min(regions.survey_step(record.shape), pictures.step_for(record.shape, pictures.PREVIEW_PIXELS))
        survey = survey_cube(calibration, step, others)
        preview, result = pictures.preview(survey), attempt(partial(measure, survey), record, others)
    record = linked.result()
    return NewCube(record, preview, replace(result, record=record) if isinstance(result, Measurement) else result)
