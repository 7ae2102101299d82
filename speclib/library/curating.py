"""The half of `Library` that checks, corrects and looks after it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError, unknown_name
from speclib.formats import write_table
from speclib.library.editing import exclusions, history, sheet_edits, trait_edits
from speclib.library.editing import field_edits as editing
from speclib.library.editing.field_edits import Selection, refuse_empty
from speclib.library.editing.history import Difference
from speclib.library.loading import picking
from speclib.library.loading.groups import Names, as_list
from speclib.library.outputs import check_output
from speclib.library.quality import checking
from speclib.library.quality.findings import Findings
from speclib.library.queries.choosing import choose
from speclib.library.queries.records import SAMPLE
from speclib.library.storage import upkeep
from speclib.library.storage.catalog import Catalog
from speclib.library.storage.change import Change, changing
from speclib.library.storage.snapshot import Snapshot
from speclib.progress import Progress, silent


def _which(method: str | None, replicate: str | None) -> dict[str, Any]:
    refuse_empty(method=method, replicate=replicate)
    return {name: text for name, text in (("method", method), ("replicate", replicate)) if text is not None}


class Curating:
    """Each correction makes one version, or none if it changes nothing or is a `dry_run`.

    A correction is for the samples or scans that meet all of `where`, `dataset`, `sample` and `scan` (ids).
    """

    catalog: Catalog

    @checked()
    def check(
        self, dataset: Names = None, where: str | None = None, at: int | None = None, progress: Progress = silent
    ) -> Findings:
        """Find what may be wrong with scans, lab values, ids and names. Nothing is changed.

        Parameters
        ----------
        dataset : str or list of str, optional
            Only these datasets.
        where : str, optional
            An SQL condition on fields and traits, such as `"season = '2025' AND nitrogen < 3"`.
        at : int, optional
            The version to read. Default: the latest.
        progress : callable, optional
            Called with the task's name, the steps done and their total.

        Returns
        -------
        Findings
            `counts` by rule, and a table of the `findings`.

        Examples
        --------
        >>> library.check(dataset="leaves-2025").findings.columns[:3]
        ['dataset', 'kind', 'record']
        """
        snapshot, dataset = Snapshot(self.catalog, at), None if dataset is None else as_list(dataset)
        refuse_empty(dataset=dataset)
        for name in set(as_list(dataset)) - set(snapshot.datasets()):
            raise unknown_name("dataset", name, snapshot.datasets())
        only = choose(snapshot, where, "samples")[1].select(SAMPLE) if where else None
        if only is not None and only.is_empty():
            raise InputError(f'No samples meet --where "{where}".')
        return checking.check(snapshot, checking.portions(snapshot, dataset, only, progress))

    def _correct(self, what: str, reason: str | None, dry_run: bool, edit: Callable[[Change], None]) -> Difference:
        Snapshot(self.catalog)  # only an import creates a library
        with changing(self.catalog, dry_run) as change:
            edit(change)
            difference = history.compare(Snapshot(self.catalog, change.version), change)
            if difference.changes.is_empty():
                return difference
            summary = f"{what}: {difference.summary}" + (f". Reason: {reason}" if reason else "")
            return replace(difference, version=change.commit("edit", summary))

    @checked(set="values", id="sample")
    def edit(
        self,
        values: Mapping[str, object],
        where: str | None = None,
        dataset: str | None = None,
        sample: Names = None,
        scan: Names = None,
        *,
        method: str | None = None,
        replicate: str | None = None,
        new_field: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Difference:
        """Set fields and lab values of the samples or scans that meet all of the choices, as a new version.

        Parameters
        ----------
        values, set : dict
            The new value of each field or trait. A trait is in its stored unit, or in that of `"nitrogen:mg/g"`.
            None clears a field, and deletes a lab value.
        where : str, optional
            An SQL condition on fields and traits, such as `"season = '2025' AND nitrogen < 3"`.
        dataset : str, optional
            Only in this dataset.
        sample, id : str or list of str, optional
            Only the samples with these ids.
        scan : str or list of str, optional
            Only the scans with these values of `spectrum_id`.
        method, replicate : str, optional
            Which of a sample's lab values is meant, where it has several.
        new_field : bool, default False
            Allow a field that the library does not have yet.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> library.edit({"nitrogen:mg/g": 31.5}, sample="Grenache_25").summary
        '1 lab value changed...'
        """
        selection = Selection.of(where, dataset, sample, scan)
        which = _which(method, replicate)
        what = f"set {', '.join(f'{name}={value}' for name, value in values.items())} ({selection})"
        return self._correct(
            what, reason, dry_run, lambda change: editing.set_values(change, values, selection, new_field, which)
        )

    @checked()
    def edit_from(
        self,
        sheet: str | Path,
        dataset: str | None = None,
        *,
        new_field: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Difference:
        """Correct fields and lab values from a sheet, as a new version. An empty cell changes nothing.

        Parameters
        ----------
        sheet : str or Path
            A table with `sample_id` or `spectrum_id`, and a column for each field or trait to correct.
        dataset : str, optional
            Only in this dataset.
        new_field : bool, default False
            Allow a field that the library does not have yet.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> with open("corrections.csv", "w") as sheet:
        ...     print("sample_id,site", file=sheet)
        ...     print("Grenache_25,North", file=sheet)
        >>> library.edit_from("corrections.csv").changes["after"].to_list()
        ['North']
        """
        refuse_empty(dataset=dataset)
        path = Path(sheet).expanduser()
        return self._correct(
            f"from {path.name}",
            reason,
            dry_run,
            lambda change: sheet_edits.apply_sheet(change, path, dataset, new_field),
        )

    @checked()
    def merge_spellings(
        self,
        field: str,
        into: str,
        spellings: Iterable[str] = (),
        dataset: str | None = None,
        *,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Difference:
        """Spell a name one way, as a new version.

        Parameters
        ----------
        field : str
            The field, such as `cultivar`.
        into : str
            The right spelling. Those that differ from it in case, accents or spaces alone are found by themselves.
        spellings : str or list of str, optional
            Other names to replace.
        dataset : str, optional
            Only in this dataset.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> library.merge_spellings("cultivar", "Shiraz", "Syrah").changes["after"][0]
        'Shiraz'
        """
        refuse_empty(dataset=dataset, into=into)
        return self._correct(
            f"merge {field} into {into}",
            reason,
            dry_run,
            lambda change: editing.merge_spellings(change, field, into, as_list(spellings), dataset),
        )

    @checked(id="sample")
    def exclude(
        self,
        reason: str,
        where: str | None = None,
        dataset: str | None = None,
        sample: Names = None,
        scan: Names = None,
        *,
        trait: str | None = None,
        method: str | None = None,
        replicate: str | None = None,
        value: Sequence[float] | None = None,
        dry_run: bool = False,
    ) -> Difference:
        """Keep the scans or lab values that meet all of the choices out of studies. Nothing is deleted.

        Parameters
        ----------
        reason : str
            Why. It is kept with the exclusion and in the log.
        where : str, optional
            An SQL condition on fields and traits, such as `"season = '2025' AND nitrogen < 3"`.
        dataset : str, optional
            Only in this dataset.
        sample, id : str or list of str, optional
            Only the samples with these ids.
        scan : str or list of str, optional
            Only the scans with these values of `spectrum_id`.
        trait : str, optional
            The samples' lab values of this trait, in place of their scans.
        method, replicate : str, optional
            Which of a sample's lab values is meant, where it has several.
        value : float or list of float, optional
            Only the lab values that equal these, in the stored unit, as a finding gives them.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> library.exclude("the vial broke", sample="Grenache_25", trait="nitrogen").summary
        '1 flag added'
        """
        if not reason or not reason.strip():
            raise InputError('An exclusion needs a reason, as in --reason "leaf was mouldy".')
        selection = Selection.of(where, dataset, sample, scan)
        return self._set_excluded(
            True,
            selection,
            trait,
            _which(method, replicate) | ({} if value is None else {"value": list(value)}),
            reason,
            dry_run,
        )

    @checked(id="sample")
    def include(
        self,
        where: str | None = None,
        dataset: str | None = None,
        sample: Names = None,
        scan: Names = None,
        *,
        trait: str | None = None,
        method: str | None = None,
        replicate: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Difference:
        """Let excluded scans or lab values back into studies.

        Parameters
        ----------
        where : str, optional
            An SQL condition on fields and traits, such as `"season = '2025' AND nitrogen < 3"`.
        dataset : str, optional
            Only in this dataset.
        sample, id : str or list of str, optional
            Only the samples with these ids.
        scan : str or list of str, optional
            Only the scans with these values of `spectrum_id`.
        trait : str, optional
            The samples' lab values of this trait, in place of their scans.
        method, replicate : str, optional
            Which of a sample's lab values is meant, where it has several.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> _ = library.exclude("mouldy", sample="Grenache_25", trait="nitrogen")
        >>> library.include(sample="Grenache_25", trait="nitrogen").summary
        '1 flag removed'
        """
        selection = Selection.of(where, dataset, sample, scan)
        return self._set_excluded(False, selection, trait, _which(method, replicate), reason, dry_run)

    def _set_excluded(
        self,
        excluded: bool,
        selection: Selection,
        trait: str | None,
        which: Mapping[str, object],
        reason: str | None,
        dry_run: bool,
    ) -> Difference:
        refuse_empty(trait=trait)
        if which and not trait:
            raise InputError(
                "--method and --replicate say which lab value is meant, and need --trait. For a scan, use --scan."
            )
        named = "".join(f", {name} {value}" for name, value in which.items())
        what, why = (
            f"{'exclude' if excluded else 'include'} {trait or 'scans'}{named} ({selection})",
            reason if excluded else None,
        )

        def edit(change: Change) -> None:
            if trait:
                exclusions.set_values_excluded(change, selection, trait, which, why)
            else:
                exclusions.set_scans_excluded(change, selection, why)

        return self._correct(what, reason, dry_run, edit)

    @checked()
    def derive(
        self, trait: str, formula: str | None, *, reason: str | None = None, dry_run: bool = False
    ) -> Difference:
        """Work a trait out from others, for every sample that has no measured value, as a new version.

        The values follow corrections to their inputs. The column `TRAIT_derived` says which they are.

        Parameters
        ----------
        trait : str
            A known trait, or a new one with its unit, as in `"ripeness:ratio"`.
        formula : str or None
            Arithmetic on traits in their stored units, such as `"nitrogen * lma / 100"`. None removes the formula.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> _ = library.derive("crude_protein_est:%", "6.25 * nitrogen")
        >>> library.samples(where="nitrogen > 0")["crude_protein_est_derived"].all()
        True
        """
        what = f"derive {trait} = {formula}" if formula else f"stop deriving {trait}"
        return self._correct(what, reason, dry_run, lambda change: trait_edits.set_formula(change, trait, formula))

    @checked()
    def remove_dataset(self, dataset: str, *, reason: str | None = None, dry_run: bool = False) -> Difference:
        """Take a dataset out, as a new version. Earlier versions keep it.

        Parameters
        ----------
        dataset : str
            Its name.
        reason : str, optional
            Why. It is kept in the log.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> _ = library.remove_dataset("leaves-2026")
        >>> library.datasets()
        ['leaves-2025']
        """
        return self._correct(f"remove dataset {dataset}", reason, dry_run, lambda change: change.drop(dataset))

    @checked()
    def undo(self, version: int | None = None, dry_run: bool = False) -> Difference:
        """Take a change back, as a new version.

        Parameters
        ----------
        version : int, optional
            The version to take back. Default: the latest change that still stands.
        dry_run : bool, default False
            Say what would change, and change nothing.

        Returns
        -------
        Difference
            The `changes`, and the `version` that they made, if any.

        Examples
        --------
        >>> _ = library.remove_dataset("leaves-2026")
        >>> _ = library.undo()
        >>> library.datasets()
        ['leaves-2025', 'leaves-2026']
        """
        Snapshot(self.catalog)
        with changing(self.catalog, dry_run) as change:
            number = history.last_change(self.catalog.versions()) if version is None else version
            history.revert(change, number)
            difference = history.compare(Snapshot(self.catalog, change.version), change)
            summary = f"undo version {number}: {difference.summary}"
            return Difference(summary, difference.changes, change.commit("undo", summary, undoes=number))

    @checked()
    def diff(self, old: int | None = None, new: int | None = None) -> Difference:
        """Compare two versions.

        Parameters
        ----------
        old, new : int, optional
            Default: the version before `new`, and the latest.

        Returns
        -------
        Difference
            A `summary`, and a table of the `changes`.

        Examples
        --------
        >>> library.diff(1, 2).changes.filter(table="datasets")["record"].to_list()
        ['leaves-2026']
        """
        after = Snapshot(self.catalog, new)
        return history.compare(Snapshot(self.catalog, max(after.version - 1, 0) if old is None else old), after)

    @checked()
    def pick(
        self,
        count: int,
        trait: str | None = None,
        where: str | None = None,
        mix: Names = (),
        *,
        out: Path | None = None,
    ) -> pl.DataFrame:
        """Choose the samples to send to the lab: those that best span the spectra (Kennard and Stone, 1969).

        Parameters
        ----------
        count : int
            How many samples.
        trait : str, optional
            Complement the samples that have a value of this trait already.
        where : str, optional
            An SQL condition on fields and traits, such as `"season = '2025' AND nitrogen < 3"`.
        mix : str or list of str, optional
            Of `scale`, `presentation` and `method`, those that may differ between rows.
        out : path, optional
            A .csv or .xlsx file for the list.

        Returns
        -------
        polars.DataFrame
            A row a sample, with its `rank`, its fields, and its `distance` from those before it.

        Examples
        --------
        >>> library.pick(3, where="season = '2026'")["rank"].to_list()
        [1, 2, 3]
        """
        if out:
            check_output(self.catalog.folder, out)
        chosen = picking.pick(Snapshot(self.catalog), count, trait, where, as_list(mix))
        if out:
            write_table(chosen, out)
        return chosen

    @checked()
    def verify(self, progress: Progress = silent) -> upkeep.Verified:
        """Check the checksum of every file of every version, and every reference between tables.

        Parameters
        ----------
        progress : callable, optional
            Called with the task's name, the steps done and their total.

        Returns
        -------
        Verified
            Whether all is `ok`, and the `problems` if not.

        Examples
        --------
        >>> library.verify().ok
        True
        """
        return upkeep.verify(self.catalog, progress)

    @checked()
    def compact(self, progress: Progress = silent) -> upkeep.Compacted:
        """Merge small files, and delete those left by an interrupted change. Every version reads as before.

        Parameters
        ----------
        progress : callable, optional
            Called with the task's name, the steps done and their total.

        Returns
        -------
        Compacted
            The counts of files before and after, and the bytes freed.

        Examples
        --------
        >>> done = library.compact()
        >>> done.files_after <= done.files_before
        True
        """
        return upkeep.compact(self.catalog, progress)

    @checked()
    def backup(self, folder: str | Path, progress: Progress = silent) -> upkeep.BackedUp:
        """Copy the library, with its runs and models, while it is in use.

        Parameters
        ----------
        folder : str or Path
            A new or empty folder. It then opens as a library.
        progress : callable, optional
            Called with the task's name, the steps done and their total.

        Returns
        -------
        BackedUp
            The copy's `path` and `version`.

        Examples
        --------
        >>> library.backup("copy").version == library.version
        True
        """
        return upkeep.backup(self.catalog, Path(folder).expanduser().resolve(), progress)
