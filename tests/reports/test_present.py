"""The choices behind what a page tells someone on duty to do."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis
from hypothesis import strategies as st

from reports.pages import Page
from spanwatch.forecast import causal
from spanwatch.forecast.deicing import advise as deicing_currents
from spanwatch.reports import deicing, site_map
from spanwatch.reports.actions import read_actions
from spanwatch.reports.expiry import limits, read_expiring
from spanwatch.reports.index import write_index
from spanwatch.reports.present import Present
from spanwatch.reports.site_files import AIR_ASSUMED
from spanwatch.reports.station_limits import spells, with_loading
from spanwatch.settings.icing import TerminalSettings
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings import forecasts, screening

NOON = pd.Timestamp("2024-06-01 12:00Z")
DRAKE = TerminalSettings(conductor="Drake")


def currents(anti, limit, melt, shed):
    names = "anti_icing_a", "max_current_a", "melt_current_a", "shed_minutes"
    return dict(zip(names, (anti, limit, melt, shed), strict=True), ice_mm=12.0)


@pytest.mark.parametrize(
    ("now_mm", "row", "amperes", "words"),
    [
        (12, currents(1400, 977.8, 977.8, 95), 977, "To melt the ice, apply 977 A"),
        (12, currents(500, 977.8, 800, 150), 800, "2.5 h. Never exceed 977 A"),
        (12, currents(500, 977.8, 600, math.nan), None, "remove the ice by other means"),
        (0, currents(640.3, 977.8, 977.8, 50), 641, "To keep ice off, apply 641 A"),
        (0, currents(977.5, 977.8, 977.8, 50), 977, "Once ice has formed, apply 977 A"),
        (0, currents(1400, 977.8, 977.8, math.nan), None, "No current within the limit"),
        (12, currents(*[math.nan] * 4), None, "no air temperature"),
    ],
)
def test_the_one_deicing_current(now_mm, row, amperes, words):
    advice = deicing.advise({"now_mm": now_mm, "state": "iced"}, row, DRAKE)
    assert advice.amperes == amperes
    assert words in advice.words


def test_a_current_comes_with_what_was_assumed_for_it():
    site = DRAKE.model_copy(update={"max_temp_c": None})
    row = deicing_currents(site, 10, np.array([[-4, np.nan, 3, np.nan]]))
    words = deicing.advise({"now_mm": 10, "state": "iced"}, row, site).words
    assert "A limit of 70 °C is assumed" in words
    assert "present weather" not in words


@hypothesis(max_examples=100, derandomize=True)
@given(st.floats(0, 30), st.floats(0, 3000), st.floats(100, 2000), st.floats(0.1, 1))
def test_no_advice_names_a_current_over_the_limit(now_mm, anti, limit, share):
    row = currents(anti, limit, share * limit, 60)
    advice = deicing.advise({"now_mm": now_mm, "state": "iced"}, row, DRAKE)
    assert (advice.amperes or 0) <= limit
    assert anti <= limit or "do not apply" in deicing.anti_icing_text(row)


def test_the_pages_agree_with_the_modules_that_they_do_not_import():
    assert deicing.ICED_MM == causal.ICED_MM
    flags = [*forecasts.FLAGS, screening.AIR_FAILED, screening.AIR_REFUTED]
    assert all(any(words in flag for flag in flags) for words in AIR_ASSUMED)
    assert any(words in screening.AIR_FAILED for words in AIR_ASSUMED)


def test_the_lower_rating_holds_as_each_expires():
    def rating(amperes, minutes, fallback):
        until = NOON + pd.Timedelta(minutes=minutes)
        names = "state", "rating_a", "valid_until", "lapsed_rating_a"
        return dict(zip(names, ("valid", amperes, until, fallback), strict=True))

    found = limits(rating(900, 10, 400), rating(800, 15, 350))
    assert [(it.amperes, it.expired) for it in found] == [(800, False), (400, True), (350, True)]
    assert [it.until and it.until.minute for it in found] == [10, 15, None]
    assert math.isnan(limits(rating(900, 10, 400), rating(800, 15, math.nan))[-1].amperes)


def test_a_warning_stands_until_its_all_clear_and_a_cause_needs_no_warning(empty_query):
    empty_query(
        """INSERT INTO icing_watch_list (terminal, level, reason) VALUES
            ('thinner', 'ice', '9 mm now.'), ('new', 'warning', 'Growing.'), ('calm', 'watch', '');
        INSERT INTO icing_incidents (terminal, kind, level, reason, since, seen) VALUES
            ('thinner', 'ice', 'danger', '11 mm now.', now(), now()),
            ('all terminals', 'failure', 'fault', 'Nothing new is known.', now(), now())"""
    )
    actions = read_actions(empty_query, Present.read(empty_query, Settings(), {}))
    assert [(it.site, it.level, it.troubles[0].held) for it in actions] == [
        ("thinner", "danger", True),
        ("new", "warning", False),
        ("all terminals", "fault", False),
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


@pytest.mark.parametrize("east", [10.0, 179.9, -70.0])
def test_the_map_is_true_to_scale_even_across_the_date_line(east):
    # At 60°, a degree of longitude is half a degree of latitude long.
    further = (east + 0.2 + 180) % 360 - 180
    laid = site_map.project({(59.95, east): [], (60.05, east): [], (59.95, further): []})
    corner, north, right = laid.markers
    assert (right.x - corner.x) * laid.aspect == pytest.approx(corner.y - north.y, rel=1e-3)
    assert all(5 < marker.x < 95 and 5 < marker.y < 95 for marker in laid.markers)
    assert laid.meridians and laid.parallels


def test_the_short_search_for_the_newest_ratings_finds_a_long_silent_station(empty_query):
    empty_query(
        """INSERT INTO thermal_ratings (station, time, valid_until, rating_a, fallback_a)
        SELECT station, now() - to_days(ago), now() - to_days(ago) + INTERVAL 15 MINUTE,
            900, 300 + ago
        FROM (VALUES ('live', 0), ('live', 40), ('silent', 40), ('silent', 41)) t(station, ago);
        INSERT INTO thermal_forecast_ratings (station, time, valid_until, rating_a)
        VALUES ('silent', now() - INTERVAL 1 MINUTE, now() + INTERVAL 1 HOUR, 1000)"""
    )
    since = pd.Timestamp.now("UTC") - pd.Timedelta("6h")
    found = read_expiring(empty_query, "station", ["live", "silent", "unrated"], since)
    assert found[["rating_a", "state"]].to_numpy().tolist() == [[900, "valid"], [340, "expired"]]
    pd.testing.assert_frame_equal(found, read_expiring(empty_query, "station"))
