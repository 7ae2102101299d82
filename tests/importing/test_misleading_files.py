"""Files that would pass for something they are not: cut short, with ditto marks, of raw signal, or saved twice."""

import zipfile
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from speclib.errors import InputError
from speclib.formats.tables.dittos import without_dittos
from speclib.formats.tables.table_files import read_table
from speclib.workflows.importing import read_scans
from tests.importing.test_text_exports import ABSORBANCE, EXPORTS, LEAF, NM, lines, row

pytestmark = pytest.mark.filterwarnings("ignore::speclib.workflows.importing.ReadingNote")

N = {"traits": {"N": "nitrogen:%"}}
ROWS = "".join(f"{nm:.2f}\t{100 * value:.3f}\n" for nm, value in zip(NM, LEAF, strict=True))
JCAMP = "##TITLE=a\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##XYPOINTS=(XY..XY)\n" + lines(NM, LEAF) + "##END=\n"
WHOLE = {
    "OceanView": f"Data from a.txt Node\nNumber of Pixels in Spectrum: 61\n>>>>>Begin Spectral Data<<<<<\n{ROWS}",
    "SpectraSuite": f">>>>>Begin Processed Spectral Data<<<<<\n{ROWS}>>>>>End Processed Spectral Data<<<<<\n",
    "OOIBase32": f"OOIBase32 Version 2 Data File\n>>>>>Begin Spectral Data<<<<<\n{ROWS}>>>>>End Spectral Data<<<<<\n",
    "NIRscan": "Digital Resolution:,30,31,,Digital Resolution:,228\nWavelength (nm),Reflectance\n" + lines(NM, LEAF),
    "ENLIGHTEN": "Pixel Count,61\n\nWavelength,Processed\n" + lines(NM, LEAF),
    "JASCO": f"XUNITS\tNANOMETERS\nYUNITS\tREFLECTANCE\nNPOINTS\t    61\nXYDATA\n{ROWS}",
    "PerkinElmer": f"PE UV\n#GR\nNM\n%R\n1.0\n0.0\n400\n10\n61\n8\n45\n5\n#DATA\n{ROWS}",
    "LI-1800": EXPORTS["LI-1800"][0],
    "ASD": f"Text conversion of header file\nxmin = 400 xmax= 1000\nWavelength\ta.asd\n{ROWS}",
    "PolyPen": EXPORTS["PolyPen"][0].partition("\n\nAbsorbance")[0],
    "JCAMP-DX": JCAMP,
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_holds_less_than_it_announces_is_refused(lab, name):
    whole = WHOLE[name].splitlines(keepends=True)
    for text in (WHOLE[name], WHOLE[name].rstrip()):
        assert lab.read(lab.write("a.txt", text), quantity="reflectance")[2][0] == pytest.approx(LEAF)
    for lost in (1, 2, 30):
        with pytest.raises(InputError, match="cut short"):
            lab.read(lab.write("a.txt", "".join(whole[:-lost])), quantity="reflectance")


def test_a_file_that_ends_inside_a_number_a_block_or_its_scans_is_refused(lab):
    cut = {f"{lost}.txt": WHOLE["OceanView"][:-lost] for lost in range(2, 7)}
    cut |= {"a.sed": lab.sed(lab.leaves(1)[0])[:-3], "a.sig": lab.sig(lab.leaves(1)[0])[:-5]}
    cut |= {"a.jdx": "##TITLE=both\n##DATA TYPE=LINK\n" + JCAMP + JCAMP[:-200]}
    cut |= {"scio.csv": EXPORTS["SCiO"][0].replace("num_records,1", "num_records,2")}
    for name, text in cut.items():
        with pytest.raises(InputError, match="cut short"):
            lab.read(lab.write(name, text))


@pytest.mark.parametrize("mark", ['"', '""""', "''", "'", "〃", "”", "ditto", "Do.", "-〃-"])
def test_a_ditto_mark_is_the_cell_above(lab, mark):
    columns = {"id": ["a", mark, "b", "c", "d"], "plant": [1, mark, mark, 2, mark], "variety": ["X", *[mark] * 4]}
    lab.add(
        lab.wide("t.csv", columns), lab.write("lab.csv", f"id,N,site\na,1,S\nb,2,{mark}\nc,3,{mark}\nd,4,{mark}"), **N
    )
    found = lab.rows("SELECT sample_id, plant_id, cultivar, site, nitrogen FROM scans ORDER BY 1")
    assert found == [(name, plant, "X", "S", int(n)) for name, plant, n in zip("aabcd", "11122", "11234", strict=True)]


def test_ditto_marks_across_columns_and_blocks_and_where_they_say_nothing(lab):
    [(fields, _)] = read_scans(lab.write("t.csv", "nm,a,〃,b\nplant,1,〃,〃\n" + lines(NM, LEAF, LEAF, LEAF)))
    assert fields.select("sample_id", "plant_id").rows() == [("a", "1"), ("a", "1"), ("b", "1")]
    table = read_table(lab.write("t.csv", 'id,site,note\na,S,"two\nlines"\nb,T,","\n'))
    assert table.frame["note"].to_list() == ["two\nlines", ","]
    later = replace(table, frame=table.frame.with_columns(site=table.frame["site"].replace("S", "〃")))
    assert list(without_dittos([table, later]))[1].frame["site"].to_list() == ["T", "T"]
    for text in ("id,site\na,〃\n", "id,site\na,S\nb,\nc,do.\n", "id,site\nvine 1,S\n〃 2,S\n"):
        with pytest.raises(InputError, match="ditto mark"):
            read_table(lab.write("t.csv", text))


def test_a_bare_quote_among_real_ones_swallows_no_row(lab):
    for text in (
        'id,plant,site\na,1,"X, Y"\nb,",X\nc,",Y\n',
        'id,site\n"a",X\nb,"\nc,"\n',
        'id,note,N\na,x,1\nb,"Big leaf,2\nc,x,3\nd,6",4\n',
    ):
        with pytest.raises(InputError, match='a lone " in row 3'):
            read_table(lab.write("t.csv", text))


def test_a_bare_quote_may_end_the_file_and_stays_in_a_note(lab):
    found = read_table(lab.write("t.csv", 'id,note,site\na,x,S\nb,",S\nc,y,"')).frame
    assert found.rows() == [("a", "x", "S"), ("b", '"', "S"), ("c", "y", "S")]
    assert read_table(lab.write("t.csv", 'id,N,site\na,1,S\nb,2,"')).frame["site"].to_list() == ["S", "S"]


def workbook(path, results, change=lambda xml: xml):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "N"])
        for number, result in enumerate(results, 1):
            sheet.write(number, 0, f"s{number}")
            sheet.write_formula(number, 1, "=1+1", None, result)
    with zipfile.ZipFile(path) as archive:
        members = {name: change(archive.read(name).decode()) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in members.items():
            archive.writestr(name, xml)
    return path


@pytest.mark.parametrize("stored", ["<v></v>", "<v/>", "<v />", "", None])
def test_formulas_without_a_result_are_refused(lab, stored):
    path = lab.folder / "lab.xlsx"
    workbook(path, [0, 0]) if stored is None else workbook(path, [7, 2], lambda xml: xml.replace("<v>7</v>", stored))
    with pytest.raises(InputError, match="from cell B2 on, have no stored result"):
        lab.add(path, **N)


def test_formulas_with_a_result_are_read(lab):
    path = workbook(lab.folder / "lab.xlsx", [2.5, 0, "none"], lambda xml: xml.replace("<v>none</v>", "<v></v>"))
    assert read_table(path).frame["N"].to_list() == ["2.5", "0", None]
    path = workbook(path, [0, 0], lambda xml: xml.replace(' fullCalcOnLoad="1"', ""))
    assert read_table(path).frame["N"].to_list() == ["0", "0"]


SIGNALS = [
    *(f"nm,{heading}\n" + lines(NM, LEAF) for heading in ("Energy", "Intensity (a.u.)", "Raw", "leaf1 [counts]")),
    *(f"{line}\n" + lines(NM, LEAF) for line in ("YUNITS,Single Beam", "Measuring Mode:,Energy", "Energy")),
    "DATA TYPE,UV SPECTRUM\nYUNITS,INTENSITY\n" + lines(NM, LEAF),
    "Reference Spectrum Present: No\n" + WHOLE["SpectraSuite"],
    WHOLE["PerkinElmer"].replace("%R", "EGY"),
    "nm,Dark,Reference,Sample\n" + lines(NM, 0.01, 0.9, LEAF),
    "nm,a_DN,b_DN\n" + lines(NM, LEAF, LEAF),
    "id,wavelength,energy\n" + "".join(row("a", nm, value) for nm, value in zip(NM, LEAF, strict=True)),
    "Mode: Energy\n" + row("id", NM) + row("a", LEAF),
    row("id", "units", NM) + row("a", "DN", LEAF),
    row("id", NM) + row("", ["(counts)"] * 61) + row("a", LEAF),
]


@pytest.mark.parametrize("text", SIGNALS, ids=range(len(SIGNALS)))
def test_what_a_file_calls_energy_or_signal_is_not_taken_for_reflectance(lab, text):
    path = lab.write("a.txt", text)
    for model in (None, "reflectance"):
        with pytest.raises(InputError, match=r"no reflectance.*--quantity"):
            lab.read(path, assumed_quantity=model)
    for options in ({"quantity": "counts"}, {"quantity": "reflectance"}, {"assumed_quantity": "counts"}):
        assert next(read_scans(path, **options))[1].quantity in options.values()


@pytest.mark.parametrize(
    ("text", "quantity"),
    [
        (row("id", "mode", NM) + row("a", "Energy", LEAF), "counts"),
        (row("id", "type", NM) + row("a", "raw signal", LEAF), "counts"),
        ("nm,Raw signal\n" + lines(NM, LEAF), "counts"),
        ("nm,a.asd.rad\n" + lines(NM, LEAF), "radiance"),
        ("nm,Energy (W/m2/nm)\n" + lines(NM, LEAF), "irradiance"),
        (row("id", "type", NM) + row("a", "raw", LEAF), "reflectance"),
        ("Mode: Reflectance\nnm,Intensity\n" + lines(NM, LEAF), "reflectance"),
        ("Energy crops\nnm,DN-3,Sample\n" + lines(NM, LEAF, LEAF), "reflectance"),
    ],
)
def test_a_quantity_that_the_file_names_is_taken(lab, text, quantity):
    assert next(read_scans(lab.write("a.txt", text)))[1].quantity == quantity


def test_nirscans_twins_are_one_scan(lab):
    def save(name, heading, values, time="9:5:0"):
        lab.write(
            f"in/{name}.csv", f"Host Date-Time:,21/6/24 @ {time}\nWavelength (nm),{heading}\n" + lines(NM, values)
        )

    save("x_a", "Absorbance (AU)", ABSORBANCE)
    save("x_r", "Reflectance (AU)", LEAF)
    save("x_i", "Sample Signal (unitless)", LEAF * 1e5)
    report = lab.add(lab.folder / "in")
    assert (report.added.scans, lab.read(lab.folder / "in")[0]) == (1, ["x_r"])
    assert any("Left out 2 twins" in note for note in report.notes)
    assert lab.read(lab.folder / "in", quantity="absorbance")[0] == ["x_a"]
    save("x", "Absorbance (AU)", ABSORBANCE)
    save("y_a", "Reflectance (AU)", LEAF)
    save("y_r", "Reflectance (AU)", LEAF)
    save("z_a", "Absorbance (AU)", ABSORBANCE)
    save("z_r", "Reflectance (AU)", LEAF, "9:6:0")
    assert lab.read(lab.folder / "in")[0] == ["x", "y_a", "y_r", "z_a", "z_r"]


def test_an_export_beside_its_instrument_file_is_left_out(lab):
    x, y, other = lab.leaves(3)
    lab.write("in/x.asd", lab.asd(x))
    lab.write("in/y.asd", lab.asd(y))
    lab.write("in/x.asd.txt", "Text conversion of header file\nWavelength\tx.asd\n" + lines(lab.nm, x, separator="\t"))
    lab.write("in/text/all.txt", "Wavelength,x.asd,y.asd,z.asd\n" + lines(lab.nm, other, y.round(3), other))
    lab.write("in/z1.sig", lab.sig(x))
    lab.write("in/z1_moc.sig", lab.sig(x * 1.04))
    ids, _, values = lab.read(lab.folder / "in")
    assert ids == ["x", "y", "z1", "x", "z"]
    assert values == pytest.approx(np.array([x, y, x, other, other]))
    [(fields, _)] = read_scans([lab.folder / "in/x.asd", lab.folder / "in/x.asd.txt"], quantity="radiance")
    assert fields["source_file"][0].endswith("x.asd.txt")
    damaged = [lab.write("in/x.asd", lab.asd(x)[:500]), lab.folder / "in/x.asd.txt"]
    assert lab.read(damaged, quantity="reflectance", skip_bad=True)[2] == pytest.approx(x[None])


@pytest.mark.parametrize(
    "headers",
    [
        "Green_560,red 668nm,NIR (842),RedEdge-717",
        "G560,R668,NIR842,RE717",
        "560 nm (green),668_red,842nm NIR,717 red edge",
        "Band 2 (560 nm),Band 3 (668 nm),Band 4 (842 nm),Band 5 (717 nm)",
        "B2_Green_560_mean,B3_Red_668_mean,B4_NIR1_842_mean,B5_Red.Edge_717_mean",
    ],
)
def test_a_cameras_bands_by_name_and_centre(lab, headers):
    path = lab.write("t.csv", f"id,{headers},Green_560_sd,NDVI\na,0.1,0.05,0.45,0.25,0.01,0.8\n")
    _, nm, values = lab.read(path)
    assert (nm.tolist(), values[0]) == ([560, 668, 717, 842], pytest.approx([0.1, 0.05, 0.25, 0.45]))


@pytest.mark.parametrize("headers", ["green,red,nir", "Green_2023,Red_2023,NIR_2023", "Green_668,Red_560,NIR_842"])
def test_a_cameras_bands_without_clear_centres_are_refused_with_a_remedy(lab, headers):
    path = lab.write("t.csv", f"id,{headers}\na,0.1,0.05,0.45\n")
    for read in (lab.read, lab.add):
        with pytest.raises(InputError, match="Green_560, Red_668, NIR_842"):
            read(path)


def test_plain_colours_take_their_centres_from_a_list_and_spectra_go_before_a_camera(lab):
    path = lab.write("t.csv", "id,nir,red,green\na,0.45,0.05,0.1\n")
    assert lab.read(path, wavelengths=[842, 668, 560])[2][0] == pytest.approx([0.1, 0.05, 0.45])
    path = lab.wide("t.csv", {"Green_560": [0.1], "Red_668": [0.1], "NIR_842": [0.4]})
    assert lab.read(path)[1].tolist() == lab.nm.tolist()


def test_a_cameras_band_twice_is_refused(lab):
    with pytest.raises(InputError, match="two columns are the band at 560 nm"):
        lab.read(lab.write("t.csv", "id,Green_560,Red_668,NIR_842,Green_560\na,0.1,0.05,0.45,0.2\n"))


def test_parquet_columns_of_unusual_types(lab):
    path, bands = lab.folder / "t.parquet", {"500": [0.1], "600": [0.08], "800": [0.45]}
    columns = {
        "date": pa.array([datetime(2025, 6, 13, 23, 30)], pa.timestamp("s", "+05:30")),
        "stored": [timedelta(days=2)],
        "mass": pa.array([Decimal("1.25")], pa.decimal256(50, 2)),
    }
    pq.write_table(pa.table(columns | bands), path)
    assert next(read_scans(path))[0].select(list(columns)).row(0) == ("2025-06-14", "P2D", "1.25")
    for table, cause in ((pa.table({"x": pa.array(["{}"], pa.json_()), **bands}), "objects"), (pa.table({}), "empty")):
        pq.write_table(table, path)
        with pytest.raises(InputError, match=cause):
            lab.read(path)


def test_binary_files_that_a_broken_copy_left(lab):
    whole = lab.asd(np.linspace(0.1, 0.5, 200))
    with pytest.raises(InputError, match="only zeros"):
        lab.read(lab.write("a.asd", whole[:1000].ljust(len(whole), b"\0")))
    path = workbook(lab.folder / "a.xlsx", [1], lambda xml: xml.replace("<sheet ", "<lost "))
    with pytest.raises(InputError, match="without any sheet"):
        lab.read(path)
