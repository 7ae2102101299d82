import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import speclib
from speclib import InputError
from speclib.cli.main import app
from speclib.features import Features
from speclib.preprocessing.chain import Pretreatment
from speclib.registry import Store
from speclib.registry.inference.recalibration import fit_line
from speclib.workflows import models
from speclib.workflows.report import write_report
from speclib.workflows.reproduce import reproduce
from tests.registry.leaves import NM, add, coverage, leaves, on_another_instrument, rmse


def command(library, *arguments):
    done = CliRunner().invoke(
        app, ["models", *map(str, arguments), "--library", str(library.path)], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def test_the_list_and_the_card(trained):
    assert [(row["model"], row["n_samples"]) for row in command(trained, "list", "--json")] == [("leaf-n/1", 120)]
    card = command(trained, "card", "leaf-n", "--json")
    assert card["domain"]["instrument"] == ["bench"] and card["domain"]["wavelengths"] == [400, 2400]
    assert card["metrics"]["nitrogen"]["rmse"] < card["baselines"]["nitrogen"]["mean"]["rmse"] / 3
    assert "unseen plants" in command(trained, "card", "leaf-n") and "leaf-n/1" in command(trained, "list")


def test_a_check_scores_only_what_the_model_has_not_seen(library, model):
    assert models.check_models(library, "leaf-n")["verdict"] == "no_new_samples"
    spectra, nitrogen = leaves(40, 1)
    add(library, "autumn", spectra, nitrogen, season="2025")
    add(library, "copies", leaves(120, 0)[0].take(slice(10)), np.full(10, 5.0))
    found = command(library, "check", "leaf-n", "--json")
    assert (found["n_samples"], found["verdict"], found["out_of_date"]) == (40, "holds", [])
    assert found["metrics"]["nitrogen"]["rmse"] == pytest.approx(
        rmse(model.predict(spectra)["prediction"], nitrogen), 1e-4
    )
    assert "it holds" in command(library, "check")


def test_training_plants_are_seen_in_their_own_season_and_a_weaker_test_in_another(library):
    plants = [f"vine{i}" for i in range(30)]
    for seed, (dataset, season) in enumerate([("a", "2021"), ("b", "2021"), ("c", "2022")], 1):
        add(library, dataset, *leaves(30, seed), plant_id=plants, season=season)
    speclib.run(library, target="nitrogen", model="pls", where="dataset = 'a'", register="vines", jobs=1)
    found = models.check_models(library, "vines", "plant_id IS NOT NULL")
    assert found["n_samples"] == 30 and "another season" in found["notes"][-1]


def test_a_passed_check_makes_an_instrument_valid_and_a_failed_one_does_not(library):
    add(library, "twin", *leaves(40, 1), instrument="twin")
    spectra, nitrogen = leaves(40, 2)
    add(library, "other", spectra, nitrogen + 1, instrument="other")

    def ok(dataset):
        return (speclib.load_model("leaf-n", library).predict(where=f"dataset = '{dataset}'")["status"] == "ok").mean()

    assert ok("twin") == 0
    found = models.check_models(library, "leaf-n")
    assert found["verdict"] == "degraded" and [scope["instrument"] for scope in found["now_valid_for"]] == [["twin"]]
    assert ok("twin") > 0.9 and ok("other") == 0 and ok("spring") > 0.9


def test_corrected_and_excluded_data_puts_only_its_own_models_out_of_date(library):
    add(library, "autumn", *leaves(30, 1))
    speclib.run(library, target="nitrogen", model="pls", where="dataset = 'autumn'", register="other", jobs=1)
    library.edit({"nitrogen:%": 3.9}, dataset="spring", sample="s3")
    library.edit({"season": "2023"}, dataset="spring", sample="s4")
    library.exclude("torn", dataset="spring", sample=["s5", "s6"])
    [stale] = models.check_models(library)["out_of_date"]
    changes = {change["change"]: change["samples"] for change in stale["changes"]}
    assert stale["models"] == ["leaf-n/1"]
    assert changes == {"excluded": ["s5", "s6"], "nitrogen corrected": ["s3"], "season corrected": ["s4"]}
    assert "Out of date: leaf-n/1" in command(library, "check", "other")
    for _ in range(3):
        library.undo()
    assert models.check_models(library, "other")["out_of_date"] == []


def test_only_a_better_challenger_is_promoted_and_it_can_be_rolled_back(library):
    def champion():
        return speclib.load_model("leaf-n@champion", library).name

    speclib.run(library, target="nitrogen", model="pls", select="1300,1650", register="leaf-n", jobs=1)
    assert models.promote(library, "leaf-n")["promoted"] and champion() == "leaf-n/2"
    with pytest.raises(InputError, match="0 measured samples are new to both"):
        models.promote(library, "leaf-n/1")
    add(library, "autumn", *leaves(40, 1))
    found = command(library, "promote", "leaf-n/1", "--json")
    assert (found["promoted"], found["n_samples"], champion()) == (True, 40, "leaf-n/1")
    assert "not promoted: it is clearly worse" in command(library, "promote", "leaf-n/2")
    assert speclib.load_model("leaf-n", library).name == "leaf-n/1"
    command(library, "promote", "leaf-n", "--rollback")
    assert champion() == "leaf-n/2"
    with pytest.raises(InputError, match="no earlier champion"):
        models.roll_back(library, "leaf-n")
    assert models.promote(library, "leaf-n/1", force=True)["promoted"]


def test_a_line_is_recovered_and_an_unsure_slope_stays_one():
    predicted = np.linspace(1, 3, 15)
    assert fit_line(predicted, 0.8 * predicted + 1) == pytest.approx((0.8, 1))
    assert fit_line(predicted, predicted + 1 + np.resize([0.5, -0.5], 15))[0] == 1


@pytest.mark.parametrize("method", ["slope-bias", "pds"])
def test_recalibration_brings_a_model_to_another_instrument(library, model, method, tmp_path):
    spectra, nitrogen = leaves(15, 1) if method == "slope-bias" else (leaves(120, 0)[0].take(slice(15)), None)
    add(library, "field", on_another_instrument(spectra), nitrogen, instrument="field")
    found = command(library, "recalibrate", "leaf-n", "--where", "instrument = 'field'", "--json")
    assert (found["method"], found["model_version"], found["n_samples"]) == (method, "leaf-n/2", 15)
    (plain, nitrogen), new = leaves(300, 2), speclib.load_model("leaf-n/2", library)
    before, after = (m.predict(on_another_instrument(plain)) for m in (model, new))
    assert rmse(after["prediction"], nitrogen) < 1.2 * rmse(model.predict(plain)["prediction"], nitrogen)
    assert rmse(after["prediction"], nitrogen) < 0.8 * rmse(before["prediction"], nitrogen)
    assert (after["status"] == "ok").mean() > 0.9 and "ok" not in new.predict(plain)["status"]
    assert coverage(after, nitrogen) > 0.85
    assert models.check_models(library, "leaf-n/2")["n_samples"] == 0
    assert f"from leaf-n/1 by {method}" in command(library, "card", "leaf-n/2")
    assert "corrected by" in write_report(library, "leaf-n/2", tmp_path / "page.html").read_text(encoding="utf-8")
    terms = pl.read_csv(models.export_model(library, "leaf-n/2", tmp_path / "terms.csv"))["coefficient"].to_numpy()
    assert np.allclose(terms[0] + on_another_instrument(plain).values @ terms[1:], after["prediction"], atol=1e-4)


def test_the_same_ids_are_paired_unasked_only_if_their_lab_values_agree(library):
    spectra, nitrogen = leaves(120, 0)
    add(library, "same", on_another_instrument(spectra.take(slice(15))), nitrogen[:15], instrument="field")
    add(library, "namesakes", *leaves(15, 1), season="2025")
    for dataset, method in (("same", "pds"), ("namesakes", "slope-bias")):
        assert models.recalibrate(library, "leaf-n/1", f"dataset = '{dataset}'", register=False)["method"] == method


def test_a_recalibration_is_reproduced_without_becoming_a_version(library):
    spectra, nitrogen = leaves(15, 1)
    add(library, "field", on_another_instrument(spectra), nitrogen, instrument="field")
    run = models.recalibrate(library, "leaf-n", "instrument = 'field'")["run_id"]
    library.edit({"nitrogen:%": 3.9}, dataset="field", sample="s3")
    assert reproduce(library, run).identical
    today = reproduce(library, run, today=True)
    assert not today.identical and today.changes == [{"change": "nitrogen corrected", "n": 1, "samples": ["s3"]}]
    assert len(models.list_models(library)) == 2


def test_recalibration_says_what_it_lacks(library):
    add(library, "field", *leaves(3, 1), instrument="field")
    with pytest.raises(InputError, match=r"too few.*Slope and bias needs 5.*PDS needs 5"):
        models.recalibrate(library, "leaf-n", "instrument = 'field'")
    with pytest.raises(InputError, match="No scans"):
        models.recalibrate(library, "leaf-n", "instrument = 'none'")


@pytest.mark.parametrize(("pretreat", "applied"), [("sg1:50+standardise", "raw"), ("snv", "snv")])
def test_exported_coefficients_give_the_model_s_predictions(library, tmp_path, pretreat, applied):
    speclib.run(library, target="nitrogen", model="pls", pretreat=pretreat, register="linear", jobs=1)
    command(library, "export", "linear", "--out", tmp_path / "terms.csv")
    terms, spectra = pl.read_csv(tmp_path / "terms.csv"), leaves(5, 1)[0]
    values = Pretreatment(applied).fit_transform(Features.from_bands(spectra.values, NM)).values
    assert terms["wavelength"].to_list() == [None, *NM]
    by_hand = terms["coefficient"][0] + values @ terms["coefficient"][1:].to_numpy()
    assert np.allclose(by_hand, speclib.load_model("linear", library).predict(spectra)["prediction"], atol=1e-4)


def test_a_curved_model_has_no_coefficients_but_its_bundle_predicts_in_another_lab(library, tmp_path):
    speclib.run(library, target="nitrogen", model="svr", select="550,700,800", register="curved", jobs=1)
    with pytest.raises(InputError, match="not linear"):
        models.export_model(library, "curved", tmp_path / "terms.csv")
    bundle, spectra = models.export_model(library, "curved", tmp_path / "curved.zip"), leaves(5, 1)[0]
    elsewhere = speclib.load_model(bundle, tmp_path / "no library")
    assert elsewhere.predict(spectra).equals(speclib.load_model("curved", library).predict(spectra))


def test_a_version_whose_run_was_deleted_can_be_promoted(library):
    Store(library).client.delete_run(speclib.read_run(library, "leaf-n/1").id)
    assert speclib.promote(library, "leaf-n/1")["champion"] == "leaf-n/1"
