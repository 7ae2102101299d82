"""A simulated vineyard: leaf and canopy spectra of four cultivars over two seasons, with nitrogen and dry matter.

The optics are a Kubelka-Munk layer with Gaussian absorption features at the usual places: plausible, not calibrated.
"""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from speclib.progress import Progress
from speclib.spectra import Floats, band_names

if TYPE_CHECKING:
    from speclib.library import Library

DATASET = "simulated-vineyard"
CULTIVARS = {"Syrah": (1.0, 1.0), "Grenache": (0.97, 1.03), "Merlot": (1.04, 0.98), "Chardonnay": (0.75, 0.8)}
"""Chlorophyll for a unit of nitrogen, and leaf scattering, relative to Syrah. Chardonnay is the odd one out."""
STAGES = {"bloom": ("06-05", 3.0), "veraison": ("08-08", 2.4)}
VINES = 25
LEAF_NM = np.arange(400.0, 2451, 5)
CANOPY_NM = np.linspace(400, 1000, 274).round(2)

# Centre and width in nm, and strength for a unit of the constituent.
CHLOROPHYLL = ((430, 45, 0.24), (490, 24, 0.12), (600, 48, 0.05), (645, 22, 0.07), (677, 17, 0.2), (700, 19, 0.012))
WATER = (
    (975, 35, 2.2),
    (1195, 45, 5),
    (1450, 52, 90),
    (1650, 160, 16),
    (1935, 62, 400),
    (2200, 160, 45),
    (2520, 130, 300),
)
DRY_MATTER = ((1400, 1500, 4), (1725, 35, 16), (2100, 70, 40), (2310, 50, 55))
PROTEIN = ((1510, 28, 70), (1690, 22, 30), (2055, 28, 200), (2172, 32, 190))


def _absorption(wavelengths: Floats, features: tuple[tuple[float, float, float], ...], amount: ArrayLike) -> Floats:
    centre, width, strength = np.array(features).T
    shape = np.exp(-0.5 * ((wavelengths[:, None] - centre) / width) ** 2) @ strength
    return np.asarray(amount)[..., None] * shape


def leaf_reflectance(
    wavelengths: Floats,
    nitrogen: ArrayLike = 2.6,
    chlorophyll: ArrayLike | None = None,
    water: ArrayLike = 0.012,
    dry_mass: ArrayLike = 0.0055,
    scattering: ArrayLike = 1.0,
) -> Floats:
    """Simulated leaves x bands, from nitrogen in %, chlorophyll in µg/cm², and water and dry mass in g/cm²."""
    chlorophyll = 15 * np.asarray(nitrogen) if chlorophyll is None else chlorophyll
    absorbed = (
        _absorption(wavelengths, CHLOROPHYLL, chlorophyll)
        + _absorption(wavelengths, WATER, water)
        + _absorption(wavelengths, DRY_MATTER, dry_mass)
        + _absorption(wavelengths, PROTEIN, 0.0443 * np.asarray(nitrogen) * dry_mass)
    )
    scattered = np.asarray(scattering)[..., None] * 0.95 * (800 / wavelengths) ** 0.2
    a = 1 + absorbed / scattered
    b = np.sqrt(a**2 - 1)
    return 0.02 + 0.98 / (a + b / np.tanh(b * scattered))


def soil_reflectance(wavelengths: Floats) -> Floats:
    """A simulated dry soil."""
    return 0.08 + 0.27 * (1 - np.exp(-(wavelengths - 400) / 550))


def _samples(rng: np.random.Generator, seasons: tuple[int, ...], first_vine: int) -> pl.DataFrame:
    vines = product(CULTIVARS, range(first_vine, first_vine + VINES))
    vigour = dict(zip(vines, rng.normal(0, 0.35, len(CULTIVARS) * VINES), strict=True))
    return pl.DataFrame(
        {
            "sample_id": f"{cultivar}-{vine:02}-{season}-{stage}",
            "plant_id": f"{cultivar}-{vine:02}",
            "cultivar": cultivar,
            "species": "Vitis vinifera",
            "site": "simulated",
            "season": season,
            "stage": stage,
            "date": f"{season}-{day}",
            "nitrogen": usual + vigour[cultivar, vine] + 0.1 * (season % 2) + rng.normal(0, 0.2),
        }
        for (cultivar, vine), season, (stage, (day, usual)) in product(vigour, seasons, STAGES.items())
    )


def simulate(seasons: tuple[int, ...] = (2025, 2026), seed: int = 0, first_vine: int = 1) -> dict[str, pl.DataFrame]:
    """The tables that a lab would have: `leaves` (two scans each), `canopies` and `lab`."""
    rng = np.random.default_rng(seed)
    samples = _samples(rng, seasons, first_vine)
    n, nitrogen = len(samples), samples["nitrogen"].to_numpy()
    greenness, scattering = np.array([CULTIVARS[name] for name in samples["cultivar"]]).T
    water, dry_mass = 0.012 * rng.lognormal(0, 0.12, n), 0.0055 * rng.lognormal(0, 0.1, n)
    chlorophyll = 15 * nitrogen * greenness * rng.lognormal(0, 0.05, n)
    leaf = (nitrogen, chlorophyll, water, dry_mass, scattering * rng.lognormal(0, 0.06, n))

    def table(reflectance: Floats, nm: Floats, brightness: float, noise: float, **fields: object) -> pl.DataFrame:
        measured = reflectance * rng.lognormal(0, brightness, (n, 1)) + rng.normal(0, noise, reflectance.shape)
        bands = pl.from_numpy(measured.round(5), schema=list(band_names(nm)), orient="row")
        return (
            samples.drop("nitrogen").with_columns(**{key: pl.lit(value) for key, value in fields.items()}).hstack(bands)
        )

    leaves = leaf_reflectance(LEAF_NM, *leaf)
    # Light that one leaf lets through, the next reflects: a canopy is darker in the visible, not in the near infrared.
    albedo = np.minimum(1.9 * leaf_reflectance(CANOPY_NM, *leaf), 0.97)
    cover = rng.uniform(0.8, 0.97, (n, 1))
    canopies = cover * 0.22 * albedo / (1 - 0.6 * albedo) + (1 - cover) * soil_reflectance(CANOPY_NM)
    return {
        "leaves": pl.concat(
            table(leaves, LEAF_NM, 0.015, 0.001, scale="leaf", instrument="simulated leaf clip", replicate=scan)
            for scan in (1, 2)
        ),
        "canopies": table(canopies, CANOPY_NM, 0.05, 0.002, scale="canopy", instrument="simulated camera"),
        "lab": samples.select(
            "sample_id",
            N=pl.Series(nitrogen + rng.normal(0, 0.04, n)).round(2),
            DM=pl.Series(100 * dry_mass / (dry_mass + water) + rng.normal(0, 0.4, n)).round(1),
        ),
    }


def add(library: "Library", folder: Path, progress: Progress) -> None:
    """Write the tables to `folder` and import them. The leaves of further vines are left there to predict."""
    from speclib.workflows.importing import import_files

    paths = []
    for name, frame in simulate().items():
        paths.append(folder / f"simulated-{name}.csv")
        frame.write_csv(paths[-1])
    traits = {"N": "nitrogen:%", "DM": "dry_matter:%"}
    description = "Simulated leaf and canopy spectra of a vineyard that does not exist."
    import_files(library, paths, dataset=DATASET, traits=traits, description=description, progress=progress)
    new_vines = simulate(seasons=(2026,), seed=1, first_vine=VINES + 1)
    new_vines["leaves"].filter(stage="bloom").write_csv(folder / "simulated-new-leaves.csv")
