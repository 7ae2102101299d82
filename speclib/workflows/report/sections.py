"""What the report of a study, a transfer test or a comparison says, and in what order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import yaml

from speclib.charts.scores import score_bars
from speclib.charts.style import PALETTE
from speclib.errors import InputError
from speclib.experiments import answers
from speclib.experiments.run import Plan, plan_study
from speclib.experiments.study import read_study, recorded
from speclib.library import Library
from speclib.parallel import Workers
from speclib.progress import Progress
from speclib.registry.lineage import ancestry, changes_since
from speclib.registry.record import Finding
from speclib.registry.runs import LoggedFinding, LoggedRun
from speclib.wording import listed, with_unit
from speclib.workflows.browse.results.comparing import compare_runs, shared_targets
from speclib.workflows.browse.results.wording import PAIR_SCORES, describe_changes, describe_transfer, run_label
from speclib.workflows.report import figures
from speclib.workflows.report.descriptions import references_in
from speclib.workflows.report.methods import inputs_of, methods, samples_in_words, targets_of
from speclib.workflows.report.page import MOST_ROWS, Page

MOST_ROWS_REFITTED = 5000
MOST_MODELS_REFITTED = 9
MOST_ROWS_BESIDE_A_FIGURE = 15


def _is_local(run: LoggedRun) -> bool:
    """Whether the library at hand holds the version that the run used."""
    library = run.store.library
    return library.exists and run.tag("library_id") == library.id and run.settings["at"] <= library.version


def _traits(run: LoggedRun) -> str:
    return listed([with_unit(target, None) for target in targets_of(run)])


def _warn_if_out_of_date(page: Page, run: LoggedRun, name: str = "this ran") -> None:
    if _is_local(run) and (changes := [c for each in ancestry(run) for c in changes_since(run.store.library, each)]):
        page.text(f"Out of date: {describe_changes(changes)} since {name}.", kind="warning")


def _opened(title: str, run: LoggedRun) -> Page:
    page = Page(title)
    page.text(f"{run_label(run)}, {run.row()['started']:%Y-%m-%d}", kind="small")
    _warn_if_out_of_date(page, run)
    return page


def _scope(page: Page, run: LoggedRun, fields: pl.DataFrame) -> None:
    page.text(f"This is about {inputs_of(run)} of {samples_in_words(run, fields)}. {answers.tested_on(run.summary)}")
    if not run.tag("series") and ("scale" not in fields.columns or not fields["scale"].count()):
        page.text("Whether these are scans of leaves or of canopies is not recorded.", kind="small")


def _finding(page: Page, finding: LoggedFinding) -> None:
    table = finding.table
    if finding.chart is not None:
        page.figure(finding)
    else:
        page.heading(finding.title, 3)
        page.text(finding.text)
    if table is not None and (finding.chart is None or len(table) <= MOST_ROWS_BESIDE_A_FIGURE):
        same = [name for name in ("subset", "target") if name in table.columns and table[name].n_unique() == 1]
        page.table(table.drop(same).head(MOST_ROWS).to_dicts(), len(table))


def _credits(page: Page, library: Library, run: LoggedRun) -> None:
    page.heading("Data", 3)
    about = {row["dataset"]: row for row in library.table("datasets").to_dicts()} if _is_local(run) else {}
    used = ancestry(run) if _is_local(run) else [run]
    for dataset in sorted({name for each in used for name in each.samples["dataset"].unique()}):
        known = about.get(dataset, {})
        licence = f" Licence: {known['licence']}." if known.get("licence") else ""
        page.text(
            f"{dataset}: {(known.get('citation') or 'no citation is recorded').rstrip('.')}.{licence}", kind="small"
        )
    for citation in filter(None, (each.summary.get("source", {}).get("citation") for each in used)):
        page.text(f"The imported model: {citation.rstrip('.')}.", kind="small")


def _stated(settings: Any) -> Any:
    """Nested settings without the empty ones."""
    if isinstance(settings, dict):
        return {key: _stated(value) for key, value in settings.items() if value not in (None, "", [], {})}
    return list(map(_stated, settings)) if isinstance(settings, list) else settings


def _closing(page: Page, run: LoggedRun, fields: pl.DataFrame, heading: str = "Methods") -> None:
    page.heading(heading)
    page.text(*(paragraphs := methods(run, fields)))
    if notes := run.summary["notes"]:
        page.heading("Notes on the data and the run", 3)
        page.text(*notes, kind="small")
    _credits(page, run.store.library, run)
    if references := references_in(" ".join(paragraphs)):
        page.heading("References", 3)
        page.text(*references, kind="small")
    page.heading("Record", 3)
    record = {"run": run.id, "model": run.summary["model_version"], "library": run.tag("library_id")}
    record |= {"SHA-256 of the data": run.tag("data_sha256")}
    page.text("; ".join(f"{key} {value}" for key, value in record.items() if value), kind="small")
    page.code(yaml.safe_dump(_stated(run.settings), sort_keys=False, allow_unicode=True, default_flow_style=None))


def _scores(page: Page, claim: answers.Summary, target: str) -> None:
    rows = [{"": "This study"} | claim["metrics"][target]]
    if intervals := claim.get("intervals", {}).get(target):
        spans = {key: f"{low:.3g} to {high:.3g}" for key, (low, high) in intervals.items() if None not in (low, high)}
        rows.append({"": "95% interval"} | dict(list(spans.items())[:2]))
    rows += [
        {"": f"Baseline: {row['name']}"} | row["scores"] | {"the study is": row["standing"]}
        for row in answers.baseline_rows(claim, target)
    ]
    undivided = all(row.get("r2_within") == row.get("r2") or "r2_within" not in row for row in rows)
    page.table(
        [{key: row[key] for key in row if key != "rpd" and not (undivided and key == "r2_within")} for row in rows]
    )
    parts = claim["by_campaign"][target] if "by_campaign" in claim else claim.get("by_field", {}).get(target, ())
    page.table([{"by": row["field"], "": row["value"], "n": row["n"]} | row["metrics"] for row in parts])


def _plan(run: LoggedRun) -> Plan | None:
    """The study's data and folds again, if the library at hand gives the very same data."""
    if run.tag("kind") != "study" or not _is_local(run):
        return None
    try:
        plan = plan_study(run.store.library, read_study(recorded(run.settings)))
    except InputError:  # Such as a model whose extra is not installed here. The report says what it lacks.
        return None
    return plan if plan.data.sha256 == run.tag("data_sha256") else None


def _inside_the_model(
    page: Page, run: LoggedRun, plan: Plan | None, refit: bool, workers: Workers, progress: Progress
) -> None:
    chosen = [row for row in run.summary["results"] if row["chosen"]]
    page.heading("Inside the model")
    if run.settings.get("across"):
        page.text("Not drawn: the subsets share their bands, so none can be fitted again alone.")
        return
    if plan is None or not refit or len(plan.data) > MOST_ROWS_REFITTED:
        why = f"which a report does up to {MOST_ROWS_REFITTED:,} rows" if refit else "which was not asked for"
        why = "from the run's own data, which this library does not give" if plan is None else why
        page.text(f"Not drawn: these figures need the model to be fitted again, {why}.")
        return
    if "answer" not in run.summary:
        page.text("The run is of an earlier release. These figures come from its settings and today's methods.")
    for row in chosen[:MOST_MODELS_REFITTED]:
        case = f"{row['target']}, {row['subset']}" if run.settings["by"] else row["target"]
        if len(run.summary["results"]) > 1:
            page.heading(f"{with_unit(case, None)}: {row['model']}", 3)
        for finding in figures.refitted(plan, row, workers, progress):
            page.figure(finding)
    if len(chosen) > MOST_MODELS_REFITTED:
        page.text(f"These are the first {MOST_MODELS_REFITTED} of the study's {len(chosen)} models.")


def study_page(run: LoggedRun, refit: bool, workers: Workers, progress: Progress) -> Page:
    """Of a study or a recalibration."""
    summary, plan, is_study = run.summary, _plan(run), run.tag("kind") == "study"
    fields = run.samples if plan is None else plan.data.samples
    title = f"Predicting {_traits(run)} from {inputs_of(run)}"
    page = _opened(title if is_study else f"{title}: {run.settings['model']} recalibrated", run)
    page.text(*(text for target in summary["metrics"] for text in answers.answer(summary, target)), kind="answer")
    if is_study and not (verdict := answers.baseline_verdict(summary))[0]:
        page.text(verdict[1], kind="warning")
    _scope(page, run, fields)
    if not is_study:  # Such as that the model had seen these samples.
        page.text(*summary["notes"], kind="warning")
    if plan is not None and plan.data.features.is_band.all():
        labels = (pl.Series(name, y.tolist()) for name, y in plan.data.targets.items() if plan.data.is_label(name))
        classes = (values.fill_null("not recorded") for values in labels if values.n_unique() <= len(PALETTE))
        page.figure(figures.spectra(plan.data, next(classes, figures.grouping(run, fields, len(PALETTE)))))
    for target in summary["metrics"]:
        tested = [claim for claim in answers.claims(summary) if target in claim["metrics"]]
        for claim, table in zip(tested, ("predictions", "campaign_predictions"), strict=False):
            name, short = with_unit(target, summary["units"][target]), answers.short_claim(claim)
            page.heading(f"On {short}: {name}" if is_study else f"After the recalibration: {name}")
            _scores(page, claim, target)
            if "rmse" in claim["metrics"][target]:
                for finding in figures.predictions(run, fields, target, table, short):
                    page.figure(finding)
    if len(results := summary.get("results", [])) > len(summary["metrics"]):
        names = [
            key for key in ("subset", "target", "model", "pretreat", "select") if len({r[key] for r in results}) > 1
        ]
        if all(row["chosen"] for row in results):
            page.heading("Every subset")
        else:
            page.heading("Every combination")
            page.text("The best row is optimistic. The scores above follow the choice made within each training fold.")
        scores = ("rmse", "r2", "rpiq", "accuracy", "kappa")
        page.table(
            [
                {key: row[key] for key in names}
                | {key: row["metrics"].get(key) for key in scores}
                | {"kept": row["chosen"] or None}
                for row in results
            ]
        )
    if findings := [finding for finding in run.findings if not finding.name.startswith("predicted-")]:
        page.heading("Findings")
        for logged in findings:
            _finding(page, logged)
    if is_study:
        _inside_the_model(page, run, plan, refit, workers, progress)
    _closing(page, run, fields)
    return page


def transfer_page(run: LoggedRun) -> Page:
    summary = run.summary
    page = _opened(f"Predicting {_traits(run)} for another {listed(summary['by'])}", run)
    page.text(describe_transfer(summary), kind="answer")
    _scope(page, run, run.samples)
    for finding in run.findings:
        if finding.name == "transfer-matrix":
            text = f"{summary['metric']} is 1 for perfect predictions, and 0 or less for useless ones."
            page.figure(replace(finding, text=text))
        else:
            _finding(page, finding)
    page.heading("Every pair")
    pairs = summary["pairs"]
    page.text(*(pair["sentence"] for pair in pairs[:MOST_ROWS]))
    page.heading(f"{summary['metric']} on the target's held-out samples", 3)
    page.table(
        [
            {"from": p["source"], "to": p["target"]} | {name: p.get(key) for key, name in PAIR_SCORES.items()}
            for p in pairs
        ]
    )
    page.heading("The bands, in nm", 3)
    tested: dict[tuple[str, tuple[float, ...]], list[str]] = {}
    for pair in pairs:
        tested.setdefault((pair["source"], tuple(pair["bands"])), []).append(pair["target"])
    page.table([{"from": source, "to": to, "bands": list(bands)} for (source, bands), to in tested.items()])
    _closing(page, run, run.samples)
    return page


def comparison_page(runs: Sequence[LoggedRun]) -> Page:
    targets = shared_targets(runs)
    about = f" on {listed([with_unit(target, None) for target in targets])}" if targets else ""
    page = Page(f"{len(runs)} runs compared{about}")
    for run in runs:
        _warn_if_out_of_date(page, run, f"{run_label(run)} ran")
    for target in targets or [""]:
        comparison = compare_runs(runs, target)
        if len(targets) > 1:
            page.heading(with_unit(target, None))
        page.text(" ".join([comparison.answer, *comparison.obstacles]), kind="answer")
        if (scores := comparison.scores) is not None:
            axis = with_unit("RMSE", runs[0].summary["units"][target]) if "rmse" in scores.columns else "Accuracy"
            text = "On held-out samples. The orange line is the 95% interval."
            page.figure(Finding(f"scores-{target}", "The runs' scores", text, scores, score_bars(scores, axis)))
            page.table(scores.drop("score", "lower", "upper").rename({"predictor": "run"}).to_dicts())
        claims = {run_label(run): run.summary.get("new_campaign") or {} for run in runs}
        if rows := [
            {"run": name} | c["metrics"][target] for name, c in claims.items() if target in c.get("metrics", ())
        ]:
            page.heading("On a new campaign", 3)
            page.table(rows)
    page.heading("What differs")
    page.table(comparison.differences.rename({"what": ""}).to_dicts())
    if comparison.differences.is_empty():
        page.text("Nothing: they have the same settings and the same data.")
    for run in runs:
        _closing(page, run, run.samples, f"Methods of {run_label(run)}")
    return page
