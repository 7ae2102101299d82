"""Adapting a model to a new season: import its scans, pick samples for the lab, add their values, update."""

import polars as pl
import streamlit as st

from speclib.app import actions, address, show, state
from speclib.app.forms.importing import INSTRUMENT_FILES, import_form
from speclib.registry.runs import LoggedRun
from speclib.wording import amount, counted, listed, with_unit
from speclib.workflows.browse.exploring.filters import Filter
from speclib.workflows.browse.exploring.view import View, count_samples, scans_of
from speclib.workflows.browse.results.wording import no_better_than_mean
from speclib.workflows.importing import import_files
from speclib.workflows.models import pick, recalibrate
from speclib.workflows.models.picking import MOST_PICKS
from speclib.workflows.models.updating import can_update
from speclib.workflows.predict import LoadedModel

SCANS, PICK, VALUES, UPDATE = "1. Scans", "2. Pick", "3. Lab values", "4. Update"
METHODS = {
    "The best that these samples allow": "auto",
    "Learn from the new values": "update",
    "Correct slope and bias": "slope-bias",
    "Match two instruments' scans of the same samples": "pds",
}


def _new_samples(view: View, model: LoadedModel, run: LoggedRun) -> Filter | None:
    """By default the dataset that came last, among those that the model has not learnt from."""
    scans = scans_of(view.select()).filter(quantity=model.quantity)
    datasets = [name for name in reversed(view.snapshot.datasets()) if name in scans["dataset"]]
    if not datasets:
        st.text("The library has no scans that this model can take. Import the new season's first.")
        return None
    new = next((name for name in datasets if name not in run.samples["dataset"]), datasets[0])
    with st.container(horizontal=True):
        chosen = Filter({"dataset": [address.one("The new scans are in", datasets, "campaign", new, pinned=True)]})
        for name in ("season", "cultivar", "instrument", "scale"):
            values = scans.filter(chosen.conditions())[name].drop_nulls().unique().sort().to_list()
            if len(values) > 1 and (
                some := address.several(name.capitalize(), values, name, follows=True, placeholder="All")
            ):
                chosen = chosen.having(name, *some)
    return chosen


def _pick(model: LoadedModel, chosen: Filter) -> None:
    expected = ", and what error to expect with each number of lab values" if can_update(model.model) else ""
    st.text(f"See which samples to send to the lab{expected}.")
    count = st.number_input("How many", 1, MOST_PICKS, 10, width=200)
    made = st.session_state.setdefault(f"picks {model.name} {chosen.sql()} {state.identity()}", {})
    actions.button("Pick them", lambda: made.update({count: pick(None, count, model.name, chosen.sql())}), "pick")
    if not (picks := made.get(count)):
        return
    show.answer(" ".join(picks.sentences()[: 1 + len(picks.expected_error)]), "picks")
    show.notes(*picks.notes)
    with st.container(horizontal=True):
        show.download("Download the lab sheet", picks.sheet, "lab-sheet.csv", type="primary")
        show.download("As a workbook", picks.sheet, "lab-sheet.xlsx")
    units = listed([with_unit(trait, unit) for trait, unit in picks.units.items()])
    show.notes(f"Fill in {units}, and upload the sheet in the next step.")
    show.table(picks.sheet, exact=True)


def _update(view: View, model: LoadedModel, chosen: Filter) -> None:
    rows = scans_of(view.select(chosen))
    measured = [pl.col(name).is_not_null() for name in model.units if name in rows.columns]
    count = count_samples(rows.filter(pl.any_horizontal(False, *measured)))
    st.text(f"{counted(count, 'sample')} of these {count_samples(rows):,} can teach it. It becomes a new version.")
    methods = [label for label, name in METHODS.items() if name != "update" or can_update(model.model)]
    method = METHODS[st.selectbox("How", methods, width=420)]

    def update() -> str:
        made = recalibrate(None, model.name, chosen.sql() or "", method)
        said = [f"{made['model_version']} is registered." if made["model_version"] else ""]
        doubts, helped = no_better_than_mean(made), True
        for target, scores in made["metrics"].items():
            if "rmse" in scores:
                errors = scores["rmse"], made["baselines"][target]["uncorrected"]["rmse"]
                after, before = (amount(error, model.units[target]) for error in errors)
                helped &= errors[0] < errors[1]
                said.append(
                    f"On these samples, each held out, its error in {target} is {after}, against {before} before."
                )
        address.go_to(model=made["model_version"] or model.name, tab="Check and promote")
        outcome = " ".join([*said, *doubts, *made["notes"]])
        return outcome if helped and not doubts else actions.Caution(outcome)

    actions.button(f"Update {model.name}", update, "update", lambda: (model.name, chosen, count), disabled=not count)


def new_season(model: LoadedModel, run: LoggedRun) -> None:
    st.text("A few lab values adapt the model to a new season, cultivar or instrument.")
    step, view = address.switch("Step", [SCANS, PICK, VALUES, UPDATE], "step"), state.view()
    if step == SCANS:
        import_form(import_files, INSTRUMENT_FILES)
    elif chosen := _new_samples(view, model, run):
        if step == PICK:
            _pick(model, chosen)
        elif step == VALUES:
            import_form(import_files, "The filled lab sheet", chosen.values["dataset"][0], model.units)
        else:
            _update(view, model, chosen)
