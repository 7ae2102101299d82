"""Simulated leaves in the shapes in which makers' programs save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speclib.errors import InputError
from speclib.workflows.importing import read_scans
from tests.importing.binary_files import opus_bytes, spc_bytes

pytestmark = pytest.mark.filterwarnings("ignore::speclib.workflows.importing.ReadingNote")

NM = np.arange(400, 1001, 10)
LEAF = np.round(0.05 + 0.4 / (1 + np.exp((715 - NM) / 20)), 4)
ABSORBANCE = np.round(-np.log10(LEAF), 4)


def lines(*columns, separator=","):
    columns = [np.broadcast_to(column, np.shape(columns[0])) for column in columns]
    return "".join(separator.join(f"{cell:g}" for cell in row) + "\n" for row in zip(*columns, strict=True))


def row(*cells, separator=","):
    return separator.join(str(each) for cell in cells for each in np.atleast_1d(cell)) + "\n"


OCEAN = "Date: Fri Jun 21 09:05:00 CEST 2024\nSpectrometer: USB1\n>>>>>Begin Spectral Data<<<<<\n"
PSI = "{}\t\nTime\t21/06/2024 09:05:00\t21/06/2024 09:06:00\t\nName\t\t\t\nGPS\t\t\t\n[nm]\t\n"
EXPORTS = {
    "NIRscan": (
        "Method:,Column 1,,\nHost Date-Time:,21/6/24 @ 9:5:0,,\nCoefficients:,-1.5,0.02,-0.1,,\nSerial Number:,7,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
        + lines(NM, ABSORBANCE, 1e5, LEAF * 1e5)
        + "***End of Scan Data***\nADC0,ADC1\n1200,1300\n",
        {"quantity": "absorbance", "instrument": "NIRscan 7", "scan_time": "2024-06-21T09:05:00"},
    ),
    "OceanView": (
        OCEAN + lines(NM, LEAF * 100, separator="\t").replace(".", ",") + ">>>>>End Spectral Data<<<<<",
        {"instrument": "Ocean Optics USB1", "scan_time": "2024-06-21T09:05:00"},
    ),
    "OceanView over time": (
        OCEAN + row("", "", NM, separator="\t") + row("09:05:00", "1718", LEAF * 100, separator="\t"),
        {"instrument": "Ocean Optics USB1"},
    ),
    "Jaz": (OCEAN + "W\tD\tR\tS\tP\n" + lines(NM, 10, 2010, 10 + LEAF * 2000, LEAF * 100, separator="\t"), {}),
    "Avantes": (
        "a comment\nAveraging Nr. [scans]: 10\nWave   ;Dark    ;Ref     ;Sample  ;Reflectance\n"
        "[nm]   ;[counts];[counts];[counts];[%]\n\n" + lines(NM, 0, 2000, LEAF * 2000, LEAF * 100, separator="; "),
        {"quantity": "reflectance", "instrument": "Avantes"},
    ),
    "AvaSoft's table": (
        "Filename-->,a1.IRR\nMode/Unit-->,Irradiance[µWatt/cm²]\nNrOfAverages-->,9\nWavelength[nm],U1- note\n"
        + lines(NM, LEAF),
        {"sample_id": "a1", "quantity": "irradiance", "instrument": "Avantes"},
    ),
    "AvaSoft's table of two": (
        "Filename-->,a1.IRR,a2.IRR\nMode/Unit-->,Irradiance[W],Irradiance[W]\nWavelength[nm],U1-,U1-\n"
        + lines(NM, LEAF, LEAF),
        {"sample_id": "a1", "quantity": "irradiance", "scans": 2},
    ),
    "Ocean's JCAMP-DX": (
        "##TITLE= EXPORT\n##DATA TYPE= LINK\n"
        + "".join(
            f"##TITLE= {kind} SPECTRUM\n##XUNITS= NANOMETERS\n##YUNITS= Transmission (%)\n##XYPOINTS= (XY..XY)\n"
            + "".join(f"{nm:.2f}, {value:.3f}\n" for nm, value in zip(NM, values, strict=True)).replace(".", ",")
            + "##END=\n"
            for kind, values in {"PROCESSED": LEAF * 100, "DARK": LEAF, "REFERENCE": LEAF * 900}.items()
        ),
        {"quantity": "transmittance"},
    ),
    "LI-1800": (
        '"FILE:A1"\n"REM: green leaf"\n"LIMS: 400-1000NM"\n"INT: 10NM"\n' + lines(NM, LEAF, separator="  "),
        {"instrument": "LI-1800", "comment": "green leaf"},
    ),
    "ENLIGHTEN": (
        "Serial Number,W1\nTechnique,Absorbance\nLaser Wavelength,0.0\nPixel Count,61\n\n"
        "Pixel,Wavelength,Processed,Raw,Dark,Reference\n" + lines(np.arange(61), NM, ABSORBANCE, 900, 800, 50),
        {"quantity": "absorbance", "instrument": "W1"},
    ),
    "PolyPen": (
        PSI.format("Scope")
        + lines(NM, LEAF * 9000, LEAF * 8000, separator="\t")
        + PSI.format("\n\nTransmitance")
        + lines(NM, LEAF, LEAF * 1.1, separator="\t")
        + PSI.format("\n\nAbsorbance")
        + lines(NM, ABSORBANCE, ABSORBANCE, separator="\t"),
        {"quantity": "transmittance", "scan_time": "2024-06-21T09:05:00", "scans": 2},
    ),
    "SPECCHIO": (
        "File Name,a,b\nPublication,Needles, twigs,Needles, twigs\nLatitude,50,51\n" + lines(NM, LEAF, LEAF * 1.1),
        {"sample_id": "a", "Publication": "Needles, twigs", "latitude": "50.0", "scans": 2},
    ),
    "SCiO": (
        "name, leaves\nnum_records,1\n"
        + row("sample_id", *([f"{kind}_{nm}.0" for nm in NM] for kind in ("spectrum", "wr_raw", "sample_raw")))
        + row("unicode", ["float"] * 183)
        + row("s1", LEAF, [9000] * 61, LEAF * 9000),
        {"sample_id": "s1", "wr_raw_400.0": None},
    ),
    "Cary": (
        "a,,b,\nWavelength (nm),%R,Wavelength (nm),%R,\n"
        + lines(NM, LEAF * 100, NM + 5, LEAF * 100)[:-1]
        + "\n\nLog\n",
        {"sample_id": "a", "quantity": "reflectance", "scans": 2},
    ),
    "pairs without a header": (lines(NM, LEAF, NM + 5, LEAF), {"scans": 2}),
    "R's write.table": ('"wavelength" "a"\n' + lines(np.arange(1, 62), NM, LEAF, separator=" "), {"sample_id": "a"}),
    "another language": ("Longueur d'onde;f1;f2\n" + lines(NM, LEAF, LEAF, separator=";"), {"scans": 2}),
    "wavenumbers": ("Wavenumber (cm-1),Reflectance\n" + "".join(map(row, 1e7 / NM, LEAF)), {}),
    "a second axis": (
        row("ID/nm", NM) + "\n" + row("ID/cm-1", np.round(1e7 / NM)) + row("s1", LEAF),
        {"sample_id": "s1"},
    ),
    "a padded comment": ("leaf" + "\0" * 150 + "\nWavelength\ta.asd\n" + lines(NM, LEAF, separator="\t"), {}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_spectrum_and_what_the_file_states_are_found(lab, name):
    text, stated = EXPORTS[name]
    blocks = list(read_scans(lab.write("folder/leaf.any" if name == "Jaz" else "folder/leaf.txt", text).parent))
    fields, spectra = blocks[0]
    found = fields.row(0, named=True) | {"quantity": spectra.quantity, "scans": sum(len(each) for _, each in blocks)}
    assert {key: found.get(key) for key in ("scans", *stated)} == {"scans": 1, **stated}
    assert spectra.wavelengths == pytest.approx(NM)
    assert spectra.values[0] == pytest.approx(ABSORBANCE if spectra.quantity == "absorbance" else LEAF, abs=1e-6)


WORDS = st.lists(st.sampled_from(["Gain", "2", "0.5", "User: x", "", "900", "ms", "#", "Range"]), max_size=6)


@given(above=st.lists(WORDS, max_size=30), below=st.lists(WORDS, max_size=5), separator=st.sampled_from(",;\t"))
def test_no_preamble_or_footer_changes_the_values(lab, above, below, separator):
    above, below = ("".join(separator.join(["key", *cells]) + "\n" for cells in rows) for rows in (above, below))
    text = f"{above}Wavelength{separator}Reflectance\n{lines(NM, LEAF, separator=separator)}{below}"
    ids, nm, values = lab.read(lab.write("leaf.csv", text))
    assert (ids, nm.tolist(), values.tolist()) == (["leaf"], NM.tolist(), [LEAF.astype("f4").tolist()])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("\n700,", "\n7OO,"), "row 32 has no wavelength"),
        (lambda text: text.replace("\n700,", "\n700,0,"), "row 32 has 4 cells"),
        (lambda text: text.replace("\n700,0", "\n700,wet"), "row 32 is not a number"),
        (lambda text: text.replace("\n400,", "\nca. 400,"), "above row 3 has no wavelength"),
        (lambda text: text.replace("\n700,0", "\n700,\uff10"), "row 32 is not a number"),
        (lambda text: text.rpartition(",")[0], "cut short"),
    ],
)
def test_a_fault_inside_the_block_is_no_footer(lab, change, cause):
    with pytest.raises(InputError, match=cause):
        lab.read(lab.write("t.csv", change("nm,a,b\n" + lines(NM, LEAF, LEAF))))


def test_values_chooses_a_column_a_block_or_a_run_of_bands(lab):
    for name, values, expected in [
        ("NIRscan", "Sample Signal", LEAF * 1e5),
        ("PolyPen", "absorbance", ABSORBANCE),
        ("SCiO", "sample_raw", LEAF * 9000),
    ]:
        path = lab.write("leaf.txt", EXPORTS[name][0])
        assert lab.read(path, values=values)[2][0] == pytest.approx(expected, rel=1e-5)
        with pytest.raises(InputError, match='no column "Colour"'):
            lab.read(path, values="Colour")


def test_a_stated_quantity_is_overruled_only_between_ratios(lab):
    [(_, spectra)] = read_scans(lab.write("a.txt", EXPORTS["PolyPen"][0]), quantity="reflectance")
    assert spectra.quantity == "reflectance"
    with pytest.raises(InputError, match="holds absorbance, not reflectance"):
        lab.read(lab.write("b.txt", EXPORTS["NIRscan"][0]), quantity="reflectance")


@pytest.mark.parametrize(
    "text",
    [
        row("id", [f"wl{n}" for n in range(1, 62)]) + row("a", LEAF),
        row([f"V{n}" for n in range(1, 62)]) + row(LEAF),
        row(LEAF),
        "a\n" + lines(LEAF),
        "band,a\n" + lines(np.arange(1, 62), LEAF),
    ],
)
def test_wavelengths_come_from_another_file_and_are_saved_in_the_mapping(lab, text):
    path, listed = lab.write("t.csv", text), lab.write("axis.txt", "wavelength\n" + lines(NM))
    with pytest.raises(InputError, match="--wavelengths"):
        lab.add(path)
    with pytest.raises(InputError, match="--wavelengths"):
        lab.add(path, wavelengths=NM[1:])
    lab.add(path, wavelengths=listed, save_mapping=lab.folder / "saved.yaml")
    listed.unlink()
    _, nm, values = lab.read(path, mapping=lab.folder / "saved.yaml")
    assert (nm.tolist(), values.tolist()) == (NM.tolist(), [LEAF.astype("f4").tolist()])


@pytest.mark.parametrize(
    "listed",
    [row(NM), "band,wavelength\n" + lines(np.arange(1, 62), NM), lines(NM / 1000), lines(NM).replace("\n", ",0\n")],
)
def test_a_list_of_wavelengths_in_any_shape(lab, listed):
    path = lab.write("t.csv", row([f"V{n}" for n in range(1, 62)]) + row(LEAF))
    assert lab.read(path, wavelengths=lab.write("axis.csv", listed))[1].tolist() == NM.tolist()


def test_an_axis_without_a_unit(lab):
    def read(nm, **options):
        return lab.read(lab.wide("t.csv", {}, [np.linspace(0.2, 0.4, len(nm))], nm), **options)[1][[0, -1]].tolist()

    assert read(np.arange(10_000, 3999, -100), axis="cm-1") == [1000, 2500]
    assert read(np.arange(10_000, 3999, -100), axis="angstrom") == [400, 1000]
    assert read(np.arange(10_000, 3999, -100), axis="nm") == [4000, 10_000]
    assert read(np.arange(4000, 399, -100), axis="cm-1") == [2500, 25_000]
    with pytest.raises(InputError, match="cannot be in um"):
        read(NM, axis="um")


def test_detector_overlap_in_a_table_is_cut(lab):
    nm = np.r_[np.arange(400, 1011, 2), np.arange(970, 1400, 4)]
    [(_, spectra)] = read_scans(lab.wide("t.csv", {}, [np.where(np.arange(len(nm)) < 306, 0.4, 0.45)], nm))
    assert spectra.splices == (970,)
    assert spectra.values[0] == pytest.approx(np.where(spectra.wavelengths <= 970, 0.4, 0.45))


def test_jcamp_and_spc(lab):
    head = "##TITLE=leaf\n##JCAMP-DX=4.24\n##XUNITS=NANOMETERS\n##YUNITS=REFLECTANCE\n##YFACTOR=0.0001 $$ scale\n"
    head += "##FIRSTX=400\n##LASTX=1000\n##NPOINTS=61\n##XYDATA=(X++(Y..Y))\n"
    text = head + lines(NM, np.round(LEAF * 1e4), separator=" ") + "##END=\n"
    lab.write("in/a.jdx", text)
    data = spc_bytes(LEAF, 400, 1000)
    lab.write("in/b.spc", data)
    ids, nm, values = lab.read(lab.folder / "in")
    assert (ids, nm.tolist()) == (["a", "b"], NM.tolist())
    assert values == pytest.approx(np.array([LEAF, LEAF]), abs=1e-6)
    for name, content in {"c.jdx": text[:-200], "c.spc": data[:600], "c.0": b"\n\n\xfe\xfe" + bytes(30)}.items():
        with pytest.raises(InputError, match=name):
            lab.read(lab.write(name, content))


def test_opus(lab):
    path = lab.write("leaf.0", opus_bytes(ABSORBANCE))
    [(fields, spectra)] = read_scans(path)
    assert (fields["sample_id"][0], spectra.quantity) == ("leaf.0", "absorbance")
    assert spectra.wavelengths == pytest.approx(1e7 / np.linspace(10_000, 4000, 61))
    assert spectra.values[0] == pytest.approx(ABSORBANCE)
