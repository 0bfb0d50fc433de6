import datetime
import zipfile
from unittest import mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aoa_lightning.errors import InputError
from aoa_lightning.io import grid
from aoa_lightning.io.tables import read_table

CLEAN = "file,x,y\n007,1.5,-60\né b,1234.125,100\n"
SEMICOLONS = CLEAN.replace(",", ";")


def saved(folder, text):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return path


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(folder / "table.XLSX")
    return folder / "table.XLSX"


def assert_clean(table):
    assert table.text("file").tolist() == ["007", "é b"]
    assert table.numbers(["x", "y"]).tolist() == [[1.5, -60], [1234.125, 100]]
    assert table.integers("y").tolist() == [-60, 100]


@pytest.mark.parametrize("required", [(), ("file", ("east", "x"))])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        "sep=;\n" + SEMICOLONS,
        "Survey of hall 3, west\n\n" + SEMICOLONS.replace(".", ",") + ";;\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n  \n"),
        CLEAN.replace("file,x,y", "FILE ,X,Y"),
        CLEAN.replace("-", "−").replace("é", "e\u0301"),
        ",file,x,y\n0,007,1.5,-60\n1,é b,1234.125,100.0",
        'file,x,y\n"007","1,5",-6e1\né b,"1234,125",100',
    ],
)
def test_saved_forms_read_alike(tmp_path, text, required):
    assert_clean(read_table(saved(tmp_path, text), required))


def test_workbook_with_notes_title_and_offset(tmp_path):
    rows = [["Survey"], [], [None, "File", "x", "y"], [None, "007", "1,5", -60]]
    rows += [[], [None, "é b", 1234.125, 100]]
    table = read_table(workbook(tmp_path, notes=[["See next sheet"]], data=rows), ["file"])
    assert_clean(table)
    assert table.lines.tolist() == [4, 6]


def test_two_matching_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, may=[["x"], [1]], june=[["x"], [2]])
    with pytest.raises(InputError, match="'may', 'june'"):
        read_table(path, ["x"])
    assert read_table(path, ["x"], sheet="June").numbers("x").tolist() == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("x,y\n", "no rows"),
        ("a,y\n1,2", "needs a column 'x'; it has 'a', 'y'"),
        ("x,y,X\n1,2,3", "2 columns named 'x'"),
        ("x,y\n\n1,2\n3,about 4", "line 4, column 'y': 'about 4' is not a number"),
        ("x,y\n1,\n", "line 2, column 'y': '' is not a number"),
        ("x,y\n1,1e999\n", "too large"),
        ("x,y\n1,2\n3", "line 3: the line ends before column 'y'"),
        ("x,y\n1,5,2,5", "line 2: '2' is under no column name"),
        ('x,y\n"1,234",2', "'1,234' may hold a thousands mark"),
        ("x;y\n1.234;2,5", "'1.234' may hold a thousands mark"),
        ('x,y,note\n1,2,"open\n3,4,b', "line 2: unexpected end"),
        ("n,x,y\n1,1,2\nTotal,1,2", "line 3: 'Total' looks like a row of totals"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(saved(tmp_path, text), ["x", "y"]).numbers(["x", "y"])
    assert "table.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"), [("a.csv", "UTF-8"), ("a.xlsx", "not an Excel"), ("a.xls", "save it as")]
)
def test_other_bytes_are_refused(tmp_path, name, message):
    (tmp_path / name).write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_a_workbooks_dates_read_as_in_csv(tmp_path):
    rows = [["day"], [datetime.date(2024, 1, 31)], [datetime.datetime(2024, 1, 31, 9, 30)]]
    days = read_table(workbook(tmp_path, data=rows)).text("day")
    assert days.tolist() == ["2024-01-31", "2024-01-31 09:30:00"]


def test_damaged_workbooks_are_named(tmp_path):
    path = workbook(tmp_path, data=[["x"], *[[n] for n in range(500)]])
    content = path.read_bytes()
    start = content.index(b"sheet2.xml") + 30
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("[Content_Types].xml", "<Types/>")
    for damaged in (
        content[:-200],
        content[:start] + b"\xff" * 200 + content[start + 200 :],
        (tmp_path / "other.zip").read_bytes(),
    ):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="XLSX is not an Excel workbook"):
            read_table(path)


def test_oversized_tables_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"line 3, column 'a'.*over 1000 characters"):
        read_table(saved(tmp_path, "a\nb\n" + "c" * 1001)).text("a")
    monkeypatch.setattr(grid, "MOST_CELLS", 5)
    with pytest.raises(InputError, match="over 5 cells"):
        read_table(saved(tmp_path, "a,b,c\n1\n2\n"))
    packed = workbook(tmp_path, data=[["x"], [1]])
    monkeypatch.setattr(grid, "MOST_BYTES", packed.stat().st_size)
    for path in (packed, saved(tmp_path, "x\n" + "1\n" * packed.stat().st_size)):
        with pytest.raises(InputError, match="GB; split it"):
            read_table(path)


def test_blanks_only_where_allowed(tmp_path):
    table = read_table(saved(tmp_path, "a,b\n,n/a\nz,2.5"))
    np.testing.assert_array_equal(table.numbers("b", allow_blank=True), [np.nan, 2.5])
    assert table.text("a", allow_blank=True).tolist() == ["", "z"]
    with pytest.raises(InputError, match="line 2, column 'a'"):
        table.text("a")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_decimal_commas_lose_nothing(tmp_path_factory, values):
    text = "x;y\n" + "".join(f"{value!r};0\n".replace(".", ",") for value in values)
    table = read_table(saved(tmp_path_factory.mktemp("table"), text), ["x"])
    assert table.numbers("x").tolist() == values


CELLS = st.sampled_from(
    '-60|100|| 7|7 |0.5|1.234|-.1|5.|1e3|nan|-|--1|1.2.3|"8"|1,5|16777217|x'.split("|")  # noqa: SIM905
)


@settings(max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_large_tables_read_as_small_ones(tmp_path_factory, rows, allow_blank, compact):
    text = "a;note;b\n" + "".join(f"{a};n;{b}\n" for a, b in rows)
    path, outcomes = saved(tmp_path_factory.mktemp("large"), text), []
    for threshold in (1, 10**9):
        with mock.patch("aoa_lightning.io.cells._COMPILE_FROM_CELLS", threshold):
            try:
                values = read_table(path).numbers(
                    ["b", "a"], allow_blank=allow_blank, compact=compact
                )
                outcomes.append((values.dtype, repr(values.tolist())))
            except InputError as error:
                outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
