"""One run in words and figures, or several side by side."""

from functools import partial
from pathlib import Path

import polars as pl
import streamlit as st
import yaml
from streamlit.delta_generator import DeltaGenerator

from speclib.app import access, address, background, show, state
from speclib.charts.groups import bands_by_group, mean_spectra
from speclib.charts.scores import residual_boxes, score_bars
from speclib.charts.style import MAIN
from speclib.charts.transfer import transfer_matrix
from speclib.experiments.answers import Summary, answer, tested_on
from speclib.library import Library
from speclib.registry.runs import FIRST_CHECK, IMPORT, LoggedFinding, LoggedRun, list_runs
from speclib.wording import counted, listed, with_unit
from speclib.workflows.browse.background.jobs import Job
from speclib.workflows.browse.exploring.grouping import ALL
from speclib.workflows.browse.files import written
from speclib.workflows.browse.results import runs as browse
from speclib.workflows.browse.results.comparing import compare_runs, shared_targets
from speclib.workflows.browse.results.wording import describe_model, describe_transfer, pair_table, run_label
from speclib.workflows.report import report_html, write_report

MOST_BANDS_MARKED, MOST_COMPARED = 100, 8
MOST_DESCRIBED = 50
FIGURES = ("targets", "rmse", "r2", "accuracy", "n_samples", "claim", "status", "started", "model_version", "error")


def pick_target(names: list[str]) -> str:
    return address.one("Trait", names, "trait", follows=True, width=320) if len(names) > 1 else names[0]


def draw_scores(scores: pl.DataFrame, unit: str) -> None:
    numeric = "rmse" in scores.columns
    in_unit = f", {unit}" if unit else ""
    show.chart(score_bars(scores, f"Typical error (RMSE{in_unit}); shorter is better" if numeric else "Accuracy"))
    if scores["lower"].count():
        show.notes("The orange line is the 95% interval.")


def draw_new_campaign(claim: Summary, target: str) -> None:
    show.heading("On a new campaign")
    show.notes("A campaign is the scans of one dataset, season and instrument. Each was predicted from the others.")
    draw_scores(browse.score_table(claim, target), claim["units"][target])
    show.table(
        [{"campaign": row["value"], "n": row["n"]} | row["metrics"] for row in claim["by_campaign"][target]],
        show.error_units(claim["units"][target]),
    )


def draw_finding(finding: LoggedFinding, with_table: bool = True) -> None:
    show.heading(finding.title)
    if finding.text:
        st.text(show.unbroken(finding.text))
    if finding.chart and finding.name.startswith("predicted-"):
        show.chart(finding.chart)
    elif finding.chart:
        show.stored_chart(finding.chart, finding.name)
    if finding.table is not None and with_table:
        with st.expander("Table", expanded=not finding.chart):
            show.table(finding.table)


def draw_residuals(run: LoggedRun, target: str) -> None:
    view = state.view_of(run)
    fields = browse.residual_fields(view, run)
    if fields:
        show.heading("Errors by group")
        first = next((name for name in (run.summary.get("held_out"), "cultivar") if name in fields), fields[0])
        by = address.one("By", fields, "by", first, follows=True, width=240)
        unit = run.summary["units"][target]
        show.chart(residual_boxes(browse.residuals(view, run, target, by), with_unit("Predicted minus measured", unit)))
        show.notes("A box holds the middle half of a group's errors, and its line 90% of them. Right of 0 is too high.")


def draw_bands(run: LoggedRun, target: str) -> None:
    bands = run.summary.get("bands")
    if bands and (spectrum := browse.mean_spectrum(state.view_of(run), run)) is not None:
        show.heading("The bands that it uses")
        by_subset = browse.bands_by_subset(run.summary, target)
        for subset, own in (by_subset or {counted(len(bands), "band"): bands}).items():
            st.text(f"{subset}: {browse.bands_in_words(own, with_count=bool(by_subset))}.")
        if run.settings.get("by") and not any("bands" in row for row in run.summary["results"]):
            show.notes("These are the bands of all of its models together. Run it again to see each one's own.")
        if widths := sorted({f"{width:g}" for width in run.summary.get("widths") or ()}):
            show.notes(f"These are filters, {listed(widths)} nm wide.")
        if by_subset:
            show.chart(bands_by_group(by_subset))
        else:
            marked = bands if len(bands) <= MOST_BANDS_MARKED else ()
            show.chart(mean_spectra(spectrum, show.axis_title(run.tag("quantity") or ""), {ALL: MAIN}, None, marked))


def open_in_mlflow(run: LoggedRun) -> None:
    """MLflow's own interface can change runs, so only this machine's user may start it."""
    if not (access.owns_machine() or run.store.is_server):
        return
    job = next(
        (job for job in state.jobs() if job.kind == "ui" and (job.running or job.result) and job.state != "failed"),
        None,
    )
    if job is None and st.button("Start MLflow", icon=":material/play_arrow:"):
        state.jobs().append(job := Job(None, "ui"))
    if job:
        with st.spinner("Starting MLflow"):
            while not job.result and job.wait(0.2) == "running":
                continue
        if job.result:
            st.link_button(
                "Open in MLflow", job.result.replace("/runs?", f"/runs/{run.id}?"), icon=":material/open_in_new:"
            )
        else:
            st.error(show.plain(job.error))


def offer_report(*runs: LoggedRun) -> None:
    """Fitting a model again takes this machine's time, which only curators may spend."""
    if any(run.tag("kind") in (IMPORT, FIRST_CHECK) for run in runs):
        return
    refit, name = access.may_write(), f"report-{runs[0].id[:8]}"
    show.file_button("Report", partial(report_html, *runs, refit=refit), f"{name}.html")

    def with_figures(page: Path) -> None:
        write_report(None, [run.id for run in runs], page, figures=page.with_name("figures"), refit=refit)

    show.file_button("With its figures as SVG and PDF", partial(written, with_figures, f"{name}.html"), f"{name}.zip")


def one_study(run: LoggedRun, lead: DeltaGenerator) -> list[str]:
    """Returns the names of the findings that it has drawn."""
    summary = run.summary
    target = pick_target(list(summary["metrics"]))
    with lead:
        show.answer("\n".join(answer(summary, target)))
        show.notes(f"{counted(summary['n_samples'], 'sample')}.", tested_on(summary))
    scores, drawn = browse.score_table(summary, target), []
    left, right = st.columns(2, gap="large")
    with left:
        show.heading("Against simpler ways")
        draw_scores(scores, summary["units"][target])
    for finding in run.findings:
        if finding.name in (f"predicted-{target}", f"confusion-{target}"):
            with right:
                draw_finding(finding, with_table=False)
        if finding.name.startswith(("predicted-", "confusion-")):
            drawn.append(finding.name)
    show.table(scores.drop("score", "lower", "upper"), show.error_units(summary["units"][target]))
    if summary.get("new_campaign") and target in summary["new_campaign"]["metrics"]:
        draw_new_campaign(summary["new_campaign"], target)
    if run.tag("library_id") == state.view().library.id:
        if "rmse" in scores.columns:
            draw_residuals(run, target)
        draw_bands(run, target)
    results = [row for row in summary.get("results", ()) if row["target"] == target]
    if len(results) > 1:
        with st.expander(f"All {len(results)} combinations that were tried"):
            names = ("chosen", "subset", "model", "pretreat", "select")
            show.table(
                [{name: row[name] for name in names} | row["metrics"] for row in results],
                show.error_units(summary["units"][target]),
            )
    return drawn


def one_run(run: LoggedRun, lead: DeltaGenerator) -> None:
    drawn = []
    if run.tag("kind") == "transfer":
        with lead:
            show.answer(describe_transfer(run.summary))
        # A stored matrix has the words of the release that drew it.
        drawn, summary = ["transfer-matrix"], run.summary
        pairs = pair_table(summary)
        show.matrix(transfer_matrix(pairs, summary["metric"], " and ".join(summary["by"])), pairs["target"].n_unique())
        show.link("transfer", "See each pair", test=run_label(run))
    elif not run.summary["metrics"]:
        with lead:
            show.answer(describe_model(run.summary))
    else:
        drawn = one_study(run, lead)
    with lead:
        show.facts({name.capitalize(): text for name, text in state.scope(run).items()})
        state.warn_if_out_of_date(run)
    for finding in run.findings:
        if finding.name not in drawn:
            draw_finding(finding)
    with st.expander("Notes and settings"):
        show.bullets(run.summary["notes"])
        st.code(yaml.safe_dump(run.settings, sort_keys=False, allow_unicode=True), language="yaml")
    with st.container(horizontal=True):
        offer_report(run)
        if run.predictions is not None:
            show.download("Held-out predictions", run.predictions, f"held-out-{run.id[:8]}.csv")
        open_in_mlflow(run)


def several_runs(runs: list[LoggedRun], lead: DeltaGenerator) -> None:
    targets = shared_targets(runs)
    target = pick_target(targets) if targets else None
    comparison = compare_runs(runs, target)
    with lead:
        show.answer(" ".join([comparison.answer, *comparison.obstacles]))
        state.warn_if_out_of_date(*runs)
    if comparison.scores is not None:
        draw_scores(comparison.scores, runs[0].summary["units"][target])
        scores = comparison.scores.drop("score", "lower", "upper").rename({"predictor": "run"})
        show.table(scores, show.error_units(runs[0].summary["units"][target]))
    show.heading("What differs")
    if len(comparison.differences):
        show.table(comparison.differences, as_typed=True)
    else:
        st.text("Nothing: they have the same settings and the same data.")
    columns = st.columns(2, gap="large")
    plots = [(run, finding) for run in runs for finding in run.findings if finding.name == f"predicted-{target}"]
    for number, (run, finding) in enumerate(plots):
        with columns[number % 2]:
            show.heading(run_label(run))
            show.chart(finding.chart)
    with st.container(horizontal=True):
        offer_report(*runs)


state.begin("Runs", needs_data=not Library().exists)
every, lead = list_runs(), st.container()
background.follow(*background.RUNS, ended=0)
under_way = background.running(*background.RUNS) or any(run.entry.status == "RUNNING" for run in every)
if not any(run.finished for run in every):
    with lead:
        if under_way:
            show.answer("The first run is under way. Its result will be here.")
        else:
            so_far = "No run has finished" if every else "No study has been run"
            show.answer(f"{so_far} yet. A study fits a model, and tests it on plants that it has not seen.")
            if access.may_write():
                show.link("curate", "Start a study", tab="Studies")
    if not every:
        raise show.PageEnded

with st.sidebar:
    st.subheader("Filters", anchor=False)
    targets_of = {run.id: set(filter(None, (run.tag("targets") or "").split(", "))) for run in every}
    wanted = address.several(
        "Trait", sorted(set().union(*targets_of.values())), "target", is_filter=True, placeholder="All"
    )
    kinds = address.several(
        "Kind", sorted({run.tag("kind") or "" for run in every}), "kind", is_filter=True, placeholder="All"
    )
    text = address.text("Name contains", "name").lower()
met = [
    run
    for run in every
    if (not wanted or targets_of[run.id] & set(wanted))
    and (not kinds or run.tag("kind") in kinds)
    and text in run.entry.name.lower()
]
finished = {run_label(run): run for run in met if run.finished}
newest = next(iter(finished), None)
address.respell("run", finished, state.label_of_run)
try:
    labels = address.several(
        "Choose a run, or several to compare",
        list(finished),
        "run",
        max_selections=MOST_COMPARED,
        placeholder=f"The latest: {newest}" if newest else "No finished run meets the filters",
    )
finally:
    with st.expander(f"List of {counted(len(met), 'run')}", expanded=not finished):
        show.table(
            [
                {"name": run.entry.name, "id": run.id[:8]}
                | (state.scope(run) if number < MOST_DESCRIBED else {})
                | {name: run.row()[name] for name in FIGURES}
                for number, run in enumerate(met)
            ]
        )
if len(labels) > 1:
    several_runs([finished[label] for label in labels], lead)
elif newest:
    address.keep("run", labels or [newest])  # The latest run will not always be this one.
    one_run(finished[labels[0] if labels else newest], lead)
