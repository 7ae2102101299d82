"""Jobs on the screen: their progress, a way to cancel them, and where their results are."""

from typing import Any

import streamlit as st

from speclib.app import access, controls, show, state
from speclib.errors import InputError
from speclib.registry.runs import list_runs
from speclib.workflows.browse.background.jobs import Job, JobKind
from speclib.workflows.browse.results.wording import run_label

MOST_AT_ONCE, MOST_ENDED = 3, 3
RUNS: tuple[JobKind, ...] = ("run", "transfer")
WORK = {"extract_cubes": "Taking spectra", "map_cubes": "Mapping", "extract_series": "Extracting series"}


def title(job: Job) -> str:
    return job.options.get("name") or f"{WORK[job.kind]} for {job.options['dataset']}"


def running(*kinds: JobKind) -> list[Job]:
    return [job for job in state.jobs() if job.running and job.kind in kinds]


def start(kind: JobKind, **options: Any) -> Job:
    """Start a job, unless the same one is running."""
    if same := [job for job in running(kind) if job.options == options]:
        return same[0]
    if sum(job.running for job in state.jobs() if job.kind != "ui") >= MOST_AT_ONCE:
        raise InputError(f"{MOST_AT_ONCE} jobs are running already. Wait for one, or cancel it on the Runs page.")
    state.jobs().append(job := Job(None, kind, **options))
    return job


@st.fragment(run_every=1)
def _progress(job: Job) -> None:
    if not job.running:
        st.rerun()
    with st.container(horizontal=True, border=True, vertical_alignment="center"):
        whose = "" if access.owns_machine() else f", started by {job.author}"
        st.progress(job.share, show.plain(f"{title(job)}{whose}: {job.task}"))
        if access.may_write():
            st.button("Cancel", key=f"cancel{id(job)}", on_click=job.cancel)


def _ended(job: Job) -> None:
    if job.state == "cancelled":
        st.info(show.plain(f"{title(job)} was cancelled."))
    elif job.state == "failed":
        st.error(show.plain(f"{title(job)} could not be run. {controls.reworded(job.error)}"))
    elif job.kind not in RUNS:
        st.info(show.plain(f"{title(job)} has ended.\n{controls.reworded(job.result)}"))
    elif (run := next((run for run in list_runs() if run.id == job.result), None)) is None:
        st.info(show.plain(f"{title(job)} has finished, and has since been deleted in MLflow."))
    elif job.kind == "run":
        show.link("runs", f"{title(job)} has finished. See the result", run=run_label(run))


def follow(*kinds: JobKind, ended: int = MOST_ENDED) -> None:
    """Every running job of these kinds, and the last that have ended."""
    jobs = [job for job in reversed(state.jobs()) if job.kind in kinds]
    going = [job for job in jobs if job.running]
    for job in going:
        _progress(job)
    for job in [job for job in jobs if job not in going][:ended]:
        _ended(job)
