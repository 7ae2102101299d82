"""A study's result in words, from its JSON document. The terminal, the app, the report and MLflow all show these."""

from collections.abc import Mapping
from math import isclose
from typing import Any

from speclib.wording import amount, listed, percent

Summary = Mapping[str, Any]
FEWEST_TO_JUDGE = 5
"""Lab values. On fewer, it is chance whether an adapted model beats their mean."""
"""A run's JSON document, its `new_campaign` part, or a model card."""

LIKE_THESE, KNOWN_CAMPAIGNS = "unseen plants like these", "new plants of these campaigns"
"""One claim, worded as it stands alone and beside that of a new campaign."""
WIDE_MARGIN, MANY_GROUPS = 0.8, 30
BASELINES = {
    "mean": "the mean",
    "group_mean": "the mean of its {}",
    "majority": "the commonest class",
    "group_majority": "the commonest class of its {}",
    "pls": "full-spectrum PLS",
    "uncorrected": "before the recalibration",
}


def main_score(scores: Mapping[str, float]) -> str:
    return "rmse" if "rmse" in scores else "accuracy"


def claims(summary: Summary) -> list[Summary]:
    """The run's own claim, then that of a new campaign where it was tested too. Both have the same keys."""
    return [summary, summary["new_campaign"]] if summary.get("new_campaign") else [summary]


def short_claim(claim: Summary) -> str:
    """Such as `a new campaign`, without how it was tested."""
    return str(claim["claim"]).partition(" (")[0]


def held_out_rows(claim: Summary, target: str) -> list[dict[str, Any]]:
    """The scores of each campaign, season or other value that the claim's folds left out."""
    if "by_campaign" in claim:
        return list(claim["by_campaign"][target])
    return [row for row in claim.get("by_field", {}).get(target, ()) if row["field"] == claim.get("held_out")]


def tested_on(summary: Summary) -> str:
    return f"Tested on {', and on '.join(claim['claim'] for claim in claims(summary))}."


def _comparison(summary: Summary, target: str, baseline: str) -> Mapping[str, Any] | None:
    wanted = target, "chosen", f"{baseline} baseline"
    rows = summary.get("comparisons", ())
    return next((row for row in rows if (row["target"], row["model"], row["against"]) == wanted), None)


def standing(summary: Summary, target: str, baseline: str) -> str:
    """`better`, `worse`, `not clearly different` or `the same`; empty where the two were not compared."""
    comparison = _comparison(summary, target, baseline)
    if comparison is None:
        return ""
    if comparison["differs"]:
        return "better" if comparison["difference"] < 0 else "worse"
    return "not clearly different" if comparison["difference"] else "the same"


def baseline_rows(summary: Summary, target: str) -> list[dict[str, Any]]:
    """Each baseline's `name` in words, its `scores`, and the study's `standing` against it."""
    baselines, key = summary["baselines"][target], main_score(summary["metrics"][target])
    peers = " and ".join(summary.get("peer_fields") or ["cultivar", "date"])
    return [
        {
            "name": BASELINES.get(name, name.replace("_", " ")).format(peers),
            "scores": scores,
            "standing": standing(summary, target, name),
        }
        for name, scores in baselines.items()
        # Without cultivars or dates, the guess by group is the plain guess over again.
        if not (name.startswith("group_") and isclose(scores[key], baselines[name.removeprefix("group_")][key]))
    ]


def best_guess(summary: Summary, target: str) -> str | None:
    """The baseline without spectra that does best."""
    baselines = summary["baselines"][target]
    guesses = [name for name in baselines if name.endswith(("mean", "majority"))]
    if main_score(summary["metrics"][target]) == "rmse":
        return min(guesses, key=lambda name: baselines[name]["rmse"], default=None)
    return max(guesses, key=lambda name: baselines[name]["accuracy"], default=None)


def beats_baseline(summary: Summary, target: str) -> bool:
    """Whether the model is better than the best guess without spectra: beyond chance, or by a wide margin."""
    if (guess := best_guess(summary, target)) is None:
        return False
    ours, theirs = summary["metrics"][target], summary["baselines"][target][guess]
    # One odd sample, or having only three campaigns to resample, can keep a large gain within the bounds of chance.
    is_wide = "rmse" in ours and ours["rmse"] <= WIDE_MARGIN * theirs["rmse"]
    return standing(summary, target, guess) == "better" or (
        is_wide and summary.get("n_groups", MANY_GROUPS) >= MANY_GROUPS
    )


def adapted_without_skill(summary: Summary) -> tuple[str, ...]:
    """The numbers in which a recalibration's held-out errors are no smaller than those of the lab values' own mean."""
    counts = summary.get("n_values", {})
    return tuple(
        target
        for target, scores in summary["metrics"].items()
        if scores.get("r2") is not None
        and scores["r2"] <= 0
        and counts.get(target, summary["n_samples"]) >= FEWEST_TO_JUDGE
    )


def without_skill(summary: Summary) -> tuple[str, ...]:
    return tuple(target for target in summary["metrics"] if not beats_baseline(summary, target))


def _score(summary: Summary, target: str, scores: Mapping[str, float]) -> str:
    return amount(scores["rmse"], summary["units"][target]) if "rmse" in scores else percent(scores["accuracy"])


def baseline_verdict(summary: Summary) -> tuple[bool, str]:
    """Whether the model beat its baseline for every target, and the sentence that says so or names those that fail."""
    failed = without_skill(summary)
    parts = []
    for target in failed or summary["metrics"]:
        ours, guess = summary["metrics"][target], summary["baselines"][target][best_guess(summary, target)]
        figures = f"{_score(summary, target, ours)} against {_score(summary, target, guess)}"
        parts.append(f"{target.replace('_', ' ')} ({'error' if 'rmse' in ours else 'accuracy'} {figures})")
    outcome = "did not clearly beat" if failed else "beat"
    return not failed, f"The model {outcome} its baseline, the best guess without spectra, for {listed(parts, 10)}."


def describe_scores(summary: Summary, target: str) -> str:
    """How well a study predicts a target, and whether that beats guessing."""
    metrics, baselines, name = summary["metrics"][target], summary["baselines"][target], target.replace("_", " ")
    score, numeric = _score(summary, target, metrics), "rmse" in metrics
    text = (
        f"Predicts {name} with a typical error of {score}" if numeric else f"Gets {name} right for {score} of samples"
    )
    if by_campaign := summary.get("by_campaign", {}).get(target):
        ranked = sorted((row["metrics"] for row in by_campaign), key=lambda scores: scores[main_score(scores)])
        text += f" ({_score(summary, target, ranked[0])} to {_score(summary, target, ranked[-1])} by campaign)"
    guess = best_guess(summary, target)
    if guess is None:
        return f"{text}."
    text += f". The best guess without spectra is {'off by' if numeric else 'right for'} "
    text += _score(summary, target, baselines[guess])
    if standing(summary, target, guess):
        helps = beats_baseline(summary, target)
        text += ", so the spectra clearly help" if helps else ", so the spectra are not shown to help"
    if numeric and standing(summary, target, "pls") == "worse":
        text += f". Standard PLS on all bands does better, at {_score(summary, target, baselines['pls'])}"
    return f"{text}."


def answer(summary: Summary, target: str) -> list[str]:
    """A paragraph for each claim that was tested for this target."""
    own, *campaign = (claim for claim in claims(summary) if target in claim["metrics"])
    if not campaign:
        return [describe_scores(own, target)]
    return [f"On {short_claim(claim)}: {_lowered(describe_scores(claim, target))}" for claim in claims(summary)]


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
