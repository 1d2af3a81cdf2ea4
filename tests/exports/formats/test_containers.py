import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from exports.forms import archive, workbook
from exports.reading import frame, load, log, refusal
from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.convert import read
from spanwatch.exports.files import is_export
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.reader import Reader

ONE = log("thickness_mm", *range(40))
OTHER = log("thickness_mm", *range(0, 80, 2))
LATER = ONE.replace("-15", "-16")


def cells(text):
    return [line.split(",") for line in text.splitlines()]


def spans(data, *args):
    return load(data, *args)[0].series.value_counts().to_dict()


@pytest.mark.parametrize(
    "name",
    [".DS_Store", "~$a.xlsx", ".~lock.a.csv#", "a.csv.tmp", "README.txt", "Thumbs.db", "x/.git/a"],
)
def test_files_lying_beside_the_exports(name):
    assert not is_export(name)


@pytest.mark.parametrize("name", ["a.CSV", "T1/a.csv.gz", "mast.dat", "export", "notes.csv"])
def test_exports(name):
    assert is_export(name)


def test_parts_of_one_series_are_joined_and_different_series_keep_their_own_names():
    assert spans(archive({"jan.csv": ONE, "feb.csv": LATER, "copy.csv": ONE})) == {"own": 80}
    assert spans(archive({"x/A.csv": ONE, "x/B.csv": OTHER})) == {"A": 40, "B": 40}
    members = {"A/1.csv": ONE, "A/2.csv": LATER, "B/1.csv": OTHER}
    assert spans(archive(members)) == {"A": 80, "B": 40}
    assert spans(workbook({"A": cells(ONE), "B": cells(OTHER)})) == {"A": 40, "B": 40}


def test_a_stations_members_are_joined_by_time():
    members = {"a.csv": log("current_a", 500, 600), "b.csv.gz": gzip.compress(b"time,ws\n")}
    members["c.xlsx"] = workbook({"Wind": cells(log("wind_speed_ms", 3))})
    table = frame(archive(members), "thermal")
    np.testing.assert_array_equal(table[["current_a", "wind_speed_ms"]], [[500, 3], [600, np.nan]])


def test_a_cover_sheet_is_passed_over_aloud_but_a_faulty_one_refuses_the_file():
    table, summary = load(workbook({"About": [["Winter export"]], "Data": cells(ONE)}))
    assert len(table) == 40 and "'About' was not read" in summary.problems[0].text
    faulty = cells(LATER.replace("_mm", " (hands)"))
    assert "in 'Feb'" in refusal(workbook({"Jan": cells(ONE), "Feb": faulty})).cause


@pytest.mark.parametrize("zone", [None, "Asia/Shanghai"])
def test_parquet_with_typed_columns_and_a_time_index(zone):
    times = pd.date_range("2024-01-15 08:00", periods=2, freq="h", tz=zone)
    table = pd.DataFrame(
        {"terminal": pd.Categorical(["007"] * 2), "thickness": np.float32([0.1, -9999.9])}, times
    )
    found = frame(table.assign(photo=[[1], [2]]).to_parquet(), timezone="Asia/Shanghai")
    assert (found.series[0], found.time[0].hour) == ("007", 0)
    np.testing.assert_array_equal(found.thickness_mm, [0.1, np.nan])


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(ONE.encode()),
        archive({"a.csv": ONE}),
        workbook({"A": cells(ONE)}),
        pd.read_csv(io.StringIO(ONE)).to_parquet(),
    ],
    ids=["gzip", "zip", "xlsx", "parquet"],
)
def test_a_file_cut_short_is_refused(data):
    assert "cut short" in refusal(data[:-20]).cause


def test_a_file_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PACKING_RATIO_FROM_BYTES", limits.MB)
    endless = ONE.encode() + b"\n" * (limits.PACKING_RATIO_FROM_BYTES + limits.MB)
    assert "times its size" in refusal(archive({"a.csv": endless})).cause
    assert "times its size" in refusal(gzip.compress(endless)).cause
    nested = ONE.encode()
    for _ in range(5):
        nested = gzip.compress(nested)
    assert "within archives" in refusal(nested).cause


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "time"
    book.save(out)
    assert "16,384 columns" in refusal(out.getvalue()).cause


def test_one_long_text_in_many_cells_is_refused_before_the_sheet_is_loaded():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet().write_column(0, 0, ["time", *["x" * 32_000] * 40_000])
    assert "more text than the limit" in refusal(out.getvalue()).cause


@pytest.mark.parametrize("megabytes", [1, 9])
def test_a_long_line_is_dropped_by_its_number(megabytes):
    *above, last = ONE.splitlines(keepends=True)
    table, summary = load("".join([*above, "9" * (megabytes * limits.MB + 1), "\n", last]))
    assert table.equals(frame(ONE))
    assert [p.line for p in summary.problems if "longer than the limit" in p.text] == [41]


@pytest.mark.parametrize(
    "limit", ["FILE_BYTES", "UNPACKED_BYTES", "ROWS", "SERIES", "SERIES_ROWS", "COLUMNS"]
)
def test_each_limit_is_enforced(limit, monkeypatch):
    data = gzip.compress(log("terminal,thickness", *["A,1", "B,1", "C,1"] * 3).encode())
    monkeypatch.setattr(limits, limit, 2)
    assert "limit" in refusal(data).cause


def test_a_long_series_comes_in_a_table_of_its_own(tmp_path):
    times = pd.date_range("2024-01-15", periods=130_000, freq="min")
    table = pd.DataFrame({"time": times, "terminal": "B", "thickness": 1.0})
    pd.concat([table, table[:5].assign(terminal="A")]).to_parquet(tmp_path / "in")
    parts = Reader(tmp_path / "in", ReadOptions()).rows()
    assert [(each.names, each.size) for each in parts] == [(["A"], 5), (["B"], 130_000)]


def test_read_names_the_series_and_the_refusal_after_the_file(tmp_path):
    (tmp_path / "T7.csv").write_text(ONE + "End\n")
    table = read(tmp_path / "T7.csv")
    assert (table.series[0], table.attrs["problems"][0].line) == ("T7", 42)
    with pytest.raises(Refused, match=r"T8\.csv: cannot be read"):
        read(tmp_path / "T8.csv")
