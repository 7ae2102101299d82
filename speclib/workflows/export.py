"""The library's scans as a table, an ENVI spectral library, a bundle or a data package."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.formats.data_package import DESCRIPTOR
from speclib.formats.instruments.envi_library import write_envi_library
from speclib.formats.tables.table_writer import check_table_size, write_table, write_wide_table
from speclib.library import Library, check_output
from speclib.library.queries.choosing import choose
from speclib.library.queries.derived import marker
from speclib.library.queries.records import EXCLUDED, SAMPLE, for_users
from speclib.library.storage.snapshot import Snapshot
from speclib.progress import Progress, silent
from speclib.shell import where_option
from speclib.spectra import Floats, Spectra, band_names
from speclib.workflows.bundles import Contents, write_bundle
from speclib.workflows.data_packages import write_data_package

ENVI_FILES = (".sli", ".hdr", ".fields.csv")
ECOSIS_NAMES = {
    "date": "Sample Collection Date",
    "stage": "Phenological Status",
    "latitude": "Latitude",
    "longitude": "Longitude",
    "instrument": "Instrument Model",
    "scale": "Target Type",
    "quantity": "Measurement Quantity",
}
"""EcoSIS's own names for our fields, from its metadata schema."""


@dataclass(frozen=True)
class Exported:
    """What an export wrote."""

    files: list[Path]
    library_version: int
    samples: int
    scans: int


def _derived_apart(rows: pl.DataFrame, traits: list[str]) -> pl.DataFrame:
    """Derived values in a column of their own, so that no import takes them for measured ones."""
    for name in traits:
        derived = pl.col(marker(name))
        rows = rows.with_columns(pl.when(~derived).then(name), pl.when(derived).then(name).alias(marker(name)))
    return rows


class _Scans:
    """The chosen scans of one version: their fields at once, their values a block at a time."""

    def __init__(self, snapshot: Snapshot, where: str | None, excluded: bool, progress: Progress) -> None:
        self.snapshot, self.progress = snapshot, progress
        records, self.rows = choose(snapshot, where)
        if not excluded:
            self.rows = self.rows.filter(pl.col(EXCLUDED).is_null())
        self.stored = records.stored_scans
        self.grids = {name: snapshot.grid(name) for name in self.rows["grid_id"].unique().sort()}
        self.traits = [name for name in records.trait_values if name in self.rows]
        self.derived = [name for name in self.traits if snapshot.traits[name].formula]
        self.fields = [name for name in for_users(self.rows).columns if name not in (*self.traits, "grid_id")]

    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Fields, `grid_id`, then traits: on import, what follows `grid_id` is known to be in the stored unit."""
        about_grid = {}
        if any(grid.splices for grid in self.grids.values()):
            about_grid["splices"] = [
                " ".join(band_names(np.array(grid.splices))) or None for grid in self.grids.values()
            ]
        if len(self.grids) > 1:
            about_grid["bands"] = [str(len(grid.wavelengths)) for grid in self.grids.values()]
        said = [
            pl.col("grid_id").replace_strict(list(self.grids), texts, return_dtype=pl.String).alias(name)
            for name, texts in about_grid.items()
            if name not in self.fields
        ]
        return _derived_apart(rows, self.derived).select(*self.fields, *said, "grid_id", *self.traits)

    def for_ecosis(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The fields that are known, under EcoSIS's names and terms, and traits with their units in brackets."""
        private = ("grid_id", "cube_id", "source_file", "source_sha256")
        fields = [name for name in self.fields if name not in private and self.rows[name].count()]
        traits = [self.snapshot.traits[name] for name in self.traits if self.rows[name].count()]
        rows = rows.with_columns(pl.col("scale", "quantity").str.to_titlecase().replace("Counts", "DN"))
        return rows.select(
            *(
                rows[name].alias(name if ECOSIS_NAMES.get(name) in fields else ECOSIS_NAMES.get(name, name))
                for name in fields
            ),
            *(
                rows[trait.name].alias(trait.name if trait.is_label else f"{trait.name} ({trait.unit})")
                for trait in traits
            ),
        ).with_columns(pl.lit("nm").alias("Wavelength Units"))

    def blocks(self) -> Iterator[tuple[pl.DataFrame, Spectra]]:
        done = 0
        for rows, spectra in self.snapshot.stream(self.rows):
            self.progress("Exporting", done := done + len(rows), len(self.rows))
            yield rows, spectra


def _unscanned(scans: _Scans, where: str | None) -> pl.DataFrame:
    """The chosen samples that have no scan, with the columns of those that have."""
    samples = choose(scans.snapshot, where, "samples")[1].join(scans.stored, on=SAMPLE, how="anti")
    return pl.concat([scans.rows.clear(), samples], how="diagonal_relaxed").select(scans.rows.columns)


def _write_wide(
    scans: _Scans, path: Path, describe: Callable[[pl.DataFrame], pl.DataFrame], unscanned: pl.DataFrame
) -> None:
    """A column for each band of any grid, empty where a scan's own grid lacks it. Nothing is resampled."""
    bands = list(dict.fromkeys(band_names(np.unique(np.concatenate([g.wavelengths for g in scans.grids.values()])))))
    position = {name: number for number, name in enumerate(bands)}
    check_table_size(path, len(scans.rows) + len(unscanned), len(scans.fields) + len(bands))

    def fields(rows: pl.DataFrame) -> pl.DataFrame:
        described = describe(rows)
        return described.rename({name: f"{name}_field" for name in described.columns if name in position})

    def blocks() -> Iterator[tuple[pl.DataFrame, Floats]]:
        for rows, spectra in scans.blocks():
            if list(names := band_names(spectra.wavelengths)) == bands:
                yield fields(rows), spectra.values
                continue
            own = [position[name] for name in names]
            step = max(1, len(rows) * len(own) // len(bands))
            for start in range(0, len(rows), step):
                part = spectra.values[start : start + step]
                values = np.full((len(part), len(bands)), np.nan, np.float32)
                values[:, own] = part
                yield fields(rows[start : start + step]), values
        for rows in unscanned.iter_slices(1000):
            yield fields(rows), np.full((len(rows), len(bands)), np.nan, np.float32)

    write_wide_table(blocks(), bands, path)


def _write_envi(scans: _Scans, files: list[Path]) -> None:
    if len(scans.grids) > 1 or scans.rows["quantity"].n_unique() > 1:
        raise InputError(
            "An ENVI library has one axis and one quantity, and these scans have several. "
            f"Choose some, as in {where_option('grid_id', next(iter(scans.grids)))}, or export to .csv."
        )
    write_envi_library(((rows["sample_id"].to_list(), spectra) for rows, spectra in scans.blocks()), files[0])
    write_table(scans.described(scans.rows), files[2])


@checked()
def export(
    library: Library | Path | str | None,
    path: Path | str,
    where: str | None = None,
    *,
    dataset: str | None = None,
    at: int | None = None,
    format: Literal["datapackage", "ecosis"] | None = None,
    unscanned: bool = False,
    progress: Progress = silent,
) -> Exported:
    """Write scans with their fields and lab values, for a spreadsheet, a colleague, an archive or another library.

    Parameters
    ----------
    library : Library or path
        The library to read.
    path : str or Path
        Its ending chooses the format: a table (.csv, .tsv, .xlsx, .parquet), an ENVI library (.sli) or a bundle (.zip).
        A file that the library has imported is never replaced.
    where : str, optional
        An SQL condition on fields and traits, such as `"season = '2025'"`.
    dataset : str, optional
        Only this dataset.
    at : int, optional
        The version to read. Default: the latest.
    format : {"datapackage", "ecosis"}, optional
        A Frictionless Data Package in the folder `path`, or a table in the layout that EcoSIS takes.
    unscanned : bool, default False
        In a table, also give each sample that has no scan a row, without bands.
    progress : callable, optional
        Called with the task's name, the steps done and their total.

    Returns
    -------
    Exported
        The `files`, the `library_version`, and the counts of `samples` and `scans`.

    Examples
    --------
    >>> done = speclib.export(library, "leaves-2025", dataset="leaves-2025", format="datapackage")
    >>> done.files[0].name
    'datapackage.json'
    """
    library, path = Library(library), Path(path).expanduser()
    snapshot, suffix = library.snapshot(at), path.suffix.lower()
    if path.name == DESCRIPTOR and format != "ecosis":
        path, format = path.parent, "datapackage"
    if format == "ecosis" and suffix not in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{path}: EcoSIS takes a .csv, .tsv or .xlsx file.")
    if format == "datapackage" and suffix in (".zip", ".csv", ".xlsx"):
        raise InputError(f"{path}: a data package is a folder. Name it without {suffix}.")
    if unscanned and (format or suffix in ENVI_FILES):
        raise InputError("Only a plain table can have rows for samples without a scan. Leave out unscanned.")
    files = [path.with_suffix(ending) for ending in ENVI_FILES] if suffix in ENVI_FILES else [path]
    for file in files:
        check_output(library, file)
    if dataset is not None:
        named = "dataset = '{}'".format(dataset.replace("'", "''"))
        where = f"{named} AND ({where}\n)" if where else named
    if format == "datapackage" or suffix in (".zip", ".speclib"):
        contents = Contents(snapshot, where)
        if format:
            files = write_data_package(snapshot, path, contents, progress)
        else:
            write_bundle(snapshot, path, contents, progress)
        return Exported(files, snapshot.version, len(contents.samples), len(contents.scans))
    scans = _Scans(snapshot, where, format != "ecosis", progress)
    if scans.rows.is_empty():
        samples = choose(snapshot, where, "samples")[1]
        if samples.is_empty() or suffix in ENVI_FILES or format:
            raise InputError("No scan meets the condition, so nothing was exported. Check --where and --dataset.")
        write_table(_derived_apart(for_users(samples), scans.derived), path)
        return Exported(files, snapshot.version, len(samples), 0)
    others = _unscanned(scans, where) if unscanned else scans.rows.clear()
    if suffix in ENVI_FILES:
        _write_envi(scans, files)
    else:
        _write_wide(scans, path, scans.for_ecosis if format else scans.described, others)
    return Exported(files, snapshot.version, scans.rows.n_unique(SAMPLE) + len(others), len(scans.rows))
