import numpy as np
import pytest

from speclib.errors import InputError

N = {"traits": {"N": "nitrogen:%"}}


def state(lab):
    scans = {
        name: float(scan[20])
        for frame, spectra in lab.library.scans()
        for name, scan in zip(frame["sample_id"], spectra.values, strict=True)
    }
    counts = lab.rows("SELECT (SELECT count(*) FROM spectra), (SELECT count(*) FROM samples)")[0]
    return counts, scans, lab.rows("SELECT sample_id, value FROM lab_values ORDER BY 1")


@pytest.mark.parametrize("name", ["t.csv", "t (corrected).csv"])
def test_a_corrected_file_is_refused_or_replaces_in_one_version(lab, name):
    leaves = lab.leaves(3)
    lab.add(lab.wide("t.csv", {"id": "abc", "N": [1, 2, 3]}, leaves), **N)
    before = state(lab)
    leaves[1] *= 0.9
    path = lab.wide(name, {"id": "abc", "N": [1, 2, 3.5]}, leaves)
    with pytest.raises(InputError, match=r"1 have other values.*\(b\).*--replace"):
        lab.add(path, **N)
    report = lab.add(path, replace=True, **N)
    assert (report.version, report.added.replaced_scans, report.added.replaced_lab_values) == (2, 1, 1)
    assert state(lab) == ((3, 3), before[1] | {"b": pytest.approx(leaves[1, 20])}, [("a", 1), ("b", 2), ("c", 3.5)])
    assert lab.add(path, **N).version is None
    lab.library.undo()
    assert state(lab) == before


def test_other_ids_or_another_scale_never_double_the_scans(lab):
    path = lab.wide("t.csv", {"bag": "abc", "N": [1, 2, 3]})
    lab.add(path, **N)
    for options, change in (({"ids": ["bag"]}, "3 have another id"), ({"divide_by": 2}, "3 are no longer there")):
        with pytest.raises(InputError, match=change):
            lab.add(path, **options, **N)
    lab.add(path, ids=["bag"], replace=True, **N)
    assert state(lab)[::2] == ((3, 3), [("a", 1), ("b", 2), ("c", 3)])


def test_more_rows_further_scans_and_namesakes_are_no_corrections(lab):
    leaves = lab.leaves(8)
    lab.add(lab.wide("1/t.csv", {"id": "ab"}, leaves[:2]))
    lab.add(lab.wide("1/t.csv", {"id": "abc"}, leaves[:3]))
    lab.add(lab.wide("2/t.csv", {"id": "de"}, leaves[3:5]))
    lab.add(lab.wide("again.csv", {"id": "ab"}, leaves[5:7]))
    assert lab.add(lab.folder / "1", replace=True).added.replaced_scans == 0
    assert state(lab)[0] == (7, 5)


def test_an_instrument_file_saved_again(lab):
    first, second = lab.leaves(2)
    lab.add(lab.write("leaf.asd", lab.asd(first)))
    with pytest.raises(InputError, match=r"leaf\.asd came before"):
        lab.add(path := lab.write("leaf.asd", lab.asd(second)))
    lab.add(path, replace=True)
    assert state(lab)[:2] == ((1, 1), {"leaf": pytest.approx(second[20])})


def test_a_corrected_lab_sheet(lab):
    lab.add(lab.write("lab.csv", "id,variety,N\na,X,1\nb,X,2\ncc,X,3\n"), **N)
    with pytest.raises(InputError, match=r"no longer has.*\(cc\)"):
        lab.add(lab.write("lab.csv", "id,variety,N\na,X,1\nb,X,2\nc,X,3\n"), **N)
    lab.add(lab.write("lab.csv", "id,variety,N\na,Y,1\nb,X,2.5\nc,X,3\n"), replace=True, **N)
    stored = lab.library.samples().select("sample_id", "cultivar", "nitrogen").sort("sample_id").rows()
    assert stored == [("a", "Y", 1), ("b", "X", 2.5), ("c", "X", 3)]


def test_what_is_stated_anew_is_refused_or_replaces_but_edits_stay(lab):
    leaves = lab.leaves(3)
    path = lab.wide("t.csv", {"id": "ab", "site": "XX"}, leaves[:2])
    lab.add(path, constants={"instrument": "one"})
    with pytest.raises(InputError, match='instrument "one", and now come with "two"'):
        lab.add(path, constants={"instrument": "two"})
    lab.add(path, constants={"instrument": "two"}, replace=True)
    lab.library.edit({"site": "Y", "instrument": "three"}, sample=["a"], dataset="trial")
    lab.library.edit({"sample_id": "z"}, sample=["b"], dataset="trial")
    path = lab.wide("t.csv", {"id": "abc", "site": "XXX"}, leaves)
    for replace in (False, True):
        lab.add(path, constants={"instrument": "two"}, replace=replace)
    stored = lab.library.scan_fields().select("sample_id", "site", "instrument").sort("sample_id").rows()
    assert stored == [("a", "Y", "three"), ("c", "X", "two"), ("z", "X", "two")]
    assert np.isfinite(list(state(lab)[1].values())).all()


def sheet(lab, ids, values):
    return lab.write(
        "lab.csv", "id,N\n" + "".join(f"{name},{value}\n" for name, value in zip(ids, values, strict=True))
    )


@pytest.mark.parametrize("kept", [0, 1, 2, 3])
@pytest.mark.parametrize("with_scans", [False, True])
def test_blanked_values_go_however_many_they_are(lab, kept, with_scans):
    def write(values):
        return lab.wide("t.csv", {"id": "abcd", "N": values}) if with_scans else sheet(lab, "abcd", values)

    lab.add(write([1, 2, 3, 4]), **N)
    path = write([1, 2, 3, 4][:kept] + [""] * (4 - kept))
    assert "no longer has" in repr(lab.add(path, **N)) and len(state(lab)[2]) == 4
    assert lab.add(path, replace=True, **N).added.replaced_lab_values == 4 - kept
    assert state(lab)[2] == [("a", 1), ("b", 2), ("c", 3)][:kept]


def test_a_sheet_of_the_same_name_with_few_or_none_of_the_samples(lab):
    lab.add(sheet(lab, "abcd", [1, 2, 3, 4]), **N)
    assert "They stay" in repr(lab.add(sheet(lab, "ef", [1, 2]), replace=True, **N))
    path = sheet(lab, "a", [1.5])
    with pytest.raises(InputError, match=r"\(b, c, d\).*shortened, or another"):
        lab.add(path, replace=True, **N)
    lab.add(path.rename(path.with_name("again.csv")), replace=True, **N)
    assert state(lab)[2] == [("a", 1.5), ("b", 2), ("c", 3), ("d", 4), ("e", 1), ("f", 2)]
