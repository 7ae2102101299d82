"""Which samples to send to the lab so that a model's update gains most, and what error to expect."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError, unknown_name
from speclib.fitted.process import CampaignProcess
from speclib.formats import write_table
from speclib.jsonable import jsonable
from speclib.library import Library, check_output
from speclib.library.queries.records import SAMPLE
from speclib.numerics.kennard_stone import kennard_stone
from speclib.numerics.sampling import most_informative
from speclib.registry.inference.margins import NORMAL_90
from speclib.registry.inference.steps import NEW_CAMPAIGN
from speclib.schemas.tables import SAMPLE_FIELDS
from speclib.spectra import Floats, Ints, Mask
from speclib.validation.folds import codes
from speclib.wording import amount, counted
from speclib.workflows.models.evidence import Evidence, gather
from speclib.workflows.models.learnt import learnt_from
from speclib.workflows.models.picks import remember_picks
from speclib.workflows.models.updating import can_update
from speclib.workflows.predict import load_model

COUNTS = (0, 5, 10, 20, 40)
MOST_CANDIDATES, MOST_PICKS = 2000, 500


@dataclass(frozen=True, eq=False, repr=False)
class Picks:
    """The samples to send to the lab."""

    model: str
    samples: pl.DataFrame
    """The lab sheet, best first: ids, fields, and an empty column for each trait."""
    units: dict[str, str]
    n_candidates: int
    expected_error: dict[str, dict[int, float]] = field(default_factory=dict)
    """By trait, then count of lab values: the RMSE to expect on the other samples after the update."""
    notes: list[str] = field(default_factory=list)

    @property
    def sheet(self) -> pl.DataFrame:
        """`samples` as the lab gets them: the dataset is named only where there are several."""
        return self.samples.drop("dataset") if self.samples["dataset"].n_unique() == 1 else self.samples

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return jsonable(vars(self))

    def sentences(self) -> list[str]:
        lines = [f"Picked {len(self.samples)} of {counted(self.n_candidates, 'sample')} for {self.model}."]
        for target, errors in self.expected_error.items():
            steps = ", ".join(f"{amount(error, self.units[target])} with {count}" for count, error in errors.items())
            lines.append(f"Expected error in {target} by the number of lab values: {steps}.")
        return lines + self.notes

    def __repr__(self) -> str:
        return "\n".join([*self.sentences(), str(self.samples)])


def _joint(scans: Evidence, target: str) -> tuple[Floats, Floats]:
    """The covariance of the rows' lab values on the model's scale, and what turns a variance into squared error."""
    model, trait = scans.model, scans.model.traits[target]
    covariance, weights = np.zeros((len(scans), len(scans))), np.zeros(len(scans))
    for part in model.core.parts(model.features(scans.values), scans.fields):
        if part.target == target and isinstance(process := part.model.predictor, CampaignProcess):
            rows = process.posterior(part.inputs, part.fields)
            covariance[np.ix_(part.rows, part.rows)] = process.joint_covariance(rows)
            calibration = trait.factors.get(part.subset, NORMAL_90) / NORMAL_90
            weights[part.rows] = (calibration * process.scale.slope(process.scale.invert(rows.means))) ** 2
    return covariance, weights


def _by_gain(scans: Evidence, targets: list[str], known: Mask, count: int) -> tuple[Ints, dict[str, dict[int, float]]]:
    covariances, weights = zip(*(_joint(scans, target) for target in targets), strict=True)
    samples = codes(scans.fields.select(pl.concat_str(SAMPLE, separator="\0")).to_series().to_list())
    chosen, variances = most_informative(covariances, weights, samples, known, max(count, *COUNTS))
    expected = {}
    for target, errors in zip(targets, np.sqrt(variances).T, strict=True):
        # Before any lab value, what held-out campaigns showed counts for more than the process's own guess.
        margin, trait = scans.model.steps.get(target, {}).get(NEW_CAMPAIGN), scans.model.traits[target]
        if margin and margin.usual_ratio and not known.any() and not scans.recognised.any():
            errors[0] = max(errors[0] * margin.usual_ratio * NORMAL_90 / max(trait.factors.values()), errors[:2][-1])
        expected[target] = {k: float(errors[k]) for k in sorted({*COUNTS, count}) if k < len(errors)}
    return chosen[:count], expected


def _candidates(scans: Evidence, learnt: Mask, targets: list[str], where: str | None) -> tuple[Evidence, Mask]:
    """The rows that the model has yet to learn from, and which of them have their lab values already."""
    if len(scans) and learnt.all():
        raise InputError("The model has learnt from all of these samples. Choose the new ones with --where.")
    scans = scans.take(~learnt)
    if len(scans) > MOST_CANDIDATES:
        scans.notes.append(f"The choice was made among {MOST_CANDIDATES:,} of the {len(scans):,} rows, at random.")
        known = np.all([scans.measured(target) for target in targets], axis=0)
        # What is known already bears on every pick, so it stays unless it would crowd out the candidates.
        known &= known.sum() <= MOST_CANDIDATES / 2
        scans = scans.sampled(MOST_CANDIDATES - known.sum(), known)
    scans = scans.usable(where)
    known = np.all([scans.measured(target) for target in targets], axis=0)
    if known.all():
        scans.notes.append("All of these samples have lab values already, and were picked as if none had.")
        return scans, ~known
    if known.any():
        scans.notes.append(f"{known.sum()} have lab values already. The picks and the counts come on top of those.")
    return scans, known


@checked()
def pick(
    library: Library | str | Path | None,
    count: int,
    model: str,
    where: str | None = None,
    trait: str | None = None,
    *,
    out: Path | None = None,
) -> Picks:
    """Choose the samples whose lab values would most lower a model's error on the rest.

    Without a model, `Library.pick` chooses those that best span the spectra.

    Parameters
    ----------
    library : Library or path
        The library that holds the model and the scans.
    count : int
        How many samples.
    model : str
        `NAME`, `NAME@alias` or `NAME/version`.
    where : str, optional
        An SQL condition that chooses the scans. By default, all that the model has not learnt from.
    trait : str, optional
        The one that will be measured. By default, all of the model's.
    out : path, optional
        Write the lab sheet to this `.csv` or `.xlsx`, to be filled in and imported.

    Returns
    -------
    Picks
        With `samples`, and for the default model the `expected_error` by count, in the unit of the trait.

    Examples
    --------
    >>> _ = speclib.run(library, target="nitrogen", where="season = '2025'", register="first-season")
    >>> picks = speclib.pick(library, 5, "first-season", where="season = '2026'")
    >>> len(picks.samples), list(picks.expected_error["nitrogen"])
    (5, [0, 5, 10, 20, 40])
    """
    if not 1 <= count <= MOST_PICKS:
        raise InputError(f"Ask for 1 to {MOST_PICKS} samples, not {count}.")
    library, loaded = Library(library), load_model(model, library)
    if trait and trait not in loaded.units:
        raise unknown_name("trait of this model", trait, loaded.units)
    if out:
        check_output(library.path, out)
    targets, runs = [trait] if trait else list(loaded.units), loaded.runs()
    scans = gather([loaded], where, measured=False)[0]
    learnt = np.all([learnt_from(runs, scans.fields, target) for target in targets], axis=0)
    scans, known = _candidates(scans, learnt, targets, where)
    expected: dict[str, dict[int, float]] = {}
    if can_update(loaded.model):
        chosen, expected = _by_gain(scans, targets, known, count)
    else:
        chosen = kennard_stone(scans.values[:, loaded.model.needed], count, known)[0]
        scans.notes.append("Only the default model of a number knows what to expect, so these picks span the spectra.")
    rows = scans.fields[chosen].unique(SAMPLE, maintain_order=True)
    names = ["sample_id", "dataset", *SAMPLE_FIELDS]
    sheet = rows.select(name for name in dict.fromkeys(names) if name in rows and rows[name].count())
    sheet = sheet.with_columns(pl.lit(None, pl.String).alias(target) for target in targets)
    units = {target: loaded.units[target] for target in targets}
    picks = Picks(loaded.name, sheet, units, scans.take(~known).n_samples, expected, scans.notes)
    if out:
        write_table(picks.sheet, out)
    remember_picks(runs[-1], rows)
    return picks
