"""A row of the `cubes` table: the image, how to calibrate it, and what has been extracted from it."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from speclib.errors import InputError, unknown_name
from speclib.formats.images.cube import Cube
from speclib.formats.tables.table_writer import replacing
from speclib.imaging.calibration import CubeCalibration, calibrate
from speclib.imaging.regions import Region, rectangle
from speclib.library import Library
from speclib.library.editing.corrected import before_edits, new_ids
from speclib.library.storage.change import ORDERS_A_VERSION
from speclib.schemas.tables import CUBES, SPECTRA
from speclib.spectra import Floats, interpolate
from speclib.workflows.cubes.link import Link, digest, portable

UNCALIBRATED = (
    "holds raw counts with no white reference, which cannot become reflectance. Add it again with --white and --dark, "
    "or --panel; with --divide-by if it is scaled reflectance; or with --quantity counts to store counts."
)


@dataclass(frozen=True)
class CalibrationSettings:
    """What the user has said of a cube's values."""

    panel: str | None = None
    panel_reflectance: float | list[list[float]] | None = None
    """A number, or wavelengths and values."""
    divide_by: float | None = None
    quantity: str | None = None
    saturation: float | None = None
    wavelengths: list[float] | None = None

    @property
    def axis(self) -> Floats | None:
        return None if self.wavelengths is None else np.array(self.wavelengths)

    def panel_region(self, cube: Cube) -> Region | None:
        return rectangle(self.panel, cube.shape[:2]) if self.panel else None

    def calibrate(self, images: Mapping[str, Cube]) -> CubeCalibration:
        """The calibration of the `scene`, with its `white` and `dark` if they are among the images."""
        scene = replace(images["scene"], saturation=self.saturation or images["scene"].saturation)
        reflectance: float | Floats
        if isinstance(self.panel_reflectance, list):
            wavelengths, values = np.array(self.panel_reflectance)
            reflectance = np.interp(scene.wavelengths, wavelengths, values)
            if np.isnan(interpolate(values[[0, -1]], wavelengths[[0, -1]], scene.wavelengths)).any():
                raise InputError(
                    f"The panel's spectrum covers {wavelengths[0]:g} to {wavelengths[-1]:g} nm, and {scene.path} "
                    f"{scene.wavelengths[0]:g} to {scene.wavelengths[-1]:g} nm. Give one that covers every band."
                )
        else:
            reflectance = self.panel_reflectance or 1.0
        if self.panel_reflectance and not (self.panel or "white" in images):
            raise InputError(f"{scene.path}: --panel-reflectance needs the reference too. Give --white or --panel.")
        white, dark, panel = images.get("white"), images.get("dark"), self.panel_region(scene)
        return calibrate(scene, white, dark, panel, reflectance, self.divide_by, self.quantity)


@dataclass(frozen=True)
class Extraction:
    """One way of outlining regions, as last applied to a cube."""

    source: str
    """`canopy`, the name of a file of outlines, or the names of rectangles."""
    key: str
    """Digest of all that the spectra depend on."""
    sample_ids: list[str]
    """As the extraction named them, before any edit."""
    overlay: str


@dataclass(frozen=True)
class CubeRecord:
    dataset: str
    cube_id: str
    sample_id: str
    links: Mapping[str, Link]
    """`scene`, and `white` and `dark` where given."""
    settings: CalibrationSettings
    shape: tuple[int, int, int]
    quantity: str
    fields: Mapping[str, str] = field(default_factory=dict)
    mask: str | None = None
    """The file of this cube's own regions, as a manifest names it."""
    grid_id: str | None = None
    extractions: Sequence[Extraction] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The present ids of samples that an edit has renamed since the cube was added."""

    def present_id(self, sample_id: str) -> str:
        return self.renamed.get(sample_id, sample_id)

    @property
    def is_unread(self) -> bool:
        """Whether it is a new cube's, and still lacks its checksums."""
        return not self.links["scene"].sha256

    def with_checksums(self, library: Path) -> "CubeRecord":
        return replace(self, links={role: link.with_checksum(library) for role, link in self.links.items()})

    @property
    def key(self) -> str:
        """Digest of all that the calibrated pixels depend on."""
        return digest({role: link.content for role, link in self.links.items()}, self.settings)

    def same_values(self, other: "CubeRecord") -> bool:
        """Whether spectra of the one hold for the other."""
        return (self.key, self.quantity) == (other.key, other.quantity)

    @property
    def folder(self) -> str:
        """Where in the library its pictures lie. A cube's folder is new when its pixels are, so undo finds the old."""
        return f"cubes/{file_name(self.cube_id)}-{digest(self.dataset, self.cube_id, self.key)}"

    @property
    def preview(self) -> str:
        return f"{self.folder}/preview.png"

    @property
    def maps(self) -> str:
        return f"{self.folder}/maps"

    @property
    def calibrated(self) -> bool:
        """Whether its spectra may be stored: counts only if the user has said so."""
        return self.quantity != "counts" or self.settings.quantity == "counts"

    def require_calibrated(self) -> None:
        if not self.calibrated:
            raise InputError(f"{self.links['scene'].path} {UNCALIBRATED}")

    def calibration(self, library: Path) -> CubeCalibration:
        return self.settings.calibrate(self.images(library))

    def images(self, library: Path) -> dict[str, Cube]:
        scene = self.links["scene"].open(library, self.settings.axis)
        frames = {
            role: link.open(library, scene.bands.wavelengths) for role, link in self.links.items() if role != "scene"
        }
        return {"scene": scene, **frames}

    def moved_to(self, scene: Link, library: Path) -> "CubeRecord":
        """With the cube in its new place, and with those of its references and mask that have moved along."""
        before, now = ((library / link.path).parent for link in (self.links["scene"], scene))

        def along(path: str) -> Path:
            stays = (old := library / path).is_file() or old.drive != before.drive  # no path leads to another drive
            return old if stays else now / os.path.relpath(old, before)

        links = {**self.links, "scene": scene}
        for role, link in links.items():
            if (file := along(link.path)) != library / link.path and link.fits(file):
                links[role] = link.moved_to(file, library)
        return replace(self, links=links, mask=self.mask and portable(along(self.mask), library))

    def row(self) -> dict[str, Any]:
        scene = self.links["scene"]
        references: dict[str, Any] = {role: asdict(link) for role, link in self.links.items()}
        references |= {"settings": asdict(self.settings), "fields": dict(self.fields)}
        references |= {"quantity": self.quantity, "mask": self.mask, "sample_id": self.sample_id}
        # A mosaic, or a scene that is cut into leaves, is no sample itself.
        is_sample = any(self.sample_id in extraction.sample_ids for extraction in self.extractions)
        return {
            **self.fields,
            "cube_id": self.cube_id,
            "sample_id": self.present_id(self.sample_id) if is_sample else None,
            "path": scene.path,
            "checksum": scene.sha256,
            **dict(zip(("lines", "samples", "bands"), self.shape, strict=True)),
            "grid_id": self.grid_id,
            "references": json.dumps(references, sort_keys=True),
            "regions": json.dumps([asdict(extraction) for extraction in self.extractions]),
            "preview": self.preview,
        }

    @classmethod
    def from_row(cls, row: Mapping[str, Any], renamed: Mapping[str, str]) -> "CubeRecord":
        references = json.loads(row["references"])
        return cls(
            row["dataset"],
            row["cube_id"],
            references["sample_id"],
            {role: Link(**references[role]) for role in ("scene", "white", "dark") if role in references},
            CalibrationSettings(**references["settings"]),
            (row["lines"], row["samples"], row["bands"]),
            references["quantity"],
            references["fields"],
            references["mask"],
            row["grid_id"],
            tuple(Extraction(**extraction) for extraction in json.loads(row["regions"])),
            renamed,
        )


def cube_rows(records: Iterable[CubeRecord]) -> pl.DataFrame:
    return pl.DataFrame([record.row() for record in records], infer_schema_length=None)


def all_records(library: Library, dataset: str | None = None) -> list[CubeRecord]:
    snapshot = library.snapshot()
    rows = snapshot.read(CUBES, None if dataset is None else [dataset]).sort(CUBES.key)
    earlier = {name: before_edits(snapshot, name) for name in rows["dataset"].unique()}
    renamed = cache(lambda name, version: new_ids(earlier[name], version))
    return [
        CubeRecord.from_row(row, renamed(row["dataset"], row["_order"] // ORDERS_A_VERSION))
        for row in rows.iter_rows(named=True)
    ]


def records_by_id(library: Library, dataset: str) -> dict[str, CubeRecord]:
    return {record.cube_id: record for record in all_records(library, dataset)} if library.exists else {}


def chosen_records(library: Library, dataset: str, cubes: Sequence[str] = ()) -> list[CubeRecord]:
    """The named cubes of a dataset, or all of them."""
    by_id = {record.cube_id: record for record in all_records(library, dataset)}
    if not by_id:
        if not (datasets := {record.dataset for record in all_records(library)}):
            raise InputError("The library has no cubes. Add some with: speclib cube add")
        raise unknown_name("dataset of cubes", dataset, datasets)
    return picked(by_id, cubes)


def picked(by_id: Mapping[str, CubeRecord], cubes: Sequence[str]) -> list[CubeRecord]:
    for name in cubes:
        if name not in by_id:
            raise unknown_name("cube", name, by_id)
    return [by_id[name] for name in dict.fromkeys(cubes or by_id)]


def scans_of(library: Library, dataset: str, cube_ids: Sequence[str]) -> pl.DataFrame:
    """The scans that were extracted from these cubes."""
    return library.snapshot().read(SPECTRA, [dataset]).filter(pl.col("cube_id").is_in(list(cube_ids)))


def file_name(text: str) -> str:
    """Users' text, made safe as part of a file's name."""
    return re.sub(r"[^\w-]+", "_", text)[:80]


def save_picture(path: Path, png: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(png)
