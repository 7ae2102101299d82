"""Whether the scores of several runs can be compared, and what differs between the runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from speclib.arguments import checked
from speclib.errors import InputError
from speclib.experiments.answers import KNOWN_CAMPAIGNS, LIKE_THESE
from speclib.library.queries.records import SAMPLE
from speclib.registry.runs import LoggedRun
from speclib.validation.intervals import GroupBootstrap
from speclib.wording import amount, counted, listed, percent
from speclib.workflows.browse.results.runs import MODEL, held_out, score_table
from speclib.workflows.browse.results.wording import run_label


@dataclass(frozen=True, eq=False)
class RunComparison:
    answer: str
    obstacles: list[str]
    """Why the scores cannot be compared. Empty if they can."""
    scores: pl.DataFrame | None
    """As `score_table`, with a row a run. None unless all predict the target in one unit."""
    differences: pl.DataFrame
    """A row for each setting or fact about the data (`what`) that differs, and a column a run."""

    @property
    def comparable(self) -> bool:
        return not self.obstacles


def _flat(value: Any, name: str = "") -> dict[str, str]:
    """Nested settings as text by their dotted names. A model or selector goes by its own name."""
    if isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
        parts = {part.get("label") or part["name"]: part for part in value}
        own = {title: {key: part.get(key) for key in ("pretreat", "bands", "options")} for title, part in parts.items()}
        return {name: ", ".join(parts)} | _flat(own, name)
    if isinstance(value, Mapping):
        return {k: text for key, item in value.items() for k, text in _flat(item, f"{name}.{key}".lstrip(".")).items()}
    return {name: ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)}


def _facts(run: LoggedRun) -> dict[str, str]:
    data = {
        "library version": run.tag("library_version"),
        "datasets": run.samples["dataset"].unique().sort().to_list(),
        "samples": run.tag("n_samples"),
        "checksum of the data": (run.tag("data_sha256") or "")[:12],
        "tested on": run.tag("claim"),
        "speclib release": run.tag("release"),
    }
    return _flat(data | {key: value for key, value in run.settings.items() if key not in ("name", "description", "at")})


def _differences(runs: Sequence[LoggedRun]) -> pl.DataFrame:
    facts = [_facts(run) for run in runs]
    rows = [[name, *(each.get(name, "") for each in facts)] for name in dict.fromkeys(k for f in facts for k in f)]
    schema = dict.fromkeys(["what", *map(run_label, runs)], pl.String)
    return pl.DataFrame([row for row in rows if len(set(row[1:])) > 1], schema, orient="row")


def _obstacles(runs: Sequence[LoggedRun], tested: list[pl.DataFrame]) -> list[str]:
    found = []
    claims = list(dict.fromkeys(run.summary["claim"].replace(KNOWN_CAMPAIGNS, LIKE_THESE) for run in runs))
    if len(claims) > 1:
        found.append(f"They were tested on different things: {'; '.join(claims)}.")
    samples = [set(points.select(SAMPLE).rows()) for points in tested]
    shared = set.intersection(*samples)
    if any(len(own) > len(shared) for own in samples):
        sizes = listed([f"{len(own):,}" for own in samples])
        found.append(f"They were scored on different samples ({sizes}, with {len(shared):,} in common).")
    measured = "observed" if "rmse" in runs[0].summary["metrics"][tested[0]["target"][0]] else "observed_class"
    values = pl.concat(points.select(*SAMPLE, measured) for points in tested)
    values = values.with_columns(pl.selectors.float().round_sig_figs(10)).unique()
    if changed := len(values) - values.select(SAMPLE).n_unique():
        found.append(f"The measured value of {counted(changed, 'sample')} differs between them.")
    return found


def _is_clear(best: pl.DataFrame, next_best: pl.DataFrame) -> bool:
    """Whether two runs' errors differ beyond chance, in a bootstrap of the plants that both predicted."""
    if best.get_column("observed", default=pl.Series([])).count():
        loss = (pl.col("predicted") - pl.col("observed")).pow(2)
    else:
        loss = (pl.col("predicted_class") != pl.col("observed_class")).cast(pl.Float64)
    first, second = (
        points.group_by(SAMPLE).agg(pl.col("group").first(), loss=loss.mean()).sort(SAMPLE)
        for points in (best, next_best)
    )
    errors = [np.sqrt(side["loss"].to_numpy())[:, None] for side in (first, second)]
    return bool(GroupBootstrap(first["group"].to_numpy()).compare(np.zeros_like(errors[0]), *errors)["differs"])


def shared_targets(runs: Sequence[LoggedRun]) -> list[str]:
    """The targets that every run predicts, in one unit."""
    units: list[dict[str, str]] = [run.summary["units"] if run.summary.get("metrics") else {} for run in runs]
    return [name for name, unit in units[0].items() if all(other.get(name) == unit for other in units)]


@checked()
def compare_runs(runs: Sequence[LoggedRun], target: str | None = None) -> RunComparison:
    """Say whether the scores of several runs can be compared, which is best, and what differs between them.

    Parameters
    ----------
    runs : list of LoggedRun
        Two or more finished runs, from `read_run`.
    target : str, optional
        A trait that they all predict. Default: the first.

    Returns
    -------
    RunComparison
        The `answer` in words, any `obstacles` to comparing, the `scores` and the `differences`.

    Examples
    --------
    >>> from speclib.workflows import browse
    >>> other = speclib.run(library, target="nitrogen", model="pls", where="season = '2026'")
    >>> browse.compare_runs([speclib.read_run(library, name) for name in ("leaf-n", other.run_id)]).comparable
    False
    """
    if len(runs) < 2:
        raise InputError("A comparison needs two runs or more.")
    shared, differences = shared_targets(runs), _differences(runs)
    refusal = "These scores cannot be compared directly."
    if not shared:
        return RunComparison(refusal, ["They are not all studies of one trait in one unit."], None, differences)
    target = target or shared[0]
    scores = pl.concat(
        [
            score_table(run.summary, target).filter(predictor=MODEL).with_columns(predictor=pl.lit(run_label(run)))
            for run in runs
        ],
        how="diagonal_relaxed",
    )
    tested = [held_out(run, target) for run in runs]
    if obstacles := _obstacles(runs, tested):
        return RunComparison(refusal, obstacles, scores, differences)
    numeric = "rmse" in scores.columns
    best, second = scores["score"].arg_sort(descending=not numeric)[:2]
    unit = runs[0].summary["units"][target]
    shown = [amount(score, unit) if numeric else percent(score) for score in scores["score"]]
    figures = f"{'a typical error' if numeric else 'an accuracy'} of {shown[best]} against {shown[second]}"
    if _is_clear(tested[best], tested[second]):
        verdict = f"“{run_label(runs[best])}” is clearly better, with {figures}."
    else:
        verdict = f"“{run_label(runs[best])}” has {figures}, a difference that could be chance."
    return RunComparison(f"These runs were tested alike, on the same samples. {verdict}", [], scores, differences)
