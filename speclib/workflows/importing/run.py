"""Importing files, and reading them in the same way without storing them."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.formats.bundle import is_bundle
from speclib.library import Added, Batch, Library, check_output
from speclib.progress import Progress, silent
from speclib.spectra import Spectra
from speclib.workflows.averaging import ID_ORIGIN
from speclib.workflows.bundles import bundle_batches
from speclib.workflows.importing.columns import field_name
from speclib.workflows.importing.files.paths import Paths, as_paths
from speclib.workflows.importing.files.sources import once_each
from speclib.workflows.importing.intake import Intake
from speclib.workflows.importing.joining import joined
from speclib.workflows.importing.options import ImportOptions
from speclib.workflows.importing.reading import FileReader
from speclib.workflows.importing.report import ImportReport


class ReadingNote(UserWarning):
    """What `read_scans` left unread or had to assume. An import says the same in its report."""


@checked(id="ids", trait="traits", field="fields", set="constants", license="licence")
def import_files(
    library: Library | Path | str | None,
    paths: Paths,
    dataset: str | None = None,
    *,
    ids: Sequence[str] | None = None,
    traits: Mapping[str, str] | None = None,
    fields: Mapping[str, str] | None = None,
    constants: Mapping[str, str] | None = None,
    quantity: str | None = None,
    divide_by: float | None = None,
    axis: str | None = None,
    wavelengths: Path | str | Sequence[float] | None = None,
    values: str | None = None,
    by_row: bool = False,
    pattern: str | None = None,
    manifest: Path | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    mapping: Path | None = None,
    save_mapping: Path | None = None,
    description: str | None = None,
    citation: str | None = None,
    licence: str | None = None,
    replace: bool = False,
    skip_bad: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> ImportReport:
    """Add tables, instrument files and folders of them to a dataset, as one version or not at all.

    Parameters
    ----------
    library : Library or path
        It is made if it does not exist.
    paths : path or list of paths
        Spectra, lab sheets, folders of them, or a bundle.
    dataset : str
        The campaign that they belong to. A bundle keeps its own name unless this gives another.
    ids, id : str or list of str, optional
        The columns or fields that together name a sample.
    traits, trait : dict, optional
        Columns of lab values, each with `"TRAIT"` or `"TRAIT:UNIT"`, as in `{"N": "nitrogen:%"}`.
    fields, field : dict, optional
        Columns, each with its field, or with a pattern such as `"vine_{plant_id}"` that cuts fields from it.
    constants, set : dict, optional
        Fields, each with the value that every row gets.
    quantity : str, optional
        What the values are: reflectance, transmittance, absorbance, radiance, irradiance or counts.
    divide_by : float, optional
        The scale of a table's values: 100 for percent.
    axis : {"nm", "um", "cm-1"}, optional
        The unit of the wavelengths or wavenumbers, where the file leaves it open. They are stored in nm.
    wavelengths : path or list of float, optional
        The axis of files that only number their bands, in nm or in the unit `axis`.
    values : str, optional
        Which to read of a file's several kinds of values: the heading of a column or block, or a prefix of bands.
    by_row : bool, default False
        The lab sheet has no ids, and its rows follow the scans, or the samples, one by one.
    pattern : str, optional
        Cuts fields from the names of files, as in `"{cultivar}_{plant_id}_{replicate}"`.
    manifest : path, optional
        A sheet of ids, fields and lab values, with a column `file`.
    date_order : {"dmy", "mdy", "ymd"}, optional
        For dates that leave it open, in tables and in instruments' headers.
    decimal : {".", ","}, optional
        The decimal mark, for numbers that leave it open.
    sheet : str, optional
        The sheet of a workbook. By default, the first that holds a table.
    mapping : path, optional
        Options that an earlier import saved. Those given here go on top.
    save_mapping : path, optional
        Where to save this import's options, as YAML.
    description, citation, licence, license : str, optional
        What the dataset is, how to credit it, and its licence.
    replace : bool, default False
        Let corrected files take the place of what they gave before. Without it, they are refused.
    skip_bad : bool, default False
        List bad files, and import the others.
    dry_run : bool, default False
        Say what is understood, and change nothing.
    progress : callable, optional
        Called with a task's name, how much is done, and its total.

    Returns
    -------
    ImportReport
        What was understood of each file (`files`), what was new (`added`), and the library's new `version`.

    Examples
    --------
    >>> report = speclib.import_files("new-library", "scans-2026", "leaves", constants={"season": 2026}, dry_run=True)
    >>> report.files[0].quantity
    'reflectance'
    """
    given: dict[str, object] = {
        "ids": ids,
        "traits": traits,
        "fields": fields,
        "constants": constants,
        "by_row": by_row,
    }
    given |= {"quantity": quantity, "divide_by": divide_by, "axis": axis, "wavelengths": wavelengths, "values": values}
    given |= {"pattern": pattern, "date_order": date_order, "decimal": decimal, "sheet": sheet}
    library, options, named = Library(library), ImportOptions.of(given, mapping), as_paths(paths)
    command = f"import {' '.join(path.name for path in named[:3])}{' ...' if len(named) > 3 else ''}"
    if any(map(is_bundle, named)):
        others = (manifest, save_mapping, description, citation, licence, replace, skip_bad)
        if not all(map(is_bundle, named)) or options != ImportOptions() or any(others) or (dataset and len(named) > 1):
            raise InputError("A bundle says what it holds. Import it by itself, with no option but --dataset.")
        added = _add(library, chain(*(bundle_batches(path, dataset, progress) for path in named)), command, dry_run)
        return ImportReport(", ".join(added.datasets), dry_run, [], added, {}, [])
    if dataset is None:
        raise InputError("Name the campaign that these files belong to, with --dataset NAME.")
    listed = wavelengths if isinstance(wavelengths, str | Path) else None
    if save_mapping:
        check_output(
            library, save_mapping, [path for path in (*named, manifest, listed) if path and Path(path).is_file()]
        )
    reader = FileReader(named, options, manifest, skip_bad, library, listed)
    intake = Intake(dataset, library.exists and dataset in library.table("datasets")["dataset"])
    stated = [field_name(name) for name in (*(constants or ()), *(fields or {}).values())]

    def batches() -> Iterator[Batch]:
        yield from joined(map(intake.batch, reader.blocks(progress)))
        intake.refuse_mixed_up_ids()
        reader.sheets.refuse_unjoined(lambda: _sample_ids(library, intake))
        yield Batch(dataset, intake.scan_dates(), numbered=intake.numbered, stated=stated)
        yield Batch(dataset, description=description, citation=citation, licence=licence)
        yield Batch(dataset, if_changed="replace" if replace else "refuse")
        if save_mapping and not dry_run:
            options.save(save_mapping)
        progress("Storing and checking", 0, 1)

    added = _add(library, batches(), command, dry_run)
    notes = [*reader.notes(), *intake.notes, *intake.hints(reader.vocabulary)]
    if save_mapping and dry_run:
        notes.append("A dry run does not save the mapping.")
    return ImportReport(dataset, dry_run, list(intake.reports.values()), added, reader.bad.problems, notes)


def _sample_ids(library: Library, intake: Intake) -> pl.Series:
    if not intake.is_stored:
        return pl.Series(dtype=pl.String)
    return library.table("samples", dataset=intake.dataset)["sample_id"]


def _add(library: Library, batches: Iterable[Batch], command: str, dry_run: bool) -> Added:
    try:
        return library.add(batches, command=command, dry_run=dry_run)
    except InputError as error:
        raise InputError(f"{str(error).removesuffix(' Nothing was imported.')} Nothing was imported.") from None


@checked(id="ids", field="fields", set="constants")
def read_scans(
    paths: Paths,
    *,
    ids: Sequence[str] | None = None,
    fields: Mapping[str, str] | None = None,
    constants: Mapping[str, str] | None = None,
    quantity: str | None = None,
    assumed_quantity: str | None = None,
    divide_by: float | None = None,
    axis: str | None = None,
    wavelengths: Path | str | Sequence[float] | None = None,
    values: str | None = None,
    pattern: str | None = None,
    manifest: Path | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    mapping: Path | None = None,
    skip_bad: bool = False,
    progress: Progress = silent,
) -> Iterator[tuple[pl.DataFrame, Spectra]]:
    """Read scans as `import_files` does, without storing them.

    Parameters
    ----------
    paths : path or list of paths
        Spectra, or folders of them. Lab sheets in a folder are passed over.
    ids, id, fields, field, constants, set, quantity, divide_by, axis, wavelengths, values : optional
        What the columns and the values are, as in `import_files`.
    assumed_quantity : str, optional
        What values are taken for if they cannot be reflectance, and neither the file nor `quantity` says.
    pattern, manifest, date_order, decimal, sheet, mapping, skip_bad, progress : optional
        How to read the files, as in `import_files`.

    Returns
    -------
    iterator of (polars.DataFrame, Spectra)
        The scans in order, in blocks of one axis and quantity. Each frame is text: `sample_id`, the file's fields and
        `source_file`. What was left unread, such as a workbook's other sheets, comes as a `ReadingNote` warning.

    Examples
    --------
    >>> fields, spectra = next(speclib.read_scans("scans-2026"))
    >>> spectra.quantity
    'reflectance'
    """
    given: dict[str, object] = {
        "ids": ids,
        "fields": fields,
        "constants": constants,
        "assumed_quantity": assumed_quantity,
    }
    given |= {"quantity": quantity, "divide_by": divide_by, "axis": axis, "wavelengths": wavelengths, "values": values}
    given |= {"pattern": pattern, "date_order": date_order, "decimal": decimal, "sheet": sheet}
    listed = wavelengths if isinstance(wavelengths, str | Path) else None
    reader = FileReader(paths, ImportOptions.of(given, mapping), manifest, skip_bad, None, listed)
    found = False
    for rows in reader.blocks(progress):
        if rows.block.spectra:
            found, origin = True, rows.id_origin
            yield rows.frame if origin is None else rows.frame.with_columns(origin.alias(ID_ORIGIN)), rows.block.spectra
    if not found:
        raise InputError("The files hold no spectra. Name a table with bands, or instrument files.")
    skipped = [f"Skipped: {problem}" for problem in once_each(reader.bad.problems.items())]
    for note in (*skipped, *reader.notes()):
        warnings.warn(note, ReadingNote, stacklevel=2)
