import gzip
import io
import zipfile
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speclib.errors import InputError
from speclib.formats import read_table, text, write_table

CLEAN = "id,site,N,date\n007,Côte,2.5,2024-06-30\n1.10,Öland,NA,2024-07-01\nNA,Côte,1234.5,2024-07-02\n"
GERMAN = "id;site;N;date\n007;Côte;2,5;30.06.2024\n1.10;Öland;n/a;01.07.2024\nNA;Côte;1.234,5;02.07.2024\n"
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": GERMAN.encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "title": f"Leaf nitrogen,,,\nMade by:,the lab,,\n\n{CLEAN}".encode(),
    "comment": f"# id, site, N and date, by hand\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "units": CLEAN.replace("date\n", "date\n,,(mg/g),\n").encode(),
    "decomposed accents": CLEAN.replace("ô", "o\u0302").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "upper case": CLEAN.replace("id,site,N,date", "ID,SITE,N,DATE").encode(),
    "serials": CLEAN.replace("2024-06-30", "45473").replace("2024-07-01", "1 Jul 2024").encode(),
    "month first": CLEAN.replace("2024-06-30", "6/30/24").replace("2024-07-01", "7/1/24 10:15").encode(),
    "R": CLEAN.replace(",", " ").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(lab, way):
    table = read_table(lab.write("lab.csv", SAVED[way]))
    assert table.frame[table.column("id")].to_list() == ["007", "1.10", "NA"]
    assert table.frame[table.column("site")].to_list() == ["Côte", "Öland", "Côte"]
    assert table.numbers(table.column("n")).to_list() == [2.5, None, 1234.5]
    assert table.dates(table.column("date")).to_list() == [date(2024, 6, 30), date(2024, 7, 1), date(2024, 7, 2)]


def test_a_workbook_keeps_digits_dates_and_row_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Only a cover"])
    sheet = book.create_sheet("values")
    for row in ([], ["Title"], ["id", "N", "date"], ["007", 0.123456789012, date(2024, 6, 30)], [12, "x", None]):
        sheet.append(row)
    book.save(tmp_path / "lab.xlsx")
    table = read_table(tmp_path / "lab.xlsx")
    assert table.frame.select("id", "N").rows() == [("007", "0.123456789012"), ("12", "x")]
    assert table.dates("date").to_list() == [date(2024, 6, 30), None]
    with pytest.raises(InputError, match='column "N": "x" in row 5 is not a number'):
        table.numbers("N")


def test_what_is_ambiguous_is_refused_by_name_until_the_user_says(lab):
    path = lab.write("lab.csv", 'id,yield,date\na,"1,234",01/02/2024\nb,12,03/02/2024\n')
    with pytest.raises(InputError, match=r'"yield": "1,234" in row 2 is ambiguous.*--decimal'):
        read_table(path).numbers("yield")
    with pytest.raises(InputError, match=r'"date": "01/02/2024" in row 2 is an ambiguous.*--date-order'):
        read_table(path).dates("date")
    assert [read_table(path, decimal=mark).numbers("yield")[0] for mark in ".,"] == [1234, 1.234]
    assert read_table(path).dates("date", "dmy")[0] == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"id,N\n", "no rows"),
        (b"id,site,N\na,x,2\nb,y,3\nc,y", "row 4 has 2 cells"),
        (b"id,N\na,2\nb,3,5\nc,4\n", "row 3 has 3 cells"),
        (b'id,N\na,2\nb,"3\nc,4\n', "quote"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PAR1 and no more", "not a whole Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        (b"\x00\x01\x02", "neither a table"),
    ],
)
def test_a_broken_file_is_named(lab, content, cause):
    with pytest.raises(InputError, match=rf"lab\.csv.*{cause}"):
        read_table(lab.write("lab.csv", content))


def test_archives_that_unpack_to_far_more_are_refused(lab):
    rows, packed = b"a,1\n" * 8_000_000, io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", rows)
    for content in (gzip.compress(rows, 6), packed.getvalue()):
        with pytest.raises(InputError, match="limit"):
            read_table(lab.write("bomb", content))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_blocks_never_cut_a_letter_or_a_quoted_cell(lab, monkeypatch, line_end):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)
    notes = [f"é{'x' * (row % 7)}\nline, {row}" for row in range(300)]
    rows = ["id,note,remark", *(f'{row},"{note}","{note}"' for row, note in enumerate(notes)), ""]
    found = read_table(lab.write("lab.csv", line_end.join(rows))).frame
    assert found["note"].to_list() == found["remark"].to_list() == notes


@pytest.mark.parametrize(("typed", "read"), [('pot 6"', 'pot 6"'), ('"', "pot")])
def test_a_lone_quote_holds_back_no_block(lab, monkeypatch, typed, read):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 600)
    rows = "".join(f"{row},{typed if row == 5 else 'pot'},1\n" for row in range(500))
    found = read_table(lab.write("lab.csv", "id,grown in,block\n" + rows)).frame["grown in"]
    assert found.to_list() == ["pot"] * 5 + [read] + ["pot"] * 494


@pytest.mark.parametrize("empty", [range(40), range(20, 60), range(79, 80)])
def test_every_row_is_read_for_prediction_though_a_whole_block_has_no_values(lab, monkeypatch, empty):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1024)
    ids, values = [f"s{row}" for row in range(80)], lab.leaves(80)
    values[empty] = np.nan
    path = lab.wide("t.csv", {"id": ids}, 100 * values)
    found, _, read = lab.read(lab.write("t.csv", path.read_text().rstrip()))
    assert found == ids
    np.testing.assert_allclose(read, values, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".xlsx", ".parquet"])
@given(st.lists(st.text("=+-@'\",;\t\n é1aN#", min_size=1).map(lambda cell: cell.strip() or "x"), min_size=1))
def test_written_text_reads_back(tmp_path, suffix, cells):
    write_table(pl.DataFrame({"id": range(len(cells)), "note": cells}), tmp_path / f"t{suffix}")
    assert read_table(tmp_path / f"t{suffix}").frame["note"].to_list() == cells


def test_formulas_stay_text(tmp_path):
    frame = pl.DataFrame({"=name": ["=1+1", "@x", "-5"], "value": [-1.5, 2, 3]})
    write_table(frame, tmp_path / "t.csv")
    write_table(frame, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_text().split() == ["'=name,value", "'=1+1,-1.5", "'@x,2.0", "-5,3.0"]
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


def test_a_failed_write_leaves_the_earlier_file(lab):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_table(frames(), lab.write("out/t.csv", "earlier"))
    assert [path.read_text() for path in (lab.folder / "out").iterdir()] == ["earlier"]
