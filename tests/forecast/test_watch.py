import numpy as np
import pandas as pd

from forecast.winters import HOUR, START, STORM, THAW, growing, model, record, weather
from spanwatch.forecast.issue import Request, forecast_all
from spanwatch.forecast.watch import watch_list
from spanwatch.settings.icing import TerminalSettings


def listed(requests, designs, as_of=START):
    outlook = forecast_all(requests, model()).tables["icing_outlook"]
    sites = {name: TerminalSettings(design_thickness_mm=mm) for name, mm in designs.items()}
    return watch_list(outlook, sites, as_of).tables["icing_watch_list"]


def warning(readings, design=5):
    as_of = readings["time"].iloc[-1]
    return listed([Request("T", readings)], {"T": design}, as_of)["warning_id"].item()


def test_terminals_are_ranked_against_their_design_with_the_silent_first():
    clear = record(np.zeros(500), **THAW)
    requests = [
        Request("clear", clear, weather(THAW)),
        Request("silent and clear", clear.assign(time=clear["time"] - 20 * HOUR)),
        Request("strong", growing(9), weather(THAW)),
        Request("no design", growing(9), weather(THAW)),
        Request("coming", clear, weather(STORM)),
        Request("over", growing(6), weather(THAW)),
        Request("far over", growing(5), weather(THAW)),
        Request(
            "silent", growing(3).assign(time=clear["time"].iloc[0] + np.arange(504) * HOUR / 9)
        ),
        Request("empty", record([])),
    ]
    designs = {"clear": 5, "strong": 40, "coming": 5, "over": 5, "far over": 2, "silent": 40}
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
    assert table["warning_id"].notna().tolist() == [True] * 4 + [False] * 2
    assert table["design_pct"][1] == 250
    assert pd.isna(table["max_forecast_mm"][0])


def test_a_band_that_reaches_the_design_is_watched_but_not_warned_of():
    request = Request("T", growing())
    outlook = forecast_all([request], model()).tables["icing_outlook"].iloc[0]
    between = (outlook["max_forecast_mm"] + outlook["max_high_mm"]) / 2
    row = listed([request], {"T": between}).iloc[0]
    assert row["level"] == "watch" and pd.isna(row["warning_id"])


def test_one_warning_for_each_episode_and_level():
    spell = np.r_[np.zeros(100), np.linspace(0, 12, 200)]
    readings = record(np.r_[spell, spell], **STORM)
    first = warning(readings[:250])
    assert first == warning(readings[:300]) == warning(readings[50:290])
    assert first != warning(readings)
    silent = listed([Request("T", readings[:300])], {"T": 5})
    assert silent["level"].item() == "silent" and silent["warning_id"].item() != first


def test_ice_older_than_the_look_back_is_not_warned_of_anew_each_run():
    readings = record(np.linspace(8, 12, 40 * 24), step="h", **STORM)
    assert warning(readings[:720]) == warning(readings[100:820])


def test_an_empty_list_has_its_columns():
    assert "warning_id" in listed([], {})
