"""The app in Chromium, against one `speclib app` on a copy of the demo."""

import json
import re
import shutil
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import polars as pl
import pytest
from playwright.sync_api import expect

import speclib
from tests.app.conftest import PATIENCE_MS

ODD_NAME = "**a** <img src=/x.png> ![b](/y.png) :smile: :red[c] $d$ -> -- www.e.example"


@pytest.fixture(scope="module")
def served(demo, tmp_path_factory):
    """The library and its address."""
    library = speclib.Library(shutil.copytree(demo.path, tmp_path_factory.mktemp("served") / "library"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "speclib", "app", "--port", str(port), "--library", library.path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield library, json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="module")
def context(chromium, served):
    context = chromium.new_context(base_url=served[1], viewport={"width": 1400, "height": 1400})
    assert context.request.get("/").status == 403
    assert context.request.get(served[1]).ok
    return context


@pytest.fixture
def page(context, served):
    """A page that must ask nothing of any other host, not even in vain."""
    page, asked, complaints = context.new_page(), [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    assert not page.get_by_test_id("stException").count()
    page.close()
    assert not [
        url
        for url in asked
        if not url.startswith((served[1].partition("?")[0], "data:", "blob:")) or url.endswith(("x.png", "y.png"))
    ]
    assert not [text for text in complaints if "Content Security Policy" in text]


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()
    page.keyboard.press("Escape")


def test_filter_spectra_and_send_the_view(page):
    page.goto("/library?dataset=simulated-vineyard")
    expect(page.get_by_text("400 samples with 1,200 scans")).to_be_visible()
    choose(page, "Cultivar", "Syrah")
    expect(page.get_by_text("100 samples with 300 scans")).to_be_visible()
    assert "cultivar=Syrah" in page.url
    page.reload()
    expect(page.get_by_text("100 samples with 300 scans")).to_be_visible()
    expect(page.locator(".mark-line.role-mark path")).to_have_count(2)
    page.get_by_role("tab", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download .csv").click()
    assert pl.read_csv(download.value.path())["cultivar"].to_list() == ["Syrah"] * 300


def test_compare_two_runs(page):
    page.goto("/runs")
    choose(page, "Choose a run", "six bands")
    expect(page.get_by_text("The bands that it uses")).to_be_visible()
    choose(page, "Choose a run", "simulated leaf nitrogen")
    expect(page.get_by_text(re.compile("tested alike.*simulated leaf nitrogen.* is clearly better"))).to_be_visible()


def test_run_a_transfer(page, served):
    page.goto("/transfer?" + urlencode({"trait": "nitrogen", "source": "Syrah", "origin": "By hand", "nm": "550, 720"}))
    page.get_by_text("New test", exact=True).click()
    page.get_by_role("button", name="Run the test").click()
    expect(page.get_by_text(re.compile("Predicting nitrogen for another cultivar: in . of 3 pairs"))).to_be_visible()
    expect(page.get_by_text("Share of draws").first).to_be_visible()
    assert speclib.read_run(served[0], "latest").summary["pairs"][0]["bands"] == [550, 720]


def test_predict_from_an_upload(page, served):
    path = served[0].path / "simulated-files" / "simulated-new-leaves.csv"
    page.goto("/models?model=simulated-leaf-n/1")
    page.locator("input[type=file][multiple]").set_input_files(path)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download predictions").click()
    table = pl.read_csv(download.value.path())
    expected = speclib.load_model("simulated-leaf-n", served[0]).predict(path)
    assert table["prediction"].to_list() == pytest.approx(expected["prediction"].to_list())
    assert table["status"].to_list() == expected["status"].to_list()


def test_back_returns_to_the_model_that_was_left(page):
    page.goto("/models")
    choose(page, "Model", "simulated-leaf-n/1")
    expect(page).to_have_url(re.compile("model=simulated"))
    page.get_by_text("See the study behind it").click()
    expect(page.get_by_text("Against simpler ways")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("combobox", name="Model")).to_have_value("simulated-leaf-n/1")
    expect(page).to_have_url(re.compile("model=simulated"))


def test_a_double_click_undoes_once(page, served):
    version = served[0].edit({"stage": "harvest"}, sample="Syrah-01-2025-bloom").version
    page.goto("/library?tab=Versions")
    page.get_by_role("button", name=f"Undo version {version}").click()
    served[0].edit({"stage": "harvest"}, sample="Syrah-02-2025-bloom")
    page.get_by_role("button", name="Undo it").dblclick(delay=60)
    expect(page.get_by_text(f"Version {version + 2} has undone this")).to_be_visible()
    assert [step.undoes for step in served[0].log()[version:]] == [None, version]


def test_on_a_phone_the_menu_closes(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/")
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_role("link", name="Library").click()
    expect(page.get_by_text("ready for use")).to_be_visible()
    expect(page.get_by_role("link", name="Satellite", include_hidden=True)).not_to_be_in_viewport()


def test_a_link_between_pages_keeps_its_run(page):
    page.goto("/satellite")
    page.get_by_text("See the whole study").click()
    expect(page.get_by_text("Against simpler ways")).to_be_visible()
    assert "/runs?run=blocks" in page.url


def test_names_show_as_typed(page, served):
    served[0].edit({"treatment": ODD_NAME}, sample="Syrah-01-2025-bloom")
    page.goto("/library?tab=Samples&sample=Syrah-01-2025-bloom")
    facts = page.get_by_test_id("stMarkdownContainer").filter(has_text="treatment:")
    expect(facts).to_have_count(2)  # Among the sample's fields, and in its history.
    assert all(ODD_NAME in text.replace("\u2060", "") for text in facts.all_inner_texts())
    assert not facts.locator("a, img").count()


def test_a_foreign_host_is_refused(page, served):
    page.goto("/")
    for host, status in (("localhost", 200), ("other.example", 403)):
        connection = HTTPConnection(urlsplit(served[1]).netloc)
        connection.request("GET", "/_stcore/health", headers={"Host": host})
        assert connection.getresponse().status == status
        connection.close()
