import numpy as np
import pandas as pd

from forecast.winters import HOUR, START, STORM, THAW, growing, model, record, request_of, weather
from spanwatch.forecast.design import is_likely
from spanwatch.forecast.issue import forecast_all
from spanwatch.forecast.watch import watch_list
from spanwatch.settings.icing import TerminalSettings


def listed(requests, designs, as_of=START):
    sited = [
        each._replace(site=TerminalSettings(design_thickness_mm=designs.get(each.terminal)))
        for each in requests
    ]
    outlook = forecast_all(sited, model()).tables["icing_outlook"]
    return watch_list(outlook, as_of).tables["icing_watch_list"]


def test_terminals_are_ranked_against_their_design_with_the_silent_first():
    clear = record(np.zeros(500), **THAW)
    requests = [
        request_of("clear", clear, weather(THAW)),
        request_of("silent and clear", clear.assign(time=clear["time"] - 20 * HOUR)),
        request_of("strong", growing(9), weather(THAW)),
        request_of("no design", growing(5), weather(THAW)),
        request_of("coming", clear, weather(STORM)),
        request_of("over", growing(6), weather(THAW)),
        request_of("far over", growing(5), weather(THAW)),
        request_of(
            "silent", growing(3).assign(time=clear["time"].iloc[0] + np.arange(504) * HOUR / 9)
        ),
        request_of("empty", record([])),
    ]
    designs = {"clear": 5, "strong": 40, "coming": 3, "over": 5, "far over": 2, "silent": 40}
    table = listed(requests, designs)
    assert list(zip(table["terminal"], table["level"], strict=True)) == [
        ("silent", "silent"),
        ("far over", "danger"),
        ("over", "danger"),
        ("coming", "warning"),
        ("no design", "ice"),
        ("strong", "ice"),
    ]
    assert table["rank"].tolist() == [1, 2, 3, 4, 5, 6]
    assert table["design_assumed"].tolist() == [False] * 4 + [True, False]
    assert table["design_pct"][1] == 100 * table["max_forecast_mm"][1] / 2
    assert pd.isna(table["max_forecast_mm"][0])


def test_a_band_that_reaches_the_design_is_watched_but_not_warned_of():
    request = request_of("T", growing())
    outlook = forecast_all([request], model()).tables["icing_outlook"].iloc[0]
    between = (outlook["max_forecast_mm"] + outlook["max_high_mm"]) / 2
    row = listed([request], {"T": between}).iloc[0]
    assert row["level"] == "watch" and pd.isna(row["design_time"])


def test_a_weather_forecast_that_barely_reaches_the_design_two_days_on_is_only_watched():
    request = request_of("T", record(np.zeros(500), **THAW), weather(STORM))
    most = listed([request], {})["max_forecast_mm"].item()
    row = listed([request], {"T": 0.9 * most}).iloc[0]
    assert row["level"] == "watch" and row["design_time"] > START + 24 * HOUR
    assert listed([request], {"T": 0.35 * most})["level"].item() == "warning"


def test_the_readings_alone_warn_half_a_day_ahead_and_no_further():
    hours = np.arange(49)
    assert is_likely(hours, 5 + 0.5 * hours, design_mm=11, weather_hours=0)
    assert not is_likely(hours, 5 + 0.5 * hours, design_mm=12, weather_hours=0)
    assert is_likely(hours, 5 + 0.5 * hours, design_mm=12, weather_hours=48)


def test_an_empty_list_has_its_columns():
    assert "design_time" in listed([], {})


def test_a_forecast_far_past_the_design_thickness_is_not_given_as_a_figure():
    row = listed([request_of("T", growing(3), weather(STORM))], {"T": 4}).iloc[0]
    assert row["max_forecast_mm"] > 10 and "over 8 mm forecast" in row["reason"]
    assert "band" not in row["reason"]
