"""Whether a model, or its bands, carries over to another cultivar, season or scale."""

import polars as pl
import streamlit as st

from speclib.app import access, address, background, show, state
from speclib.app.forms.studies import new_transfer_test
from speclib.charts.transfer import against_chance, bands_to_buy, pair_scores, transfer_matrix
from speclib.registry.runs import LoggedRun
from speclib.wording import listed
from speclib.workflows.browse.results.wording import PAIR_SCORES, VERDICTS, describe_transfer, pair_table, run_label


def one_pair(run: LoggedRun) -> None:
    metric, pairs = (
        run.summary["metric"],
        {f"{pair['source']} → {pair['target']}": pair for pair in run.summary["pairs"]},
    )
    show.heading("One pair at a time")
    pair = pairs[address.one("Pair", list(pairs), "pair", follows=True, width=420)]
    st.text(show.unbroken(pair["sentence"]))
    if len(models := pair.get("models", {})) > 1:
        show.table(
            pl.DataFrame([{"model": name, metric: s["refit"], "error": s["error"]} for name, s in models.items()])
        )
    draws = run.table("chance").filter(source=pair["source"], target=pair["target"])
    marks = {name: pair[name] for name in ("refit", "own") if pair[name] is not None}
    if len(draws["random"][0]):
        show.chart(against_chance(draws["random"][0].to_numpy(), draws["permuted"][0].to_numpy(), marks, metric))
    bands = listed([f"{nm:g}" for nm in pair["bands"]], 30)
    show.notes("Bands are special only if their line lies right of what chance reaches.", f"The bands: {bands} nm.")


def result(run: LoggedRun) -> None:
    summary = run.summary
    figures = pair_table(summary)
    if guide := summary.get("guide"):
        show.chart(bands_to_buy(guide, " and ".join(summary["by"])), stretch=False)
    show.matrix(transfer_matrix(figures, summary["metric"], " and ".join(summary["by"])), figures["target"].n_unique())
    show.notes(f"{summary['metric']} is 1 for perfect predictions, and 0 or less for useless ones.", *summary["notes"])
    one_pair(run)
    with st.expander("Every pair's scores"):
        show.chart(pair_scores(summary["pairs"][:60], summary["metric"]), stretch=False)
        worded = figures.with_columns(pl.col("verdict").replace(VERDICTS))
        show.table(worded.drop("sentence").rename(PAIR_SCORES))
    show.link("runs", "Its settings and report", run=run_label(run))


state.begin("Transfer")
runs = {run_label(run): run for run in state.finished_runs("transfer")}
if (awaited := st.session_state.get("awaited")) and not awaited.running:
    del st.session_state.awaited
    if label := next((label for label, run in runs.items() if run.id == awaited.result), None):
        st.session_state.test = label
lead = st.container()
if access.may_write():
    with st.expander("New test", expanded=not runs), show.explained():
        new_transfer_test(state.view())
background.follow("transfer", ended=1)
address.respell("test", runs, state.label_of_run)
if (
    label := address.one("Test", list(runs), "test", pinned=True, width=420)
    if runs or "test" in st.query_params
    else None
):
    with lead:
        show.answer(describe_transfer(runs[label].summary))
        state.warn_if_out_of_date(runs[label])
    result(runs[label])
else:
    with lead:
        so_far = "The first test is running." if background.running("transfer") else "No test has been run yet."
        show.answer(f"Does a model made on one cultivar, season or scale work on another? {so_far}")
