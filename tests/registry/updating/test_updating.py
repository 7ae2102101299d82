"""A new season from a few lab values: pick, import, update."""

import shlex

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import speclib
from speclib import InputError
from speclib.cli.main import app
from speclib.workflows.browse.results.runs import held_out
from speclib.workflows.models import picking, recalibrating, updating
from tests.registry.leaves import add, coverage, leaves, on_another_instrument, rmse, write
from tests.registry.updating.new_season import NEW, measure


def test_ten_picks_bring_the_model_to_a_new_season_and_it_still_serves_the_old(library, tmp_path):
    spectra, nitrogen = leaves(150, 7)
    spectra, nitrogen = on_another_instrument(spectra), nitrogen + 0.6
    add(library, "new", spectra, season="2024")
    picks = speclib.pick(library, 10, "n", NEW, out=tmp_path / "sheet.csv")
    sheet = pl.read_csv(tmp_path / "sheet.csv")
    rows = [int(name[1:]) for name in sheet["sample_id"]]
    sheet.with_columns(nitrogen=nitrogen[rows]).write_csv(tmp_path / "filled.csv")
    speclib.import_files(library, tmp_path / "filled.csv", "new", traits={"nitrogen": "nitrogen:%"})
    found = speclib.recalibrate(library, "n", NEW)
    assert (found["method"], found["n_samples"], found["model_version"]) == ("update", 10, "n/2")
    old, new, rest = (
        speclib.load_model("n/1", library),
        speclib.load_model("n/2", library),
        np.delete(np.arange(150), rows),
    )
    for table in (new.predict(where=NEW), new.predict(write(tmp_path / "scans.csv", spectra))):
        error = rmse(table["prediction"][rest], nitrogen[rest])
        assert error < 0.17 and (table["status"] == "ok").mean() > 0.9 and coverage(table[rest], nitrogen[rest]) > 0.8
    assert rmse(old.predict(where=NEW)["prediction"], nitrogen) > 2 * error
    expected = picks.expected_error["nitrogen"]
    assert list(expected) == [0, 5, 10, 20, 40] and sorted(expected.values(), reverse=True) == list(expected.values())
    assert expected[10] == pytest.approx(error, rel=0.4)
    before, after = (model.predict(where="dataset = 'old1'") for model in (old, new))
    assert rmse(after["prediction"], before["prediction"].to_numpy()) < 0.03 and after["status"].equals(
        before["status"]
    )
    speclib.promote(library, "n/1")
    assert speclib.promote(library, "n/2")["reason"].startswith("it is better on the lab values of its update")
    assert speclib.reproduce(library, found["run_id"]).identical


def test_the_library_fades_where_the_new_campaign_follows_another_law(library):
    spectra, nitrogen = leaves(200, 7)
    nitrogen = 5 - nitrogen
    add(library, "new", spectra, season="2024")
    measure(library, list(range(50)), nitrogen)
    speclib.recalibrate(library, "n", NEW)
    table = speclib.load_model("n/2", library).predict(where=NEW)[50:]
    assert rmse(table["prediction"], nitrogen[50:]) < 0.15 and coverage(table, nitrogen[50:]) > 0.8


def test_lab_values_are_not_counted_twice_and_three_are_enough(library):
    spectra, nitrogen = leaves(30, 7)
    add(library, "new", spectra, season="2024")
    measure(library, [0, 1], nitrogen)
    with pytest.raises(InputError, match=r"needs lab values of 3 .* gives 2 for nitrogen"):
        speclib.recalibrate(library, "n", NEW)
    measure(library, [2], nitrogen)
    speclib.recalibrate(library, "n", NEW)
    with pytest.raises(InputError, match="update the version before it"):
        speclib.recalibrate(library, "n/2", NEW)
    measure(library, [3, 4, 5], nitrogen)
    assert speclib.recalibrate(library, "n/2", NEW)["n_samples"] == 3
    at_once = speclib.recalibrate(library, "n/1", NEW)["model_version"]
    stepwise, direct = (speclib.load_model(name, library).predict(where=NEW)["prediction"] for name in ("n/3", at_once))
    assert np.allclose(stepwise, direct, atol=1e-6)
    assert not set(speclib.pick(library, 24, "n/3", NEW).samples["sample_id"]) & {f"s{row}" for row in range(6)}


def test_the_card_gives_both_claims(seasons):
    card = speclib.model_card(seasons, "n")
    assert card["new_campaign"]["metrics"]["nitrogen"]["rmse"] > 1.5 * card["metrics"]["nitrogen"]["rmse"]
    assert set(card["domain"]["tested_steps"]["nitrogen"]) == {"campaign", "season"}


@pytest.mark.parametrize(
    ("method", "count", "slips"),
    [
        ("update", 6, {2: 3.0}),
        ("update", 10, {2: 0.1, 5: 0.1}),
        ("update", 30, {7: 3.0}),
        ("slope-bias", 20, {7: 1.9}),
        ("slope-bias", 12, {2: 3.0, 5: 3.0}),
    ],
)
def test_a_mistyped_lab_value_is_named_and_neither_learnt_from_nor_scored(library, method, count, slips):
    spectra, nitrogen = leaves(100, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(count)), nitrogen * [slips.get(row, 1) for row in range(100)])
    found = speclib.recalibrate(library, "n", NEW, method)
    for words in ("not learnt from", "Left out of the scores"):
        [note] = [note for note in found["notes"] if words in note]
        assert note.count('"s') == len(slips) and all(f'"s{row}"' in note for row in slips)
    table = speclib.load_model("n/2", library).predict(where=NEW)[count:]
    error = rmse(table["prediction"], nitrogen[count:])
    assert error < 0.15 and found["metrics"]["nitrogen"]["rmse"] < 0.2
    assert (table["status"] == "ok").mean() > 0.7 and (table["upper"] - table["lower"]).mean() < 0.8
    assert method != "update" or found["expected_error"]["nitrogen"] == pytest.approx(error, rel=0.5)
    assert "slope-bias" not in " ".join(found["notes"])
    drawn = held_out(speclib.read_run(library, "n/2"), "nitrogen")
    assert rmse(drawn["predicted"], drawn["observed"].to_numpy()) == pytest.approx(found["metrics"]["nitrogen"]["rmse"])
    assert speclib.model_card(library, "n/2")["recalibrations"][0]["n_left_out"] == len(slips)
    if method == "update":
        speclib.promote(library, "n/1")
        promotion = speclib.promote(library, "n/2")
        assert promotion["comparison"]["nitrogen"]["n"] == count - len(slips) and "slips" in promotion["notes"][0]


@pytest.mark.parametrize("method", ["update", "slope-bias"])
@pytest.mark.parametrize(("field", "count", "odd"), [("cultivar", 40, 4), ("cultivar", 12, 1), ("treatment", 40, 2)])
def test_a_cultivar_that_truly_differs_is_not_dropped_as_slips(library, method, field, count, odd):
    spectra, nitrogen = leaves(count, 7)
    is_odd = np.arange(count) < odd
    add(library, "new", spectra, nitrogen + 1.5 * is_odd, season="2024", **{field: np.where(is_odd, "B", "A")})
    with pytest.raises(InputError, match=f'lab values of {field} "B" are too far') as refusal:
        speclib.recalibrate(library, "n", NEW, method)
    assert str(refusal.value).count('for "s') == odd
    assert speclib.recalibrate(library, "n", f"{NEW} AND {field} = 'A'", method)["model_version"] == "n/2"


@pytest.mark.parametrize("method", ["update", "slope-bias"])
@pytest.mark.parametrize("every", [5, 10])
def test_intervals_hold_where_some_of_a_campaign_truly_lies_apart(library, method, every):
    spectra, nitrogen = leaves(240, 7)
    nitrogen[::every] += 1.2
    add(library, "new", spectra, season="2024")
    measure(library, list(range(40)), nitrogen)
    assert "Still scored" in " ".join(speclib.recalibrate(library, "n", NEW, method)["notes"])
    table = speclib.load_model("n/2", library).predict(where=NEW)[40:]
    assert coverage(table, nitrogen[40:]) > 0.85
    assert (table["upper"] - table["prediction"]).median() == pytest.approx(1.2, rel=0.25)


def test_an_update_after_slope_and_bias_widens_the_intervals_too(library):
    spectra, nitrogen = leaves(140, 7)
    nitrogen += np.resize([0.5, -0.5], 140)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(40)), nitrogen)
    speclib.recalibrate(library, "n", "dataset = 'old1'", "slope-bias")
    assert speclib.recalibrate(library, "n/2", NEW)["method"] == "update"
    assert coverage(speclib.load_model("n/3", library).predict(where=NEW)[40:], nitrogen[40:]) > 0.85


@pytest.mark.parametrize(
    ("shift", "odd"),
    [(0, {2: 1.4, 5: 1.4}), (2, {3: -2})],
    ids=["several, and not gross", "the model was right before"],
)
def test_errors_that_may_be_real_stay_in_the_score(library, shift, odd):
    spectra, nitrogen = leaves(12, 7)
    add(library, "new", spectra, nitrogen + shift + [odd.get(row, 0) for row in range(12)], season="2024")
    found = speclib.recalibrate(library, "n", NEW, "slope-bias", register=False)
    assert "Still scored" in " ".join(found["notes"]) and found["metrics"]["nitrogen"]["rmse"] > 0.5


@pytest.mark.parametrize("factor", [2.5, 0.2])
def test_a_campaign_on_another_scale_gets_honest_intervals_and_the_better_command(library, factor):
    spectra, nitrogen = leaves(100, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(6)), factor * nitrogen)
    notes = speclib.recalibrate(library, "n", NEW)["notes"]
    assert "another unit" in " ".join(notes)
    [command] = [note.partition("run: speclib ")[2] for note in notes if "slope-bias" in note]
    assert CliRunner().invoke(app, [*shlex.split(command), "--library", str(library.path)]).exit_code == 0
    updated, line = (speclib.load_model(name, library).predict(where=NEW)[6:] for name in ("n/2", "n/3"))
    truth = factor * nitrogen[6:]
    assert coverage(updated, truth) > 0.85 and rmse(line["prediction"], truth) < rmse(updated["prediction"], truth) / 2


@pytest.mark.parametrize(
    ("method", "count", "slips"),
    [
        ("update", 3, {1: 0.1}),
        ("update", 3, {0: 0.1, 2: 0.1}),
        ("update", 4, {2: 3.0}),
        ("update", 5, {0: 0.1, 3: 3.0}),
        ("slope-bias", 5, {3: 0.1}),
        ("slope-bias", 15, {3: 0.1}),
    ],
)
def test_a_slip_among_few_lab_values_is_refused_by_name(library, method, count, slips):
    spectra, nitrogen = leaves(20, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(count)), nitrogen * [slips.get(row, 1) for row in range(20)])
    with pytest.raises(InputError, match=r"typing slip.* If it is right.* speclib run") as refusal:
        speclib.recalibrate(library, "n", NEW, method)
    assert str(refusal.value).count('"s') == len(slips) and all(f'"s{row}"' in str(refusal.value) for row in slips)
    assert speclib.load_model("n@latest", library).name == "n/1"


@pytest.mark.parametrize(("method", "count"), [("update", 3), ("slope-bias", 5)])
@pytest.mark.parametrize(("factor", "offset"), [(2.5, 0), (0.3, 0), (1, 3)])
def test_a_shift_of_the_whole_campaign_is_no_slip(library, method, count, factor, offset):
    spectra, nitrogen = leaves(20, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(count)), factor * nitrogen + offset)
    found = speclib.recalibrate(library, "n", NEW, method, register=False)
    assert found["n_samples"] == count and "not learnt from" not in " ".join(found["notes"])


@pytest.mark.parametrize("most", [1000, 6])
def test_each_value_is_scored_as_by_a_model_that_was_updated_with_the_others(library, monkeypatch, most):
    """With more values than it conditions on, it takes every other one here."""
    monkeypatch.setattr(updating, "MOST_CONDITIONED", most)
    monkeypatch.setattr(updating, "OWN_FOLDS", 12)
    monkeypatch.setattr(updating, "FEWEST_FOR_OWN", 99)
    spectra, nitrogen = leaves(12, 7)
    add(library, "new", spectra, nitrogen + 0.4, season="2024")
    scored = speclib.read_run(library, speclib.recalibrate(library, "n/1", NEW)["run_id"]).predictions
    for row in (2, 5):
        others = [f"s{other}" for other in range(0, 12, 1 if most > 12 else 2) if other != row]
        version = speclib.recalibrate(library, "n/1", f"{NEW} AND sample_id IN {tuple(others)}")["model_version"]
        predicted = speclib.load_model(version, library).predict(where=NEW)["prediction"][row]
        assert scored.filter(sample_id=f"s{row}")["predicted"].item() == pytest.approx(predicted, abs=1e-6)


def test_of_many_scans_a_sample_is_enough_but_every_lab_value_counts(library, monkeypatch):
    monkeypatch.setattr(picking, "MOST_CANDIDATES", 40)
    monkeypatch.setattr(recalibrating, "MOST_UNMEASURED", 30)
    spectra, nitrogen = leaves(200, 7)
    add(library, "new", on_another_instrument(spectra), season="2024")
    measure(library, list(range(8)), nitrogen + 0.5)
    picks = speclib.pick(library, 5, "n", NEW)
    assert picks.n_candidates == 32 and "8 have lab values already" in " ".join(picks.notes)
    assert speclib.recalibrate(library, "n", NEW)["n_samples"] == 8
    table = speclib.load_model("n/2", library).predict(where=NEW)
    assert rmse(table["prediction"], nitrogen + 0.5) < 0.2 and (table["status"] == "ok").mean() > 0.9


def test_fifteen_values_overrule_a_library_that_is_plainly_wrong(library):
    spectra, nitrogen = leaves(100, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(15)), 5 - nitrogen)
    speclib.recalibrate(library, "n", NEW)
    assert rmse(speclib.load_model("n/2", library).predict(where=NEW)["prediction"][15:], 5 - nitrogen[15:]) < 0.2


def test_one_trait_of_two_is_updated_and_the_other_stays_in_doubt(tmp_path):
    library = speclib.Library(tmp_path / "library")

    def measure_protein(dataset, values):
        pl.DataFrame({"sample_id": [f"s{row}" for row in range(len(values))], "P": values}).write_csv(
            tmp_path / "p.csv"
        )
        speclib.import_files(library, tmp_path / "p.csv", dataset, traits={"P": "protein:%"})

    def share_ok(model):
        table = speclib.load_model(model, library).predict(where=NEW)
        return dict(table.group_by("trait").agg((pl.col("status") == "ok").mean()).rows())

    spectra, nitrogen = leaves(50, 0)
    add(library, "old", spectra, nitrogen)
    measure_protein("old", 6 * nitrogen)
    speclib.run(library, target=["nitrogen", "protein"], register="n", jobs=1)
    spectra, nitrogen = leaves(40, 7)
    add(library, "new", on_another_instrument(spectra))
    measure(library, list(range(8)), nitrogen)
    assert list(speclib.recalibrate(library, "n", NEW)["metrics"]) == ["nitrogen"]
    assert share_ok("n/2")["nitrogen"] > 0.8 and share_ok("n/2")["protein"] == 0
    assert "protein" in speclib.model_card(library, "n/2")["units"]
    measure_protein("new", 6 * nitrogen[:8])
    assert list(speclib.recalibrate(library, "n/2", NEW)["metrics"]) == ["protein"]
    assert min(share_ok("n/3").values()) > 0.8
    measure(library, list(range(8, 40)), nitrogen)
    assert speclib.check_models(library, "n/3")["n_samples"] == 32


def test_a_sheet_for_two_datasets_goes_through_the_commands_that_pick_prints(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPECLIB_LIBRARY", str(library.path))
    truth = {}
    for seed, dataset in enumerate(("north", "south slope"), 7):
        spectra, truth[dataset] = leaves(6, seed)
        add(library, dataset, spectra)
    printed = CliRunner().invoke(app, ["pick", "8", "--model", "n", "--out", "sheet.csv"]).output
    sheet = pl.read_csv("sheet.csv")
    values = [truth[dataset][int(sample[1:])] for dataset, sample in sheet["dataset", "sample_id"].rows()]
    sheet = sheet.with_columns(nitrogen=pl.Series(values))
    sheet.write_csv("sheet.csv")
    for line in printed.partition("then run:")[2].strip().splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:]).exit_code == 0
    stored = library.samples("dataset NOT LIKE 'old%' AND nitrogen IS NOT NULL").select(sheet.columns)
    assert sorted(stored.rows()) == sorted(sheet.rows())
    assert speclib.read_run(library, "n/2").summary["n_samples"] == 8


def test_an_update_on_a_varied_campaign_does_not_vouch_for_every_other(tmp_path):
    library = speclib.Library(tmp_path / "library")
    add(library, "old", *leaves(50, 0))
    speclib.run(library, target="nitrogen", register="n", jobs=1)
    (spectra, nitrogen), rng = leaves(80, 7), np.random.default_rng(0)
    nm = spectra.wavelengths
    drifting = speclib.Spectra(spectra.values + rng.normal(0, 0.01, (80, 1)) * np.sin(nm / 25), nm)
    add(library, "new", drifting.take(np.arange(50)))
    measure(library, list(range(8)), nitrogen)
    model = speclib.load_model(speclib.recalibrate(library, "n", NEW)["model_version"], library)
    own = model.predict(write(tmp_path / "own.csv", drifting.take(np.arange(50, 80))))
    third = speclib.Spectra(leaves(30, 8)[0].values + 0.003 * np.sin(nm / 60), nm)
    assert (own["status"] == "ok").mean() > 0.8
    assert (model.predict(write(tmp_path / "third.csv", third))["status"] != "ok").all()


@pytest.mark.parametrize("method", ["update", "slope-bias"])
def test_an_adapted_model_that_does_not_beat_the_mean_gives_cautions(library, method):
    spectra, nitrogen = leaves(60, 7)
    add(library, "new", spectra, season="2024")
    measure(library, list(range(8)), np.random.default_rng(1).normal(2.5, 0.05, len(nitrogen)))
    found = speclib.recalibrate(library, "n", NEW, method)
    model = speclib.load_model("n/2", library)
    assert "does not beat the mean" in " ".join(found["notes"]) and "ok" not in model.predict(where=NEW)["status"]
    assert method != "update" or "ok" in model.predict(where="dataset = 'old0'")["status"]


def test_lab_values_that_trained_the_model_give_slope_and_bias_with_a_warning(library):
    found = speclib.recalibrate(library, "n", "dataset = 'old1'")
    assert found["method"] == "slope-bias" and "optimistic" in " ".join(found["notes"])
