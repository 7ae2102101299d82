"""Which rows of a table with a value a row make one scan."""

import numpy as np
import polars as pl
import pytest

from speclib import InputError

REPEATS = ["a", "b", "a", "c", "a", "b"]


def rows_of(lab, names):
    """Scan by scan, with each row's `scan` and `band`."""
    scan, band = np.indices((len(names), len(lab.nm))).reshape(2, -1)
    # A user's column may have the name that polars gives to row numbers.
    columns = {"sample_id": np.array(names)[scan], "index": None, "wavelength": lab.nm[band]}
    return pl.DataFrame(columns | {"reflectance": lab.leaves(len(names)).ravel(), "scan": scan, "band": band})


def read(lab, rows):
    rows.drop("scan", "band").write_csv(lab.folder / "long.csv")
    return lab.read(lab.folder / "long.csv")


@pytest.mark.parametrize(
    "order",
    [
        ["scan", "band"],
        ["band", "scan"],
        ["scan", -pl.col("band")],
        ["scan", pl.col("wavelength").cast(pl.String)],
        ["sample_id", "band", "scan"],
    ],
)
def test_repeats_are_told_apart_by_their_order(lab, order):
    rows = rows_of(lab, REPEATS).sort(order)
    ids, _, values = read(lab, rows)
    scans = rows["scan"].unique(maintain_order=True)
    assert ids == [REPEATS[scan] for scan in scans]
    np.testing.assert_allclose(values, lab.leaves(6)[scans], atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*have no row for some wavelengths")
@pytest.mark.parametrize("falling", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_lost_rows_are_gaps_in_their_own_repeat(lab, seed, falling):
    expected = lab.leaves(6).copy()
    lost = np.random.default_rng(seed).random(expected.shape) < 0.05
    lost[0, 0], lost[1, -1], lost[3] = True, True, False
    expected[lost] = np.nan
    rows = rows_of(lab, REPEATS).filter(~lost.ravel()).sort("scan", "band", descending=[False, falling])
    np.testing.assert_allclose(read(lab, rows)[2], expected, atol=1e-6)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows.sample(fraction=1, shuffle=True, seed=0),
        lambda rows: rows.sample(fraction=1, shuffle=True, seed=0).sort("band"),
        lambda rows: rows.sort("band", "scan").filter((pl.col("scan") != 0) | (pl.col("band") != 9)),
    ],
)
def test_repeats_that_would_be_mixed_are_refused(lab, spoil):
    with pytest.raises(InputError, match="do not show which scan each is of"):
        read(lab, spoil(rows_of(lab, REPEATS)))


@pytest.mark.parametrize("bands", [(5, 7), (0, 20), (20, 9999)])
@pytest.mark.parametrize("typed", ["a", "c", "d", "bb"])
def test_an_id_that_is_mistyped_over_several_rows_is_refused(lab, typed, bands):
    mistyped = (pl.col("scan") == 1) & pl.col("band").is_between(*bands)
    rows = rows_of(lab, list("abcd")).with_columns(
        sample_id=pl.when(mistyped).then(pl.lit(typed)).otherwise("sample_id")
    )
    with pytest.raises(InputError, match=f'"{typed}"'):
        read(lab, rows)


@pytest.mark.filterwarnings("ignore:.*have no row for some wavelengths")
def test_two_detectors_beside_whole_scans_are_no_typing_error(lab):
    wanted = (pl.col("scan") >= 4) | ((pl.col("scan") % 2 == 0) == (pl.col("band") < 20))
    assert read(lab, rows_of(lab, list("abcdef")).filter(wanted))[0] == list("abcdef")


def test_a_table_that_was_cut_short_is_noted(lab):
    with pytest.warns(UserWarning, match=r'1 of 3 scans have no row .*\("c"\) lacks 7 of'):
        read(lab, rows_of(lab, list("abc"))[:-7])


@pytest.mark.parametrize("stray", ["a,syrah,{}", "A,Syrah,{}", "a,,{}", "a,Syrah,{0}\na,Syrah,{0}"])
def test_a_mistyped_or_repeated_row_is_named_and_makes_no_scan(lab, stray):
    cells = [f"{nm},{value}" for nm, value in zip(lab.nm, lab.leaves(1)[0], strict=True)]
    rows = [(stray if row == 7 else "a,Syrah,{}").format(pair) for row, pair in enumerate(cells)]
    path = lab.write("long.csv", "\n".join(["sample_id,cultivar,wavelength,reflectance", *rows, ""]))
    with pytest.raises(InputError, match=r"row (9|10) .* belongs to no scan"):
        lab.read(path)
