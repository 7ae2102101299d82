"""Tables are read and written in blocks, whose edges must not show."""

import csv
import gzip

import numpy as np
import polars as pl
import pytest

from speclib.formats.tables import table_writer
from speclib.formats.tables.number_runs import split_numbers
from speclib.formats.tables.table_writer import write_wide_table


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv.gz", "\t")])
@pytest.mark.parametrize("cells", [1, 30, 10_000])
def test_written_bands_read_back_bit_for_bit_beside_their_fields(tmp_path, monkeypatch, name, separator, cells):
    monkeypatch.setattr(table_writer, "CELLS_AT_ONCE", cells)
    values = np.random.default_rng(0).integers(0, 2**32, (14, 5), np.uint32).view(np.float32)
    values[~np.isfinite(values)] = values[3] = values[0, 0] = values[-1, -1] = np.nan
    notes = ["two\nlines", 'a "b", c', None, "=1+1", "tab\there", "Korčula", "-3"] * 2
    frame, bands = pl.DataFrame({"note": notes, "=n": range(14)}), ["400", "500", "600", "700", "800"]
    blocks = [(frame[rows], values[rows]) for rows in (slice(0), slice(9), slice(9, None))]
    write_wide_table(iter(blocks), bands, tmp_path / name)
    with (gzip.open if name.endswith(".gz") else open)(tmp_path / name, "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["note", "'=n", *bands]
    assert [row[:2] for row in rows] == [[(note or "").replace("=", "'="), str(n)] for n, note in enumerate(notes)]
    assert rows[3][2:] == [""] * 5
    np.testing.assert_array_equal(np.array([[cell or "nan" for cell in row[2:]] for row in rows], np.float32), values)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("last", [True, False])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (2, 0), (0, 1), (1, 2)])
def test_numbers_are_cut_from_between_text_and_ragged_rows_are_noticed(line_end, last, before, after):
    def split(*runs):
        lines = [b",".join([b'"a,b"'] * before + [run] + [b'"y,z"'] * after) for run in runs]
        return split_numbers(line_end.join(lines) + (line_end if last else b""), ",", ".", before, 3, after)

    texts, numbers = split(b"1,2,3", b",NA,6e-1", b"7,8,")
    assert texts.splitlines() == [b",".join([b'"a,b"'] * before + [b""] + [b'"y,z"'] * after)] * 3
    np.testing.assert_array_equal(numbers, [[1, 2, 3], [np.nan, np.nan, 0.6], [7, 8, np.nan]])
    np.testing.assert_array_equal(split(b'"1",#N/A,"3"', b'"",5,6')[1], [[1, np.nan, 3], [np.nan, 5, 6]])
    assert split(b'1,"2,5",3') is None
    assert split(b"1,2,3", b"#N/A,#N/A,#N/A") is None
    assert split(b'1,"2,3', b'4,5",6') is None
    assert split(b"1,2", b"3,4,5,6") is None
    assert split(b"1,2,3", b"4,x,6") is None
