"""Replay simulated winters hour by hour, and score the ice warnings against the true ice.

Usage: python benchmarks/warning_replay.py [SEED] [TERMINALS]

Each hour, each terminal's record so far is screened, cleaned and forecast afresh, and the watch
list goes through the warnings' lifecycle. The model is trained once, on the winter before.

A winter has 121 days and takes 8 CPU-minutes. Each terminal has seven storms, one of which grows at
1 to 3 mm/h, and half the ice that reaches design thickness is melted off. Sensors have spikes,
false zeros and gaps, and fail twice under ice. Weather forecasts are wrong by 1 to 2 °C, by a
factor of 1.5 to 2.2 in precipitation and by 1.5 to 3 hours. A case is missed if no warning was open
by the next run. A warning is false if the ice did not get there while it was open or within 48 h.
"""

import sys
import time
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.alerts.lifecycle import OpenIncidents
from spanwatch.alerts.sightings import ICE, ICE_HOLDS, ice_sightings
from spanwatch.artifacts import Artifact
from spanwatch.clocks.readings import screen
from spanwatch.exports.merge import stamped
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.forecast.causal import as_columns
from spanwatch.forecast.issue import Request, forecast_all
from spanwatch.forecast.sample import HISTORY_DAYS, is_stale
from spanwatch.forecast.training import train
from spanwatch.forecast.watch import watch_list
from spanwatch.forecast.weather import forecast_columns
from spanwatch.icing.archive import classify
from spanwatch.icing.cleaning.sampling import runs
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings
from spanwatch.simulation.fleet import DAYS
from spanwatch.simulation.fleet_troubles import (
    FORECAST_EVERY_HOURS,
    LiveWinter,
    forecast_weather,
    simulate_live,
)

HOUR = pd.Timedelta(hours=1)
ICING = IcingSettings()
HAZARDS = ("warning", "danger")
SITUATIONS = ("weather forecast", "readings alone")


def last_winters_model(seed: int, terminals: int) -> Artifact:
    winters = [simulate_live(number, seed, 2022) for number in range(terminals)]
    found = [analyse(w.name, w.readings, ICING, w.site).tables for w in winters]
    readings, events, features, curves, segments = (
        pd.concat(each[f"icing_{name}"] for each in found)
        for name in ("readings", "events", "features", "event_curves", "segments")
    )
    clusters = classify(events, features, curves, ICING).tables["icing_clusters"]
    return train(readings, events, clusters, segments).models["icing_forecast"]


def request(winter: LiveWinter, now: pd.Timestamp) -> Request:
    """What the pipeline would ask a forecast for, had it run at this time."""
    name, so_far = winter.name, winter.readings[: winter.readings["time"].searchsorted(now)]
    rows = SeriesRows.from_table(pa.Table.from_pandas(so_far.assign(series=name)))
    screened = screen(name, [stamped(rows, "", False, (0, 0, now.value))], correct=True)
    tables = analyse(name, screened.frame, ICING, winter.site).tables
    readings, quality = tables["icing_readings"], tables["icing_terminals"].iloc[0]
    last = quality[["last_valid_time", "last_time"]].dropna().iloc[0]
    recent = readings[readings["time"].searchsorted(last - 24 * HISTORY_DAYS * HOUR) :]
    return Request(
        name, as_columns(recent), None, winter.site, is_stale(last, quality["step_minutes"], now)
    )


def replay(winters: list[LiveWinter], model: Artifact, seed: int) -> tuple[dict, dict]:
    """By situation and terminal: the level that stood in each hour, and the messages sent."""
    rng = np.random.default_rng([seed, 5])
    issues = [forecast_weather(winter.actual, rng) for winter in winters]
    start = winters[0].actual["time"][0].floor("h")
    ledgers = {situation: OpenIncidents(ICE_HOLDS) for situation in SITUATIONS}
    levels, messages = defaultdict(dict), defaultdict(list)
    for hour in range(2, DAYS * 24):
        now = start + hour * HOUR
        alone = [request(winter, now) for winter in winters]
        told = [
            each._replace(weather=forecast_columns(weather[hour // FORECAST_EVERY_HOURS]))
            for each, weather in zip(alone, issues, strict=True)
        ]
        for (situation, ledger), requests in zip(ledgers.items(), (told, alone), strict=True):
            outlook = forecast_all(requests, model).tables["icing_outlook"]
            listed = watch_list(outlook, now).tables["icing_watch_list"]
            seen = ice_sightings(listed.to_dict("records"), outlook.to_dict("records"), now)
            for message in ledger.observe(seen, now):
                messages[situation, message.site].append(message)
            for winter in winters:
                incident = ledger.open.get((winter.name, ICE))
                levels[situation, winter.name][now] = incident.level if incident else None
    return levels, messages


def crossings(winter: LiveWinter) -> list[pd.Timestamp]:
    """When the true ice reaches design thickness, having been under 85 % of it since the last."""
    share = winter.actual["thickness_mm"].to_numpy() / winter.site.design_mm
    spells = zip(*runs(share >= 0.85), strict=True)
    rows = [a + (share[a:b] >= 1).argmax() for a, b in spells if share[a:b].max() >= 1]
    return list(winter.actual["time"][rows])


def lead_hours(levels: pd.Series, crossed: pd.Timestamp) -> float:
    """For how long an incident had been open at the crossing.

    Negative if it opened within the next hour, at the next run; NaN if the crossing was missed.
    """
    standing = levels[: crossed + HOUR].notna()
    if not standing.iloc[-2:].any():
        return np.nan
    standing = standing[: standing[standing].index[-1]]
    opened = standing[~standing].index.max() + HOUR
    return (crossed - opened) / HOUR


def false_warnings(winter: LiveWinter, messages: list) -> list[float]:
    """Incidents that said `warning` or `danger`, and no design thickness followed within 48 hours.

    For each, the greatest share of design thickness that the ice did reach.
    """
    share = winter.actual.set_index("time")["thickness_mm"] / winter.site.design_mm
    said = defaultdict(list)
    for message in messages:
        if message.level in HAZARDS:
            said[message.incident_id].append(message.time)
    ended = {message.incident_id: message.time for message in messages}
    reached = [
        share[times[0] - HOUR : max(times[-1] + 48 * HOUR, ended[incident])].max()
        for incident, times in said.items()
    ]
    return [most for most in reached if most < 1]


def score(winters: list[LiveWinter], levels: dict, messages: dict, situation: str) -> dict:
    leads, blind, false = [], 0, []
    for winter in winters:
        stood = pd.Series(levels[situation, winter.name])
        for crossed in crossings(winter):
            leads.append(lead_hours(stood, crossed))
            blind += stood[:crossed].iloc[-1] in ("silent", "fault")
        false += false_warnings(winter, messages[situation, winter.name])
    lead = np.array(leads)
    sent = sum(len(messages[situation, winter.name]) for winter in winters)
    return {
        "crossings": len(lead),
        "missed": np.isnan(lead).sum(),
        "warned 3 h ahead": (lead >= 3).sum(),
        "standing as silent or fault": blind,
        "least lead, h": np.nanmin(lead),
        "median lead, h": np.nanmedian(lead),
        "false warnings": len(false),
        "of which within 20 % of design": sum(most >= 0.8 for most in false),
        "false per terminal-winter": len(false) / len(winters),
        "messages per terminal-winter": sent / len(winters),
    }


def main(seed: int = 101, terminals: int = 6) -> None:
    began = time.process_time()
    winters = [simulate_live(number, seed) for number in range(terminals)]
    levels, messages = replay(winters, last_winters_model(seed, terminals), seed)
    scores = {situation: score(winters, levels, messages, situation) for situation in SITUATIONS}
    print(f"Simulated: {terminals} terminals, {DAYS} days, seed {seed}")
    print(pd.DataFrame(scores).round(2).to_string())
    print(f"{time.process_time() - began:.0f} CPU-seconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
