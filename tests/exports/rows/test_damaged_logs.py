"""A log reads on through a bad line, and through a change of its columns."""

import numpy as np
import pandas as pd
import pytest

from exports.reading import frame, load, log, refusal, texts
from spanwatch.exports.formats import text as decoding

FORMS = {
    "plain": {},
    "UTF-8": {"name": "Süd", "air": "Air temp (°C)"},
    "GBK": {"name": "昭通线", "air": "气温(℃)", "encoding": "gbk"},
    "GBK header": {"air": "环境温度(℃)", "encoding": "gbk"},
    "Windows-1252": {"name": "Tromsø", "air": "Air temp (°C)", "encoding": "cp1252"},
    "quoted": {"quoting": 1},
    "day first": {"date_format": "%d/%m/%Y %H:%M", "sep": ";", "decimal": ","},
    "offsets": {"date_format": "%Y-%m-%dT%H:%M:%S+08:00"},
}
BAD_LINES = {
    "stray bytes": lambda header, row, random: random.bytes(30).replace(b"\r", b""),
    "high bytes": lambda header, row, random: b"\xff\xfe\x81\x98 \xc3",
    "zeros": lambda header, row, random: b"\0" * 512,
    "an open quote": lambda header, row, random: b'"' + row.replace(b'"', b""),
    "a long name": lambda header, row, random: row.replace(b"1", b"1" + b"x" * 300, 1),
    "half a header": lambda header, row, random: header[: random.integers(9, len(header) - 12)],
    "a header's end": lambda header, row, random: header[random.integers(2, 20) :],
    "two rows in one": lambda header, row, random: row[:22] + row,
    "a prefix": lambda header, row, random: row.replace(b'"', b"").join([b"term", b""]),
}


def lines_of(name="T", air="air_temp_c", encoding="utf-8", rows=60, **options):
    table = pd.DataFrame(
        {
            "terminal": [f"{name}{1 + n % 2}" for n in range(rows)],
            "time": pd.date_range("2024-01-15", periods=rows, freq="5min"),
            "thickness_mm": np.linspace(4.25, 19.25, rows).round(2),
            air: -3.5,
        }
    )
    return table.to_csv(index=False, **options).encode(encoding).splitlines()


def joined(lines):
    return b"\n".join([*lines, b""])


@pytest.mark.parametrize("fault", BAD_LINES)
@pytest.mark.parametrize("form", FORMS)
def test_a_bad_line_costs_only_that_line_and_is_listed(form, fault):
    lines = lines_of(**FORMS[form])
    whole = frame(joined(lines))
    for seed, at in enumerate([2, 3, 17, 45, len(lines)]):
        bad = BAD_LINES[fault](lines[0], lines[1], np.random.default_rng(seed))
        table, summary = load(joined([*lines[:at], bad, *lines[at:]]))
        assert table.equals(whole), bad
        assert at + 1 in [problem.line for problem in summary.problems], bad


@pytest.mark.parametrize(
    ("form", "time"),
    [
        ("%Y-%m-%d %H:%M", "24-01-15 00:30"),
        ("%Y-%m-%d %H:%M", "2024-01-15 00:30+0"),
        ("%Y-%m-%d %H:%M", "2024-01-15 00:30 CST"),
        ("%Y-%m-%d %H:%MZ", "2024-01-15 00:30"),
        ("%d/%m/%Y %H:%M", "01/15/2024 00:30"),
    ],
)
def test_one_time_in_another_form_does_not_put_the_others_in_doubt(form, time):
    whole = joined(lines_of(date_format=form))
    table, summary = load(whole + f"T1,{time},0,-3\n".encode())
    assert table.equals(frame(whole))
    assert [problem.line for problem in summary.problems] == [62]


def test_a_terminal_with_one_reading_is_not_taken_for_a_garbled_name():
    rows = [*["Ridge,1", "1,1"] * 20, "North Ridge,17", "11,17"]
    assert frame(log("terminal,thickness_mm", *rows)).series.nunique() == 4


def test_a_station_outlives_one_garbled_name_but_not_a_second_station():
    assert len(frame(log("station,current_a", "S?1,300", *["S1,300"] * 20), "thermal")) == 20
    assert "both" in refusal(log("station,current_a", *["S1,300", "S2,9"] * 20), "thermal").cause


@pytest.mark.parametrize("start", [2, 3, 30, 59])
@pytest.mark.parametrize("cell", [b"12.6", b"OK", b"0", b"7,8"])
@pytest.mark.parametrize("new_header", [False, True])
def test_a_log_that_gains_columns_reads_on(start, cell, new_header):
    lines = lines_of()
    header = [lines[0] + b",battery_v" + b",rssi" * cell.count(b",")] * new_header
    table, summary = load(
        joined([*lines[:start], *header, *(r + b"," + cell for r in lines[start:])])
    )
    assert table.equals(frame(joined(lines)))
    assert [problem.line for problem in summary.problems] == [start + 1]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("cell", [b"0.5", b"12.6", b"OK", b"1042"])
def test_a_column_that_comes_between_others_never_gives_a_wrong_thickness(place, cell):
    lines = lines_of()
    rows = [line.split(b",") for line in lines[40:]]
    wide = [b",".join([*row[:place], cell, *row[place:]]) for row in rows]
    table, summary = load(joined([*lines[:40], *wide]))
    columns = ["series", "time", "thickness_mm"]
    assert len(table[columns].merge(frame(joined(lines))[columns])) == len(table)
    assert summary.problems[0].line == 41
    if cell == b"OK" and place > 1:
        assert len(table) == 60


def test_columns_may_be_gained_twice_and_in_any_block(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 450)
    lines = lines_of()
    grown = [line + b",1" * (number // 22) for number, line in enumerate(lines)]
    assert frame(joined(grown)).equals(frame(joined(lines)))


def test_a_switch_to_decimal_commas_is_no_new_column():
    lines = lines_of()
    table = frame(joined([*lines[:40], *(line.replace(b".", b",") for line in lines[40:])]))
    assert table.equals(frame(joined(lines[:40])))


@pytest.mark.parametrize(
    ("header", "row", "thickness_mm", "humidity_pct"),
    [
        ("time,humidity_pct,thickness_mm", "90,2", 2, 90),
        ("time,thickness_cm,humidity_pct", "2,90", 20, 90),
        ("time,thickness_mm", "2", 2, np.nan),
    ],
)
def test_each_row_is_read_by_the_header_above_it(header, row, thickness_mm, humidity_pct):
    first = log("thickness_mm,humidity_pct", *["1,80"] * 5)
    table = frame(f"{first}{header}\n2024-01-16 00:00,{row}\n")
    expected = [[1, 80]] * 5 + [[thickness_mm, humidity_pct]]
    np.testing.assert_array_equal(table[["thickness_mm", "humidity_pct"]], expected)
    assert frame(f"{first}{header}\n").equals(frame(first))


def test_new_units_are_followed_and_lost_ones_are_not_guessed():
    block = "time,thickness\nTS,{}\n2024-01-1{} 00:00,1\n"
    table, summary = load(block.format("mm", 5) + block.format("cm", 6))
    assert table.thickness_mm.tolist() == [1, 10]
    assert "columns change" in texts(summary)[0]
    unstated = "time,thickness,battery\n2024-01-16 00:00,1,12\n"
    assert refusal(block.format("cm", 5) + unstated).line == 4


def test_a_new_header_that_cannot_be_read_is_refused_by_its_line():
    text = log("thickness_mm", *"123") + "time,thickness (furlongs)\n2024-01-16 00:00,1\n"
    assert refusal(text).line == 5
