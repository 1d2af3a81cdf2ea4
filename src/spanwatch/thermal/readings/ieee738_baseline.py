"""The IEEE 738 baseline: the transient with a station's settings as given."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import sun
from spanwatch.thermal.physics import Line, Standard, direction_factor
from spanwatch.thermal.physics.solvers import compiled
from spanwatch.thermal.readings.alignment import usual_step
from spanwatch.thermal.readings.faults import Rows

FULL_SUN_WM2 = 1000.0
UNKNOWN_ATTACK_DEG = 45.0  # Midway between along the line and across it.
SHEAR_EXPONENT = 1 / 7  # The power law of wind over open ground.
AVERAGED_FROM_S = 120.0  # Over a shorter step, an average and a spot reading hardly differ.
LEADS = (0, 0.25, 0.5, 0.75, 1)
LEAD_READINGS = 30  # Fewer measurements cannot tell one lead from another.
CLEAR_GAIN = 0.95  # Of the squared error: a smaller gain may be luck.
FIRST_ROWS = 200  # These set the usual step.
COVERED_WM2, COVERED_FROM_DEG = 0.5, 10  # No sky is so dark with the sun so high.
BREAK_S, BREAK_STEPS = 900.0, 2.5  # A line's time constant, or over one lost reading of a slow log.
DRIVERS = ("current_a", "air_temp_c", "wind_speed_ms", "wind_dir_deg", "irradiance_wm2")


def transient(
    line: Line,
    inputs: Rows,
    step_s: float,
    lead: float = 0,
    following: float = np.inf,
    start: list[float] | None = None,
) -> tuple[np.ndarray, list[float] | None]:
    """The conductor's temperature in each row, °C, by IEEE 738's non-steady-state heat balance.

    inputs: `current_a`, `air_temp_c`, and what `sun_and_wind` gives.
    step_s, following: the rows' usual spacing, and the time of the row after them, in seconds.
    lead: the share of a step for which a row's inputs have already acted on its temperature, as
        they have in an averaged row.
    start: where the rows before these left off, which is the second thing returned.
    """
    rows = np.array(
        [
            inputs.time,
            inputs["current_a"] / line.bundle,
            inputs["air_temp_c"],
            inputs["conductor_wind_ms"],
            direction_factor(inputs["attack_deg"]),
            inputs["sun_wm2"] * line.absorptivity * line.wire.diameter_m,
            np.zeros(len(inputs)),
        ]
    )
    if lead:
        # Each row again, with the same inputs, at the moment for which it stands.
        rows = np.repeat(rows, 2, axis=1)
        rows[0, 1::2] += lead * np.minimum(np.diff(inputs.time, append=following), step_s)
    *held, start_c = start or [np.nan]
    rows = np.ascontiguousarray(np.column_stack([held, rows])) if held else rows
    out = np.empty(rows.shape[1])
    compiled("ieee738").transient(line.wire, *rows, start_c, break_seconds(step_s), out)
    for last in np.flatnonzero(~np.isnan(out))[-1:]:
        start = [*rows[:, last].tolist(), float(out[last])]
    out = out[bool(held) :][1::2] if lead else out[bool(held) :]
    return np.where(np.isfinite(out), out, np.nan), start


def temperature(frame: Rows, site: StationSettings) -> np.ndarray:
    """The `transient` of a whole frame, which has the columns of thermal_baseline that it needs."""
    return transient(line_of(site, "ieee738"), frame, step_seconds(frame.time))[0]


def misfit_sums(estimates_c: np.ndarray, measured_c: np.ndarray) -> np.ndarray:
    """The errors' count, sum and sum of squares, for a row of estimates at each of `LEADS`."""
    errors = estimates_c - measured_c
    errors = errors[:, np.isfinite(errors).all(axis=0)]
    return np.array([(errors**power).sum(axis=1) for power in range(3)])


def fairest_lead(sums: np.ndarray) -> float:
    """The `lead` at which the baseline follows the measurements best, from their `misfit_sums`.

    No file says whether its rows are averages. The twin fits that, so its yardstick gets it too.
    """
    count, total, squares = sums
    if count[0] < LEAD_READINGS:
        return 0
    variances = squares / count - (total / count) ** 2
    best = int(np.argmin(variances))
    return LEADS[best] if variances[best] < CLEAR_GAIN**2 * variances[0] else 0


def sun_position(time: np.ndarray, site: StationSettings, zone_known: bool) -> sun.Sun:
    """The sun's place at seconds since 1970; NaN without the station's position and time zone."""
    if zone_known and site.latitude is not None and site.longitude is not None:
        return sun.position_at(time, site.latitude, site.longitude)
    return sun.Sun(*np.full((2, len(time)), np.nan))


def sun_and_wind(where: sun.Sun, inputs: Rows, site: StationSettings) -> Columns:
    """The sun and wind on the conductor, as the columns of thermal_baseline that hold them.

    `inputs` are `irradiance_wm2`, `wind_speed_ms` and `wind_dir_deg`. Where the first is missing,
    or its sensor is covered, the sun is that of IEEE 738's clear sky.
    """
    clear = sun.ieee738_irradiance(where, site.azimuth_deg, site.altitude_m)
    measured = inputs["irradiance_wm2"]
    covered = (measured <= COVERED_WM2) & (where.altitude_deg > COVERED_FROM_DEG)
    azimuth = np.nan if site.azimuth_deg is None else site.azimuth_deg
    attack = 90 - np.abs((inputs["wind_dir_deg"] - azimuth) % 180 - 90)
    return {
        "sun_wm2": np.where(
            np.isnan(measured) | covered,
            np.where(np.isnan(clear), FULL_SUN_WM2, clear),
            np.maximum(measured, 0),
        ),
        "sun_altitude_deg": where.altitude_deg,
        "sun_azimuth_deg": where.azimuth_deg,
        "conductor_wind_ms": np.maximum(inputs["wind_speed_ms"], 0) * shear(site),
        "attack_deg": np.where(np.isnan(attack), UNKNOWN_ATTACK_DEG, attack),
    }


def assumptions(readings: Mapping[str, Any], site: StationSettings, zone_known: bool) -> list[str]:
    """Plain sentences on what the baseline lacked, and what it did instead."""

    def lacks(name: str) -> bool:
        return bool(np.all(pd.isna(readings.get(name))))

    if site.conductor is None:
        return [tr("No conductor is set, so there is no IEEE 738 estimate.")]
    needed = {
        "current_a": tr("current"),
        "air_temp_c": tr("air temperature"),
        "wind_speed_ms": tr("wind speed"),
    }
    if absent := [word for name, word in needed.items() if lacks(name)]:
        what = reduce(lambda one, other: tr("{one} or {other}", one=one, other=other), absent)
        return [tr("No {what} is logged, so there is no IEEE 738 estimate.", what=what)]
    notes = []
    if lacks("wind_dir_deg") or site.azimuth_deg is None:
        cause = (
            tr("azimuth_deg is not set")
            if site.azimuth_deg is None
            else tr("No wind vane is logged")
        )
        notes.append(
            tr("{cause}, so IEEE 738 takes the wind to cross the line at 45°.", cause=cause)
        )
    if lacks("irradiance_wm2") and (not zone_known or None in (site.latitude, site.longitude)):
        notes.append(
            tr(
                "No irradiance is logged, so IEEE 738 assumes full sun by day and night. "
                "Set timezone, latitude and longitude, and it will follow a clear sky."
            )
        )
    return notes


def line_of(site: StationSettings, standard: Standard | None = None) -> Line:
    """The station's conductor as the heat balance takes it, by `standard` or else its own."""
    if site.conductor is None:
        raise ValueError("the station has no conductor")
    return Line(
        site.conductor,
        site.bundle,
        max(site.nominal_emissivity, 0.01),
        site.absorptivity,
        site.altitude_m,
        site.slope_deg,
        standard or site.standard,
    )


def shear(site: StationSettings) -> float:
    """Wind at the conductor's height over wind at the anemometer's, by the 1/7 power law."""
    if site.anemometer_height_m is None or site.conductor_height_m is None:
        return 1.0
    return float((site.conductor_height_m / site.anemometer_height_m) ** SHEAR_EXPONENT)


def step_seconds(time: np.ndarray) -> float:
    """The usual step, from the first rows alone, so that later rows change no earlier result."""
    return usual_step(time[:FIRST_ROWS])


def break_seconds(step_s: float) -> float:
    """Inputs hold across a gap up to this long. After a longer one the transient starts afresh."""
    return max(BREAK_S, BREAK_STEPS * step_s)
