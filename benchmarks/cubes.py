"""Calibrate, segment and extract a 3200 x 640 x 274 cube, beside scripts on `spectral`: whole processes, one core."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Comparison, Cost, command, python
from speclib import Library, run
from speclib.imaging.canopy import DARKEST, SEED_NDVI, THRESHOLD_BOUNDS
from speclib.imaging.simulation import simulate_vine
from speclib.imaging.survey import broad_bands
from speclib.spectra import Spectra
from speclib.workflows.demo.vineyard import CANOPY_NM, leaf_reflectance
from tests.registry.leaves import add

SHAPE = (3200, 640, 274)
OPEN = """
import json, sys, numpy as np, spectral
from skimage.filters import threshold_otsu
from skimage.morphology import closing, opening, remove_small_objects

groups, darkest, seed_ndvi, bounds = json.loads(sys.argv[1])
image = spectral.envi.open("vine.hdr")
white, dark = (np.asarray(spectral.envi.open(f"{name}REF_vine.hdr").load()).mean(axis=0) for name in ("WHITE", "DARK"))
gain = 0.95 / (white - dark)
"""
SEGMENT = """
broad = np.maximum(broad, 1e-4)
blue, green, red, edge, infrared = broad.transpose(2, 0, 1)
ndvi = (infrared - red) / (infrared + red)
seeds = (ndvi > seed_ndvi) & (infrared > darkest) & unsaturated

def above(name, index):
    return index > np.clip(threshold_otsu(index[seeds]), *bounds[name])

leaf = above("ndvi", ndvi) & above("ndre", (infrared - edge) / (infrared + edge))
leaf = seeds & (leaf | above("exg", 3 * green / (red + green + blue) - 1))
leaf |= seeds & ~above("angle", spectral.spectral_angles(broad, broad[leaf].mean(axis=0)[None])[..., 0])
mask = leaf & remove_small_objects(closing(opening(leaf)), max_size=499)
"""
# Both peers take our steps on our bands. This one loads the cube, as spectral's guide shows.
LOADED = f"""{OPEN}
cube = np.asarray(image.load())
unsaturated = cube.max(axis=2) < 4095
cube = cube - dark
cube *= gain
broad = np.dstack([cube[..., bands].mean(axis=2) for bands in groups])
{SEGMENT}
pixels = cube[mask]
np.save("peer.npy", [pixels.mean(axis=0, dtype=float), pixels.std(axis=0)])
"""
# This one is tuned by hand: it maps the file, works in blocks, and calibrates only what it goes on to use.
IN_BLOCKS = f"""{OPEN}
cube = image.open_memmap()
blocks = [slice(start, start + 32) for start in range(0, len(cube), 32)]
broad, unsaturated = np.empty((*cube.shape[:2], len(groups)), np.float32), np.empty(cube.shape[:2], bool)
for lines in blocks:
    unsaturated[lines] = cube[lines].max(axis=2) < 4095
    for number, bands in enumerate(groups):
        broad[lines, :, number] = ((cube[lines][..., bands] - dark[:, bands]) * gain[:, bands]).mean(axis=2)
{SEGMENT}
sums = np.zeros((2, cube.shape[2]))
for lines in blocks:
    columns = np.nonzero(mask[lines])[1]
    pixels = (cube[lines][mask[lines]] - dark[columns]) * gain[columns]
    sums += pixels.sum(axis=0), np.einsum("ij,ij->j", pixels, pixels)
mean, square = sums / mask.sum()
np.save("peer.npy", [mean, np.sqrt(square - mean**2)])
"""


def write(folder):
    """A scene repeated down to the cube's length, without holding it all in memory."""
    scene = simulate_vine(leaf_reflectance(CANOPY_NM, nitrogen=np.linspace(3.4, 1.2, 8)), CANOPY_NM, (200, SHAPE[1]))
    header, white, dark = scene.write(folder, "vine", "bil")
    lines = (raw := header.with_suffix(".raw")).read_bytes()
    with raw.open("wb") as file:
        file.writelines([lines] * (SHAPE[0] // 200))
    header.write_text(header.read_text().replace("lines = 200", f"lines = {SHAPE[0]}"))
    return header, "--white", white, "--dark", dark, "--panel-reflectance", 0.95


def best_of_two(folder, *commands, one_core=False):
    """What each of some commands takes, from an empty library on."""
    rounds = []
    for _ in range(2):
        shutil.rmtree(folder / "library", ignore_errors=True)
        rounds.append([command(folder, *words, one_core=one_core) for words in commands])
    return [min(usages) for usages in zip(*rounds, strict=True)]


def maps(folder):
    rng = np.random.default_rng(0)
    nitrogen = rng.uniform(1, 3.6, 200)
    values = leaf_reflectance(CANOPY_NM, nitrogen=nitrogen) * rng.uniform(0.4, 1.1, (200, 1))
    spectra = Spectra(values + rng.normal(0, 0.003, values.shape), CANOPY_NM, "reflectance")
    add(library := Library(folder / "library"), "vines", spectra, nitrogen)
    for model in ("pls", "auto"):
        run(library, target="nitrogen", where="dataset = 'vines'", model=model, register=model)
        usage = command(folder, "cube", "map", model, "--dataset", "d")
        yield Cost(f"`cube map` of its 480,000 canopy pixels, with `{model}` from 200 samples", *usage)


def measure():
    groups = [np.arange(SHAPE[2])[bands].tolist() for bands in broad_bands(CANOPY_NM, np.arange(SHAPE[2])).values()]
    with TemporaryDirectory() as name:
        folder = Path(name)
        cube, extract = write(folder), ("cube", "extract", "--dataset", "d", "--min-pixels", 499)
        settings = json.dumps([groups, DARKEST, SEED_NDVI, THRESHOLD_BOUNDS])
        new = best_of_two(folder, (*extract, *cube), one_core=True)
        two_steps = best_of_two(folder, ("cube", "add", "--dataset", "d", *cube), extract, one_core=True)
        [(_, spectra)] = Library(folder / "library").scans()
        ours = {
            "`cube extract` of an added 1.1 GB cube": two_steps[1].seconds,
            "`cube extract` of a new one": new[0].seconds,
            "`cube add`, then `cube extract`": sum(step.seconds for step in two_steps),
        }
        for kind, script, target in (("that loads the cube", LOADED, 5), ("tuned to work in blocks", IN_BLOCKS, 2)):
            peer = python(folder, "-c", script, settings, one_core=True, repeats=3)
            np.testing.assert_allclose(spectra.values[0], np.load(folder / "peer.npy")[0], rtol=0.01)
            libraries = f"`spectral`, NumPy, scikit-image, in {peer.gigabytes:.1f} GB"
            for work, seconds in ours.items():
                yield Comparison(f"{work}, against a script {kind}", seconds, libraries, peer.seconds, 1, target)
        yield Cost("`cube extract` of a new cube, 3,200 x 640 x 274", *best_of_two(folder, (*extract, *cube))[0])
        yield from maps(folder)
