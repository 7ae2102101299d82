"""A model: its predictions, its life from season to season, and its card."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from speclib.app import access, address, show, state
from speclib.app.forms import exchanging, predicting, promoting, season
from speclib.experiments.answers import claims, short_claim
from speclib.library import Library
from speclib.registry.runs import read_run
from speclib.registry.store import Store
from speclib.registry.versions import CHAMPION, find_version
from speclib.wording import amount, counted
from speclib.workflows import models
from speclib.workflows.browse.results.wording import describe_model, run_label
from speclib.workflows.models.cards import card_of, card_text
from speclib.workflows.predict import LoadedModel, load_model


def card_tab(model: LoadedModel, card: dict[str, Any]) -> None:
    data, domain = card["data"], card["domain"]
    span = domain["wavelengths"]
    needs = f"{card['quantity']} from {span[0]:g} to {span[1]:g} nm" if span else "a season's satellite series"
    named = {
        "Learnt from": f"{counted(data['n_samples'], 'sample')} of {', '.join(data['datasets'])}",
        "Tested on": "; ".join(claim["claim"] for claim in claims(card)),
        "Needs": ", ".join([needs, *card["fields"]]),
    }
    named |= {f"Valid for {name}": ", ".join(domain[name]) for name in ("instrument", "scale", "presentation")}
    for target, (low, high) in domain["ranges"].items():
        named[f"Has seen {show.words(target)}"] = f"from {amount(low)} to {amount(high, card['units'][target])}"
    if source := card["source"]:
        named["Learnt from"] = f"its authors' data: {source['citation'] or source['file']}"
    show.facts(named)
    for target, unit in card["units"].items():
        rows = [
            {"trait": target, "tested on": short_claim(claim)} | claim["metrics"][target]
            for claim in claims(card)
            if target in claim["metrics"]
        ]
        if rows:
            show.table(rows, show.error_units(unit))
    with st.expander("The whole card"):
        st.code(show.reworded(card_text(card)), language=None, wrap_lines=True)
    exchanging.export_model(model)


@st.cache_resource(max_entries=4, show_spinner="Loading the model")
def loaded(name: str, *keys: Any) -> tuple[LoadedModel, dict[str, Any]]:
    model = load_model(name)
    return model, card_of(model)


def offer_import() -> None:
    if access.may_write():
        with st.expander("Bring in a model that was fitted elsewhere"):
            exchanging.import_model()


state.begin("Models", needs_data=not Library().exists)
versions = sorted(models.list_models(), key=lambda row: (CHAMPION in row["aliases"], row["started"]), reverse=True)
if not versions:
    show.answer("There is no model yet. Start a study and give its model a name, and it can predict new samples here.")
    if access.may_write():
        show.link("curate", "Start a study", tab="Studies")
    offer_import()
    raise show.PageEnded

lead, by_name = st.container(), {row["model"]: row for row in versions}
address.respell("model", by_name, lambda reference: str(find_version(Store(None), reference)))
with st.container(horizontal=True, vertical_alignment="bottom"):
    row = by_name[address.one("Model", list(by_name), "model", pinned=True, width=360)]
    if CHAMPION in row["aliases"]:
        st.badge("champion")
run = read_run(None, row["run_id"])
# A check that a model passes widens what it is valid for, without a new version of anything.
checks = sorted(path.name for path in run.file("model").glob("checked/*")) if run.store.is_own else state.minute()
model, card = loaded(row["model"], state.identity(), row["run_id"], row["aliases"], checks)
with lead:
    show.answer(show.reworded(card["verdict"]) if card["source"] else describe_model(run.summary))
    state.warn_if_out_of_date(run)
TABS: dict[str, Callable[[LoadedModel], None]] = {"Predict": predicting.predict}
if access.may_write():
    if model.model.series is None:
        TABS["New season"] = partial(season.new_season, run=run)
    TABS["Check and promote"] = promoting.check_and_promote
TABS["Card and export"] = partial(card_tab, card=card)
with show.explained():
    TABS[address.tabs(list(TABS))](model)
if run.summary["metrics"]:
    show.link("runs", "See the study behind it", run=run_label(run))
offer_import()
