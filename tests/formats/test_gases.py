from datetime import datetime, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridsieve.config.dates import parse_times
from gridsieve.config.numbers import parse_number
from gridsieve.errors import InputError
from gridsieve.formats.gases import read_gas_table
from gridsieve.models.dga.trends import histories

HEADER = "H2,CH4,C2H6,C2H4,C2H2"
PPM = {"H2": 1200.5, "CH4": 20, "C2H6": 3, "C2H4": 40, "C2H2": 0}


def us(*fields):
    return (datetime(*fields) - datetime(1970, 1, 1)) // timedelta(microseconds=1)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "gases.csv").write_text(text, encoding=encoding)
        return read_gas_table(tmp_path / "gases.csv", **options).rows

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n1200.5,20,3,40,0",
        'Oil report\n\nAcetylene (C2H2),ethylene,Ethane [ppm],CH₄ µL/L,H2_ppm\nND,40,3,20,"1,200.5"',
        "氢气(μL/L),甲烷,乙烷,乙烯,乙炔 C2H2,总烃\n1200.5,20,3,40,未检出,63",
        "H2;CH4;C2H6;C2H4;C2H2\n1.200,5;20;3,0;40;<0,5\n;;;;",
        "H2\tCH4\tC2H6\tC2H4\tC2H2\n1 200,5\t20 ppm\t3\t40\tn.d.",
        "H2 (% vol),CH4 (ppb),C2H6,C2H4,C2H2\n0.12005,20000,3,40,< 1",
        f"{HEADER}\n%,ppm,ppm,ppm,ppm\n0.12005,20,3,40,0",
        f"Gases (% vol),,,,\n{HEADER}\n0.12005,0.002,0.0003,0.004,0",
        f"Loaded to 80% in June,,,,\n{HEADER}\n1200.5,20,3,40,0",
        f"Unit,{HEADER}\nppb,1200500,20000,3000,40000,0",
        f"Lab,{HEADER}\n,ppm,,,,\nX,1200.5,20,3,40,0\nTotal,1200.5,20,3,40,0",
        f"H2 %,{HEADER},CH4/H2,H2 rate (ppm/day),CO\n95,1200.5,20,3,40,0,0.02,4,-",
    ],
)
def test_a_lab_table_reads_as_a_clean_one(read, text):
    assert [(row.ppm, row.error, row.asset) for row in read(text)] == [(PPM, None, "")]


@pytest.mark.parametrize(
    ("cells", "error"),
    [
        ("1,-2,3,4,5", "CH4 is negative"),
        ("1,2,,4,5", "C2H6 is missing"),
        ("1,2,3,4", "C2H2 is missing"),
        ("1,2,3,lots,5", "C2H4 is 'lots', which is not a number"),
        ("inf,2,3,4,5", "H2 is 'inf'"),
        ("1e9,2,3,4,5", "H2 is not a possible concentration"),
        ("1,5,2,3,4,5", "6 cells under a header of 5"),
        ("40%,30%,10%,15%,5%", "they are shares"),
    ],
)
def test_a_bad_row_names_its_cause_and_the_others_go_on(read, cells, error):
    bad, good = read(f"{HEADER}\n{cells}\n1200.5,20,3,40,0")
    assert error in bad.error
    assert (bad.line, good.line, good.ppm, good.error) == (2, 3, PPM, None)


def test_a_mark_that_could_be_either_is_not_guessed(read):
    text = "H2;CH4;C2H6;C2H4;C2H2\n1.234;2;3;4;5"
    assert "--decimal" in read(text)[0].error
    assert read(text, decimal=",")[0].ppm["H2"] == read(text + "\n1;2;3;4;0,5")[0].ppm["H2"] == 1234
    assert read(text, decimal=".")[0].ppm["H2"] == read(text + "\n1;2;3;4;0.5")[0].ppm["H2"] == 1.234


def test_a_missing_column_is_named(read):
    with pytest.raises(InputError, match="no column 'C2H2'"):
        read("H2,CH4,C2H6,C2H4\n1,2,3,4")


def test_asset_and_time_come_from_a_header_of_two_rows(read):
    text = f"变电站,设备名称,取样日期,时间,组分含量\n,,,,{HEADER}\n城东,1号主变,2024年3月5日,14:30,1,2,3,4,5"
    (row,) = read(text, "gbk")
    assert (row.site, row.asset, row.time_us) == ("城东", "1号主变", us(2024, 3, 5, 14, 30))


def test_a_bad_date_costs_the_row_its_trend_but_not_its_diagnosis(read):
    (row,) = read(f"date,{HEADER}\n2024-02-30,1,2,3,4,5")
    assert (row.time_us, row.error) == (None, None) and "2024-02-30" in row.warning


@pytest.mark.parametrize(
    "text",
    ["2024-03-05", "2024/3/5", "05.03.2024", "5-Mar-24", "Tuesday, March 5th, 2024", "20240305", "45356"],
)
def test_a_date_in_any_spelling(text):
    assert parse_times([text]) == {text: us(2024, 3, 5)}


@pytest.mark.parametrize(
    "text", ["3/25/2024 2:30 PM", "2024-03-25T22:30+08:00", "25 Mar 2024 09:30:00 -0500"]
)
def test_a_time_of_day_in_any_spelling(text):
    assert parse_times([text]) == {text: us(2024, 3, 25, 14, 30)}


def test_day_and_month_are_settled_by_the_column_or_by_the_user():
    assert parse_times(["01/02/2024", "25/02/2024"])["01/02/2024"] == us(2024, 2, 1)
    assert parse_times(["01/02/2024", "02/25/2024"])["01/02/2024"] == us(2024, 1, 2)
    assert parse_times(["01/02/2024"], "mdy")["01/02/2024"] == us(2024, 1, 2)
    with pytest.raises(InputError, match="01/02/2024"):
        parse_times(["01/02/2024", "03/04/2024"])


@given(st.integers(0, 10**8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_reads_back_in_any_locale(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, ".") == cents / 100


@given(st.text("0123456789-/.:, TZ+年marp²", max_size=24))
def test_any_text_is_a_date_or_is_not(text):
    time_us = parse_times([text], "dmy")[text]
    assert time_us is None or us(1930, 1, 1) <= time_us < us(2200, 1, 1)


def test_both_public_workbooks_open(public_data):
    tables = [read_gas_table(path) for path in sorted((public_data / "dga" / "lab-exports").iterdir())]
    assert [len(table.rows) for table in tables] == [743, 355]
    errors = [(row.line, row.error) for table in tables for row in table.rows if row.error]
    assert errors == [(100, "C2H2 is missing"), (40, "C2H2 is negative (-1 ppm)")]
    assert tables[0].rows[4].ppm == {"H2": 251, "CH4": 139, "C2H4": 256, "C2H6": 123, "C2H2": 1064}


def workbook_rows(tmp_path, sheets):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    for name, lines in sheets.items():
        sheet = workbook.create_sheet(name)
        for line in lines:
            sheet.append(line.split(","))
    workbook.save(tmp_path / "gases.xlsx")
    return read_gas_table(tmp_path / "gases.xlsx").rows


def test_each_sheet_is_a_transformer_with_its_own_columns(tmp_path):
    sheets = {
        "T1": [f"Date,{HEADER}", "01/02/2024,1200.5,20,3,40,0"],
        "Other": ["Transformer:,T2", "C2H2,C2H4,C2H6,CH4,H2 (%),Date", "0,40,3,20,0.12005,25/02/2024"],
        "Blank form": [HEADER],
    }
    assert [(row.asset, row.place, row.time_us, row.ppm) for row in workbook_rows(tmp_path, sheets)] == [
        ("T1", "sheet 'T1', row 2", us(2024, 2, 1), PPM),
        ("T2", "sheet 'Other', row 3", us(2024, 2, 25), PPM),
    ]


@pytest.mark.parametrize("names, sites", [(("North", "South"),) * 2, (("2023", "2024"), ("", ""))])
def test_one_name_on_two_sheets_is_two_transformers_unless_they_are_periods(tmp_path, names, sites):
    rows = workbook_rows(tmp_path, {name: [f"Asset,{HEADER}", "T1,1,2,3,4,5"] for name in names})
    assert tuple(row.site for row in rows) == sites


@pytest.mark.parametrize("above", ["Unit:,%", ",,,,单位：%", "Units: % vol\nLab X", "Unit: mL/100mL"])
def test_a_unit_stated_above_the_table_is_that_of_every_gas(read, above):
    assert [row.ppm for row in read(f"{above}\n{HEADER}\n0.12005,0.002,0.0003,0.004,0")] == [PPM]


def test_stacked_tables_keep_their_own_transformer_and_order_of_columns(read):
    rows = read(
        f"Transformer: A\n{HEADER}\n1200.5,20,3,40,0\nMax,,,,\n\n"
        "Transformer: B\nSerial no: 77\nH2,CH4,C2H2,C2H4,C2H6\n1200.5,20,0,40,3"
    )
    assert [(row.asset, row.ppm) for row in rows] == [("A", PPM), ("B", PPM)]


@pytest.mark.parametrize(
    "titles, cells",
    [
        ("试验日期,取样时间", "2024-03-09,2024-03-05 15:30"),
        ("Sample date,分析时间", "2024-03-05 15:30,2024-03-09 10:00"),
        ("Date,Time", "2024-03-05 00:00:00,15:30"),
        ("Date,Time", "2024-03-05,下午3:30"),
        ("Date,Time", "2024-03-05,15时30分"),
    ],
)
def test_the_time_is_that_of_sampling(read, titles, cells):
    assert read(f"{titles},{HEADER}\n{cells},1,2,3,4,5")[0].time_us == us(2024, 3, 5, 15, 30)


def test_an_age_is_in_years_and_a_year_is_no_age(read):
    rows = read(f"Age,{HEADER}\n" + "".join(f"{age},1,2,3,4,5\n" for age in ("12 years", "1998", "-3")))
    assert [row.age_years for row in rows] == [12, None, None]


def test_a_transformer_has_one_history_however_its_name_is_typed(read):
    rows = read(f"Bank,Date,{HEADER}\n" + "".join(f"{n},2024-01-01,1,2,3,4,5\n" for n in ("T1", "T2", "ｔ1")))
    assert histories(rows) == [[0, 2], [1]]


def test_a_sheet_that_lacks_a_gas_is_named(tmp_path):
    rows = workbook_rows(
        tmp_path, {"T1": [HEADER, "1,2,3,4,5"], "T2": ["H2,CH4,C2H6,C2H4,C2HZ", "1,2,3,4,5"]}
    )
    assert [row.error for row in rows] == [None, "the sheet has no column C2H2, so it is left out"]
    assert rows[1].place == "sheet 'T2', row 1"


@pytest.mark.parametrize("mark", "/-.")
def test_a_year_of_two_digits_may_come_first(mark):
    text, proof, slip = (date.replace("/", mark) for date in ("24/03/15", "98/03/15", "31/02/24"))
    for column in ([text], [text, slip]):
        with pytest.raises(InputError, match="day/month/year or year/month/day"):
            parse_times(column)
    assert parse_times([text], "ymd")[text] == parse_times([text, proof])[text] == us(2024, 3, 15)
    assert parse_times([text], "dmy")[text] == parse_times([text, "15/03/98"])[text] == us(2015, 3, 24)


def test_a_named_month_follows_the_day_unless_the_order_is_year_first():
    assert parse_times(["24-Mar-15"])["24-Mar-15"] == us(2015, 3, 24)
    assert parse_times(["24-Mar-15"], "ymd")["24-Mar-15"] == us(2024, 3, 15)


def test_a_setting_for_another_labs_tables_does_not_misread_this_one(read):
    with pytest.raises(InputError, match="'25/02/2024' is not month/day/year"):
        parse_times(["01/02/2024", "25/02/2024"], "mdy")
    assert read(f"{HEADER}\n1.234,0.5,3,4,5", decimal=",")[0].ppm["H2"] == 1.234


def dated(titles, *cells):
    rows = (f"2024-0{month}-01,1,2,3,4,5,{cell}" for month, cell in enumerate(cells, 1))
    return "\n".join([f"Date,{HEADER},{titles}", *rows])


def test_a_name_is_the_transformers_unless_a_title_row_gives_that(read):
    assert histories(read(dated("Name", "A", "B", "A"))) == [[0, 2], [1]]
    assert histories(read("Transformer: T1\n" + dated("Name", "Li", "Wu", "Li"))) == [[0, 1, 2]]


@pytest.mark.parametrize("title, cells", [("Objekt", "AB"), ("Plant no", ("71", "75")), ("", "AB")])
def test_rows_that_may_be_of_several_transformers_are_in_no_trend(read, title, cells):
    rows = read(dated(title, *cells))
    assert histories(rows) == []
    assert all(row.error is None and title in row.warning and "several" in row.warning for row in rows)


def test_remarks_row_numbers_and_other_measurements_leave_one_history(read):
    rows = read(dated("No,Remarks,Water,Maker", "1,fine,<5,ABB", "2,cloudy,12 ppm,ABB", "3,,ND,ABB"))
    assert histories(rows) == [[0, 1, 2]] and not any(row.warning for row in rows)


def test_grouped_rows_name_their_transformer_and_site_once(read):
    rows = read(dated("Site,Asset", "N,T1", ",", ",T2", ",同上", "S,T1", ",", "W,"))
    assert [row.site + row.asset for row in rows] == ["NT1", "NT1", "NT2", "NT2", "ST1", "ST1", "W"]


def test_a_name_that_was_forgotten_is_not_taken_from_the_row_above(read):
    *_, last = read(dated("Asset", "T1", "T2", "T1", "T2", ""))
    assert not last.asset and "names no transformer" in last.warning


@pytest.mark.parametrize("cell", ["pending", "-1", "1e9"])
def test_a_flawed_optional_gas_is_left_out_with_a_warning(read, cell):
    (row,) = read(f"CO,{HEADER}\n{cell},1200.5,20,3,40,0")
    assert (row.ppm, row.error) == (PPM, None) and row.warning.startswith("CO is")
