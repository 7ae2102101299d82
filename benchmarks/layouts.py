"""Importing the same simulated leaves in each layout that labs bring, a few and a season's worth."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import speclib
from benchmarks.harness import Row, command, python
from benchmarks.importing import BANDS, write_leaves
from tests.importing.binary_files import opus_bytes, spc_bytes

FEW, MANY = 50, 2000
HEADING = ("Layout", f"Seconds, {FEW} scans", f"Seconds, {MANY:,} scans", "The script's, on those", "Our peak GB")
PEER = """
import glob, pandas as pd
files = sorted(glob.glob("files/*"))
{}
table.rename(columns=str).to_parquet("peer.parquet", index=False)
"""
JCAMP = """##TITLE={name}
##JCAMP-DX=4.24
##DATA TYPE=INFRARED SPECTRUM
##XUNITS=NANOMETERS
##YUNITS=REFLECTANCE
##XFACTOR=1
##YFACTOR=0.000001
##FIRSTX=350
##LASTX=2500
##NPOINTS=2151
##XYDATA=(X++(Y..Y))
{lines}
##END=
"""


def in_columns(table):
    return table.transpose(include_header=True, header_name="wavelength", column_names="sample_id")


def long_form(table, folder):
    rows = table.unpivot(index="sample_id", variable_name="wavelength", value_name="reflectance")
    rows.sort("sample_id", maintain_order=True).write_csv(folder / "leaves.csv")


def text_files(table, folder):
    columns = in_columns(table)
    for name in table["sample_id"]:
        columns.select("wavelength", reflectance=name).write_csv(folder / f"{name}.txt", separator="\t")


def jcamp_files(table, folder):
    for name, *values in table.iter_rows():
        numbers = np.rint(np.array(values) * 1e6).astype(int).astype(str)
        lines = (" ".join([str(350 + start), *numbers[start : start + 10]]) for start in range(0, BANDS, 10))
        (folder / f"{name}.jdx").write_text(JCAMP.format(name=name, lines="\n".join(lines)))


def spc_files(table, folder):
    for name, *values in table.iter_rows():
        (folder / f"{name}.spc").write_bytes(spc_bytes(np.array(values), 350, 2500))


def opus_files(table, folder):
    for name, *values in table.iter_rows():
        (folder / f"{name}.0").write_bytes(opus_bytes(np.array(values)))


# By name: what writes the files, and how a script reads them when it is told their layout.
LAYOUTS = {
    "CSV, a scan a row": (
        lambda table, folder: table.write_csv(folder / "leaves.csv"),
        "table = pd.read_csv(files[0], index_col=0)",
    ),
    "The same, with semicolons and decimal commas": (
        lambda table, folder: table.write_csv(folder / "leaves.csv", separator=";", decimal_comma=True),
        "table = pd.read_csv(files[0], index_col=0, sep=';', decimal=',')",
    ),
    "CSV, a scan a column": (
        lambda table, folder: in_columns(table).write_csv(folder / "leaves.csv"),
        "table = pd.read_csv(files[0], index_col=0).T",
    ),
    "CSV, a value a row": (
        long_form,
        "table = pd.read_csv(files[0]).pivot(index='sample_id', columns='wavelength', values='reflectance')",
    ),
    "Excel": (
        lambda table, folder: table.write_excel(folder / "leaves.xlsx"),
        "import fastexcel; table = fastexcel.read_excel(files[0]).load_sheet(0).to_pandas().set_index('sample_id')",
    ),
    "A text file a scan": (
        text_files,
        "table = pd.DataFrame({file: pd.read_table(file, index_col=0)['reflectance'] for file in files}).T",
    ),
    "A JCAMP-DX file a scan": (
        jcamp_files,
        "import jcamp; table = pd.DataFrame([jcamp.readfile(file)['y'] for file in files])",
    ),
    "An SPC file a scan": (
        spc_files,
        "from spc_io import SPC; table = pd.DataFrame([SPC.from_bytes_io(open(f, 'rb'))[0].yarray for f in files])",
    ),
    "An OPUS file a scan": (
        opus_files,
        "from brukeropus import read_opus; table = pd.DataFrame([read_opus(file).a.y for file in files])",
    ),
}


def usages(write, read, count):
    """Of our import, and of the script."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_leaves(folder / "plain.csv", count, BANDS)
        table = pl.read_csv(folder / "plain.csv").drop("cultivar", "N")
        (folder / "files").mkdir()
        write(table, folder / "files")
        ours, theirs = command(folder, "import", "files", "--dataset", "d"), python(folder, "-c", PEER.format(read))
        stored = np.vstack([spectra.values for _, spectra in speclib.Library(folder / "library").scans()])
        for values in (stored, pl.read_parquet(folder / "peer.parquet")):
            np.testing.assert_allclose(np.sort(values, axis=0), np.sort(table.drop("sample_id"), axis=0), atol=1e-6)
        return ours, theirs


def measure() -> Iterator[Row]:
    for name, (write, read) in LAYOUTS.items():
        (few, _), (many, peer) = usages(write, read, FEW), usages(write, read, MANY)
        figures = few.seconds, many.seconds, peer.seconds, many.gigabytes
        yield Row(HEADING, name, [f"{figure:.1f}" for figure in figures], peer.seconds < 2 * many.seconds)
