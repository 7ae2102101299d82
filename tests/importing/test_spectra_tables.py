import numpy as np
import polars as pl
import pytest

from speclib.errors import InputError
from speclib.formats import text, write_table
from speclib.workflows.importing import read_scans

IDS = {"sample_id": ["a", "b", "c"]}


@pytest.mark.parametrize("header", ["{}", "{}.0", "X{}", "Wave_{}", "x.{}.00", "{} nm", "R{}", '"{:,}"', '"{:,}.0"'])
def test_band_headers(lab, header):
    other = {"NDVI680800": [1, 2, 3], "2023": [1, 2, 3], **{f"E{n}": [4, 5, 6] for n in range(1, 5)}}
    ids, nm, values = lab.read(lab.wide("t.csv", IDS | other, header=header))
    assert ids == ["a", "b", "c"]
    np.testing.assert_array_equal(nm, lab.nm)
    np.testing.assert_array_equal(values, lab.leaves(3).astype("f4"))


def test_every_scale_order_and_layout_gives_the_same_spectra(lab):
    leaves = lab.leaves(3)
    frame = pl.read_csv(lab.wide("clean.csv", IDS))
    long = frame.unpivot(index="sample_id", variable_name="Wavelength (nm)", value_name="reflectance")
    columns = frame.transpose(include_header=True, header_name="wavelength", column_names="sample_id")
    for name, table in {"t.xlsx": frame, "t.parquet": frame, "long.csv": long, "columns.tsv": columns[::-1]}.items():
        write_table(table, lab.folder / name)
    lab.wide("percent.csv", IDS, np.round(leaves[:, ::-1] * 100, 2), lab.nm[::-1])
    lab.wide("micrometres.csv", IDS, leaves, lab.nm / 1000)
    lab.write("german.csv", (lab.folder / "clean.csv").read_text().replace(",", ";").replace(".", ","))
    for path in lab.folder.iterdir():
        ids, nm, values = lab.read(path)
        assert (ids, nm.tolist()) == (["a", "b", "c"], lab.nm.tolist()), path
        np.testing.assert_array_equal(values, leaves.astype("f4"), path.name)


def test_columns_may_have_numbers_or_the_same_name_for_ids(lab):
    rows = [f"{nm},{a},{b},{c}" for nm, (a, b, c) in zip(lab.nm, lab.leaves(3).T, strict=True)]
    for names in (["101", "102", "103"], ["a", "a", "b"]):
        assert lab.read(lab.write("t.csv", "\n".join([",".join(["nm", *names]), *rows, ""])))[0] == names
    assert lab.read(lab.write("bare.txt", "\n".join(rows)))[1][0] == 400


def test_a_long_row_does_not_make_up_for_a_short_one(lab):
    lines = lab.wide("t.csv", IDS).read_text().splitlines()
    lines[1], lines[2] = lines[1].rpartition(",")[0], lines[2] + ",0.3"
    with pytest.raises(InputError, match="row 2 has 41 cells"):
        lab.read(lab.write("t.csv", "\n".join([*lines, ""])))


def test_missing_values_are_gaps_and_words_are_refused(lab):
    values = lab.leaves(3).astype(object)
    values[0, 3:8] = ["", "NA", "n/a", -999, -9999]
    assert np.isnan(lab.read(lab.wide("t.csv", IDS, values))[2]).sum() == 5
    values[1, 2] = "wet"
    with pytest.raises(InputError, match='"500": "wet" in row 3'):
        lab.read(lab.wide("t.csv", IDS, values))


@pytest.mark.parametrize(
    ("change", "cause", "remedy"),
    [
        (lambda leaves: leaves * 4000, "unclear", {"divide_by": 4000}),
        (lambda leaves: 1 - np.log10(leaves), "unclear", {"quantity": "absorbance"}),
        (lambda leaves: -np.log10(leaves) / 2, "water bands", {"quantity": "absorbance"}),
        (lambda leaves: leaves - 0.3, "negative", {"quantity": "reflectance"}),
        (lambda leaves: leaves * [[1], [100], [1]], "row 3", None),
        (lambda leaves: leaves * [[100], [100], [1]], "row 4", None),
    ],
)
def test_an_unclear_scale_is_refused(lab, change, cause, remedy):
    path = lab.wide("t.csv", IDS, change(lab.leaves(3)))
    with pytest.raises(InputError, match=cause):
        lab.add(path)
    assert not lab.library.exists
    assert remedy is None or lab.add(path, **remedy).added.scans == 3


def test_only_what_cannot_be_reflectance_takes_the_assumed_quantity(lab):
    for factor, quantity in ((1, "reflectance"), (4000, "counts")):
        [(_, spectra)] = read_scans(lab.wide("t.csv", IDS, lab.leaves(3) * factor), assumed_quantity="counts")
        assert spectra.quantity == quantity


def test_a_dead_scan_and_a_white_reference_do_not_hide_the_scale(lab):
    values = lab.leaves(5) * 100
    values[0], values[1] = np.random.default_rng(0).normal(0, 0.1, len(lab.nm)), 100
    assert lab.read(lab.wide("t.csv", {}, values))[2][1, 0] == 1


def test_later_blocks_settle_dates_and_are_held_to_the_scale(lab, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2048)
    columns = {"id": range(40), "date": ["01/02/2024"] * 39 + ["25/02/2024"]}
    assert lab.add(lab.wide("t.csv", columns)).added.scans == 40
    assert lab.rows("SELECT DISTINCT month(date) FROM samples") == [(2,)]
    with pytest.raises(InputError, match="row 41"):
        lab.add(lab.wide("t.csv", columns, lab.leaves(40) * np.c_[[1] * 39 + [100]]), dataset="other")
    assert lab.library.version == 1


def test_made_ids_follow_the_content(lab):
    leaves = lab.leaves(3)
    ids = lab.read(lab.wide("a.csv", {}, leaves))[0]
    assert lab.read(lab.wide("b.csv", {"note": "xyz"}, np.round(leaves[::-1] * 100, 2)))[0] == ids[::-1]
    assert len(set(ids)) == 3


def test_too_many_bands_and_an_axis_of_unclear_unit_are_refused(lab):
    for nm, cause in ((np.arange(20_001) / 10 + 400, "20,000 bands"), (np.arange(4000, 400, -50), "--axis cm-1")):
        with pytest.raises(InputError, match=cause):
            lab.read(lab.wide("t.csv", {}, np.full((1, len(nm)), 0.3), nm))


REAL = {
    "crops-leaf-n.csv": (178, 178, {"traits": {"N_g_m2": "nitrogen_area:g/m2"}}),
    "forest-leaf-n.csv.gz": (1382, 543, {"traits": {"leaf_N_pct_mass": "nitrogen:%"}}),
    "lopex-dry-matter.csv.gz": (66, 66, {"traits": {"dry_matter_pct": "dry_matter"}}),
    "pepper-fresh-dry.csv.gz": (238, 0, {"fields": {"observation_id": "ecosis_pepper_{plant_id}_{}"}}),
    "rice-spectra.csv rice-lab.csv": (282, 88, {"traits": {"Nmass": "nitrogen:mg/g"}}),
    "grape-sugar.csv": (274, 274, {"traits": {"Sugar content (g/l)": "sugar:g/L"}}),
    "grape-maturity.csv.gz": (300, 297, {"traits": {"Brix": "brix"}}),
    "grape-variety.csv": (250, 0, {"quantity": "counts"}),
    "cassava-dry-matter.csv.gz": (175, 0, {"quantity": "absorbance"}),
    "wheat-canopy-yield.csv.gz": (776, 0, {"divide_by": 10_000}),
    "corn-three-instruments.csv.gz": (80, 0, {"quantity": "absorbance"}),
    "wheat-nitrogen-trial.csv": (1980, 1796, {"traits": {"Seedyield": "yield:dt/ha"}}),
    "oats-nitrogen-trial.txt": (72, 0, {}),
}


@pytest.mark.parametrize("names", REAL)
def test_real_tables_need_options_only_for_what_they_leave_open(lab, real_data, names):
    samples, lab_values, options = REAL[names]
    paths = [real_data / "tables" / name for name in names.split()]
    if {"quantity", "divide_by"} & set(options):
        with pytest.raises(InputError, match="--quantity"):
            lab.add(*paths)
    added = lab.add(*paths, **options).added
    assert (added.samples, added.lab_values) == (samples, lab_values)
