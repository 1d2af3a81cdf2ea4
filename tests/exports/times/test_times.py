import io
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from exports.forms import workbook
from exports.reading import frame, load, refusal, timed, utc
from spanwatch.exports.convert import read
from spanwatch.exports.times.zones import first_reading

BERLIN = "Europe/Berlin"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024/1/15 9:05", "2024-01-15 09:05"),
        ("1/15/2024 12:05 AM", "2024-01-15 00:05"),
        ("1/15/24 12:05 p.m.", "2024-01-15 12:05"),
        ("1/15/2024 3 PM", "2024-01-15 15:00"),
        ("Jan 15, 2024, 3:05 PM", "2024-01-15 15:05"),
        ("Monday, 15th January 2024 15:05", "2024-01-15 15:05"),
        ("15JAN2024 15:05:00", "2024-01-15 15:05"),
        ("15.1.2024 9.05", "2024-01-15 09:05"),
        ("09:05 15/01/2024", "2024-01-15 09:05"),
        ("2024年01月15日09时05分00秒", "2024-01-15 09:05"),
        ("2024/1/15 下午 3:05:00", "2024-01-15 15:05"),
        ("2024-01-15 24:00:00", "2024-01-16 00:00"),
        ("2024-01-15 09:05:00 +0530", "2024-01-15 03:35"),
        ("2024-01-15 09:05:00,250 UTC-5", "2024-01-15 14:05"),
        ("2024-01-15T09:05:00.123456789Z", "2024-01-15 09:05"),
        ("20240115T090500Z", "2024-01-15 09:05"),
        ("2024011509", "2024-01-15 09:00"),
        ("20240115", "2024-01-15 00:00"),
        ("45306,375", "2024-01-15 09:00"),
        ("1705309500000", "2024-01-15 09:05"),
    ],
)
def test_spellings_of_a_time(text, expected):
    assert utc(frame(timed(text))) == [expected]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Time (UTC)", "2024-01-15 09:00", "09:00"),
        ("time_utc", "2024-01-15 09:00", "09:00"),
        ("Time (UTC+8)", "2024-01-15 09:00", "01:00"),
        ("Time (CET)", "2024-01-15 09:00", "08:00"),
        ("时间(北京时间)", "2024-01-15 09:00", "01:00"),
        ("time_local,time_utc", "2024-01-15 12:00,2024-01-15 09:00", "09:00"),
        ("时间,采集时间", "2024-01-15 12:00,2024-01-15 09:00", "08:00"),
        ("Date,Time,Time zone", "2024-01-15,09:00,UTC", "09:00"),
        ("Date,Time,AM/PM", "2024-01-15,09:00,PM", "20:00"),
        ("Datum,Uhrzeit", "15.01.2024,09:00", "08:00"),
        ("Date,Hour", "2024-01-15,9", "08:00"),
        ("Date,Time", "20240115,093000", "08:30"),
        ("Date,Time", "45306,0.375", "08:00"),
        ("Date,Hour", "2024-01-15,9.5", "08:30"),
        ("Date,Time", "15.1.2024,9.30", "08:30"),
        ("Year,DOY,HHMM", "2024,15,930", "08:30"),
    ],
)
def test_what_headers_say_about_the_time(header, row, expected):
    table = frame(f"{header},thickness_mm\n{row},1\n", timezone=BERLIN)
    assert utc(table) == [f"2024-01-15 {expected}"]


@pytest.mark.parametrize("title", ["Time zone: UTC+2", "latitude,utc_offset_seconds\n60.2,7200"])
def test_a_zone_stated_above_the_header_counts(title):
    table = frame(f"{title}\n\ntime,thickness\n2024-01-15 09:00,1\n", timezone=BERLIN)
    assert utc(table) == ["2024-01-15 07:00"]


def test_two_times_that_differ_are_not_guessed_between():
    text = "time,timestamp,thickness_mm\n2024-01-15 09:00,2024-01-15 10:00,1\n"
    assert "'time' and 'timestamp'" in refusal(text).cause
    assert utc(frame(text, columns={"time": "timestamp"})) == ["2024-01-15 10:00"]


def test_a_counter_is_not_a_time():
    assert "no column of dates" in refusal("record,thickness_mm\n45306,1\n45307,2\n").cause
    assert "not a date" in refusal(timed(0, 600, 1200)).cause


def test_the_unbroken_series_settles_the_order_of_a_date():
    hours = ("00:00", "08:00", "16:00")
    day_first = timed(*(f"0{day}/02/2024 {hour}" for day in (1, 2, 3) for hour in hours))
    month_first = timed(*(f"02/0{day}/2024 {hour}" for day in (1, 2, 3) for hour in hours))
    year_first = timed(*(f"24/02/0{day} {hour}" for day in (1, 2, 3) for hour in hours))
    for text in (day_first, month_first, year_first):
        assert utc(frame(text, date_order="month-first"))[-1] == "2024-02-03 16:00"


@pytest.mark.parametrize("days", [["03/04"], ["03/04", "07/04"], ["03/04", "04/04", "04/05"]])
def test_an_unsettled_order_is_refused_and_the_setting_decides(days):
    text = timed(*(f"{day}/2024 10:00" for day in days))
    error = refusal(text)
    assert (error.line, "date_order" in error.cause) == (2, True)
    for order, first in (("day-first", "2024-04-03"), ("month-first", "2024-03-04")):
        table = frame(text, date_order=order)
        assert utc(table[table.thickness_mm == 0]) == [f"{first} 10:00"]


def test_a_pattern_in_the_header_settles_the_order():
    assert utc(frame("Date (mm/dd/yyyy),thickness\n03/04/2024,1\n")) == ["2024-03-04 00:00"]


def test_dates_in_both_orders_are_refused():
    error = refusal(timed("13/01/2024 10:00", "01/14/2024 10:00"))
    assert (error.line, "mixes" in error.cause) == (3, True)


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    times = [datetime(2024, 11, 1), datetime(2024, 12, 1), "13/01/2024 00:00"]
    rows = [["time", "thickness"], *([time, 1] for time in times)]
    assert "swapped" in refusal(workbook({"Data": rows})).cause


def test_excel_cells_of_dates_and_times():
    stamps = [[], ["time", "thickness"], [datetime(2024, 1, 15, 9, 59, 59, 999000), 1], ["x", 2]]
    table, summary = load(workbook({"Data": stamps}))
    assert (utc(table), summary.problems[0].line) == (["2024-01-15 10:00"], 4)
    parts = [["date", "time", "thickness"], [date(2024, 1, 15), time(9, 30), 1]]
    assert utc(frame(workbook({"Data": parts}))) == ["2024-01-15 09:30"]


@given(
    zone=st.sampled_from([BERLIN, "America/New_York", "Australia/Lord_Howe", "Asia/Shanghai"]),
    start=st.dates(date(1985, 1, 1), date(2040, 1, 1)),
)
def test_offsets_agree_with_zoneinfo(zone, start):
    walls = pd.date_range(start, periods=2000, freq="197min", unit="us")
    expected = [wall.replace(tzinfo=ZoneInfo(zone)).timestamp() for wall in walls.to_pydatetime()]
    np.testing.assert_array_equal(first_reading(walls.asi8, zone)[0] / 1e6, expected)


def local_file(times):
    return timed(*times.tz_convert(BERLIN).tz_localize(None))


@pytest.mark.parametrize("step", ["10min", "1h", "2h", "3h", "24h"])
@pytest.mark.parametrize("anchor", ["2023-10-29 00:00", "2023-10-29 01:00", "2024-03-31 01:00"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_regular_series_stays_regular_when_clocks_change(step, anchor, direction):
    start = pd.Timestamp(anchor, tz="UTC") - 15 * pd.Timedelta(step)
    times = pd.date_range(start, periods=30, freq=step)[::direction]
    table, summary = load(local_file(times), timezone=BERLIN)
    assert table.sort_values("thickness_mm").time.tolist() == times.tolist()
    assert summary.problems == []


@pytest.mark.parametrize("cut", range(4, 21))
def test_a_file_may_begin_or_end_inside_the_repeated_hour(cut):
    times = pd.date_range("2023-10-28 23:00", periods=24, freq="10min", tz="UTC")
    for part in (times[:cut], times[cut:]):
        assert frame(local_file(part), timezone=BERLIN).time.tolist() == part.tolist()


def test_the_repeated_hour_survives_sorting_and_pasted_overlaps():
    times = pd.date_range("2023-10-28 23:00", periods=8, freq="30min", tz="UTC")
    header, *rows = local_file(times).splitlines(keepends=True)
    for arranged in (sorted(rows), rows + rows, [row for row in rows for _ in range(2)]):
        table = frame(header + "".join(arranged), timezone=BERLIN)
        assert (table.time.tolist(), table.thickness_mm.tolist()) == (list(times), list(range(8)))


@pytest.mark.parametrize("step", ["10min", "1h"])
def test_a_logger_that_keeps_no_summer_time_is_refused(step):
    text = timed(*pd.date_range("2024-03-31 00:00", "2024-03-31 06:00", freq=step))
    assert "Etc/GMT-1" in refusal(text, timezone=BERLIN).cause
    fixed = {"time": {"name": "time", "timezone": "Etc/GMT-1"}}
    assert utc(frame(text, columns=fixed, timezone=BERLIN))[-1] == "2024-03-31 05:00"


def test_a_lone_time_in_the_skipped_hour():
    stray = timed(*(f"2024-03-31 {clock}" for clock in ("01:50", "02:30", "03:00", "03:10")))
    table, summary = load(stray, timezone=BERLIN)
    assert (table.thickness_mm.tolist(), summary.problems[0].line) == ([0, 2, 3], 3)
    daily = timed("2024-03-30 02:30", "2024-03-31 02:30", "2024-04-01 02:30")
    assert len(frame(daily, timezone=BERLIN)) == 3


def test_offsets_may_be_mixed_but_a_missing_one_needs_a_zone():
    text = timed("2024-01-15 10:00+02:00", "2024-01-15 09:00Z", "2024-01-15 11:00")
    assert [t[-5:] for t in utc(frame(text, timezone=BERLIN))] == ["08:00", "09:00", "10:00"]
    assert refusal(text).line == 4


def test_an_abbreviation_means_something_only_in_the_projects_zone():
    text = timed("2024-01-15 10:00 CST")
    assert utc(frame(text, timezone="Asia/Shanghai")) == ["2024-01-15 02:00"]
    assert utc(frame(text, timezone="America/Chicago")) == ["2024-01-15 16:00"]
    assert "CST" in refusal(text).cause


def test_the_summary_says_when_utc_was_only_assumed():
    assert load(timed("2024-01-15 10:00"))[1].zone_assumed
    assert not load(timed("2024-01-15 10:00Z"))[1].zone_assumed
    assert not load(timed("2024-01-15 10:00"), timezone="UTC")[1].zone_assumed


def test_a_few_rows_from_a_reset_clock_are_dropped_and_recorded(tmp_path):
    times = [str(t) for t in pd.date_range("2024-01-15", periods=60, freq="h")]
    times[10], times[40] = "1970-01-01 00:00:07", "2099-12-31 23:59:59"
    (path := tmp_path / "reset.csv").write_text("time,thickness_mm\n" + ",1\n".join([*times, ""]))
    readings = read(path)
    assert readings["time"].dt.year.tolist() == [2024] * 58
    assert [line for line, text in readings.attrs["problems"] if "reset clock" in text] == [12, 42]


@pytest.mark.parametrize(
    ("title", "header", "expected"),
    [
        ("", "Time (CET)", "08:00"),
        ("", "Time (CEST)", "07:00"),
        ("", "Time (CET/CEST)", "07:00"),
        ("", "time_lst", "08:00"),
        ("", "dateutc", "09:00"),
        ("", "DateTimeEST", "14:00"),
        ("", "Time (EST)", "14:00"),
        ("", "Time (ET)", "13:00"),
        ("", "Time (America/Phoenix)", "16:00"),
        ("Time zone: MEZ", "time", "08:00"),
        ("Timezone,America/Regina", "time", "15:00"),
        ("Time zone,-3.5", "time", "12:30"),
        ("All times are in local standard time", "time", "08:00"),
        ("Times are Eastern Standard Time", "time", "14:00"),
        ("date: - Date and Time (utc)", "date", "09:00"),
        ("Station,Time zone,Height\nA,2,300", "time", "07:00"),
        ("Time zone: UTC", "Time (local)", "07:00"),
        ("Time zone: America/Chicago", "Time (local)", "14:00"),
        ("Time zone: America/Chicago", "Time (LST)", "15:00"),
        ("Time zone: (UTC-07:00) Mountain Time (US & Canada)", "time", "15:00"),
        ("Time zone: (UTC+01:00) Amsterdam", "time", "07:00"),
        ("", "Date et heure", "07:00"),
        ("", "TIME (START)", "07:00"),
        ("Exported 2024-08-01 10:00 UTC", "time", "07:00"),
    ],
)
def test_the_files_own_clock_in_summer(title, header, expected):
    text = f"{title}\n{header},thickness_mm\n2024-07-15 09:00,1\n"
    assert utc(frame(text, timezone=BERLIN)) == [f"2024-07-15 {expected}"]


def test_standard_time_runs_through_both_changes_of_the_clocks():
    times = pd.date_range("2024-03-01", "2024-11-30", freq="h")
    found = frame(timed(*times).replace("time", "Time (LST)"), timezone=BERLIN)
    assert (found.time.dt.tz_localize(None) + pd.Timedelta("1h")).tolist() == list(times)


def test_a_zone_that_is_not_understood_is_recorded_or_refused():
    summary = load("Time zone: Zone 4\n" + timed("2024-07-15 09:00"), timezone=BERLIN)[1]
    assert summary.problems[0].text == "assumed: the zone 'Zone 4' means Europe/Berlin"
    assert "EST" in refusal(timed("2024-07-15 09:00 EST"), timezone="Australia/Sydney").cause


def test_a_minimum_is_no_minute():
    assert utc(frame("date,thickness_mm,MAX,MIN\n2024-01-15,1,40,20\n")) == ["2024-01-15 00:00"]


@pytest.mark.parametrize("from_1904", [False, True])
def test_serial_numbers_count_from_the_workbooks_own_epoch(from_1904):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "thickness_mm"])
        sheet.write_row(1, 0, [(43844 if from_1904 else 45306) + 0.375, 1])
    assert utc(frame(out.getvalue())) == ["2024-01-15 09:00"]


def test_sparks_times_are_utc():
    table = pd.DataFrame({"time": [datetime(2024, 1, 15, 9)], "thickness_mm": 1.0})
    data = table.to_parquet(use_deprecated_int96_timestamps=True, store_schema=False)
    assert utc(frame(data, timezone=BERLIN)) == ["2024-01-15 09:00"]
