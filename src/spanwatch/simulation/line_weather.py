"""Simulated weather and load for a line, minute by minute."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr

from spanwatch.thermal import sun

HOUR = 60
DAY = 24 * HOUR


@dataclass(frozen=True)
class Climate:
    mean_air_c: float = 9.0
    seasonal_swing_c: float = 9.0
    daily_swing_c: float = 5.0
    mean_wind_ms: float = 2.6
    prevailing_deg: float = 240.0
    gustiness: float = 0.25
    rainy_share: float = 0.06


def wander(rng: np.random.Generator, minutes: int, memory_minutes: float) -> np.ndarray:
    """Stationary noise of unit variance that forgets itself over `memory_minutes`."""
    keep = np.exp(-1 / memory_minutes)
    shocks = rng.standard_normal(minutes)
    shocks[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1.0], [1.0, -keep], shocks)


def _drift(rng: np.random.Generator, minutes: int, memory_minutes: float) -> np.ndarray:
    """Like `wander`, but smooth from one minute to the next, as weather systems are."""
    keep = np.exp(-10 / memory_minutes)
    rough = wander(rng, minutes, memory_minutes)
    return lfilter([1 - keep], [1.0, -keep], rough, zi=[keep * rough[0]])[0]


def weather(
    times: pd.DatetimeIndex, climate: Climate, latitude: float, longitude: float, seed: int
) -> pd.DataFrame:
    """The true weather at the mast, with the sun's place and the cloud that go with it."""
    streams = iter(np.random.default_rng([seed, 1]).spawn(12))
    count = len(times)

    def slow(memory_minutes: float) -> np.ndarray:
        return _drift(next(streams), count, memory_minutes)

    def fast(memory_minutes: float) -> np.ndarray:
        return wander(next(streams), count, memory_minutes)

    altitude, azimuth = sun.position(times, latitude, longitude)
    height = np.maximum(np.sin(np.radians(altitude)), 0)
    solar_hour = _hour(times, longitude)

    fronts = 0.8 * slow(DAY) + 0.6 * slow(3 * HOUR)
    cloud = ndtr(1.3 * fronts + 0.3)
    shaded = ndtr(6 * (cloud - ndtr(fast(8))))
    clear_sky = 1098 * height * np.exp(-0.057 / np.maximum(height, 1e-3))
    irradiance = clear_sky * (1 - shaded * (0.55 + 0.3 * cloud))
    raining = np.maximum(ndtr(fronts) - (1 - climate.rainy_share), 0)
    rain = 3 * raining / max(climate.rainy_share, 1e-9) * np.exp(0.7 * fast(15))

    season = -np.sign(latitude) * np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 20) / 365)
    afternoon = np.cos(2 * np.pi * (solar_hour - 14.5) / 24)
    daily = climate.daily_swing_c * (1 - 0.6 * cloud) * afternoon
    air = climate.mean_air_c + climate.seasonal_swing_c * season + daily
    air = air + 3 * slow(3 * DAY) + 0.15 * fast(10)

    # A steady drift plus a wandering vector gives Weibull-like speeds and a lopsided wind rose.
    flow = 0.7 * np.exp(1j * np.radians(climate.prevailing_deg))
    flow = flow + 0.65 * (slow(18 * HOUR) + 1j * slow(18 * HOUR))
    flow = flow + 0.2 * (fast(40) + 1j * fast(40))
    gusts = np.exp(climate.gustiness * fast(2) - climate.gustiness**2 / 2)
    speed = climate.mean_wind_ms * np.abs(flow) / 1.07 * (1 + 0.25 * afternoon) * gusts
    direction = np.degrees(np.angle(flow)) + 50 * climate.gustiness * fast(2)

    return pd.DataFrame(
        {
            "time": times,
            "air_temp_c": air,
            "humidity_pct": np.clip(64 + 22 * cloud - 4 * daily + 12 * np.tanh(rain), 15, 100),
            "wind_speed_ms": speed,
            "wind_dir_deg": direction % 360,
            "irradiance_wm2": irradiance,
            "precipitation_mmh": rain,
            "cloud": cloud,
            "direct_share": 0.85 * (1 - shaded),
            "sun_altitude_deg": altitude,
            "sun_azimuth_deg": azimuth,
        }
    )


def load(times: pd.DatetimeIndex, mean_a: float, longitude: float, seed: int) -> np.ndarray:
    """Current with morning and evening peaks, quiet weekends, redispatch and a few outages."""
    slow, fast, events = np.random.default_rng([seed, 2]).spawn(3)
    count, hour = len(times), _hour(times, longitude)
    peaks = 0.25 * np.exp(-(((hour - 9) / 3) ** 2)) + 0.3 * np.exp(-(((hour - 18) / 3) ** 2))
    share = (0.91 + peaks) * np.where(times.day_of_week >= 5, 0.88, 1.0)
    share = share + 0.15 * _drift(slow, count, 12 * HOUR) + 0.03 * wander(fast, count, 10)
    for day in range(0, count, DAY):
        start, length = day + events.integers(DAY), events.integers(30, 5 * HOUR)
        share[start : start + length] *= events.choice(
            [1.0, 1.5, 0.6, 0.0], p=[0.5, 0.3, 0.14, 0.06]
        )
    return mean_a * np.maximum(share, 0)


def _hour(times: pd.DatetimeIndex, longitude: float) -> np.ndarray:
    return (times.hour.to_numpy() + times.minute.to_numpy() / 60 + longitude / 15) % 24
