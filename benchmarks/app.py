"""What it costs to open the app's pages, and to change a filter on 100,000 spectra. All leaves are simulated.

A page's script is run whole, as a click runs it, by Streamlit's AppTest. Drawing in the browser is not timed.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import streamlit as st
from streamlit.testing.v1 import AppTest

import speclib
from benchmarks.commands import simulated_campaigns
from benchmarks.harness import Cost, Row, seconds
from speclib.app.server import ENTRY_SCRIPT
from speclib.library import Batch, Library
from speclib.spectra import Spectra

SCANS, BANDS = 1000, 274
CULTIVARS = ["Chardonnay", "Grenache", "Merlot", "Mourvèdre", "Riesling", "Syrah"]
VIEWS = {
    "group means": {},
    "single scans": {"show": "Single scans"},
    "pre-treated, by trait": {"pretreat": "snv+sg1", "colour": "nitrogen"},
    "with an SQL condition": {"where": "nitrogen > 1.5"},
    "PCA": {"tab": "PCA"},
    "traits": {"tab": "Traits"},
    "correlation": {"tab": "Correlation"},
    "samples": {"tab": "Samples"},
}
PAGES = {
    "Overview": ("overview", {}),
    "A sample": ("library", {"tab": "Samples", "sample": "s1"}),
    "A study": ("runs", {"run": "pls/1"}),
    "A transfer test": ("transfer", {}),
    "A model's predictions, before any file": ("models", {}),
    "Its card": ("models", {"tab": "Card and export"}),
    "Its new season": ("models", {"tab": "New season", "step": "4. Update"}),
    "Its check and promotion": ("models", {"tab": "Check and promote"}),
    "Findings": ("curate", {"tab": "Findings"}),
    "Corrections": ("curate", {"tab": "Corrections", "sample": "s1"}),
    "The form for a study": ("curate", {"tab": "Studies"}),
}


def simulated(number: int) -> Batch:
    rng = np.random.default_rng(number)
    nm = np.linspace(400, 1000, BANDS)
    values = (0.05 + 0.4 / (1 + np.exp((715 - nm) / 14))) * rng.uniform(0.9, 1.1, (SCANS, 1))
    scans = pl.DataFrame({"sample_id": [f"{number}-{row}" for row in range(SCANS)], "cultivar": "Syrah", "block": 3})
    lab_values = scans.select("sample_id", trait=pl.lit("nitrogen"), value=rng.uniform(1, 3, SCANS))
    spectra = Spectra(values + rng.normal(0, 0.002, values.shape), nm)
    return Batch(f"d{number}", scans=[(scans, spectra)], lab_values=lab_values)


def with_cultivars(number: int) -> Batch:
    """Every cultivar is in every file, which is the worst case for reading a sample of one."""
    batch = simulated(number)
    [(scans, spectra)] = batch.scans
    scans = scans.with_columns(cultivar=pl.Series(np.resize(CULTIVARS, len(scans))))
    return Batch(batch.dataset, scans=[(scans, spectra)], lab_values=batch.lab_values)


def opened(page: str, query: dict[str, str]) -> AppTest:
    app = AppTest.from_file(ENTRY_SCRIPT, default_timeout=600).switch_page(f"views/{page}.py")
    app.query_params.update(query)
    app.run()
    assert not app.exception and not app.error
    return app


def filter_change(query: dict[str, str]) -> float:
    """The median seconds of changes to filters that the page has not seen."""
    app, times = opened("library", query), []
    for count in range(1, len(CULTIVARS)):
        app.multiselect(key="cultivar").set_value(CULTIVARS[:count])
        times.append(seconds(app.run, repeats=1))
        assert not app.exception and not app.error
    return float(np.median(times))


def first_view(page: str, query: dict[str, str]) -> float:
    """With empty caches, as after a change to the library. The quicker of two, since the first may import."""
    return seconds(lambda: (st.cache_resource.clear(), opened(page, query)), repeats=2)


@contextmanager
def served() -> Iterator[Library]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, SPECLIB_LIBRARY=str(Path(folder, "library"))):
        yield Library()


def measure() -> Iterator[Cost | Row]:
    with served() as library:
        library.add(map(with_cultivars, range(100)))
        slowest = max(map(filter_change, VIEWS.values()))
    yield Cost(f"The app: a change of filter on 100,000 x 274, in the slowest of {len(VIEWS)} views", slowest)
    columns = []
    for campaigns in (1, 20):
        with served() as library:
            simulated_campaigns(library, campaigns)
            speclib.transfer(library, target="nitrogen", by="dataset", select="550,720,1510", random_sets=20)
            columns.append([first_view(*page) for page in PAGES.values()])
    for name, *times in zip(PAGES, *columns, strict=True):
        yield Row(("Page", "Seconds, 300 x 2,151", "Seconds, 3,150 x 2,151 in 21 campaigns"), name, times)
