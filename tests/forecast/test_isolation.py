"""One terminal's trouble changes no other's level, though they share a present and a model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from exports.reading import Part, stack
from forecast.winters import request_of
from spanwatch.clocks.fleet import Record, present
from spanwatch.clocks.readings import screen
from spanwatch.forecast.causal import as_columns
from spanwatch.forecast.issue import forecast_all
from spanwatch.forecast.training import train
from spanwatch.forecast.vetting import vetted
from spanwatch.forecast.watch import watch_list
from spanwatch.forecast.weather import TEMP
from spanwatch.icing.archive import event_types
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings
from spanwatch.simulation.fleet_troubles import (
    SENSOR_FAULTS,
    SITE_FAULTS,
    corrupt,
    forecast_weather,
    simulate_live,
)

HOUR = pd.Timedelta(hours=1)
SHIFTS = {"clock ahead": 8, "clock behind": -8, "row a day ahead": 24, "row a year ahead": 8760}
TROUBLES = (*SENSOR_FAULTS, *SITE_FAULTS, *SHIFTS)
WEIGHED = (2, 5)


@cache
def storm(seed):
    """Six terminals, and the hour late in their winter at which the most of them are iced."""
    winters = [simulate_live(number, seed) for number in range(6)]
    iced = sum((winter.actual["thickness_mm"] > 3).astype(int) for winter in winters)
    row = iced[80 * 144 : 120 * 144 : 36].idxmax()
    now = winters[0].actual["time"][row].floor("h")
    rng = np.random.default_rng(seed)
    weather = {w.name: forecast_weather(w.actual, rng)[row // 36] for w in winters[::2]}
    raws = {w.name: w.readings[w.readings["time"] < now][::2] for w in winters}
    return raws, {w.name: w.site for w in winters}, weather, now


def spoil(raw, trouble, now, rng):
    if trouble in SHIFTS:
        rows = raw.index if "clock" in trouble else [rng.choice(raw.index[-20:])]
        return raw.assign(
            time=raw["time"] + SHIFTS[trouble] * HOUR * raw.index.isin(rows).astype(int)
        )
    whole = trouble in SITE_FAULTS or ("thermometer" in trouble and rng.random() < 0.5)
    return corrupt(raw, trouble, now - (9999 if whole else rng.integers(7, 72)) * HOUR, now)


def learn(tables):
    readings, events, features, segments = (
        pd.concat(each[f"icing_{name}"] for each in tables.values())
        for name in ("readings", "events", "features", "segments")
    )
    clusters = event_types(features, IcingSettings())
    return train(readings, events, clusters, segments).models["icing_forecast"]


def clean(name, raw, site, wall):
    """A terminal's record and tables."""
    raw = raw.sort_values("time", ignore_index=True)
    screened = screen(name, stack([Part(name, raw, False)], wall.timestamp()), correct=True)
    record = Record(*(getattr(screened.clock, key) for key in Record._fields))
    return record, analyse(name, screened.frame, IcingSettings(), site).tables


@cache
def cleaned(seed, wall):
    raws, sites, *_ = storm(seed)
    return {name: clean(name, raw, sites[name], wall) for name, raw in raws.items()}


def run(terminals, sites, weather, wall, learned):
    """The outlook and level of each terminal."""
    records = {name: record for name, (record, _) in terminals.items()}
    tables = {name: own for name, (_, own) in terminals.items()}
    model = learn(tables) if learned else None
    requests = [
        request_of(name, tables[name]["icing_readings"], weather.get(name), sites[name])
        for name in tables
    ]
    outlook = forecast_all(requests, model).tables["icing_outlook"]
    as_of = pd.Timestamp(present(records, wall.timestamp()), unit="s", tz="UTC")
    listed = watch_list(outlook, as_of).tables["icing_watch_list"].set_index("terminal")
    return outlook.set_index("terminal").assign(level=listed["level"]).fillna({"level": "none"})


@cache
def sound(seed, wall, learned):
    _, sites, weather, _ = storm(seed)
    return run(cleaned(seed, wall), sites, weather, wall, learned)


def before_and_after(trouble, seed, learned):
    """The other terminals' outlooks, without and with the trouble."""
    rng = np.random.default_rng([seed, TROUBLES.index(trouble)])
    raws, sites, weather, now = storm(seed)
    needs_load = trouble in (*SITE_FAULTS, "swing dead")
    victim = list(raws)[rng.choice(WEIGHED if needs_load else 6)]
    wall = now + 24 * int(rng.choice([0, 400])) * HOUR  # a live fleet, or an archive
    spoilt = clean(victim, spoil(raws[victim], trouble, now, rng), sites[victim], wall)
    after = run(cleaned(seed, wall) | {victim: spoilt}, sites, weather, wall, learned)
    return sound(seed, wall, learned).drop(victim), after.drop(victim)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("trouble", TROUBLES)
def test_with_no_shared_model_the_others_are_untouched(trouble, seed):
    before, after = before_and_after(trouble, seed, learned=False)
    assert (before["level"] != "none").any()
    pd.testing.assert_frame_equal(before.sort_index(), after.sort_index(), check_dtype=False)


@pytest.mark.parametrize("trouble", [t for t in TROUBLES if t not in SITE_FAULTS[1:]])
def test_with_a_model_that_is_trained_again_their_levels_hold(trouble):
    before, after = before_and_after(trouble, seed=4, learned=True)
    assert before["basis"].isin(["weather forecast", "readings alone"]).any()
    assert (before["level"] != "none").any()
    assert before["level"].to_dict() == after["level"].to_dict()


@pytest.mark.parametrize("trouble", ["kgf as N", "tilted string"])
def test_the_model_is_the_same_as_without_a_terminal_at_fault(trouble):
    raws, sites, _, now = storm(0)
    raws = raws | {"T0003": spoil(raws["T0003"], trouble, now, None)}
    tables = {n: analyse(n, raw, IcingSettings(), sites[n]).tables for n, raw in raws.items()}
    ours = learn(tables)
    del tables["T0003"]
    np.testing.assert_equal(ours.arrays, learn(tables).arrays)


@pytest.mark.parametrize("trouble", ["thermometer stuck", "thermometer high"])
def test_the_model_learns_no_growth_in_warm_air_from_a_wrong_thermometer(trouble):
    raws, sites, _, now = storm(0)

    def growth_c(raw):
        """The air temperatures that are learned from, in hours in which the ice grows."""
        tables = analyse("T", raw, IcingSettings(), sites["T0001"]).tables
        readings = vetted(as_columns(tables["icing_readings"]))
        grows = pd.Series(readings["thickness_mm"]).diff(6) > 0.4
        return pd.Series(readings["weather"][:, TEMP])[grows]

    sound_raw = raws["T0001"]
    assert growth_c(sound_raw).notna().mean() > 0.99
    wrong = growth_c(corrupt(sound_raw, trouble, now - 9999 * HOUR, now))
    assert len(wrong) > 100 and (wrong > 2).mean() < 0.05
