"""Move a model's `champion` alias, on the evidence of samples that neither version has seen."""

from pathlib import Path
from typing import Any

import numpy as np

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.jsonable import jsonable
from speclib.library import Library
from speclib.registry.runs import find_run, logged_runs
from speclib.registry.store import Store
from speclib.registry.versions import CHAMPION, ModelVersion, find_version, move_champion, versions
from speclib.validation.intervals import GroupBootstrap
from speclib.validation.metrics import metrics_of, row_losses
from speclib.workflows.browse.results.wording import changes_behind
from speclib.workflows.models.evidence import Evidence
from speclib.workflows.models.unseen import unseen
from speclib.workflows.predict import LoadedModel, load_model

FEWEST_GROUPS = 5
MOST_REFUSED = 0.1
"""The share of the champion's answers that a challenger may refuse to give."""


def _compare(new: Evidence, old: Evidence, target: str) -> dict[str, Any] | None:
    observed, challenger, champion = new.observed(target), new.predicted(target), old.predicted(target)
    answered = ~np.isnan(observed[:, 0] + champion[:, 0])
    rows = answered & ~np.isnan(challenger[:, 0])
    if len(np.unique(new.groups[rows])) < FEWEST_GROUPS:
        return None
    if target in new.model.core.classes:
        # The two may order their classes differently, so compare the champion by whether it is right.
        right = (champion == old.observed(target)).all(axis=1, keepdims=True)
        scores = metrics_of(old.observed(target)[rows], champion[rows])
        champion = np.where(right, observed, np.roll(observed, 1, axis=1))
    else:
        scores = metrics_of(observed[rows], champion[rows])
    observed, challenger, champion = observed[rows], challenger[rows], champion[rows]
    losses = [row_losses(observed, predicted).mean() + 1e-12 for predicted in (challenger, champion)]
    return (
        {"n": int(rows.sum()), "challenger": metrics_of(observed, challenger), "champion": scores}
        | {"loss_ratio": losses[0] / losses[1], "refused": 1 - rows.sum() / answered.sum()}
        | GroupBootstrap(new.groups[rows]).compare(observed, challenger, champion)
    )


def _by_held_out_errors(challenger: LoadedModel, champion: LoadedModel) -> dict[str, Any] | None:
    """An update of the champion has used up the new lab values. Each was scored while held out, and that is fair."""
    run = find_run(challenger.store, challenger.registered.run_id)
    summary = run.summary
    if summary.get("method") != "update" or run.settings["parent_run"] != champion.registered.run_id:
        return None
    if run.samples["group"].n_unique() < FEWEST_GROUPS:
        return None
    counts, left_out = summary.get("n_values", {}), summary.get("n_left_out", {})
    found = {
        target: {
            "n": counts.get(target, summary["n_samples"]) - left_out.get(target, 0),
            "challenger": after,
            "champion": summary["baselines"][target]["uncorrected"],
        }
        for target, after in summary["metrics"].items()
    }
    promoted = all(one["challenger"]["rmse"] < one["champion"]["rmse"] for one in found.values())
    reason = f"it is {'better' if promoted else 'no better'} on the lab values of its update, each held out"
    notes = [f"Left out {count} lab value(s) of {target} as slips." for target, count in left_out.items() if count]
    result = {"promoted": promoted, "reason": reason, "n_samples": summary["n_samples"]}
    return result | {"comparison": found, "notes": notes}


def _out_of_date(store: Store, version: ModelVersion) -> list[str]:
    """A note, if its data have changed. Nothing is known of that where its run was deleted."""
    run = next((run for run in logged_runs(store, every_library=True) if run.id == version.run_id), None)
    changes = changes_behind(store.library, run) if run else ""
    return [f"{version} is out of date. {changes}"] if changes else []


def _comparison(challenger: LoadedModel, champion: LoadedModel, where: str | None) -> dict[str, Any]:
    remedy = "Import new samples with lab values, or promote without a comparison with --force."
    if challenger.units != champion.units or (challenger.model.series is None) != (champion.model.series is None):
        raise InputError(
            f"{challenger.name} and {champion.name} differ in their traits or their kind of input, so they cannot be "
            "compared. Promote without a comparison with --force."
        )
    new, old = unseen([challenger, champion], where)
    found = {target: result for target in challenger.units if len(new) and (result := _compare(new, old, target))}
    if not found and (result := _by_held_out_errors(challenger, champion)):
        return result
    if not found:
        notes = [*new.notes, *_out_of_date(champion.store, champion.registered), remedy]
        raise InputError(
            f"{new.n_samples} measured samples are new to both {challenger.name} and {champion.name}, and a fair "
            f"comparison needs {FEWEST_GROUPS} independent ones that both answer. {' '.join(notes)}"
        )
    if worse := [target for target, result in found.items() if result["differs"] and result["difference"] > 0]:
        promoted, reason = False, f"it is clearly worse for {' and '.join(worse)}"
    elif any(result["refused"] > MOST_REFUSED for result in found.values()):
        promoted, reason = False, "it refuses many samples that the champion answers"
    else:
        promoted = bool(np.mean([np.log(result["loss_ratio"]) for result in found.values()]) < -1e-9)
        clear = any(result["differs"] for result in found.values())
        reason = (
            "it is no better" if not promoted else "it is clearly better" if clear else "it is better, within chance"
        )
    return {"promoted": promoted, "reason": reason, "n_samples": new.n_samples, "comparison": found, "notes": new.notes}


@checked()
def promote(
    library: Library | str | Path | None, model: str, where: str | None = None, force: bool = False
) -> dict[str, Any]:
    """Make a version the champion, if there is none yet or it beats the champion on samples that neither has seen.

    Parameters
    ----------
    library : Library or path
        The library that it is registered in.
    model : str
        `NAME/version`, or `NAME` for its latest version.
    where : str, optional
        An SQL condition that chooses the samples to compare on.
    force : bool, default False
        Promote without a comparison.

    Returns
    -------
    dict
        Whether it was `promoted`, the `reason`, the `comparison` by target, and who is `champion` now.

    Examples
    --------
    >>> speclib.promote(library, "leaf-n/1", force=True)["champion"]
    'leaf-n/1'
    """
    store = Store(library)
    version = find_version(store, model if {"/", "@"} & set(model) else f"{model}@latest")
    old = next((v for v in versions(store) if v.name == version.name and CHAMPION in v.aliases), None)
    result: dict[str, Any] = {"promoted": True, "reason": "it was forced" if old else "there was no champion"}
    if old == version:
        result = {"promoted": False, "reason": "it is the champion already"}
    elif old and not force:
        result = _comparison(load_model(str(version), library), load_model(str(old), library), where)
    result["notes"] = [*result.get("notes", ()), *_out_of_date(store, version)]
    if result["promoted"]:
        move_champion(store, version.name, version.version)
    champion = version if result["promoted"] else old
    names = {"challenger": str(version), "previous": old and str(old), "champion": str(champion)}
    return jsonable(names | {"comparison": {}} | result)


@checked()
def roll_back(library: Library | str | Path | None, model: str) -> dict[str, Any]:
    """Give the `champion` alias back to the version that had it before.

    Parameters
    ----------
    library : Library or path
        The library that it is registered in.
    model : str
        The model's name.

    Returns
    -------
    dict
        The `previous` champion, and the `champion` now.

    Examples
    --------
    >>> for _ in range(2):
    ...     _ = speclib.run(library, target="nitrogen", model="pls", register="twice")
    ...     _ = speclib.promote(library, "twice", force=True)
    >>> speclib.roll_back(library, "twice")["champion"]
    'twice/1'
    """
    store = Store(library)
    name = find_version(store, model).name
    old, new = move_champion(store, name, None)
    return {"previous": old and f"{name}/{old}", "champion": f"{name}/{new}"}
