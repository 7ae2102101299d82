"""Adapt a model to a new season, cultivar or instrument with a few samples, as a new version."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from speclib.arguments import checked
from speclib.campaigns import campaign_labels
from speclib.errors import InputError, unknown_name
from speclib.experiments.answers import FEWEST_TO_JUDGE, adapted_without_skill, without_skill
from speclib.jsonable import jsonable
from speclib.library import Library
from speclib.library.queries.records import SAMPLE
from speclib.progress import Progress, silent
from speclib.registry import start_run
from speclib.registry.inference.model import Model
from speclib.registry.record import RunRecord
from speclib.shell import command_line
from speclib.spectra import Floats
from speclib.validation.metrics import metrics_of
from speclib.wording import amount, condition_in_words
from speclib.workflows.models import updating
from speclib.workflows.models.correcting import FEWEST, correct, held_out_line
from speclib.workflows.models.evidence import Adaptation, gather, in_datasets
from speclib.workflows.models.learnt import standing
from speclib.workflows.models.slips import named_values
from speclib.workflows.models.unseen import with_repeats_seen
from speclib.workflows.predict import LoadedModel, load_model

METHODS = ("auto", "update", "slope-bias", "pds")
MOST_UNMEASURED = 1000
"""Scans without a lab value only show what their campaign looks like, and so many are enough for that."""
CLEARLY_BETTER = 1.5
"""Times less error, which is then worth another command. Below ten groups, chance asks for twice."""
OTHER_SCALE = 1.5


def _adapt(loaded: LoadedModel, where: str, method: str, at: int) -> Adaptation:
    [new] = gather([loaded], where, measured=False, at=at)
    # Without lab values, it is PDS that is wanted, and that needs every scan that has a twin.
    if method != "pds" and all(new.measured(target).sum() >= updating.FEWEST for target in loaded.units):
        new = new.sampled(MOST_UNMEASURED, new.measured(*loaded.units))
    new = new.usable(where)
    new = new.with_ties(with_repeats_seen([loaded], new))
    if method == "update" and not updating.can_update(loaded.model):
        raise InputError(
            f"{loaded.name} is not the default model of a number, which alone can be updated. "
            "Use slope-bias or pds, or train again."
        )
    if method not in ("auto", "update") or not updating.can_update(loaded.model):
        return correct(loaded, new, where, method, at)
    runs = loaded.runs()
    measured = {target: new.measured(target) for target in loaded.units}
    standings = {target: standing(runs, new, target) for target in measured}
    fresh = {target: one.fresh for target, one in standings.items()}
    counts = {target: len(np.unique(new.groups[rows])) for target, rows in fresh.items()}
    enough = [target for target, count in counts.items() if count >= updating.FEWEST]
    if not enough:
        lacking = [f"{count} for {target}" for target, count in counts.items()]
        refusal = (
            f"An update needs lab values of {updating.FEWEST} independent samples that the model has not learnt from, "
            f'and --where "{where}" gives {" and ".join(lacking)}.'
        )
        if len(runs) > 1 and any((measured[target] & ~fresh[target]).any() for target in counts):
            raise InputError(f"{refusal} If you have corrected a value, update the version before it.")
        if method == "update":
            raise InputError(refusal)
        try:
            return correct(loaded, new, where, method, at)
        except InputError as error:
            raise InputError(f"{refusal} {error}") from error
    if others := [target for target in counts if target not in enough]:
        new.notes.append(f"For want of {updating.FEWEST} new lab values, {' and '.join(others)} stays as it was.")
    rows = np.any([measured[target] for target in enough], axis=0)
    for target in (target for target in enough if standings[target].set_aside.any()):
        values = named_values(new, target, np.flatnonzero(standings[target].set_aside))
        new.notes.append(f"Set aside by an earlier update, and still not learnt from: {values}.")
    if known := sum(int(np.sum(measured[t] & ~fresh[t] & ~standings[t].set_aside)) for t in enough):
        new.notes.append(f"The model knew {known} of these lab values already, and does not count them twice.")
    [campaign] = gather([loaded], in_datasets(new.fields), measured=False, at=at)
    campaign = updating.scans_like(new.take(rows), campaign)
    campaign = campaign.sampled(MOST_UNMEASURED, campaign.measured(*enough)).usable(where)
    return updating.update(new.take(rows), {target: standings[target].take(rows) for target in enough}, campaign)


def _scores(reference: Floats, predicted: Floats) -> dict[str, float]:
    known = ~np.isnan(reference[:, 0] + predicted[:, 0])
    return metrics_of(
        reference[known], np.pad(predicted, ((0, 0), (0, reference.shape[1] - predicted.shape[1])))[known]
    )


def _redeemed(loaded: LoadedModel, summary: dict[str, Any]) -> set[str]:
    """The targets that have lab values enough to judge, and whose only failure was that of an earlier correction."""
    runs = loaded.runs()
    earlier = {t for run in runs if run.tag("kind") == "recalibration" for t in adapted_without_skill(run.summary)}
    of_study = {t for run in runs if run.tag("kind") == "study" for t in without_skill(run.summary)}
    return {target for target in earlier - of_study if summary["n_values"].get(target, 0) >= FEWEST_TO_JUDGE}


def _knowing_its_skill(loaded: LoadedModel, adapted: Adaptation, summary: dict[str, Any]) -> Model:
    """A correction serves the new conditions alone. An update answers for the campaigns that it added."""
    model, failed = adapted.model, adapted_without_skill(summary)
    if adapted.method != "update":
        still = set(model.without_skill) - _redeemed(loaded, summary)
        return replace(model, without_skill=tuple(sorted({*still, *failed})))
    added = set(campaign_labels(adapted.samples.fields)) - set(model.scopes[0].campaigns)
    campaigns = dict(model.campaigns_without_skill)
    for target in adapted.held_out:
        earlier = set(campaigns.get(target, ()))
        campaigns[target] = tuple(sorted(earlier | added if target in failed else earlier - added))
    return replace(model, campaigns_without_skill=campaigns)


def _better_by_a_line(loaded: LoadedModel, adapted: Adaptation, target: str, before: Floats, where: str) -> list[str]:
    """What to tell the user where slope and bias clearly beats an update, on the same held-out values."""
    observed, updated = adapted.references[target][:, 0], adapted.held_out[target][:, 0]
    rows = ~np.isnan(observed + updated)
    observed, predicted, groups = observed[rows], before[rows, 0], adapted.samples.groups[rows]
    if (count := len(np.unique(groups))) < FEWEST:
        return []
    errors = np.array([held_out_line(predicted, observed, groups), updated[rows]]) - observed
    of_line, of_update = np.sqrt(np.mean(errors**2, axis=1))
    if of_update <= (CLEARLY_BETTER if count >= 10 else 2) * of_line:
        return []
    unit, options = loaded.units[target], command_line(loaded.name, "--where", where, "--method", "slope-bias")
    notes = [
        f"Slope and bias does clearly better for {target} on the same held-out values: {amount(of_line, unit)} against "
        f"{amount(of_update, unit)}. For a version that serves these conditions alone, run: "
        f"speclib models recalibrate {options}"
    ]
    if min(means := (observed.mean(), predicted.mean())) > 0 and max(means) > OTHER_SCALE * min(means):
        notes.append(
            f"The lab values of {target} are about {means[0] / means[1]:.2g} times what {loaded.name} predicts. "
            "That is often another unit or lab method, so check those first."
        )
    return notes


def _summary(loaded: LoadedModel, adapted: Adaptation, where: str, version: int) -> dict[str, Any]:
    new, references = adapted.samples, adapted.references
    before = new.model.outputs(new.values, new.fields)
    metrics = {target: _scores(references[target], output) for target, output in adapted.held_out.items()}
    baselines = {target: {"uncorrected": _scores(references[target], before[target])} for target in metrics}
    notes = list(new.notes)
    if seen := new.fields.filter("_seen").select(SAMPLE).n_unique():
        notes.append(f"{seen} of the samples are tied to those that trained the model, so these scores are optimistic.")
    if expected := [f"{amount(error, loaded.units[t])} in {t}" for t, error in adapted.expected_error.items()]:
        notes.append(
            f"A score on few or picked samples is rough. The forecast for the rest is {' and '.join(expected)}."
        )
    numbers = [target for target in metrics if target in new.model.traits]
    if worse := [t for t in numbers if metrics[t]["rmse"] > baselines[t]["uncorrected"]["rmse"]]:
        notes.append(f"The correction did not help {' or '.join(worse)}: {loaded.name} does as well on these samples.")
    if adapted.method == "update":
        notes += [note for t in numbers for note in _better_by_a_line(loaded, adapted, t, before[t], where)]
    # A slip still counts here, so that leaving it out cannot spare a correction the test against the mean.
    given = {t: np.fmax(references[t], new.observed(t)) for t in numbers}
    counts = {t: int(np.sum(~np.isnan(adapted.held_out[t] + given[t]))) for t in numbers}
    scored = {"n_samples": new.n_samples, "n_values": counts, "metrics": metrics}
    if failed := adapted_without_skill(scored):
        notes.append(f"It does not beat the mean of these lab values for {' or '.join(failed)}, so it gives cautions.")
    return {
        "name": "recalibration",
        "recalibrated_from": loaded.name,
        "method": adapted.method,
        "where": where,
        "library_version": version,
        **scored,
        "n_left_out": {t: int(np.sum(np.isnan(references[t]) & ~np.isnan(given[t]))) for t in numbers},
        "claim": f"samples where {condition_in_words(where)}, each held out of the correction",
        "units": loaded.units,
        "baselines": baselines,
        "expected_error": adapted.expected_error,
        "notes": notes,
    }


@checked()
def recalibrate(
    library: Library | str | Path | None,
    model: str,
    where: str,
    method: str = "auto",
    progress: Progress = silent,
    *,
    at: int | None = None,
    register: bool = True,
) -> dict[str, Any]:
    """Adapt a model to a new season, cultivar or instrument with a few samples, and register it as a new version.

    Parameters
    ----------
    library : Library or path
        The library that holds the model and the samples.
    model : str
        `NAME`, `NAME@alias` or `NAME/version`.
    where : str
        An SQL condition that chooses the new samples.
    method : {"auto", "update", "slope-bias", "pds"}, default "auto"
        `update` conditions the default model on three or more lab values, and it goes on serving its old campaigns.
        `slope-bias` corrects any model from five. `pds` needs the samples' scans from the training instrument too.
        `auto` takes the first of `update`, `pds` and `slope-bias` that the model and the samples allow.
    progress : callable, optional
        Called with the task's name, the steps done and their total.
    at : int, optional
        The library's version; by default the latest.
    register : bool, default True
        If false, the result is only logged.

    Returns
    -------
    dict
        The new `model_version`, the `method`, and `metrics` from holding each sample's group out in turn.
        After an `update`, `expected_error` is the RMSE to expect on the campaign's samples that have no lab value.

    Examples
    --------
    >>> speclib.recalibrate(library, "leaf-n/1", "season = '2026'", register=False)["method"]
    'slope-bias'
    """
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    library, loaded = Library(library), load_model(model, library)
    progress("Fitting and testing the correction", 0, 1)
    version = library.version if at is None else at
    adapted = _adapt(loaded, where, method, version)
    summary = _summary(loaded, adapted, where, version)
    metrics, parent = summary["metrics"], loaded.registered
    settings = {"model": loaded.name, "parent_run": parent.run_id, "where": where, "method": adapted.method}
    flat = {f"{target}.{key}": value for target, scores in metrics.items() for key, value in scores.items()}
    flat |= next(iter(metrics.values())) if len(loaded.units) == 1 else {}
    data, name = adapted.samples.as_study_data(library.id, version), parent.name if register else None
    with start_run(library, "recalibration", "recalibration", settings | {"at": version}, name) as tracked:
        adapted_model = _knowing_its_skill(loaded, adapted, summary)
        tracked.log(RunRecord(jsonable(summary), flat, data, predictions=adapted.prediction_table()), adapted_model)
    summary["notes"] += tracked.notes
    return jsonable({"run_id": tracked.id, "model_version": tracked.model_version} | summary)
