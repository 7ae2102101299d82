"""The script in R gives what `predict` gives."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import speclib
from speclib import InputError, Spectra
from tests.registry import kept as format_1
from tests.registry.leaves import NM, add, leaves, on_another_instrument, write

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
KEPT = [name for name in format_1.STUDIES if not name.endswith(("classes", "cnn")) and not name.startswith("n-")]


def rscript(*arguments):
    return subprocess.run(["Rscript", "--vanilla", *map(str, arguments)], capture_output=True, text=True, check=False)


def agree(library, name, table, script=None, **constants):
    """R's predictions, once they are shown to be speclib's."""
    script, out = script or speclib.export_model(library, name, table.with_name("model.R")), table.with_name("out.csv")
    done = rscript(script, table, out, *(f"{field}={value}" for field, value in constants.items()))
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    numbers = dict.fromkeys(("prediction", "lower", "upper"), pl.Float64)
    theirs = pl.read_csv(out, schema_overrides=numbers)
    ours = speclib.predict(name, table, library=library, each_scan=True, constants=constants)
    for column in ("trait", "status", "model"):
        assert theirs[column].to_list() == ours[column].to_list()
    assert all(
        (full or "").startswith(short or "") for full, short in zip(ours["reason"], theirs["reason"], strict=True)
    )
    for column in numbers:
        np.testing.assert_allclose(theirs[column].to_numpy(), ours[column].to_numpy(), rtol=0, atol=1e-6)
    return theirs


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return format_1.unpack(tmp_path_factory.mktemp("format 1"))


@pytest.mark.parametrize("name", [*KEPT, "pls/2", "pls/3"])
def test_each_model_and_pretreatment_of_format_1(kept, name, tmp_path):
    spectra = leaves(12, 9, format_1.NM)[0]
    spectra = on_another_instrument(spectra) if "/" in name else spectra
    fields = {"Variety": ["A", "B"] * 6, "stage": ["early", "late", "late"] * 3 + ["never"] * 3}
    assert agree(kept, name, write(tmp_path / "leaves.csv", spectra, **fields))["prediction"].count() >= 9


@pytest.mark.parametrize(
    ("name", "cause"), [("attention-cnn", "network"), ("svm-classes", "classes"), ("n-pls", "series")]
)
def test_what_r_cannot_do_is_refused_by_name(kept, name, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        speclib.export_model(kept, name, tmp_path / "model.R")
    assert not list(tmp_path.iterdir())


def of_season(season, count, seed):
    spectra, nitrogen = leaves(count, seed)
    mark = 0.006 * np.sin(NM / (25 + 9 * (season - 2020)))
    return replace(spectra, values=spectra.values + mark), nitrogen + 0.1 * (season - 2022)


def test_the_default_model_of_several_campaigns_before_and_after_an_update(tmp_path):
    library = speclib.Library(tmp_path / "library")
    for season in (2021, 2022, 2023):
        add(
            library,
            f"d{season}",
            *of_season(season, 30, season),
            season=str(season),
            cultivar=["Syrah", "Mourvèdre"] * 15,
            species=["vinifera"] * 20 + ["riparia"] * 10,
        )
    speclib.run(library, target="nitrogen", register="n", folds=2, jobs=1)
    add(library, "d2025", *of_season(2025, 14, 5), season="2025", cultivar="Syrah", species="vinifera")
    speclib.recalibrate(library, "n", "dataset = 'd2025'", "update")
    fields = {"cultivar": ["syrah", "MOURVÈDRE", "Tannat", None] * 3, "species": ["Vinifera", "riparia", None] * 4}
    for name in ("n/1", "n/2"):
        script = speclib.export_model(library, name, tmp_path / "model.R")
        for season in (2021, 2025):
            spectra = of_season(season, 12, 7)[0]
            spectra.values[0] += np.random.default_rng(0).normal(0, 0.004, len(NM))
            found = agree(library, name, write(tmp_path / "new.csv", spectra, **fields), script)
            assert found["lower"].count()
        agree(library, name, tmp_path / "new.csv", script, season="2025")


def test_filters_from_spectra_and_from_a_camera(library, tmp_path):
    speclib.run(library, target="nitrogen", pretreat="sensor:550/40,720/40,1650/60", folds=2, register="camera", jobs=1)
    spectra, model = leaves(10, 3)[0], speclib.load_model("camera", library).model
    agree(library, "camera", write(tmp_path / "spectra.csv", spectra))
    agree(library, "camera", write(tmp_path / "camera.csv", Spectra(model.align(spectra), model.wavelengths + 2)))


def test_an_imported_model_before_and_after_its_check(library, tmp_path):
    table = pl.read_csv(speclib.export_model(library, "leaf-n", tmp_path / "own.csv"))
    others = {f"fit{k}": table["coefficient"] * (1 + k / 500) for k in range(6)}
    pl.DataFrame({"term": table["feature"], **others}).write_csv(tmp_path / "fits.csv")
    speclib.import_model(
        library, tmp_path / "own.csv", register="m", target="nitrogen:%", resampled=tmp_path / "fits.csv"
    )
    new = write(tmp_path / "new.csv", leaves(10, 3)[0])
    assert set(agree(library, "m", new)["status"]) == {"caution"}
    speclib.check_models(library, "m")
    assert agree(library, "m", new).select("lower", "resampled_sd").count().row(0) == (10, 10)


@pytest.fixture(scope="module")
def script(trained, tmp_path_factory):
    return speclib.export_model(trained, "leaf-n", tmp_path_factory.mktemp("a folder") / "leaf n.R")


def test_other_grids_gaps_and_odd_rows(trained, script, tmp_path):
    for nm in (np.arange(350.0, 2501), np.linspace(399.3, 2410, 613)):
        spectra = leaves(10, 4, nm)[0]
        spectra.values[1, 100], spectra.values[2, 100:300], spectra.values[3] = np.nan, np.nan, 0.99
        assert agree(trained, "leaf-n", write(tmp_path / "new.csv", spectra), script)["prediction"].count() == 8


def test_bands_in_any_order_and_numbers_that_are_no_bands(trained, script, tmp_path):
    path = tmp_path / "new.csv"
    table = pl.read_csv(write(path, leaves(6, 4)[0]))
    expected = agree(trained, "leaf-n", path, script)["prediction"].to_list()
    shuffled = table.select(np.random.default_rng(0).permutation(table.columns).tolist())
    fields = pl.DataFrame({"2023": [0.9] * 6, "site": "a", "2021": 0.9, "2022": 0.9, "block": "b"})
    for given in (shuffled, fields.hstack(shuffled), table[:, 40:].hstack(table[:, :40])):
        given.write_csv(path)
        assert agree(trained, "leaf-n", path, script)["prediction"].to_list() == expected
    first, second = leaves(6, 4, np.arange(400.0, 1011, 2))[0], leaves(6, 4, np.arange(961.0, 2452, 2))[0]
    brighter = replace(second, values=second.values * 1.02)
    pl.read_csv(write(path, first)).hstack(pl.read_csv(write(tmp_path / "second.csv", brighter))).write_csv(path)
    assert agree(trained, "leaf-n", path, script)["prediction"].count() == 6
    table.rename({table.columns[20]: "2399"}).write_csv(path)
    assert "2399 nm stands between" in rscript(script, path, tmp_path / "out.csv").stderr


def test_tables_as_r_writes_them(trained, script, tmp_path):
    clean = write(tmp_path / "new.csv", leaves(6, 4)[0])
    expected = agree(trained, "leaf-n", clean, script)["prediction"].to_numpy()
    (tmp_path / "use.R").write_text(
        """paths <- commandArgs(TRUE); source(paths[1]); x <- read.csv(paths[2]); file <- tempfile()
        for (writer in c(write.csv, write.csv2, write.table)) {
          writer(100 * rev(x), file); cat(format(predict_spectra(read_text_table(file))$prediction, digits = 12), "") }
        cat(format(predict_spectra(as.matrix(x))$prediction, digits = 12))"""
    )
    done = rscript(tmp_path / "use.R", script, clean)
    assert np.array(done.stdout.split(), float) == pytest.approx(np.tile(expected, 4), abs=1e-6), done.stderr


def test_bad_input_is_refused_and_a_changed_script_fails_its_self_test(script, tmp_path):
    spectra, out = leaves(4, 4)[0], tmp_path / "out.csv"
    cases = {
        "do not cover": Spectra(spectra.values[:, :60], NM[:60]),
        "scale is unclear": Spectra(spectra.values * [[1], [1], [100], [100]], NM),
    }
    for message, given in cases.items():
        done = rscript(script, write(tmp_path / "new.csv", given), out)
        assert done.returncode == 2 and message in done.stderr and not out.exists()
    assert "self-test passed" in rscript(script).stdout
    (tmp_path / "changed.R").write_text(script.read_text().replace("bias = 0.0", "bias = 0.001"))
    assert "self-test failed" in rscript(tmp_path / "changed.R").stderr
