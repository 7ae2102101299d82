"""Starting a study or a transfer test. Each form offers only what its samples allow."""

from typing import Any

import polars as pl
import streamlit as st

from speclib.app import actions, address, background, filters, show, state
from speclib.app.controls import LABELS
from speclib.experiments.study import read_study, recipes
from speclib.models.catalogue import FAMILIES
from speclib.preprocessing.sensors import SENSORS
from speclib.selection.catalogue import SELECTORS
from speclib.wording import counted, listed
from speclib.workflows.browse.exploring.parcels import parcel_rows
from speclib.workflows.browse.exploring.view import View, count_samples, scans_of
from speclib.workflows.browse.results.wording import run_label

PLAIN, LIKE_THESE, NOTHING, OTHERS = "plain study", "Other plants like these", "nothing", "all others"
NEVER_POOLED = ("quantity", "scale", "presentation")
USUAL_POPULATIONS = ("cultivar", "species", "season", "scale", "dataset")
ORIGINS = ["A selector", "A run", "A sensor", "By hand"]
MOST_BANDS = 100


def _run_name() -> str:
    return st.text_input("Name of the run", placeholder="To find it again", max_chars=100).strip()


def _filters_to_choose(fields: list[str], by: str | None) -> dict[str, Any]:
    way = address.switch("Wavelengths", ["All", "A few filters", "As few as will do"], "filters")
    if way == "All":
        return {}
    options: dict[str, Any] = {"select": "auto"}
    if way == "A few filters":
        options["bands"] = address.whole_number(LABELS["bands"], "bands", 6, MOST_BANDS)
    options["width"] = _width()
    if fields and not by:
        across = address.one(LABELS["across"], [NOTHING, *fields], "across", follows=True)
        options["across"] = None if across == NOTHING else across
    return options


def _width() -> float | None:
    return st.number_input(LABELS["width"], 1.0, 500.0, None, 1.0, "%g", placeholder="Usually 10")


def new_study(view: View) -> None:
    chosen = filters.sidebar(view, title="Samples for the study")
    met = view.select(chosen)
    scans, parcels = scans_of(met), met.filter(pl.col("_sample").is_in(parcel_rows(view)["_sample"].implode()))
    possible = [name for name in recipes() if len(parcels if read_study(name).series is not None else scans)]
    recipe = address.one("Recipe", [PLAIN, *possible], "recipe", width=420)
    study = read_study(None if recipe == PLAIN else recipe)
    show.notes(study.description or "Finds a good model by itself, and tests it beside PLS and plain guesses.")
    rows = parcels if study.series is not None else pl.concat([scans, parcels])
    traits = [name for name in view.traits if rows[name].count()]
    labels = [name for name in ("cultivar", "species", "treatment") if name in view.dividers(rows)]
    with st.container(horizontal=True):
        usual = [name for name in study.targets if name in traits] or traits[:1]
        targets = st.multiselect(LABELS["target"], traits + labels, usual, key=f"targets_{recipe}")
        rows = rows.filter(pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in targets)))
        # A new scale can be tested where the rows mix scales. Any other field must vary within the one chosen.
        mixed = [name for name in NEVER_POOLED[1:] if name in view.populations(rows)]
        tested = st.query_params.get("hold_out") if "hold_out" not in st.session_state else st.session_state.hold_out
        apart = [name for name in NEVER_POOLED if name not in study.by and tested != f"A new {name}"]
        chosen = filters.one_of_each(chosen, rows, apart)
        rows = rows.filter(True, *chosen.conditions())
        fields = [name for name in view.populations(rows) if name not in targets]
        claims = {f"A new {show.words(name)}": name for name in (*fields, *mixed)}
        hold_out = claims.get(address.one(LABELS["hold-out"], [LIKE_THESE, *claims], "hold_out", follows=True))
    options: dict[str, Any] = {"target": targets, "where": chosen.sql(), "hold_out": hold_out}
    if recipe == PLAIN and len(scans_of(rows)):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = address.one(LABELS["model"], ["auto", "pls"], "model")
            others = [name for name in fields if name != hold_out]
            by = address.one(LABELS["by"], [NOTHING, *others], "by", follows=True) if others else NOTHING
            options |= {"model": model, "by": None if by == NOTHING else by}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            options |= _filters_to_choose(others, options["by"])
    with st.container(horizontal=True):
        usual_name = listed([show.words(target) for target in targets]) if recipe == PLAIN else recipe
        options["name"] = _run_name() or usual_name
        register = st.text_input(LABELS["register"], placeholder="Such as leaf-n, to predict with it later")
    options |= {"study": None if recipe == PLAIN else recipe, "register": register.strip() or None}

    def start() -> str:
        return f"{background.title(background.start('run', **options))} has started."

    count = count_samples(rows)
    actions.button(f"Start on {counted(count, 'sample')}", start, "study", lambda: count, disabled=not count)


def _bands_to_test() -> dict[str, Any] | None:
    origin = address.switch(LABELS["select"], ORIGINS, "origin")
    if origin == "A selector":
        name = address.one(
            "Selector", [name for name in SELECTORS if name not in ("fixed", "n-covsel")], "select", "auto"
        )
        bands = address.whole_number(LABELS["bands"], "bands", 10, MOST_BANDS)
        return {"select": name, "bands": bands, "width": _width() if name == "auto" else None}
    if origin == "A sensor":
        return {"select": f"sensor:{address.one('Sensor', list(SENSORS), 'sensor')}"}
    if origin == "By hand":
        typed = address.text("Wavelengths in nm", "nm", placeholder="550, 670, 720, 800")
        return {"select": typed} if typed.strip() else None
    runs = {run_label(run): run for run in state.finished_runs("study") if 0 < len(run.summary["bands"]) <= MOST_BANDS}
    if not runs:
        show.notes("No run has selected bands yet.")
        return None
    return {"select": f"run:{runs[address.one('Run', list(runs), 'bands_of', pinned=True)].id}"}


def new_transfer_test(view: View) -> None:
    chosen = filters.sidebar(view, title="Samples for a new test")
    scans = scans_of(view.select(chosen))
    traits = [name for name in view.traits if scans[name].count() and view.populations(scans.drop_nulls(name))]
    if not traits:
        st.text("A test needs lab values of two cultivars, seasons or the like. Import some, or widen the filters.")
        return
    with st.container(horizontal=True):
        target = address.one("Trait", traits, "trait", follows=True)
        scans = scans.drop_nulls(target)
        fields = view.populations(scans)
        usual = [name for name in USUAL_POPULATIONS if name in fields]
        by = address.several("Across", list(dict.fromkeys(usual + fields)), "by", usual[:1], follows=True)
        chosen = filters.one_of_each(chosen, scans, [name for name in NEVER_POOLED if name not in by])
    scans = scans.filter(True, *chosen.conditions())
    values = (
        scans.select(pl.concat_str(by, separator=", ")).to_series().drop_nulls().unique().sort().to_list() if by else []
    )
    if by and len(values) < 2:
        show.notes(f"These scans are all of one {' and '.join(by)}, so there is nothing to transfer to.")
    with st.container(horizontal=True):
        source = address.several(LABELS["source"], [OTHERS, *values], "source", follows=True, placeholder="Each")
        to = address.several(LABELS["to"], values, "to", follows=True, placeholder="Each")
    with st.container(horizontal=True):
        learners = [name for name, family in FAMILIES.items() if family.regressor and not family.joint]
        models = address.several("Refit with", learners, "model", placeholder="pls")
        beside = [name for name in view.populations(scans) if name not in by]
        covariates = address.several(LABELS["covariate"], beside, "covariate", follows=True, placeholder="Nothing")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bands = _bands_to_test()
    options = {"target": target, "by": by, "where": chosen.sql(), "source": source, "to": to, **(bands or {})}
    options |= {"model": models, "covariate": covariates}
    options["name"] = _run_name() or f"{show.words(target)} across {' and '.join(by)}"

    def start() -> None:
        st.session_state.awaited = background.start("transfer", **options)

    actions.button("Run the test", start, "transfer", disabled=len(values) < 2 or not bands)
