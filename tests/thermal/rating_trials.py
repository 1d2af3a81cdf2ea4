"""Ratings applied as the current to simulated lines whose physics the twin does not know.

A line has a sensor for 30 days, unless its case says otherwise, and is judged on later days. The
control room takes a rating every 15 minutes, and it reaches the line 3 minutes late.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line import SITE, SimulatedLine, simulate
from spanwatch.simulation.line_physics import Hidden, temperatures
from spanwatch.simulation.line_weather import Climate
from spanwatch.thermal import estimates, ratings, readings
from spanwatch.thermal.ratings.textbook import static_rating
from spanwatch.thermal.twin.regressor import Twin

DAY = 1440
FIRST_UNSEEN = 200
RENEWAL_MINUTES, DELAY_MINUTES = 15, 3
STATION = StationSettings(**SITE)


def changed(**settings):
    return StationSettings(**SITE | settings)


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


# The margins were set on these.
TUNING = {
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
    "slack strands": Case(Hidden(radial_w_mk=0.7)),
    "new conductor": Case(Hidden(emissivity=0.23, absorptivity=0.4)),
    "new conductor, no sensor, no wind": Case(
        Hidden(emissivity=0.23, wind_factor=0.05), {"sensor_days": 0}
    ),
    **{f"random {seed}": Case(Hidden.random(seed), seed=seed) for seed in range(2, 10)},
}


def unseen(seed):
    """A line, a site and a climate, all drawn from a seed that played no part in the margins."""
    rng = np.random.default_rng([seed, 9])
    site = {
        "conductor": str(rng.choice(["Linnet", "Ibis", "Drake", "Cardinal", "Bittern"])),
        "azimuth_deg": round(rng.uniform(0, 180)),
        "latitude": round(rng.uniform(30, 60)),
        "max_temp_c": int(rng.choice([75, 80, 90, 100])),
    }
    climate = Climate(
        mean_air_c=rng.uniform(3, 20),
        mean_wind_ms=rng.uniform(1.5, 5),
        prevailing_deg=rng.uniform(0, 360),
        gustiness=rng.uniform(0.15, 0.45),
    )
    settings = StationSettings(**SITE | site)
    line = {
        "site": settings,
        "climate": climate,
        "start": f"2025-{rng.integers(1, 13):02}-01",
        "mean_current_a": 0.7 * static_rating(settings),
    }
    return Case(Hidden.random(seed), line, site, seed=seed)


UNSEEN = {f"unseen {seed}": unseen(seed) for seed in range(FIRST_UNSEEN, FIRST_UNSEEN + 12)}


def frame_of(raw, site):
    return readings.joined(readings.prepare("line", raw, site, True))


def twin_of(frame, site):
    """The twin with its held-out record, as training gives it, without the forests' cost."""
    span = readings.training_span(frame)
    return {} if span.empty else {"twin": Twin.of(site).fit_span(span).calibrate().artifact_}


def estimate_and_rate(frame, site, models, **witnesses):
    estimated = estimates.estimate("line", frame, site, models).tables["thermal_estimates"]
    rated = ratings.rate("line", frame, estimated, site, models.get("twin"), **witnesses)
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


def by_minute(line, rated):
    """The newest row of a table at each minute of the line's life."""
    return pd.merge_asof(line.raw[["time"]], rated, on="time").bfill()


def as_applied(line, rated, renewal=RENEWAL_MINUTES, delay=DELAY_MINUTES):
    """The current of a line that is loaded to each rating that the control room takes."""
    taken = (np.arange(len(line.raw)) - delay) // renewal * renewal
    return by_minute(line, rated)["rating_a"].to_numpy()[np.maximum(taken, 0)]


def run(case: Case) -> dict[str, float]:
    line = simulate(case.days, case.seed, hidden=case.hidden, **{"sensor_days": 30} | case.line)
    site = StationSettings(**SITE | case.settings)
    frame = frame_of(logs(line, case), site)
    estimated, rated = estimate_and_rate(frame, site, twin_of(frame, site))
    rows, minute = by_minute(line, rated), np.arange(len(line.raw))
    judged = minute >= len(line.raw) - case.judged_days * DAY

    core = line.true_temperature(as_applied(line, rated))[judged] - site.max_temp_c
    figures = {
        "× static": np.mean((rows["rating_a"] / rows["static_a"])[judged]),
        "twin %": 100 * np.mean(rows["basis"][judged] == "twin"),
        "over %": 100 * np.mean(core > 0),
        "worst °C": core.max(),
    }
    load, since = line.raw["current_a"].to_numpy(), minute % 120
    for minutes in (5, 15, 30):
        # An emergency every two hours: the current is held for its time, whatever the wind does.
        held = (since >= DELAY_MINUTES) & (since < DELAY_MINUTES + minutes)
        emergency = rows[f"emergency_{minutes}min_a"].to_numpy()[minute - since]
        heat = line.true_temperature(np.where(held, emergency, load)) - site.max_temp_c
        windows = heat[judged].reshape(-1, 120)[:, DELAY_MINUTES:]
        peaks = windows[windows[:, 0] < 0, : minutes + 1].max(axis=1)
        figures[f"{minutes} min over %"] = 100 * np.mean(peaks > 0)
        figures[f"{minutes} min worst °C"] = peaks.max()
    upper = pd.merge(line.raw[["time"]], estimated, how="left")["upper_c"].to_numpy()
    truth = line.weather.iloc[: len(line.raw)]
    surface = temperatures(truth, load, line.site, line.hidden, line.seed)[1]
    figures["upper_c covers %"] = 100 * np.mean((surface <= upper)[judged & np.isfinite(upper)])
    return figures
