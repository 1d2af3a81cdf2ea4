"""The choices behind what a page tells someone on duty to do."""

import math

import numpy as np
import pandas as pd
import pytest

from reports.pages import Page
from spanwatch.reports.alarms import read_lines
from spanwatch.reports.index import write_index
from spanwatch.reports.present import Present
from spanwatch.reports.ratings import queries
from spanwatch.reports.site_files import AIR_ASSUMED
from spanwatch.reports.station_limits import spells, with_loading
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables import latest
from spanwatch.thermal.ratings import forecasts, screening

NOON = pd.Timestamp("2024-06-01 12:00Z")


def test_the_pages_agree_with_the_modules_that_they_do_not_import():
    flags = [*forecasts.FLAGS, screening.AIR_FAILED, screening.AIR_REFUTED]
    assert all(any(words in flag for flag in flags) for words in AIR_ASSUMED)
    assert any(words in screening.AIR_FAILED for words in AIR_ASSUMED)


def line_rating(query, circuit, *stations):
    """The row of circuit C, from ratings as (amperes, minutes that they hold, fallback)."""
    rated = [("thermal_circuit_ratings", "circuit", "C", circuit)] * bool(circuit)
    rated += [("thermal_ratings", "station", f"S{n}", it) for n, it in enumerate(stations)]
    for table, key, name, (amperes, minutes, fallback) in rated:
        query(
            f"""INSERT INTO {table} ({key}, time, rating_a, valid_until, fallback_a)
            VALUES (?, now(), ?, now() + to_minutes(?), ?)""",
            [name, amperes, minutes, fallback],
        )
    query("UPDATE thermal_circuit_ratings SET forecast = false")
    settings = Settings.model_validate(
        {"stations": {"S0": {"circuit": "C"}, "S1": {"circuit": "C"}}}
    )
    return Present(query, settings, {}).lines.loc["C"]


@pytest.mark.parametrize(
    ("circuit", "station", "amperes", "minutes", "fallback"),
    [
        ((800.9, 15, 350.9), (900, 10, 400), 800, 10, 350),
        ((800, 15, 350), (700, 20, 300), 700, 15, 300),  # the circuit's step is behind
        ((800, 15, 350), (900, -5, 400), 350, -5, 350),
        ((800, 15, None), (900, 15, 400), 800, 15, math.nan),
    ],
)
def test_a_line_has_the_lowest_rating_and_the_first_expiry(
    empty_query, circuit, station, amperes, minutes, fallback
):
    line = line_rating(empty_query, circuit, station)
    left = (line["valid_until"] - pd.Timestamp.now("UTC")) / pd.Timedelta("1min")
    assert (line["rating_a"], math.ceil(left)) == (amperes, minutes)
    assert line["lapsed_rating_a"] == pytest.approx(fallback, nan_ok=True)


def test_one_span_does_not_rate_its_circuit(empty_query):
    line = line_rating(empty_query, None, (900, 10, 400))
    assert line["state"] == "unknown" and math.isnan(line["rating_a"])


def test_a_warning_stands_until_its_all_clear_and_a_cause_needs_no_warning(empty_query):
    empty_query(
        """INSERT INTO icing_watch_list (terminal, level, reason) VALUES
            ('thinner', 'ice', '9 mm now.'), ('new', 'warning', 'Growing.'), ('calm', 'watch', '');
        INSERT INTO icing_incidents (terminal, kind, level, reason, since, seen) VALUES
            ('thinner', 'ice', 'danger', '11 mm now.', now(), now()),
            ('all terminals', 'failure', 'fault', 'Nothing new is known.', now(), now())"""
    )
    (line,) = read_lines(empty_query, Present(empty_query, Settings(), {}))
    actions = [phases[0] for phases in line.rows]
    assert [(it.site, it.level, it.troubles[0].held) for it in actions] == [
        ("thinner", "danger", True),
        ("new", "warning", False),
        ("all terminals", "fault", False),
        ("calm", "watch", False),
    ]
    assert actions[0].troubles[0].latest == "9 mm now."


def test_a_station_with_logs_and_no_rating_is_listed(tmp_path, empty_query):
    page = Page(write_index(tmp_path, empty_query, Settings(), {"bare": NOON, "new": None})[0])
    assert {"station.html#bare", "station.html#new"} <= set(page.addresses)
    assert "No warning was open at the last readings" in page.text
    assert "No warning is open" not in page.text


def test_spells_go_by_the_limit_of_their_time():
    measured = np.full(600, 50.0)
    measured[[100, 101, 110, 300, 500]] = 85, 90, 81, 75, 75
    rows = pd.DataFrame(
        {"time": pd.date_range(NOON, periods=600, freq="min"), "conductor_temp_c": measured}
    ).assign(current_a=500.0, estimate_c=50.0, rating_a=900.0)
    lowered = rows["time"][400].timestamp()
    periods = [
        Period(ALWAYS, StationSettings(max_temp_c=80)),
        Period(lowered, StationSettings(max_temp_c=70)),
    ]
    loads = with_loading(rows, periods)
    found = spells(loads, "hottest_c", "limit_c")
    assert found[["readings", "surface_c", "limit_c"]].to_numpy().tolist() == [
        [1, 75, 70],
        [3, 90, 80],
    ]
    assert found["end_time"].tolist() == rows["time"][[500, 110]].tolist()
    assert spells(loads, "current_a", "allowed_a").empty


def test_the_short_search_for_the_newest_ratings_finds_a_long_silent_station(empty_query):
    empty_query(
        """INSERT INTO thermal_ratings (station, time, valid_until, rating_a, fallback_a)
        SELECT station, now() - to_days(ago), now() - to_days(ago) + INTERVAL 15 MINUTE,
            900, 300 + ago
        FROM (VALUES ('live', 0), ('live', 40), ('silent', 40), ('silent', 41)) t(station, ago);
        INSERT INTO thermal_forecast_ratings (station, time, valid_until, rating_a)
        VALUES ('silent', now() - INTERVAL 1 MINUTE, now() + INTERVAL 1 HOUR, 1000)"""
    )
    logged = dict.fromkeys(["live", "silent", "unrated"], pd.Timestamp.now("UTC"))
    span = {"conductor": "Drake", "max_temp_c": 80}
    short = queries(empty_query, Settings(stations=dict.fromkeys(logged, span)), logged)["station"]
    assert short != latest.ratings("station")
    found = empty_query(f"FROM ({short}) ORDER BY station")
    assert found[["rating_a", "state"]].to_numpy().tolist() == [[900, "valid"], [340, "expired"]]
    whole = empty_query(f"FROM ({latest.ratings('station')}) ORDER BY station")
    pd.testing.assert_frame_equal(found, whole)
