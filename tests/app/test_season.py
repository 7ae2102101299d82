"""The tutorial's second season, from its scans to a new champion, without a terminal."""

import polars as pl

import speclib
from speclib.workflows.demo import field_work
from tests.app.reading import labels, press, said, unescaped, widget

PATTERN = "{cultivar}_{plant_id}_{replicate}"


def test_from_new_scans_to_a_new_champion(open_page, tmp_path):
    field_work.write(tmp_path)
    files, library = tmp_path / "field-work", speclib.Library(tmp_path / "library")
    first = [files / "scans-2025", files / "lab-2025.csv"]
    speclib.import_files(library, first, "2025", pattern=PATTERN, traits={"N": "nitrogen:%"})
    library.edit({"nitrogen": 3.18}, sample="Grenache_25")
    speclib.run(library, target="nitrogen", register="leaf-n", jobs=1)
    speclib.promote(library, "leaf-n")
    scans = [(path.name, path.read_bytes(), "text/plain") for path in (files / "scans-2026").iterdir()]

    app = open_page(library, "models", **{"limits.nitrogen": "low < 2.5 < high"})
    app.file_uploader[0].set_value(scans).run()
    widget(app.text_input, "Fields in file names").input(PATTERN).run()
    assert "Of 60 predictions" in said(app)
    assert set(app.dataframe[0].value["class"]) == {"low", "high", "cannot tell"}

    app = open_page(library, "models", tab="New season")
    app.file_uploader[0].set_value(scans).run()
    widget(app.text_input, "Fields in file names").input(PATTERN)
    app.selectbox(key="into").options.append("2026")  # AppTest cannot type a new option.
    app.selectbox(key="into").set_value("2026")
    press(app, "Import")

    app = press(open_page(library, "models", tab="New season", step="2. Pick"), "Pick them")
    assert "Expected error in nitrogen" in said(app)
    picked = app.dataframe[0].value["sample_id"].to_list()
    lab = pl.read_csv(files / "lab-2026.csv").filter(pl.col("Sample").is_in(picked))
    sheet = lab.select(sample_id="Sample", dataset=pl.lit("2026"), nitrogen="N")
    assert len(sheet) == 10
    assert "dataset" not in app.dataframe[0].value

    app = open_page(library, "models", tab="New season", step="3. Lab values")
    app.file_uploader[0].upload("lab-sheet.csv", sheet.write_csv().encode()).run()
    press(app, "Import")
    assert library.samples("dataset = '2026'")["nitrogen"].count() == 10
    assert "given_dataset" not in library.samples().columns
    library.edit({"nitrogen": 3.2}, sample="Grenache_25")

    app = press(open_page(library, "models", tab="New season", step="4. Update"), "Update leaf-n/1")
    assert "leaf-n/2 is registered" in unescaped(app.success[0].value)
    assert app.selectbox(key="model").value == "leaf-n/2"
    assert "It builds on leaf-n/1, whose data changed after that ran: nitrogen corrected" in said(app)
    assert "Since it ran" not in said(app)
    app = open_page(library, "models", model="leaf-n@champion", tab="Check and promote")
    assert not any("Go back" in button.label for button in app.button)
    app = open_page(library, "models", model="leaf-n/2", tab="Card and export")
    assert "Its coefficients" not in widget(app.selectbox, "As").options
    assert "samples where dataset is 2026" in speclib.read_run(library, "leaf-n/2").summary["claim"]
    app = open_page(library, "models", model="leaf-n/2", tab="Check and promote")
    assert "on the 10 samples that adapted leaf-n/1" in said(app)
    assert "leaf-n/2 is now the champion" in said(press(app, "Compare"))
    assert widget(app.button, "Go back")
    speclib.import_files(library, files / "lab-2026.csv", "2026", traits={"N": "nitrogen:%"})
    assert "50 new samples" in said(press(app, "Check it"))
    assert not open_page(library, "runs").error


def test_a_published_model_comes_in_and_shows_on_every_page(open_page, real_data, tmp_path):
    library, published = speclib.Library(tmp_path / "library"), real_data / "models" / "sqrt-lma-coefficients.csv"
    speclib.import_files(library, next(real_data.glob("tables/labs/crops.*")), "crops", traits={"LMA": "lma:g/m2"})
    app = open_page(library, "models")
    app.file_uploader[0].upload(published.name, published.read_bytes()).run()
    widget(app.text_input, "Keep the model as").input("published")
    widget(app.text_input, "Predict").input("lma:g/m2")
    widget(app.selectbox, "It was fitted to").select("sqrt")
    assert "speclib" not in said(press(app, "Register it"))
    assert "published/1 is registered" in said(app)
    for checked in (False, True):
        if checked:
            press(open_page(library, "models", tab="Check and promote"), "Check it")
        tabs = [("models", {"tab": tab}) for tab in ("New season", "Card and export")]
        runs = [("runs", {"run": label}) for label in labels(library).values()]
        for page, query in [("overview", {}), ("transfer", {}), *tabs, *runs]:
            assert not open_page(library, page, **query).error


def test_an_update_that_the_mean_matches_is_not_green(open_page, own_demo, monkeypatch):
    scores = {"nitrogen": {"rmse": 0.75, "r2": -0.5}}
    made = {"model_version": None, "metrics": scores, "baselines": {"nitrogen": {"uncorrected": {"rmse": 2.9}}}}
    monkeypatch.setattr("speclib.app.forms.season.recalibrate", lambda *_: made | {"n_samples": 8, "notes": []})
    app = open_page(own_demo, "models", tab="New season", step="4. Update", campaign="simulated-vineyard")
    press(app, "Update")
    assert not app.success
    assert "does as well" in app.warning[0].value
