"""Ratings applied as the current to simulated lines whose physics the twin does not know.

A line has a sensor for 30 days, unless its case says otherwise, and is judged on later days.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line import SITE, SimulatedLine, simulate
from spanwatch.simulation.line_physics import Hidden, temperatures
from spanwatch.simulation.line_weather import Climate
from spanwatch.tables.thermal import PREDICTIONS
from spanwatch.thermal import estimates, folds, held_out, ratings, readings, twin

DAY = 1440


@dataclass
class Case:
    hidden: Hidden = Hidden()
    line: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    unlogged: tuple[str, ...] = ()
    step: int = 1
    stamped: str = "sample"
    days: int = 60
    judged_days: int = 30
    seed: int = 1


CASES = {
    "usual": Case(),
    "no sensor": Case(line={"sensor_days": 0}),
    "no sensor, no wind at the span": Case(
        Hidden(wind_factor=0.05, emissivity=0.55), {"sensor_days": 0}
    ),
    "five days of sensor": Case(line={"sensor_days": 5}),
    "eight days of sensor": Case(line={"sensor_days": 8}),
    "sheltered sector": Case(Hidden(shelter=0.9, shelter_from_deg=20, shelter_width_deg=20)),
    "a fifth of the wind": Case(Hidden(wind_factor=0.2)),
    "wind along the line": Case(
        Hidden(axial_cooling=0.1), {"climate": Climate(prevailing_deg=250)}
    ),
    "gusts of its own": Case(
        Hidden(wind_chance=0.5, wind_chance_minutes=3), {"climate": Climate(gustiness=0.45)}
    ),
    "slow wind of its own": Case(Hidden(wind_chance=0.4, wind_chance_minutes=240)),
    "sensor 1 °C low, 150 A": Case(Hidden(sensor_offset_c=-1), {"mean_current_a": 150}),
    "sensor 1 °C low, 300 A": Case(Hidden(sensor_offset_c=-1), {"mean_current_a": 300}),
    "winter, then summer": Case(line={"start": "2024-01-01"}, days=210),
    "summer, then winter, no position": Case(settings={"latitude": None}, days=210),
    "faulty inputs": Case(line={"faults": True}),
    "10-minute samples": Case(step=10),
    "10-minute means, stamped first": Case(step=10, stamped="left"),
    "10-minute means, stamped last": Case(step=10, stamped="right"),
    "hourly samples": Case(step=60),
    "no azimuth or position": Case(
        settings=dict.fromkeys(["azimuth_deg", "latitude", "longitude"])
    ),
    "no vane, sun or rain": Case(unlogged=("wind_dir_deg", "irradiance_wm2", "precipitation_mmh")),
    "CIGRE TB 601": Case(settings={"standard": "cigre601"}),
    "limit of 150 °C": Case(settings={"max_temp_c": 150}),
    "limit of 60 °C": Case(settings={"max_temp_c": 60}),
    "resistance 40 % over its setting": Case(Hidden(resistance_factor=1.4)),
    "core conductivity set": Case(settings={"radial_conductivity_w_mk": 1.5}),
    **{f"random {seed}": Case(Hidden.random(seed), seed=seed) for seed in range(2, 10)},
}


def frame_of(raw, site):
    return readings.joined(readings.prepare("line", raw, site, True))


def twin_of(frame, site):
    """The twin with its held-out record, as training gives it, without the forests' cost."""
    span = readings.training_span(frame)
    if span.empty:
        return {}
    blocks = folds.blocked(span)
    trained = twin.train("line", span, site, blocks)
    tested = span.assign(fold=0, measured_c=span["conductor_temp_c"], twin_c=trained.held_out)
    for block in blocks:
        tested.loc[block.test, "fold"] = block.number
    tested = tested.dropna(subset="twin_c").reindex(columns=PREDICTIONS.names)
    trained.artifact.arrays |= held_out.record(tested, "twin")
    return {"twin": trained.artifact}


def estimate_and_rate(frame, site, models):
    estimated = estimates.estimate("line", frame, site, models).tables["thermal_estimates"]
    rated = ratings.rate("line", frame, estimated, site, models.get("twin"))
    return estimated, rated.tables["thermal_ratings"]


def logs(line: SimulatedLine, case: Case) -> pd.DataFrame:
    raw = line.raw.drop(columns=list(case.unlogged))
    if case.stamped == "sample":
        return raw.iloc[:: case.step]
    flow = np.exp(1j * np.radians(raw["wind_dir_deg"].to_numpy()))
    parts = raw.assign(north=flow.real, east=flow.imag).set_index("time")
    means = parts.resample(f"{case.step}min", label=case.stamped).mean()
    means["wind_dir_deg"] = np.degrees(np.arctan2(means.pop("east"), means.pop("north"))) % 360
    return means.reset_index()


def run(case: Case) -> dict[str, float]:
    line = simulate(case.days, case.seed, hidden=case.hidden, **{"sensor_days": 30} | case.line)
    site = StationSettings(**SITE | case.settings)
    frame = frame_of(logs(line, case), site)
    models = twin_of(frame, site)
    estimated, rated = estimate_and_rate(frame, site, models)
    by_minute = pd.merge_asof(line.raw[["time"]], rated, on="time")
    by_minute = by_minute.bfill()
    judged = np.arange(len(line.raw)) >= len(line.raw) - case.judged_days * DAY

    def over(current: np.ndarray) -> np.ndarray:
        """The core and the surface, over the limit."""
        truth = line.weather.iloc[: len(line.raw)]
        nodes = temperatures(truth, current, line.site, line.hidden, line.seed)
        return np.array(nodes) - site.max_temp_c

    rating = by_minute["rating_a"].to_numpy()
    core, surface = over(rating)[:, judged]
    figures = {
        "× static": np.mean(rating[judged] / by_minute["static_a"][judged]),
        "twin %": 100 * np.mean(by_minute["basis"][judged] == "twin"),
        "over %": 100 * np.mean(surface > 0),
        "worst °C": surface.max(),
        "core over %": 100 * np.mean(core > 0),
        "core worst °C": core.max(),
    }
    load = line.raw["current_a"].to_numpy()
    for minutes in (5, 15, 30):
        # An emergency every two hours: the current is held for its time, whatever the wind does.
        since = np.arange(len(load)) % 120
        emergency = by_minute[f"emergency_{minutes}min_a"].to_numpy()
        heat = over(np.where(since < minutes, emergency[np.arange(len(load)) - since], load))[1]
        windows = heat[judged].reshape(-1, 120)
        peaks = windows[windows[:, 0] < 0, : minutes + 1].max(axis=1)
        figures[f"{minutes} min over %"] = 100 * np.mean(peaks > 0)
        figures[f"{minutes} min worst °C"] = peaks.max()
    upper = pd.merge(line.raw[["time"]], estimated, how="left")["upper_c"].to_numpy()
    known = judged & np.isfinite(upper)
    figures["upper_c covers %"] = 100 * np.mean((over(load)[1] + site.max_temp_c <= upper)[known])
    return figures
