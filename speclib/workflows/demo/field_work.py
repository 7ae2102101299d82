"""Two seasons of simulated field work as it reaches a lab, mistakes included. The tutorial imports it."""

from pathlib import Path

import numpy as np
import polars as pl

from speclib.spectra import Floats, band_names
from speclib.workflows.demo.vineyard import LEAF_NM, simulate

FOLDER = "field-work"
VINES = {2025: range(1, 41), 2026: range(41, 101)}
FURTHER_VINES = range(101, 121)
CULTIVARS = {2025: ("Syrah", "Grenache"), 2026: ("Syrah", "Grenache", "Chardonnay")}
WHITE_REFERENCE = "Syrah_03_3"
MISTYPED_ID = {"Syrah_07": "syrah-07"}
MISTYPED_VALUE = "Grenache_25"


def _write_sed(path: Path, season: int, reflectance: Floats) -> None:
    header = (
        "Comment: simulated\nVersion: 2.2\nInstrument: simulated spectroradiometer\nMeasurement: REFLECTANCE\n"
        f"Date: 06/15/{season},06/15/{season}\nTime: 10:00:00,10:00:30\nChannels: {len(LEAF_NM)}\n"
        "Columns [2]:\nData:\nWvl\tReflect. %\n"
    )
    rows = map("{:.1f}\t{:.3f}\n".format, LEAF_NM.tolist(), (100 * reflectance).tolist())
    path.write_text(header + "".join(rows), encoding="ascii")


def _write_scans(folder: Path, season: int, seed: int, numbers: range) -> pl.DataFrame:
    """Two files a vine, with the vines shared out among the season's cultivars. Returns their lab sheet."""
    tables = simulate(seasons=(season,), seed=seed)
    leaves = tables["leaves"].filter(stage="bloom").join(tables["lab"], on="sample_id", maintain_order="left")
    each = len(numbers) // len(CULTIVARS[season])
    vines = (
        vine for name in CULTIVARS[season] for vine in leaves.filter(cultivar=name).partition_by("plant_id")[:each]
    )
    folder.mkdir(parents=True, exist_ok=True)
    sheet = []
    for number, vine in zip(numbers, vines, strict=True):
        name = f"{vine['cultivar'][0]}_{number:02}"
        for replicate, reflectance in enumerate(vine.select(band_names(LEAF_NM)).to_numpy(), 1):
            _write_sed(folder / f"{name}_{replicate}.sed", season, reflectance)
        nitrogen = vine["N"][0] + (5 if name == MISTYPED_VALUE else 0)
        sheet.append((MISTYPED_ID.get(name, name), ("west", "east")[number % 2], nitrogen))
    return pl.DataFrame(sheet, schema=["Sample", "Block", "N"], orient="row")


def write(folder: Path) -> None:
    """Each season's Spectral Evolution files and lab sheet, and more scans of the first. No vine is sampled twice."""
    for season, numbers in VINES.items():
        lab = _write_scans(folder / FOLDER / f"scans-{season}", season, season, numbers)
        lab.write_csv(folder / FOLDER / f"lab-{season}.csv", float_precision=2)
    _write_scans(folder / FOLDER / "more-scans-2025", 2025, 1, FURTHER_VINES)
    white = np.random.default_rng(0).normal(0.99, 0.002, len(LEAF_NM))
    _write_sed(folder / FOLDER / "scans-2025" / f"{WHITE_REFERENCE}.sed", 2025, white)
