"""One simulated terminal's winter: its weather, and the ice that this weather grows and melts.

A storm is a script of weather phases. Thickness is never drawn: it is the running sum of growth
and loss, which depend on the weather alone. An event's true type is the script that made it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

STEP_H = 1 / 6
ROWS_PER_DAY = 144
WEATHER = ("air_temp_c", "humidity_pct", "wind_speed_ms", "precipitation_mmh")

# Each phase is (weather, share of the storm's duration, thickness at its end as a share of the
# peak). The last two scripts are decoys, which the storm makes too short or too thin to accept.
SCRIPTS = {
    "I": (("icing", 0.33, 0.93), ("dry frost", 0.57, 0.93), ("thaw", 0.08, 0)),
    "II": (("icing", 0.30, 1), ("thaw", 0.70, 0)),
    "III": (("icing", 0.62, 1), ("thaw", 0.38, 0)),
    "IV": (("icing", 0.30, 0.4), ("icing", 0.64, 1), ("thaw", 0.05, 0)),
    "V": (("icing", 0.38, 1), ("thaw", 0.06, 0), ("icing", 0.30, 0.55), ("thaw", 0.25, 0)),
    "VI": (("icing", 0.22, 0.8), ("thaw", 0.2, 0.5), ("icing", 0.3, 1), ("thaw", 0.28, 0)),
    "too_short": (("icing", 0.7, 1), ("thaw", 0.3, 0)),
    "too_thin": (("icing", 0.6, 1), ("thaw", 0.4, 0)),
}


@dataclass(frozen=True)
class Storm:
    row: int
    script: str
    hours: float
    peak_mm: float
    frost_c: float
    wind_ms: float


def ice_rate_mmh(weather: np.ndarray) -> np.ndarray:
    """Rime from fog and glaze from rain below freezing, less melting and shedding above it."""
    air, humidity, wind, rain = weather
    rime = 0.02 * wind * np.clip((humidity - 90) / 10, 0, 1)
    glaze = 0.3 * rain * np.hypot(1, wind / 5)
    sublimation = 0.002 * wind * (1 - humidity / 100)
    loss = 0.1 * air + 0.4 * np.maximum(air - 2, 0) ** 2
    return np.where(air < 0, rime + glaze - sublimation, -loss)


def wander(rng: Generator, rows: int, hours: float) -> np.ndarray:
    """Noise of about unit size that changes over so many hours."""
    spacing = hours / STEP_H
    knots = rng.normal(size=int(rows / spacing) + 2)
    return np.interp(np.arange(rows) / spacing, np.arange(len(knots)), knots)


def fair_weather(region: Generator, site: Generator, rows: int) -> np.ndarray:
    """The weather between storms: dry frosts and mild rain, neither of which makes ice."""
    day = np.sin(2 * np.pi * (np.arange(rows) / ROWS_PER_DAY - 0.375))
    air = 4 + 2.5 * day + 3 * wander(region, rows, 60) + 0.6 * wander(site, rows, 3)
    rain = np.maximum(wander(region, rows, 9) - 1, 0) * np.clip(air - 2, 0, 1.5)
    humidity = np.minimum(72 - 6 * day + 7 * wander(site, rows, 14), 89) + 10 * np.tanh(4 * rain)
    wind = 3 * np.exp(0.4 * wander(region, rows, 12) + 0.2 * wander(site, rows, 1))
    return np.array([air, humidity, wind, rain])


def play(storm: Storm, weather: np.ndarray, ice: np.ndarray, rng: Generator) -> int:
    """Write a storm into `weather` and `ice`, and return the first ice-free row after it."""
    row = storm.row
    for kind, share, level in SCRIPTS[storm.script]:
        hours = share * storm.hours * rng.uniform(0.88, 1.12)
        goal, start = level * storm.peak_mm, ice[row]
        # Icing and thaw last until they reach their goal, which takes about the planned time.
        rows = int(hours / STEP_H) if kind == "dry frost" else int((4 * hours + 24) / STEP_H)
        rows = min(rows, len(ice) - row - 1)
        phase = _phase(kind, (goal - start) / hours, storm, rows, rng)
        settling = np.exp(-np.arange(1, rows + 1) * STEP_H / 0.5)
        phase += (weather[:, [row]] - phase[:, :1]) * settling
        phase[1:] = np.clip(phase[1:], 0, [[100], [40], [40]])
        path = np.maximum(start + np.cumsum(ice_rate_mmh(phase)) * STEP_H, 0)
        if kind != "dry frost":
            if start == 0:
                path = np.cumsum(np.maximum(ice_rate_mmh(phase), 0)) * STEP_H
            reached = path >= goal if kind == "icing" else path <= goal
            rows = int(reached.argmax()) + 1 if reached.any() else rows
        weather[:, row + 1 : row + 1 + rows] = phase[:, :rows]
        ice[row + 1 : row + 1 + rows] = path[:rows]
        row += rows
    return row


def _phase(kind: str, rate_mmh: float, storm: Storm, rows: int, rng: Generator) -> np.ndarray:
    """Weather that changes the ice at about this rate."""
    gusts, showers, drift = (wander(rng, rows, hours) for hours in (1, 3, 4))
    wind = storm.wind_ms * np.exp(0.2 * gusts)
    none = np.zeros(rows)
    if kind == "dry frost":
        return np.array([storm.frost_c - 4 + drift, 70 + 4 * showers, wind, none])
    if kind == "thaw":
        warmth = np.linspace(0, 15, 151)
        loss = -ice_rate_mmh(np.array([warmth, *np.zeros((3, 151))]))
        air = np.interp(-rate_mmh, loss, warmth) * np.exp(0.12 * drift)
        return np.array([air, 86 + 3 * showers, wind, none])
    fog = min(0.8, rate_mmh / (0.02 * storm.wind_ms))
    rain = max(0, rate_mmh - 0.02 * storm.wind_ms * fog) / (0.3 * np.hypot(1, storm.wind_ms / 5))
    return np.array(
        [
            storm.frost_c * np.exp(0.2 * drift),
            90 + 10 * fog * np.exp(0.1 * showers),
            wind,
            rain * np.maximum(1 + 0.7 * showers, 0),
        ]
    )
