"""Simulated winters, taken through the icing chain."""

from functools import cache

import numpy as np
import pandas as pd

from spanwatch.forecast.causal import as_columns
from spanwatch.forecast.issue import Request
from spanwatch.forecast.training import train
from spanwatch.forecast.weather import forecast_columns
from spanwatch.icing.archive import event_types
from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.simulation.fleet import simulate_terminal

START = pd.Timestamp("2024-01-10", tz="UTC")
HOUR = pd.Timedelta(hours=1)
STORM = {"air_temp_c": -3.0, "humidity_pct": 98.0, "wind_speed_ms": 5.0, "precipitation_mmh": 0.2}
THAW = {"air_temp_c": 7.0, "humidity_pct": 60.0, "wind_speed_ms": 3.0, "precipitation_mmh": 0.0}


def chain(raws, icing=None, site=None):
    """The four tables that `train` takes, by its own names for them."""
    icing, site = icing or IcingSettings(), site or TerminalSettings()
    outcomes = [analyse(name, raw, icing, site).tables for name, raw in raws.items()]
    tables = {
        name.removeprefix("icing_"): pd.concat([each[name] for each in outcomes], ignore_index=True)
        for name in outcomes[0]
    }
    own = {name: tables[name] for name in ("readings", "events", "segments")}
    return own | {"clusters": event_types(tables["features"], icing)}


@cache
def fleet_raws():
    return {winter.name: winter.readings for winter in map(simulate_terminal, range(6))}


@cache
def fleet():
    return chain(fleet_raws())


@cache
def trained():
    return train(**fleet())


def model():
    return trained().models["icing_forecast"]


def record(mm, step="10min", **weather):
    """Rows of `icing_readings` that end at START."""
    time = pd.date_range(end=START, periods=len(mm), freq=step)
    return pd.DataFrame({"time": time, "raw_mm": np.asarray(mm, dtype=float), **weather})


def request_of(name, readings, weather=None, *args, **keys):
    coming = None if weather is None else forecast_columns(weather)
    return Request(name, as_columns(readings), coming, *args, **keys)


def growing(to_mm=8.0):
    """Two clear days, then a day and a half of growth."""
    return record(np.r_[np.zeros(288), np.linspace(0, to_mm, 216)], **STORM)


def weather(conditions, hours=48, start=START):
    return pd.DataFrame({"time": pd.date_range(start, periods=hours + 1, freq="h"), **conditions})
