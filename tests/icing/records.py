"""Small records of a terminal, drawn from corner points, for the icing tests."""

import numpy as np
import pandas as pd

from spanwatch.icing.terminal import analyse
from spanwatch.settings.icing import IcingSettings, TerminalSettings

START = pd.Timestamp("2024-01-01", tz="UTC")
SITE = TerminalSettings(conductor="Drake", bundle=2, weight_span_m=300)
TARE_N = 10_000.0
# (day, mm): a ten-day record with one four-day event.
STORM = [(0, 0), (3, 0), (6.5, 12), (7, 0), (10, 0)]


def draw(corners, minutes=10, noise=0.05, seed=0, air_c=-4.0):
    days, mm = np.array(corners, float).T
    day = np.arange(0, days[-1] * 1440 + 1, minutes) / 1440
    jitter = np.random.default_rng(seed).normal(0, noise, len(day))
    return pd.DataFrame(
        {
            "time": (START + pd.to_timedelta(np.rint(day * 1440), unit="min")).as_unit("us"),
            "thickness_mm": np.interp(day, days, mm) + jitter,
            "air_temp_c": air_c,
        }
    )


def days(frame, column="time"):
    return ((frame[column] - START) / pd.Timedelta(days=1)).to_numpy()


def between(frame, first, last):
    return (days(frame) >= first) & (days(frame) < last)


def newtons(mm):
    """The weight of a sleeve of ice on SITE."""
    outer, inner = 0.01407 + mm / 1000, 0.01407
    return np.pi * (outer**2 - inner**2) * 900 * 9.80665 * 600


def weigh(corners, noise_n=15.0, seed=0, **options):
    """The record of a load cell under this ice."""
    frame = draw(corners, noise=0, **options)
    jitter = np.random.default_rng(seed).normal(0, noise_n, len(frame))
    frame["tension_n"] = TARE_N + newtons(frame.pop("thickness_mm")) + jitter
    return frame


class Result:
    def __init__(self, frame, site=SITE, **settings):
        outcome = analyse("T", frame, IcingSettings(**settings), site, "UTC", 7)
        self.tables, self.notes = outcome.tables, outcome.notes
        self.readings = self.tables["icing_readings"]
        self.events = self.tables["icing_events"]
        self.features = self.tables["icing_features"]
        self.segments = self.tables["icing_segments"]
        self.statuses = self.events["status"].tolist()
        self.flags = self.readings["flag"].value_counts().to_dict()


def analyse_all(frames):
    outcomes = [analyse(name, frame, IcingSettings(), SITE) for name, frame in frames.items()]
    return {
        name: pd.concat([outcome.tables[name] for outcome in outcomes], ignore_index=True)
        for name in outcomes[0].tables
    }
