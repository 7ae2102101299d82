"""A further update, after one that met slips."""

import numpy as np
import pytest

import speclib
from speclib import InputError
from tests.registry.leaves import add, coverage, leaves, rmse
from tests.registry.updating.new_season import NEW, measure


def updated_with_a_slip(library, nitrogen, slip):
    measure(library, list(range(30)), np.where(np.arange(len(nitrogen)) == 3, slip, nitrogen))
    speclib.recalibrate(library, "n/1", NEW)
    measure(library, list(range(30, 45)), nitrogen)


def test_a_slip_that_was_set_aside_stays_out(library):
    spectra, nitrogen = leaves(200, 7)
    nitrogen = 5 - nitrogen
    add(library, "new", spectra, season="2024")
    updated_with_a_slip(library, nitrogen, 9.5)
    notes = " ".join(speclib.recalibrate(library, "n/2", NEW)["notes"])
    assert 'still not learnt from: nitrogen 9.5 for "s3"' in notes and "knew 29 of" in notes
    table = speclib.load_model("n/3", library).predict(where=NEW)[45:]
    assert rmse(table["prediction"], nitrogen[45:]) < 0.14
    assert speclib.model_card(library, "n/3")["domain"]["ranges"]["nitrogen"][1] < 4


def test_a_slip_that_was_set_aside_is_learnt_once_it_is_corrected(library):
    spectra, nitrogen = leaves(60, 7)
    add(library, "new", spectra, season="2024")
    updated_with_a_slip(library, nitrogen, 9.5)
    library.edit({"nitrogen": nitrogen[3]}, dataset="new", sample="s3")
    assert speclib.recalibrate(library, "n/2", NEW)["n_samples"] == 16
    speclib.recalibrate(library, "n/1", NEW)
    stepwise, at_once = (speclib.load_model(name, library).predict(where=NEW)["prediction"] for name in ("n/3", "n/4"))
    # The share of the campaign's own model is chosen on the new values, so the two differ a little.
    np.testing.assert_allclose(stepwise, at_once, atol=0.01)


@pytest.mark.parametrize("corrected", [2.9, None])
def test_a_value_that_changed_after_it_was_learnt_is_named_with_the_version_to_start_from(library, corrected):
    spectra, nitrogen = leaves(60, 7)
    add(library, "new", spectra, season="2024")
    updated_with_a_slip(library, nitrogen, typed := round(nitrogen[3] + 0.1, 2))
    speclib.recalibrate(library, "n/2", NEW)
    library.edit({"nitrogen": corrected}, dataset="new", sample="s3")
    measure(library, [50, 51, 52], nitrogen)
    with pytest.raises(InputError, match=f'took nitrogen {typed:g} for "s3". Recalibrate n/1 again'):
        speclib.recalibrate(library, "n/3", NEW)
    assert speclib.recalibrate(library, "n/1", NEW)["model_version"] == "n/4"


def test_intervals_stay_wide_for_errors_that_may_be_real(library):
    spectra, nitrogen = leaves(240, 7)
    nitrogen[::5] += 1.2
    add(library, "new", spectra, season="2024")
    measure(library, list(range(40)), nitrogen)
    speclib.recalibrate(library, "n/1", NEW)
    measure(library, [41, 42, 43, 44], nitrogen)
    speclib.recalibrate(library, "n/2", NEW)
    assert coverage(speclib.load_model("n/3", library).predict(where=NEW)[45:], nitrogen[45:]) > 0.85


def test_promotion_says_which_version_learnt_a_value_that_has_changed(library):
    spectra, nitrogen = leaves(20, 7)
    add(library, "new", spectra, nitrogen, season="2024")
    speclib.recalibrate(library, "n/1", NEW)
    library.edit({"nitrogen": nitrogen[3] + 0.2}, dataset="new", sample="s3")
    assert "n/2 is out of date" in " ".join(speclib.promote(library, "n/2")["notes"])
    speclib.recalibrate(library, "n/1", NEW)
    with pytest.raises(InputError, match="n/2 is out of date"):
        speclib.promote(library, "n/3")
    assert not speclib.promote(library, "n/3", force=True)["notes"]


def test_more_lab_values_lift_the_caution_of_a_correction_from_too_few(library):
    spectra, nitrogen = leaves(80, 7)
    add(library, "new", spectra, season="2024")
    order = np.argsort(np.abs(nitrogen - 2.5)).tolist()
    for version, rows in ((1, order[:6]), (2, order[-20:])):
        measure(library, rows, nitrogen)
        speclib.recalibrate(library, f"n/{version}", NEW, "slope-bias")
    few, more = (speclib.load_model(name, library).predict(where=NEW)["status"] == "ok" for name in ("n/2", "n/3"))
    assert not few.any() and more.mean() > 0.8


def test_an_update_does_not_vouch_for_a_species_of_its_campaign_that_has_no_lab_value(tmp_path):
    library, species = speclib.Library(tmp_path / "library"), np.array(["oat", "pea", "rye"] * 20)
    add(library, "old", *leaves(60, 0), species=species, season="2023")
    speclib.run(library, target="nitrogen", register="n", jobs=1)
    spectra, nitrogen = leaves(60, 7)
    add(library, "new", spectra, species=species, season="2024")
    for version, measured in enumerate((["oat"], ["oat", "pea"], ["oat", "pea", "rye"])):
        measure(library, list(range(version, 24, 3)), nitrogen)
        speclib.recalibrate(library, f"n/{version + 1}", NEW)
        model = speclib.load_model(f"n/{version + 2}", library)
        assert set(species[model.predict(where=NEW)["status"] == "ok"]) == set(measured)
        assert (model.predict(where="dataset = 'old'")["status"] == "ok").mean() > 0.9
