"""What there is to know of registered models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from speclib.arguments import checked
from speclib.jsonable import jsonable
from speclib.registry.runs import logged_runs
from speclib.registry.store import Store
from speclib.registry.tracking import settle
from speclib.registry.versions import versions
from speclib.wording import amount, condition_in_words, listed, with_unit

if TYPE_CHECKING:
    from speclib.library import Library
    from speclib.workflows.predict import LoadedModel


@checked()
def list_models(library: "Library | str | Path | None" = None) -> list[dict[str, Any]]:
    """List every version of every model.

    Parameters
    ----------
    library : Library or path, optional
        The library that they are registered in.

    Returns
    -------
    list of dict
        Each version's `model`, `aliases`, and the figures of the run that made it.

    Examples
    --------
    >>> speclib.list_models(library)[0]["model"]
    'leaf-n/1'
    """
    store = Store(library)
    settle(store)
    runs = {run.id: run.row() for run in logged_runs(store, every_library=True)}
    return [
        {"model": str(version), "name": version.name, "version": version.version, "aliases": version.aliases}
        | {key: value for key, value in runs[version.run_id].items() if key not in ("name", "model_version", "error")}
        for version in versions(store)
        if version.run_id in runs
    ]


def _of_study(study: dict[str, Any]) -> dict[str, Any]:
    from speclib.experiments.answers import baseline_verdict

    keys = ("subset", "target", "model", "pretreat", "select", "settings")
    return {
        **dict(zip(("beats_baseline", "verdict"), baseline_verdict(study), strict=True)),
        "chosen": [{key: row[key] for key in keys} for row in study["results"] if row["chosen"]],
        "bands": study["bands"],
        "features": study["features"],
    }


def _of_import(loaded: "LoadedModel", source: dict[str, Any], latest: dict[str, Any]) -> dict[str, Any]:
    [(target, unit)] = loaded.units.items()
    verdict = 'It was fitted elsewhere, and has no domain or interval until it passes "speclib models check".'
    if scores := latest["metrics"].get(target):
        error = amount(scores["rmse"], unit)
        verdict = f"It was fitted elsewhere. On {latest['n_samples']} samples here its typical error was {error}."
    row = {"subset": "all", "target": target, "model": "imported", "pretreat": source["pretreat"], "select": None}
    beats = bool(scores) and not loaded.model.without_skill
    chosen = [row | {"settings": {"response": source["response"]}}]
    return {"beats_baseline": beats, "verdict": verdict, "chosen": chosen, "bands": loaded.wavelengths, "features": []}


def card_of(loaded: "LoadedModel") -> dict[str, Any]:
    from speclib.registry.inference.status import STEP_OF_FIELD
    from speclib.registry.lineage import changes_since, tested_runs

    model, library = loaded.model, loaded.store.library
    runs = loaded.runs()
    tested = tested_runs(runs) or runs
    summary, study, nm = tested[0].summary, tested[-1], loaded.wavelengths[model.needed]
    return jsonable(
        {
            "model": loaded.name,
            "aliases": loaded.registered.aliases,
            "run_id": runs[0].id,
            "units": loaded.units,
            "classes": loaded.classes,
            "quantity": loaded.quantity,
            "fields": loaded.fields,
            "data": model.trained_on
            | {"datasets": study.samples["dataset"].unique().sort().to_list(), "where": study.settings.get("where")}
            | {"n_samples": study.summary["n_samples"]}
            | {"n_groups": study.summary.get("n_groups", study.samples["group"].n_unique())},
            "source": model.source,
            "claim": summary["claim"],
            "metrics": summary["metrics"],
            "baselines": summary["baselines"],
            "new_campaign": study.summary.get("new_campaign"),
            **(_of_import(loaded, model.source, summary) if model.source else _of_study(study.summary)),
            "domain": {name: loaded.valid_for(name) for name in STEP_OF_FIELD}
            | {"filters": model.camera is not None}
            | {"tested_steps": {target: list(steps) for target, steps in model.steps.items()}}
            | {"wavelengths": [nm[0], nm[-1]] if model.series is None else None}
            | {"ranges": {target: trait.trained for target, trait in model.traits.items() if model.scopes}}
            | {"half_widths": {target: trait.half_widths for target, trait in model.traits.items()}}
            | {"checks_passed": sum(not scope.updated for scope in model.scopes[1:])},
            "recalibrations": [
                {key: run.summary[key] for key in ("recalibrated_from", "method", "where", "n_samples")}
                | {"n_left_out": sum(run.summary.get("n_left_out", {}).values())}
                for run in runs
                if run.tag("kind") == "recalibration"
            ],
            "changes": [change for run in runs if library.exists for change in changes_since(library, run)],
        }
    )


@checked()
def model_card(library: "Library | str | Path | None", model: str) -> dict[str, Any]:
    """Describe a model: what it learnt from, how it was tested, and what it is valid for.

    Parameters
    ----------
    library : Library or path
        The library that it is registered in.
    model : str
        `NAME`, `NAME@alias` or `NAME/version`.

    Returns
    -------
    dict
        Its `data`, the `claim` that was tested with `metrics` and `baselines`, the same for a `new_campaign` where
        that was tested, whether it `beats_baseline`, its `bands` and `domain`, and the `changes` to its data since.

    Examples
    --------
    >>> speclib.model_card(library, "leaf-n")["beats_baseline"]
    True
    """
    from speclib.workflows.predict import load_model

    return card_of(load_model(model, library))


def _scores(metrics: dict[str, Any]) -> str:
    names = {"rmse": "RMSE", "r2": "R²", "bias": "bias", "accuracy": "accuracy", "kappa": "kappa"}
    return ", ".join(f"{name} {metrics[key]:.3g}" for key, name in names.items() if metrics.get(key) is not None)


def _claim_lines(claim: dict[str, Any], units: dict[str, str]) -> list[str]:
    lines = ["", f"Tested on: {claim['claim']}"]
    for target, metrics in claim["metrics"].items():
        lines.append(f"  {with_unit(target, units[target])}: {_scores(metrics)}")
        lines += [f"    baseline {name}: {_scores(found)}" for name, found in claim["baselines"][target].items()]
    return lines


def _target_lines(card: dict[str, Any], target: str) -> list[str]:
    domain, lines = card["domain"], ["", with_unit(target, card["units"][target])]
    is_updated = bool(card["recalibrations"]) and card["recalibrations"][0]["method"] == "update"
    errors = "held-out errors of its earlier campaigns" if is_updated else "held-out errors"
    for row in (row for row in card["chosen"] if row["target"] == target):
        line = f"  {row['subset']} samples: " + ", ".join(filter(None, (row["pretreat"], row["select"], row["model"])))
        half = domain["half_widths"].get(target, {}).get(row["subset"])
        lines.append(f"{line}; 9 in 10 {errors} within {amount(half)}" if half else line)
    if target in domain["ranges"]:
        low, high = domain["ranges"][target]
        lines.append(f"  {'checked' if card['source'] else 'trained'} on values from {low:.4g} to {high:.4g}")
    if steps := domain["tested_steps"].get(target):
        lines.append(f"  tested for a new {listed(steps, 8)}")
    return lines


def _input_lines(card: dict[str, Any]) -> list[str]:
    domain, used = card["domain"], card["features"] or [f"{nm:g}" for nm in card["bands"]]
    needs = "series"
    if domain["filters"]:
        needs = f"{card['quantity']} through its filters"
    elif domain["wavelengths"]:
        needs = "{} from {:g} to {:g} nm".format(card["quantity"], *domain["wavelengths"])
    uses = f"Uses {len(used)} {'features' if card['features'] else 'bands'}"
    lines = [
        "",
        f"Needs: {', '.join([needs, *card['fields']])}",
        f"{uses}: {', '.join(used)}" if len(used) <= 40 else uses,
    ]
    lines += [f"Valid for {name}: {listed(domain[name], 12) or 'not recorded'}" for name in ("instrument", "scale")]
    subjects = ("presentation", "organ", "species", "cultivar", "season")
    return lines + [f"Valid for {name}: {listed(domain[name], 12)}" for name in subjects if domain[name]]


def _origin_lines(card: dict[str, Any]) -> list[str]:
    data, source, lines = card["data"], card["source"], []
    if source:
        resamples = f", with {source['resamples']} sets of resampled coefficients" if source["resamples"] else ""
        lines = [f"Imported from {source['file']}{resamples}", f"Cite: {source['citation'] or 'no citation was given'}"]
    if data["n_samples"]:
        samples = (
            f"{data['n_samples']} samples in {data['n_groups']} independent groups from {', '.join(data['datasets'])}"
        )
        lines.append(
            f"{'Checked on' if source else 'Data'}: {samples}"
            + (f", where {condition_in_words(data['where'])}" if data["where"] else "")
        )
    if "library_id" in data:
        library = f"{data['library_id']}, version {data['library_version']}"
        lines.append(f"Library: {library}; SHA-256 of the data {data['data_sha256']}")
    return lines


def card_text(card: dict[str, Any]) -> str:
    """A card as plain text."""
    lines = [
        card["model"] + "".join(f" @{alias}" for alias in card["aliases"]),
        f"Run: {card['run_id']}",
        *_origin_lines(card),
        *(
            f"Recalibrated from {step['recalibrated_from']} by {step['method']} on {step['n_samples']} samples"
            + (f", with {step['n_left_out']} lab value(s) left out as slips" if step["n_left_out"] else "")
            for step in card["recalibrations"]
        ),
        card["verdict"],
    ]
    for claim in filter(None, (card, card["new_campaign"])):
        lines += _claim_lines(claim, card["units"])
    for target in card["units"]:
        lines += _target_lines(card, target)
    lines += _input_lines(card)
    lines += [f"Out of date: {change['change']} in {change['n']} sample(s)" for change in card["changes"]]
    return "\n".join(lines)
