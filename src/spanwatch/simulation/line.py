"""A simulated station: what its loggers record, and the truth that they do not."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation.line_physics import Hidden, temperatures
from spanwatch.simulation.line_weather import DAY, HOUR, Climate, load, wander, weather

FORECAST_HOURS = 240
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

# The station's table in spanwatch.toml.
SITE: dict[str, Any] = {
    "conductor": "Drake",
    "azimuth_deg": 70,
    "latitude": 48.0,
    "longitude": 11.0,
    "altitude_m": 400,
    "max_temp_c": 80,
    "anemometer_height_m": 10,
    "conductor_height_m": 25,
    "voltage_kv": 230,
}

DECIMALS = {
    "air_temp_c": 1,
    "humidity_pct": 1,
    "wind_speed_ms": 1,
    "wind_dir_deg": 0,
    "irradiance_wm2": 1,
    "precipitation_mmh": 1,
}


@dataclass(frozen=True, eq=False)
class SimulatedLine:
    """`raw` is the logs, a row a minute. `weather` is the truth, and runs ten days further."""

    raw: pd.DataFrame
    weather: pd.DataFrame
    site: StationSettings
    hidden: Hidden
    seed: int

    def true_temperature(self, current_a: ArrayLike) -> np.ndarray:
        """The core's temperature at each row of `raw`, had the line carried this current."""
        current = np.broadcast_to(np.asarray(current_a, float), len(self.raw))
        past = self.weather.iloc[: len(self.raw)]
        return temperatures(past, current, self.site, self.hidden, self.seed)[0]

    def forecast(self, hours: int = FORECAST_HOURS) -> pd.DataFrame:
        """Hourly weather from the end of the logs, with errors that grow with the lead time."""
        rng = np.random.default_rng([self.seed, 6])
        ahead = self.weather.iloc[len(self.raw) :][: hours * HOUR].set_index("time")
        hourly = ahead[list(DECIMALS)].resample("h").mean()
        flow = np.exp(1j * np.radians(ahead["wind_dir_deg"].to_numpy()))
        parts = pd.DataFrame({"north": flow.real, "east": flow.imag}, ahead.index)
        parts = parts.resample("h").mean()
        spread = np.sqrt(1 + np.arange(len(hourly)) / 48)

        def error(size: float) -> np.ndarray:
            return size * spread * wander(rng, len(hourly), 12)

        direction = np.degrees(np.arctan2(parts["east"], parts["north"]))
        hourly["wind_dir_deg"] = (direction + error(20)) % 360
        hourly["air_temp_c"] += error(1.0)
        hourly["wind_speed_ms"] *= np.exp(error(0.22))
        hourly["irradiance_wm2"] *= np.clip(1 + error(0.15), 0.3, 1.2)
        return hourly.round(DECIMALS).reset_index().assign(issued_time=self.raw["time"].iloc[-1])


def simulate(
    days: float = 30,
    seed: int = 0,
    *,
    start: str = "2024-06-01",
    site: StationSettings | None = None,
    hidden: Hidden | None = None,
    climate: Climate | None = None,
    mean_current_a: float = 550.0,
    sensor_days: float | None = None,
    faults: bool = False,
    truth: pd.DataFrame | None = None,
) -> SimulatedLine:
    """A line from `start` (UTC). Its temperature sensor comes down after `sensor_days`.

    `truth` is weather to use instead of `climate`'s, with the columns that `weather` gives.
    """
    site, hidden = site or StationSettings(**SITE), hidden or Hidden()
    rows, longitude = round(days * DAY), site.longitude or 0.0
    if truth is None:
        times = pd.date_range(
            start, periods=rows + FORECAST_HOURS * HOUR, freq="min", tz="UTC", unit="us"
        )
        latitude = SITE["latitude"] if site.latitude is None else site.latitude
        truth = weather(times, climate or Climate(), latitude, longitude, seed)
    current = load(pd.DatetimeIndex(truth["time"][:rows]), mean_current_a, longitude, seed)
    _, surface = temperatures(truth.iloc[:rows], current, site, hidden, seed)

    rng = np.random.default_rng([seed, 5])
    raw = truth.iloc[:rows][["time", *DECIMALS]].copy()
    raw["air_temp_c"] += rng.normal(0, 0.05, rows)
    raw["wind_speed_ms"] = np.abs(raw["wind_speed_ms"] + rng.normal(0, 0.08, rows))
    raw["irradiance_wm2"] *= rng.normal(1, 0.01, rows)
    raw["current_a"] = (current * rng.normal(1, 0.003, rows)).round()
    follows = 1 - np.exp(-1 / max(hidden.sensor_lag_minutes, 1e-3))
    sensed = pd.Series(surface).ewm(alpha=follows, adjust=False).mean() + hidden.sensor_offset_c
    raw["conductor_temp_c"] = (sensed + rng.normal(0, hidden.sensor_noise_c, rows)).round(1)
    raw = raw.round(DECIMALS)
    if faults:
        _add_faults(raw, rng)
    if sensor_days is not None:
        raw.loc[round(sensor_days * DAY) :, "conductor_temp_c"] = np.nan
    return SimulatedLine(raw, truth, site, hidden, seed)


def write_line(folder: Path, days: float = 30, seed: int = 0, **options: Any) -> SimulatedLine:
    """Write a station's folder of logs, one file to each logger. `options` go to `simulate`."""
    line = simulate(days, seed, **options)
    loggers = {
        "weather": list(DECIMALS),
        "current": ["current_a"],
        "conductor": ["conductor_temp_c"],
    }
    for name, columns in loggers.items():
        log = line.raw[["time", *columns]].dropna(subset=columns, how="all")
        if len(log):
            _write(log, Path(folder) / f"{name}.csv")
    return line


def write_forecast(path: Path, line: SimulatedLine, hours: int = FORECAST_HOURS) -> None:
    """Write the line's weather forecast, as `forecasts/STATION.csv` takes it."""
    _write(line.forecast(hours), Path(path))


def _write(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, date_format=TIME_FORMAT)


def _add_faults(raw: pd.DataFrame, rng: np.random.Generator) -> None:
    """About one fault of each kind in ten days."""

    def stretch(minutes: int) -> slice:
        first = int(rng.integers(len(raw)))
        return slice(first, first + minutes - 1)

    for _ in range(max(len(raw) // (10 * DAY), 1)):
        raw.loc[stretch(12), "air_temp_c"] = 0.0
        raw.loc[stretch(20), "conductor_temp_c"] = 0.0
        raw.loc[stretch(1), "conductor_temp_c"] += 35.0
        raw.loc[stretch(1), "wind_speed_ms"] += 30.0
        frozen = stretch(2 * HOUR)
        raw.loc[frozen, "wind_speed_ms"] = raw.loc[frozen.start, "wind_speed_ms"]
        raw.loc[stretch(HOUR), list(DECIMALS)] = np.nan
