import numpy as np
import pytest
from pydantic import ValidationError

from exports.reading import frame, load, log, refusal, utc
from spanwatch.errors import SettingsError
from spanwatch.exports.options import options_for, unmatched
from spanwatch.settings.project import Settings


def first(table):
    return table.drop(columns=["series", "time", "wind_source"], errors="ignore").iloc[0].to_dict()


def test_china_southern_grid_export():
    header = (
        "供电局,电压等级,线路名,相别,覆冰厚度,覆冰比值,拉力,最小拉力,最大拉力风偏角,最小拉力风偏角,"
        "温度,湿度,采集时间,杆塔单元,终端编号,时间\n"
    )
    row = "某局,500,甲线,{},{},0.1,2100,2000,1,2,-3,95,2024/1/15 9:05:17,12,007,2024/1/15 9:30\n"
    table, summary = load((header + row.format("A相", 4) + row.format("地线", 6)).encode("gbk"))
    assert table.series.tolist() == ["007/A相", "007/地线"]
    assert first(table) == {"thickness_mm": 4, "air_temp_c": -3, "humidity_pct": 95}
    assert utc(table)[0] == "2024-01-15 09:05"
    assert [problem.text for problem in summary.problems] == [
        "assumed: ice thickness under '覆冰厚度' is in mm",
        "assumed: air temperature under '温度' is in °C",
        "assumed: relative humidity under '湿度' is in %",
    ]


@pytest.mark.parametrize(
    "header",
    [
        "监测时间,等值覆冰厚度（Mm）,综合悬挂载荷(N),不均衡张力差(N),"
        "绝缘子串风偏角(°) ,绝缘子串偏斜角(°)",
        "Time_Stamp,Equal_IceThickness,Tension,Tension_Difference,Windage_Yaw_Angle,Deflection_Angle",
    ],
)
def test_state_grid_export(header):
    table = frame(f"{header}\n2024-01-15 09:00,4,21000,50,2,3\n")
    assert first(table) == {"thickness_mm": 4, "tension_n": 21000, "swing_deg": 2, "tilt_deg": 3}


@pytest.mark.parametrize(
    ("header", "written", "stored"),
    [
        ("thickness", 2, 2),
        ("Thickness in mm", 2, 2),
        ("Thickness in cm", 2, 20),
        ("thickness_in", 2, 50.8),
        ("THICKNESS / CM", 2, 20),
        ("Ice thickness (0.1 mm)", 20, 2),
        ("覆冰厚度(Ice thickness)", 2, 2),
        ("Load (kN)", 2, 2000),
        ("tension_kgf", 1000, 9806.65),
    ],
)
def test_units_in_icing_headers(header, written, stored):
    assert list(first(frame(log(header, written))).values()) == [pytest.approx(stored)]


@pytest.mark.parametrize(
    ("header", "written", "column", "stored"),
    [
        ("Current (kA)", 1.2, "current_a", 1200),
        ("conductor_temp_F", 212, "conductor_temp_c", 100),
        ("Air temperature in K", 273.15, "air_temp_c", 0),
        ("气温(℃)", 5, "air_temp_c", 5),
        ("wind_speed_10m (km/h)", 36, "wind_speed_ms", 10),
        ("WindSpeed_10min_Avg_kn", 10, "wind_speed_ms", 5.1444),
        ("Wind (deg)", -10, "wind_dir_deg", 350),
        ("GHI [kW/m²]", 0.5, "irradiance_wm2", 500),
        ("precipitation_mmh", 2, "precipitation_mmh", 2),
        ("BP_inHg", 29.92, "pressure_hpa", 1013.2),
    ],
)
def test_units_in_thermal_headers(header, written, column, stored):
    assert first(frame(log(header, written), "thermal")) == {column: pytest.approx(stored, 1e-4)}


@pytest.mark.parametrize(
    ("header", "stored"),
    [("Eis (cm)", 20), ("eis_cm_avg", 20), ("Eis in Spannfeld", 2), ("Eis", 2), ("EisCm", 20)],
)
def test_a_header_from_the_settings_still_gives_its_unit(header, stored):
    assert frame(log(header, 2), columns={"thickness": header.lower()}).thickness_mm[0] == stored


def test_a_unit_stated_above_the_header_counts():
    assert frame("覆冰监测\n单位：cm\n" + log("覆冰厚度", 2)).thickness_mm[0] == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (log("thickness (hands)", 2), "unknown unit 'hands'"),
        (log("thickness", 2).replace("\n", "\nTS,hands\n", 1), "unknown unit 'hands'"),
        (log("thickness_mm", 2).replace("\n", "\nTS,cm\n", 1), "unit row says cm"),
        (log("拉力", 2100), "has no unit"),
        (log("thickness A,thickness B", "1,2"), "may be any of"),
        (log("thickness,thickness", "1,2"), "may be any of"),
        (log("max thickness,air_temp_c", "1,2"), "no ice thickness"),
    ],
)
def test_doubt_about_the_main_column_refuses_the_file(text, cause):
    error = refusal(text)
    assert cause in error.cause and "[icing.columns]" in error.cause
    assert error.line == 1


def test_the_mean_is_used_and_not_the_extremes():
    table = frame(log("WS_Max,WS_Avg,WS_Min,Wind gust", "9,5,1,12"), "thermal")
    assert first(table) == {"wind_speed_ms": 5}


def test_weather_at_several_heights_is_left_out_until_one_is_named():
    text = log("current_a,wind_speed_10m,wind_speed_40m", "500,3,6")
    table, summary = load(text, "thermal")
    assert "wind_speed_ms" not in table and "wind_speed_40m" in summary.problems[0].text
    assert frame(text, "thermal", {"wind_speed": "wind_speed_40m"}).wind_speed_ms[0] == 6


def test_a_thermal_log_is_one_conductor():
    assert "may be any of" in refusal(log("current_a,current_b", "1,2"), "thermal").cause
    assert refusal(log("station,current_a", "N,100", "S,200"), "thermal").line == 3
    assert "the conductor's" in refusal(log("current,temperature", "500,40"), "thermal").cause


def test_an_entry_applies_where_its_header_is_and_is_reported_where_it_is_nowhere():
    columns = {"air_temp": "T_out", "current": "Strom"}
    here, with_it = load(log("T_out,air_temp_c", "1,2"), "thermal", columns)
    there, without = load(log("air_temp_c", "2"), "thermal", columns)
    assert (here.air_temp_c[0], there.air_temp_c[0], without.matched) == (1, 2, [])
    options = options_for(Settings.model_validate({"thermal": {"columns": columns}}), "thermal", "")
    assert unmatched(options, with_it.matched) == [
        "[thermal.columns] current: no file has the header 'Strom'"
    ]


def test_a_column_can_be_switched_off():
    assert "air_temp_c" not in frame(log("thickness,temp", "1,290"), columns={"air_temp": False})


@pytest.mark.parametrize(
    "columns",
    [
        {"thickness": {"name": "x", "unit": "kg"}},
        {"thickness": ["a", "b"]},
        {"thickness": "x", "tension": "x"},
        {"time": {"name": "t", "timezone": "Mars"}},
        {"thickness": 3},
    ],
)
def test_impossible_entries_are_errors_in_the_settings(columns):
    with pytest.raises((ValidationError, SettingsError)):
        options_for(Settings.model_validate({"icing": {"columns": columns}}), "icing", "")


HISTORIAN = """Tag,Timestamp,Value,Units,Quality
L4.Current.PV,15-Jan-24 09:00:00,0.5,kA,Good
WX.AirTemp,15-Jan-24 09:00:00,32,DEG F,Good
L4.Breaker,15-Jan-24 09:00:00,Closed,,Good
Battery_Current,15-Jan-24 09:00:00,2,A,Good
L4.TT101,15-Jan-24 09:01:00,41,degC,Good
L4.Current.PV,15-Jan-24 09:01:00,0.9,kA,Bad
"""


def test_a_historians_tags():
    table, summary = load(HISTORIAN, "thermal", {"conductor_temp": "L4.TT101"})
    values = table[["current_a", "conductor_temp_c", "air_temp_c"]]
    np.testing.assert_array_equal(values, [[500, np.nan, 0], [np.nan, 41, np.nan]])
    assert (summary.matched, summary.problems) == (["conductor_temp"], [])


def test_tags_of_two_lines_are_not_mixed():
    text = HISTORIAN + "L5.Current.PV,15-Jan-24 09:00:00,0.7,kA,Good\n"
    assert "L5.Current.PV" in refusal(text, "thermal").cause
    assert frame(text, "thermal", {"current": "L5.Current.PV"}).current_a[0] == 700


def test_forecasts_keep_each_issue():
    rows = [(0, 1, 2), (0, 2, 3), (1, 2, 1), (1, 5, 6)]
    text = "site,issued,valid time,temperature,rain (mm)\n" + "".join(
        f"N,2024-01-15 0{issued}:00,2024-01-15 0{valid}:00,-2,{rain}\n"
        for issued, valid, rain in reversed(rows)
    )
    table = frame(text, "forecast")
    assert list(zip(table.issued_time.dt.hour, table.time.dt.hour, strict=True)) == [
        row[:2] for row in rows
    ]
    assert table.precipitation_mmh.round(2).tolist() == [2, 3, 0.33, 2]


@pytest.mark.parametrize(
    "text",
    [
        ",°F,km/h\n" + log("air_temp,wind_speed", "50,18"),
        "# wind_speed: km/h\n# air_temp (°F)\n" + log("air_temp,wind_speed", "50,18"),
        "Temperature in °F; wind speed in km/h\n" + log("AirTemp,WS", "50,18"),
        "Temperature resolution: 0.1 °C\n" + log("air_temp,WS (m/s)", "10,5"),
        log("air_temp,air_temp_unit,WS,WS units", "50,F,18,km/h"),
    ],
)
def test_units_that_a_file_gives_away_from_the_header(text):
    assert first(frame(text, "thermal")) == {"air_temp_c": 10, "wind_speed_ms": pytest.approx(5)}


def test_a_bracket_can_make_a_header_another_thing():
    text = log("current_a,Temperature (dew point) [°C],Wind speed (gust) [m/s]", "500,1,9")
    assert first(frame(text, "thermal")) == {"current_a": 500}
