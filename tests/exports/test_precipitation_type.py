"""The kind of precipitation in words and codes, and ice as a mass for each metre."""

import pytest

from spanwatch.errors import Refused
from spanwatch.exports.columns.precipitation import NAMES, as_words
from spanwatch.exports.convert import read
from spanwatch.exports.options import ReadOptions
from spanwatch.settings.columns import IcingColumns


def table(tmp_path, header, cells, options=None, beside="thickness_mm"):
    rows = [f'2024-01-01 {hour:02}:00Z,1.5,"{cell}"' for hour, cell in enumerate(cells)]
    path = tmp_path / "T1.csv"
    path.write_text("\n".join([f"time,{beside},{header}", *rows]), "utf-8")
    return read(path, options)


def kinds(frame):
    return as_words(frame["precipitation_type"].to_numpy()).tolist()


WORDS = {
    "none": ["none", "Clear", "BR", "FZFG", "BLSN", "VCSH", "no rain", "无雨", "无", "多云"],
    "drizzle": ["Drizzle", "-DZ BR", "毛毛雨"],
    "freezing drizzle": ["freezing_drizzle", "-FZDZ", "-FZDZ SN"],
    "rain": ["rain", "Light Rain", "showers", "+TSRA", "-RAPL", "RA FZFG", "小雨"],
    "freezing rain": ["Freezing Rain", "-FZRA BR", "FZRAPL", "rain,freezingrain", "冻雨"],
    "wet snow": ["sleet", "rain and snow", "-RASN", "雨夹雪"],
    "snow": ["SNOW", "snow showers", "snow grains", "-SN BLSN", "SHSN", "SN FZFG", "大雪"],
    "ice pellets": ["ice pellets", "IcePellets", "PL", "冰粒"],
}  # fmt: skip


@pytest.mark.parametrize("kind", NAMES.values())
def test_words_and_metar_groups(tmp_path, kind):
    cells = [kind, *WORDS[kind], ""]
    frame = table(tmp_path, "Precipitation type", cells)
    assert kinds(frame) == [kind] * (len(cells) - 1) + [None]
    assert not frame.attrs["problems"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("weather_code", [0, 61, 67, 73, 79]),
        ("Present weather (wawa)", [0, 61, 64, 72, 75]),
        ("降水类型 (GRIB 4.201)", [0, 1, 3, 5, 8]),
    ],
)
def test_code_tables(tmp_path, header, cells):
    expected = ["none", "rain", "freezing rain", "snow", "ice pellets"]
    assert kinds(table(tmp_path, header, cells)) == expected


def test_small_numbers_of_no_stated_table_are_not_taken_for_dry_weather(tmp_path):
    frame = table(tmp_path, "precipitation_type", [0, 3, "soup"])
    assert kinds(frame) == ["none", None, None]
    assert "GRIB 4.201" in frame.attrs["problems"][0].text


@pytest.mark.parametrize(
    ("header", "kgm"),
    [
        ("Ice load (kg/m)", 2.3),
        ("ice_load_kgm", 2.3),
        ("Ice (kg/m)", 2.3),
        ("覆冰荷载(N/m)", 0.2345),
    ],
)
def test_ice_for_each_metre(tmp_path, header, kgm):
    frame = table(tmp_path, header, [2.3, 2.3], beside="air_temp_c")
    assert list(frame.columns) == ["series", "time", "ice_load_kgm", "air_temp_c"]
    assert frame["ice_load_kgm"][0] == pytest.approx(kgm, abs=1e-4)


@pytest.mark.parametrize("header", ["Ice load (kg/m)", "ice_load_kg_m"])
@pytest.mark.parametrize("unit", [None, "kg"])
def test_ice_for_each_metre_is_never_a_tension(tmp_path, header, unit):
    options = ReadOptions(columns=IcingColumns(tension={"name": header, "unit": unit}))
    with pytest.raises(Refused, match="not a tension"):
        table(tmp_path, header, [0.1, 2.3], options, beside="air_temp_c")
