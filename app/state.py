"""What outlives a click. Every cache is keyed on the library's version, so a change from elsewhere shows at once."""

import time
from typing import Any

import streamlit as st

from speclib.app import access, show
from speclib.library import Library
from speclib.registry.runs import LoggedRun, list_runs, read_run
from speclib.workflows.browse.background.jobs import Job
from speclib.workflows.browse.exploring import overview
from speclib.workflows.browse.exploring.view import View
from speclib.workflows.browse.results.runs import run_scope
from speclib.workflows.browse.results.wording import changes_behind, run_label
from speclib.workflows.models.cards import list_models


def identity() -> tuple[str, str, int]:
    library = Library()
    return str(library.path), library.id, library.version


@st.cache_resource(max_entries=3, show_spinner=False)
def _view(path: str, library_id: str, version: int) -> View:
    return View(path, version)


def view(at: int | None = None) -> View:
    path, library_id, latest = identity()
    return _view(path, library_id, latest if at is None else min(at, latest))


def view_of(run: LoggedRun) -> View:
    """The library as the run saw it."""
    return view(int(run.tag("library_version") or 0))


def label_of_run(reference: str) -> str:
    """By its id or the start of it, `latest`, or the model that it made."""
    return run_label(read_run(None, reference))


def finished_runs(kind: str) -> list[LoggedRun]:
    return [run for run in list_runs() if run.finished and run.tag("kind") == kind]


@st.cache_resource(max_entries=4, show_spinner="Checking the models")
def _models_in_use(*keys: Any) -> list[dict[str, Any]]:
    return overview.models_in_use(Library())


def models_in_use() -> list[dict[str, Any]]:
    return _models_in_use(identity(), [(row["run_id"], row["aliases"]) for row in list_models()])


@st.cache_resource(max_entries=200, show_spinner=False)
def _changes(run_id: str, library: tuple[str, str, int], _run: LoggedRun) -> str:
    return changes_behind(Library(), _run)


def warn_if_out_of_date(*runs: LoggedRun) -> None:
    """Wherever a run's figures are shown."""
    for run in runs:
        if changes := _changes(run.id, identity(), run):
            whose = f"“{run_label(run)}” is out of date" if len(runs) > 1 else "Out of date"
            st.warning(show.plain(f"{whose}. {changes}"))


@st.cache_resource
def _jobs(path: str) -> list[Job]:
    return []


def jobs() -> list[Job]:
    """The library's jobs, the first one first. They go on when the browser is closed."""
    return _jobs(str(Library().path))


def minute() -> int:
    """A key for what is cached from a team's server, where others change it unseen."""
    return int(time.time() // 60)


@st.cache_resource(max_entries=500, show_spinner=False)
def _scope(run_id: str, _run: LoggedRun) -> dict[str, str]:
    return run_scope(_run)


def scope(run: LoggedRun) -> dict[str, str]:
    """Its scale, subset and bands. A finished run never changes."""
    return _scope(run.id, run) if run.finished else {}


def model_scales() -> dict[str, str]:
    """By `NAME/version`."""
    return {name: scope(run)["scale"] for run in list_runs() if run.finished and (name := run.tag("model_version"))}


def is_empty() -> bool:
    return not Library().exists or not view().snapshot.datasets()


def begin(title: str, needs_data: bool = True) -> None:
    """Start a page. On an empty library, say what to do first and end it."""
    st.title(title, anchor=False)
    if needs_data and is_empty():
        show.answer("This library is empty. Start by importing your spectra and lab values.")
        if access.may_write():
            show.link("curate", "Import files")
        if Library().exists:
            show.link("library", "Its earlier versions are all there, and can be brought back", tab="Versions")
        elif access.owns_machine():
            st.markdown("To look around first, make a library of simulated data in a terminal:")
            st.code("speclib demo\nspeclib app --library speclib-demo", language=None, width=420)
        raise show.PageEnded
