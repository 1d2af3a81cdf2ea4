"""A line's worst ice and its one current, beside linerate's heat balance and closed forms."""

import re

import numpy as np
import pandas as pd
import pytest
from linerate.equations.ieee738 import convective_cooling as peer

from forecast.test_deicing import DIAMETER_M, ohm_m
from forecast.winters import HOUR, START, record, request_of, weather
from spanwatch.alerts.lifecycle import OpenIncidents, Sighting
from spanwatch.alerts.lines import advice, corrections, modelled_sightings, with_instruction
from spanwatch.alerts.sightings import ICE_HOLDS
from spanwatch.alerts.wording import as_json, as_text
from spanwatch.conductors import CATALOGUE
from spanwatch.forecast.issue import forecast_all
from spanwatch.forecast.lines import line_rows
from spanwatch.forecast.melting import Span, plan_melt
from spanwatch.register.load import load_settings
from spanwatch.settings.equipment import Equipment
from spanwatch.settings.icing import TerminalSettings
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings.steady import day_and_night

DRAKE = TerminalSettings(conductor="Drake", max_temp_c=100)
CALM = {"air_temp_c": -1.0, "humidity_pct": 80.0, "wind_speed_ms": 1.0, "precipitation_mmh": 0.0}


def span(name="T", mm=12.0, site=DRAKE, air_c=-1.0, wind_ms=1.0):
    air = {"warmest_air_c": air_c, "melt_air_c": air_c, "melt_wind_ms": wind_ms}
    return Span(name, site, measured_mm=mm, design_mm=10, **air)


def peer_limit_a(site, air_c):
    """linerate's natural convection, with radiation and a full sun."""
    wire, hot_c = site.conductor, site.max_temp_c
    diameter_m = wire.diameter_mm / 1000
    density = peer.compute_air_density((hot_c + air_c) / 2, 0)
    heat = peer.compute_natural_convection(density, diameter_m, hot_c, air_c)
    heat += np.pi * diameter_m * 0.8 * 5.67e-8 * ((hot_c + 273.15) ** 4 - (air_c + 273.15) ** 4)
    per_c = (wire.resistance_75c_ohm_m - wire.resistance_25c_ohm_m) / 50
    ohm = wire.resistance_25c_ohm_m + per_c * (hot_c - 25)
    return site.bundle * np.sqrt((heat - 800 * diameter_m) / ohm)


@pytest.mark.parametrize("seed", range(20))
def test_the_current_is_the_weakest_spans_limit_by_linerate(seed):
    random = np.random.default_rng(seed)
    spans = []
    for number in range(3):
        conductor = str(random.choice(["Drake", "Hawk", "Cardinal"]))
        site = TerminalSettings(conductor=conductor, max_temp_c=random.uniform(90, 150))
        spans.append(
            span(f"T{number}", 0.0 if number else 5.0, site, random.uniform(-1, 12) * bool(number))
        )
    warmest_c = max(each.warmest_air_c for each in spans)
    limits = {each.name: peer_limit_a(each.site, warmest_c) for each in spans}
    melt = plan_melt(spans, [])
    assert limits[melt["melt_limited_by"]] - 12 < melt["melt_current_a"]
    assert melt["melt_current_a"] <= 1.001 * min(limits.values())


def test_the_time_is_the_slowest_spans_latent_heat_over_joule_heat():
    spans = [span("thin", 6.0, air_c=0.0), span("thick", 15.0, air_c=0.0)]
    melt = plan_melt(spans, [Equipment.fixed("breaker", 900)])
    inner, outer = DIAMETER_M / 2, DIAMETER_M / 2 + 0.015
    across = np.linspace(-inner, inner, 20001)
    slot = np.trapezoid(np.sqrt(outer**2 - across**2) - np.sqrt(inner**2 - across**2), across)
    minutes = slot * 900 * 334e3 / (900**2 * ohm_m(0)) / 60
    assert (melt["melt_current_a"], melt["melt_limited_by"], melt["melt_mm"]) == (
        900,
        "breaker",
        15,
    )
    assert melt["melt_minutes"] == np.ceil(minutes)


@pytest.mark.parametrize("is_route", [False, True])
@pytest.mark.parametrize("assumed_wind_ms", [None, 0.6])
def test_the_current_is_within_the_rating_of_a_station_or_route(is_route, assumed_wind_ms):
    site = StationSettings(conductor="Drake", max_temp_c=80, assumed_wind_ms=assumed_wind_ms)
    melt = plan_melt([span(), Span("S", site, is_route)], [])
    (table,) = day_and_night([site], None, [5.0], ())
    assert melt["melt_limited_by"] == "S" and melt["melt_current_a"] < table["rating_a"].min()


@pytest.mark.parametrize(
    ("spans", "status", "words"),
    [
        ([span(air_c=-15.0, wind_ms=15.0)], "impossible", "none that is safe"),
        ([span(), Span("CT", StationSettings(equipment_limit_a=150))], "impossible", "is safe"),
        ([span("T/A", 0.0), span("T/OPGW")], "impossible", "earth wire"),
        ([span(), span("other", 0.0, TerminalSettings())], "unknown", "is set for other"),
        ([span(), Span("S", StationSettings(), wrong=True)], "unknown", "settings of S"),
        ([span(air_c=np.nan)], "unknown", "no air temperature"),
    ],
)
def test_where_no_current_is_known_to_be_safe_none_is_given(spans, status, words):
    melt = plan_melt(spans, [])
    assert melt["melt_status"] == status and "melt_current_a" not in melt
    assert words in melt["instruction"] and not re.search(r"\d A", str(melt))


def test_an_earth_wire_sets_no_limit_and_a_route_lends_its_conductor():
    alone = plan_melt([span()], [])["melt_current_a"]
    melt = plan_melt([span(), span("T/OPGW", site=TerminalSettings(conductor="Hawk"))], [])
    assert melt["melt_current_a"] == alone and "earth wire: T/OPGW" in melt["melt_note"]
    assert plan_melt([span(), Span("R", StationSettings(), True)], [])["melt_current_a"] == alone
    route = Span("R", StationSettings(conductor=CATALOGUE["Drake"], max_temp_c=100), True)
    assert plan_melt([span(site=TerminalSettings()), route], [])["melt_limited_by"] == "R"


def table(tmp_path, terminals, extra="", errors=()):
    """`terminals` has each one's line, ice and hours of silence."""
    text = "".join(
        f'[terminals.{name}]\nline = "{line}"\nconductor = "Drake"\ndesign_thickness_mm = 10\n'
        for name, (line, _, _) in terminals.items()
    )
    (tmp_path / "spanwatch.toml").write_text(text + extra)
    settings, requests = load_settings(tmp_path / "spanwatch.toml"), []
    for name, (_, mm, silent_h) in terminals.items():
        readings = record(np.full(100, float(mm)), **CALM)
        readings["time"] += START - silent_h * HOUR - readings["time"].iloc[-1]
        requests.append(request_of(name, readings, weather(CALM), settings.terminal(name)))
    outlook = forecast_all(requests, None).tables["icing_outlook"].to_dict("records")
    errors = dict.fromkeys(terminals) | dict(errors)
    return settings, {
        row["line"]: row for row in line_rows(settings, outlook, [], errors, START, 0)
    }


def test_lines_take_their_worst_terminal_and_are_melted_in_order(tmp_path):
    terminals = {"a": ("Elm 1", 11, 0), "b": ("ELM-1", 14, 0), "c": ("Elm 1", 30, 20)}
    terminals |= {"d": ("Oak", 22, 0), "e": ("Ash", 4, 0), "f": ("Fir", 0, 0)}
    _, lines = table(tmp_path, terminals)
    columns = ("terminal", "level", "melt_order")
    assert [tuple(row[name] for name in columns) for row in lines.values()] == [
        ("d", "danger", 2),
        ("b", "danger", 1),
        ("e", "watch", 3),
        ("f", "clear", None),
    ]
    assert "ice at c is not known" in lines["Elm 1"]["reason"] and lines["Elm 1"]["melt_mm"] == 30


def test_what_is_unknown_is_never_clear(tmp_path):
    terminals = {"a": ("silent", 0, 20), "b": ("silent", 0, 0), "c": ("failed", 0, 0)}
    extra = '[terminals.d]\nline = "no readings"\n'
    _, lines = table(tmp_path, terminals, extra, {"c": "a fault"})
    assert len(lines) == 3
    for row in lines.values():
        assert (row["level"], row["now_mm"], row["melt_status"]) == ("unknown", None, "unknown")


def test_a_terminal_with_wrong_settings_withholds_its_lines_current(tmp_path):
    extra = '[terminals.b]\nline = "Elm"\nconductor = "Drak"\n'
    _, lines = table(tmp_path, {"a": ("Elm", 14, 0)}, extra)
    assert lines["Elm"]["melt_current_a"] is None and "of b" in lines["Elm"]["instruction"]


@pytest.mark.parametrize("count", [1, 3, 20])
def test_a_message_gives_the_lines_instruction_once(tmp_path, count):
    settings, lines = table(tmp_path, {"a": ("Elm", 14, 0)})
    row = {"terminal": "a", "kind": "ice", "level": "danger", "event": "raised", "time": START}
    row |= {"incident_id": "1", "reason": lines["Elm"]["reason"], "instruction": "Apply 9999 A."}
    warning = as_json(with_instruction(row, lines, settings), "UTC", False)
    _, body = as_text([warning] * count, 2000)
    assert body.count(lines["Elm"]["instruction"]) == len(re.findall(r"\d A\b", body)) == 1


@pytest.mark.parametrize(
    ("rating_a", "is_fallback", "levels", "current_a", "ending"),
    [
        (900, False, ["warning"], 900, "Apply 900 A."),
        (np.nan, False, ["fault"], 900, "Apply 900 A."),
        (899, True, ["silent"], 900, "above the line's fallback rating."),
        (899, False, [], None, "above the line's present rating."),
        (899, True, ["warning"], None, "overloaded."),
        (2000, False, ["danger"], None, "overloaded."),
    ],
)
def test_stations_may_withhold_the_current(rating_a, is_fallback, levels, current_a, ending):
    ice = {"melt_current_a": 900.0, "melt_minutes": 60.0, "instruction": "Apply 900 A."}
    given = advice(ice, rating_a, is_fallback, levels)
    assert given["melt_current_a"] == current_a and given["instruction"].endswith(ending)
    assert ("900" in given["instruction"]) == bool(given["melt_minutes"]) == bool(current_a)


@pytest.mark.parametrize(
    ("given_a", "current_a", "hours", "news"),
    [
        (900, 880, 0, None),
        (900, 950, 2, None),
        (900, 860, 0, "no longer holds"),
        (900, None, 0, "no longer holds"),
        (None, 900, 0.5, None),
        (None, 900, 1, "can now be given"),
    ],
)
def test_a_current_that_falls_goes_or_comes_is_told(given_a, current_a, hours, news):
    standing = OpenIncidents(ICE_HOLDS)
    standing.observe([Sighting("a", "ice", "danger", START, "Thick ice.")])
    told = {"terminal": "a", "kind": "ice", "time": START, "instruction": "Do so."}
    lines = {"a": {"melt_status": "melt", "melt_current_a": current_a}}
    now = START + pd.Timedelta(hours=hours)
    sent = corrections(standing, [told | {"melt_current_a": given_a}], [], lines, Settings(), now)
    assert [news in message.reason for message in sent] == ([True] if news else [])


def test_a_stations_message_does_not_tell_of_last_winters_ice(tmp_path):
    settings, lines = table(
        tmp_path, {"a": ("Elm", 14, 0)}, '[stations.s]\ncircuit = "Elm"\nconductor = "Drake"'
    )
    read = lines["Elm"]["issued_time"]
    for days, told in (0, True), (100, False):
        row = {"station": "s", "time": read + pd.Timedelta(days=days)}
        assert ("instruction" in with_instruction(row, lines, settings)) == told


def test_a_modelled_warning_is_not_cleared_by_a_lost_forecast():
    standing, events = OpenIncidents(ICE_HOLDS), []
    days = [("warning", None), ("unknown", "stale"), ("ice", "in part"), ("clear", None)]
    for day, (level, why) in enumerate(days):
        row = {"line": "L", "basis": "modelled", "level": level, "why_unknown": why, "reason": ""}
        row |= {"now_mm": None if level == "unknown" else 0.0, "design_thickness_mm": 10}
        seen = modelled_sightings([row], standing, START + pd.Timedelta(days=day))
        events.append([message.level for message in standing.observe(seen)])
    assert events == [["warning"], ["fault"], [], ["clear"]]
