"""Parcels as Sentinel-2 saw them, and the dates and bands that studies chose."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from speclib.app import access, address, background, filters, show, state
from speclib.app.forms import images
from speclib.app.forms.importing import import_form
from speclib.charts.groups import course
from speclib.charts.parcels import dates_and_bands, parcel_map
from speclib.experiments.answers import describe_scores
from speclib.wording import counted
from speclib.workflows.browse.exploring import parcels
from speclib.workflows.browse.exploring.grouping import group_rows
from speclib.workflows.browse.exploring.traits import means_over_time
from speclib.workflows.browse.exploring.view import View
from speclib.workflows.browse.results.wording import run_label
from speclib.workflows.series import import_series

MOST_SINGLE = 7
MEASURES = "NDVI and GNDVI follow green leaf area, NDRE chlorophyll, and NDMI water."


def season(view: View, datasets: list[str], lead: DeltaGenerator) -> str:
    """Returns the dataset that it shows."""
    with st.container(horizontal=True):
        dataset = address.one("Dataset", datasets, "parcels", pinned=True)
        rows, measures = parcels.parcel_rows(view, dataset), parcels.measures(view, dataset) or ["NDVI"]
        measure = address.one("Index or band", measures, "measure", follows=True, help=MEASURES)
        grouped = group_rows(view, rows, filters.colour_by(view, rows, [*view.traits, "cultivar"]))
        ids = rows["sample_id"].to_list()
        single = address.several(
            "Single parcels", ids, "parcel", follows=True, max_selections=MOST_SINGLE, placeholder="None"
        )
    values = parcels.parcel_values(view, grouped, measure).filter("clear")
    with lead:
        seen = "not yet seen under a clear sky"
        if len(values):
            first, last = (f"{day.day} {day:%B %Y}" for day in values["date"].sort().gather([0, -1]))
            seen = f"seen on {counted(values['date'].n_unique(), 'day')} from {first} to {last}"
        show.answer(f"{counted(len(rows), 'parcel')}, {seen}.")
    if single:
        grouped = group_rows(view, rows.filter(rows["sample_id"].is_in(single)), "sample_id")
    corners, values = parcels.parcel_corners(view, grouped), parcels.parcel_values(view, grouped, measure)
    left, right = st.columns([2, 3], gap="large") if len(corners) else (st.container(), st.container())
    with left:
        if drawn := corners["sample_id"].n_unique():
            show.chart(parcel_map(corners, grouped.colours, grouped.title))
            part = f"{drawn:,} of the {len(grouped.rows):,} parcels are drawn." if drawn < len(grouped.rows) else ""
            show.notes("North is up. Scroll to zoom, drag to move, or choose single parcels to go to them.", part)
        else:
            show.notes("There is no map, because these parcels have neither outlines nor a latitude and longitude.")
    with right:
        if len(clear := values.filter("clear")):
            title = measure if measure in parcels.INDICES else f"{measure} reflectance (fraction)"
            show.chart(course(means_over_time(clear), title, grouped.colours, grouped.title))
            cloudy = len(values) - len(clear)
            show.notes(
                "" if single else "Means of the parcels on each day, with one standard deviation.",
                f"Left out as cloud or snow, as in a study: {counted(cloudy, 'observation')}." if cloudy else "",
            )
    return dataset


def studies(dataset: str) -> None:
    show.heading("Which dates and bands matter")
    runs = {
        run_label(run): run
        for run in state.finished_runs("study")
        if run.tag("series") and dataset in run.samples["dataset"]
    }
    label = address.one("Study", list(runs), "study", follows=True, pinned=True, width=420) if runs else None
    if label is None:
        st.text("No study has been run on these parcels yet. The recipe series-ncovsel finds the dates and bands.")
        if access.may_write():
            show.link("curate", "Start it", tab="Studies", recipe="series-ncovsel", dataset=dataset)
        return
    state.warn_if_out_of_date(runs[label])
    summary, kept = runs[label].summary, parcels.chosen_features(runs[label])
    uses = f"It uses {counted(kept['band'].n_unique(), 'band')} on {counted(kept['day'].n_unique(), 'date')}."
    st.text(" ".join([*(describe_scores(summary, target) for target in summary["metrics"]), uses]))
    show.chart(dates_and_bands(kept))
    show.link("runs", "See the whole study", run=label)


state.begin("Satellite", needs_data=not access.may_write())
datasets = [] if state.is_empty() else parcels.parcel_rows(state.view())["dataset"].unique().sort().to_list()
lead = st.container()
if access.may_write():
    with st.expander("Add series", expanded=not datasets), show.explained():
        ways = ["A table", "Scenes in a folder"]
        if access.owns_machine() and st.segmented_control("From", ways, default=ways[0], required=True) == ways[1]:
            images.extract_series()
        else:
            import_form(import_series, "Tables of Sentinel-2 bands by parcel and date")
background.follow("extract_series", ended=1)
if datasets:
    studies(season(state.view(), datasets, lead))
else:
    with lead:
        show.answer("There are no satellite series in this library yet.")
