"""Means of 1,000 parcels over a folder of scenes, against scripts on rasterio."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import rasterio
import rasterio.mask
import shapely
from rasterio.transform import from_origin

from benchmarks.harness import Comparison, seconds
from speclib.library import Library
from speclib.satellite.bands import BANDS
from speclib.workflows.series import extract_series

PARCELS, SCENES, SIZE = 1000, 4, 1200
CRS, WEST, NORTH = "EPSG:32631", 570_000, 4_850_000


def simulate(folder: Path) -> list[shapely.Polygon]:
    """Tiled, compressed stacks of 12 bands and SCL over 12 km x 12 km, and parcels of 1 to 4 ha."""
    rng = np.random.default_rng(0)
    profile = {"crs": CRS, "transform": from_origin(WEST, NORTH, 10, 10), "tiled": True, "compress": "deflate"}
    for day in range(1, SCENES + 1):
        values = rng.integers(1200, 1456, (13, SIZE, SIZE), "uint16")
        values[-1] = np.kron(rng.choice([4, 4, 4, 5, 9], (SIZE // 40,) * 2), np.ones((40, 40)))
        path = folder / f"S2A_MSIL2A_2023060{day}T104031_N0509_R008_T31TEJ.tif"
        with rasterio.open(path, "w", "GTiff", SIZE, SIZE, 13, dtype="uint16", zlevel=1, **profile) as raster:
            raster.write(values)
            raster.descriptions = (*BANDS, "SCL")
    centres = np.array([WEST, NORTH - 10 * SIZE]) + rng.uniform(300, 10 * SIZE - 300, (PARCELS, 2))
    outlines = [shapely.Point(centre).buffer(rng.uniform(60, 115), quad_segs=2) for centre in centres]
    features = [
        {"type": "Feature", "properties": {"id": f"{number:04}"}, "geometry": outline.__geo_interface__}
        for number, outline in enumerate(outlines)
    ]
    system = {"type": "name", "properties": {"name": CRS}}
    (folder / "parcels.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": system, "features": features})
    )
    return outlines


def mask_loop(folder: Path, outlines: list[shapely.Polygon]) -> list[float]:
    """Each file is opened once and each outline buffered once. Returns B4 by scene, then parcel."""
    inner, red = [outline.buffer(-10) for outline in outlines], []
    for path in sorted(folder.glob("*.tif")):
        with rasterio.open(path) as raster:
            for shape in inner:
                pixels = rasterio.mask.mask(raster, [shape], crop=True)[0]
                clear = (pixels[-1] == 4) | (pixels[-1] == 5)
                if clear.sum() >= 0.5 * np.count_nonzero(pixels[-1]):
                    red.append(((pixels[:-1, clear].mean(axis=1) - 1000) / 10_000)[BANDS.index("B4")])
    return red


def pixels_once(folder: Path, outlines: list[shapely.Polygon]) -> list[float]:
    """The same, for scenes on one grid that fit in memory. Parcels may overlap, so no label image will do."""
    paths, red = sorted(folder.glob("*.tif")), []
    with rasterio.open(paths[0]) as raster:
        places = [rasterio.mask.raster_geometry_mask(raster, [one.buffer(-10)], crop=True) for one in outlines]
    for path in paths:
        with rasterio.open(path) as raster:
            scene = raster.read()
        for outside, _, window in places:
            pixels = scene[:, *window.toslices()][:, ~outside]
            clear = (pixels[-1] == 4) | (pixels[-1] == 5)
            if clear.sum() >= 0.5 * len(clear):
                red.append(((pixels[:-1, clear].mean(axis=1) - 1000) / 10_000)[BANDS.index("B4")])
    return red


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outlines = simulate(folder)
        libraries = (Library(folder / f"library-{number}") for number in count())

        def extract() -> None:
            parcels = [folder / "parcels.geojson"]
            extract_series(
                next(libraries), parcels, dataset="blocks", scenes=folder, provider="esa", min_clear=0.5, jobs=1
            )

        ours = seconds(extract, 2)
        found = Library(folder / "library-0").table("series").sort("date", "sample_id")["B4"].to_numpy()
        name = f"`extract_series`, {PARCELS:,} parcels in {SCENES} scenes (a call)"
        for kind, peer, script in (
            ("", "a loop of `rasterio.mask`", mask_loop),
            (", against a tuned script", "rasterio, with each parcel's pixels found once", pixels_once),
        ):
            np.testing.assert_allclose(found, script(folder, outlines), atol=1e-4)
            yield Comparison(name + kind, ours, peer, seconds(partial(script, folder, outlines), 2), cores=1)
