import csv
import datetime

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gridsieve.config import tables
from gridsieve.config.tables import Row, read_table, write_table
from gridsieve.errors import InputError

COLUMNS = {"device": ["设备", "device id"], "label": ["标签"], "note": []}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read(path, text=None, encoding="utf-8"):
    if text is not None:
        path.write_bytes(text.encode(encoding))
    return read_table(path, COLUMNS, ["device", "label"])


def row(line, device, label, note=""):
    return Row(line, {"device": device, "label": label, "note": note})


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    return book


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("device,label\nF1,junk", 2),
        ("device;label\r\nF1;junk\r\n", 2),
        ("device\tlabel\rF1\tjunk\r", 2),
        ("device|label\nF1|junk\n", 2),
        ("sep=:\ndevice:label\nF1:junk\n", 3),
        (' LABEL , extra, Device_ID\n "junk" , 1, F1\n', 2),
        ("Labels, by device; March\n\ndevice;label;;\n;;;\nF1;junk;;\n\n", 5),
        ("device,label,note\nF1,junk\ndevice,label,note\n", 2),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(path, text, line):
    assert read(path, text) == [row(line, "F1", "junk")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_chinese_opens_in_its_usual_encodings(path, encoding):
    rows = read(path, "设备,标签\n城东一号,接地故障\n城东二号,干扰\n", encoding)
    assert rows == [row(2, "城东一号", "接地故障"), row(3, "城东二号", "干扰")]


@pytest.mark.parametrize(("name", "encoding"), [("Süd", "cp1252"), ("Северная", "cp1251")])
def test_windows_code_pages_open(path, name, encoding):
    assert read(path, "device,label\n" + f"F1,{name}\n" * 30, encoding)[0] == row(2, "F1", name)


def test_the_encoding_is_judged_from_the_whole_file(path):
    assert read(path, "device,label\n" + "F1,junk\n" * 30_000 + "F2,接地")[-1] == row(30_002, "F2", "接地")


def test_lines_are_counted_through_a_cell_of_several(path):
    assert read(path, 'device,label\nF1,"a\nb"\nF2,c') == [row(2, "F1", "a\nb"), row(4, "F2", "c")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n\n", "empty"),
        ("title\ndevice;kind\nF1;junk", "no column 'label'; row 2 has: device, kind"),
        ("device,label,Device ID\n", "'device' and 'Device ID' each mean 'device'"),
        ("device,label\nF1,junk, I think", "row 2: 3 cells under a header of 2"),
        ('device,label\nF1,"junk\nF2,junk\n', "row 2: a quotation mark is never closed"),
        ("PK\x03\x04 cut short", "not a workbook"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_the_cause(path, text, message):
    with pytest.raises(InputError, match=message):
        read(path, text)


def test_a_missing_file_is_named(path):
    with pytest.raises(InputError, match="table: cannot read"):
        read(path)


def test_a_workbook_gives_cells_as_typed_and_rows_as_numbered(path):
    rows = [[], [None, "Labels"], [None, "Device", "标签", "note"], [], [None, 1001, 0.1 + 0.2]]
    rows.append([None, "007", 2.0, datetime.datetime(2024, 2, 1, 8, 30)])
    workbook(cover=[["Report"]], data=rows).save(path)
    assert read(path) == [row(5, "1001", "0.3"), row(6, "007", "2", "2024-02-01 08:30:00")]


def test_a_cell_merged_down_belongs_to_each_of_its_rows(path):
    book = workbook(data=[[], [None, "device", "label"], [None, "F1", "junk"], [None, "F2"], [None, "F3"]])
    book["data"].merge_cells("C3:C4")
    book.save(path)
    assert read(path) == [row(3, "F1", "junk"), row(4, "F2", "junk"), row(5, "F3", "")]


def test_two_sheets_that_fit_are_ambiguous_until_one_is_hidden(path):
    book = workbook(old=[["device", "label"], ["F1", "a"]], new=[["device", "label"], ["F1", "b"]])
    book.save(path)
    with pytest.raises(InputError, match="'old' and 'new'"):
        read(path)
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert read(path) == [row(2, "F1", "b")]


def test_a_stray_cell_in_the_far_corner_is_refused_before_the_sheet_is_loaded(path):
    book = workbook(data=[["device", "label"]])
    book["data"]["AZ500000"] = "x"
    book.save(path)
    with pytest.raises(InputError, match="reaches AZ500000"):
        read(path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS"])
def test_a_table_past_a_limit_is_refused(path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 20)
    with pytest.raises(InputError, match="at most"):
        read(path, "device,label\n" + "F1,junk\n" * 20)


def test_written_text_is_guarded_and_numbers_are_not(path):
    write_table(path, ["device", "label"], [["=1+1", -1.5], ["城东", None]])
    assert path.read_bytes() == "\ufeffdevice,label\r\n'=1+1,-1.5\r\n城东,\r\n".encode()


@given(st.text("=+-@'\" \t\r\n,;|a中"))
@example("'=1")
@example("a;=1")
@example("a\n@b")
def test_written_text_is_never_a_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("written") / "table.csv"
    write_table(path, ["device", "label"], [["F1", text]])
    assert read(path) == [row(2, "F1", text.strip())]
    for separator in ",;\t":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for record in csv.reader(file, delimiter=separator) for cell in record]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
