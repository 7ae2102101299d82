"""Results in words that need no chemometrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from speclib.errors import InputError
from speclib.experiments.answers import adapted_without_skill, answer, describe_scores
from speclib.library import Library
from speclib.registry.lineage import ancestry, changes_since
from speclib.registry.runs import LoggedRun
from speclib.registry.store import StoreError
from speclib.wording import counted, listed

VERDICTS = {
    "model_transfers": "the model works as it is",
    "needs_offset": "the model works once its offset is corrected",
    "bands_transfer": "the bands work, but the model must be calibrated anew",
    "any_bands_do": "a new calibration works, but the bands are not shown to beat random ones",
    "too_few_bands": "so few bands fall far short of the whole spectrum",
    "no_transfer": "the bands do not carry over",
    "undecided": "there are too few samples to tell",
    "no_signal": "nothing predicts the target well enough to test",
}
PAIR_SCORES = {
    "frozen": "model as it is",
    "frozen_debiased": "offset corrected",
    "refit": "bands refitted",
    "own": "own bands",
    "full": "all bands",
    "random_median": "random bands",
    "p_adjusted": "p (adjusted)",
}


def no_better_than_mean(summary: Mapping[str, Any]) -> list[str]:
    """A sentence for each trait in which an adapted model errs as much as its lab values' own mean does."""
    return [
        f"The mean of their {target.replace('_', ' ')} does as well, so the model is not shown to tell samples apart."
        for target in adapted_without_skill(summary)
    ]


def describe_model(summary: Mapping[str, Any]) -> str:
    """A paragraph for each trait and claim that a model's run tested."""
    if not summary["metrics"]:
        return f"Predicts {listed(list(summary['units']))}. It was fitted elsewhere: its card says what checks found."
    if parent := summary.get("recalibrated_from"):
        scores = " ".join(describe_scores(summary, target) for target in summary["metrics"])
        tested = f"That is on the {counted(summary['n_samples'], 'sample')} that adapted {parent}, each held out."
        return " ".join([scores, tested, *no_better_than_mean(summary)])
    return "\n".join(text for target in summary["metrics"] for text in answer(summary, target))


def describe_changes(changes: Sequence[Mapping[str, Any]]) -> str:
    """What has happened to a run's data since it ran."""
    counts = ((change["change"], counted(change["n"], "sample")) for change in changes)
    return listed([f"{what} in {samples}" if " " in what else f"{samples} {what}" for what, samples in counts])


def run_label(run: LoggedRun) -> str:
    """A name that tells runs apart and never changes, so that it can stand in an address."""
    return f"{run.entry.name} ({run.id[:8]})"


def changes_behind(library: Library, run: LoggedRun) -> str:
    """Sentences on what has happened to the data of a run, and of those that it builds on. Empty if nothing has."""
    try:
        runs = ancestry(run)
    except StoreError:
        raise
    except InputError:
        return "The study that it builds on was deleted in MLflow."
    said = []
    for step in runs:
        if changes := describe_changes(changes_since(library, step)):
            earlier = f"It builds on {step.tag('model_version') or run_label(step)}, whose data changed after that ran"
            said.append(f"{'Since it ran' if step is run else earlier}: {changes}.")
    return " ".join(said)


def describe_transfer(summary: Mapping[str, Any]) -> str:
    """A transfer test's verdicts, counted; or which bands to buy, where it asked that."""
    if guide := summary.get("guide"):
        return str(guide["sentence"])
    pairs = summary["pairs"]
    (usual, count), *rarer = Counter(pair["verdict"] for pair in pairs).most_common()
    question = f"Predicting {summary['target'].replace('_', ' ')} for another {' and '.join(summary['by'])}"
    answer = f"{question}: in {count} of {counted(len(pairs), 'pair')}, {VERDICTS[usual]}."
    return " ".join([answer, *(f"In {count}, {VERDICTS[verdict]}." for verdict, count in rarer)])


def pair_table(summary: Mapping[str, Any]) -> pl.DataFrame:
    """A row for each pair of a transfer test."""
    texts = dict.fromkeys(("source", "target", "verdict", "sentence"), str)
    return pl.DataFrame(summary["pairs"], texts | dict.fromkeys(PAIR_SCORES, float))


def describe_predictions(table: pl.DataFrame) -> str:
    """How many of a model's predictions can be used."""
    counts = Counter(table["status"])
    words = {"ok": "can be used", "caution": "should be taken with caution", "refused": "could not be made"}
    said = listed([f"{counts[status]:,} {text}" for status, text in words.items() if counts[status]])
    return f"Of {counted(len(table), 'prediction')}, {said}."


def describe_intervals(answered: pl.DataFrame) -> str:
    """What the lines through some predictions promise: only those of `ok` ones were tested."""
    lined, tested = answered["lower"].count(), answered.filter(status="ok")["lower"].count()
    if not lined:
        return "These predictions have no interval: nothing is known of their error."
    if tested == len(answered):
        return "About 9 in 10 true values lie within their line."
    said = ["Of those that are ok, about 9 in 10 true values lie within their line."] if tested else []
    if lined > tested:
        said.append("A line with a caution may be too short.")
    if lacking := len(answered) - lined:
        said.append(f"There is no interval for {lacking:,}.")
    return " ".join(said)
