"""A temperature for every row, from the model that won out of fold, with a 99 % upper bound."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take
from spanwatch.artifacts import Artifact
from spanwatch.clocks.zones import DAY_S, HOUR_S
from spanwatch.outcome import Outcome
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import ESTIMATES
from spanwatch.thermal import accuracy, cautious, forests, twin
from spanwatch.thermal.readings import ieee738_baseline
from spanwatch.thermal.readings.alignment import trailing, utc_times
from spanwatch.thermal.readings.faults import HOT, IDLE_A, INPUTS, MEASURED, Rows
from spanwatch.thermal.twin.margins import HEATED_C, OFFSET_C
from spanwatch.thermal.twin.parameters import physical
from spanwatch.thermal.twin.physics import Inputs, Values, simulate, smooth

COVERAGE_SIGMAS = 2.33  # The normal distribution's 99 % quantile.
SENSOR_ERROR_C = 1.0  # A usual data sheet's tolerance.
MEMORY_S = 600.0  # A conductor's time constant in light wind.
# The models start this long before the first row that is wanted: 16 times the longest of their
# time constants, so that where they start changes a result by less than one part in a million.
SETTLING_S = DAY_S
DISPROVED = "wind_disproved"  # A frame's column: 1 in the rows that `disproves_wind` finds.
HOTTER_SHARE = 0.06  # Of the rise above the air. It is worth 3 % of a rating.
WARM_UP_S = 3 * HOUR_S  # Until then, a transient still shows where it was started.
_SAVED = {"twin": twin.predict, "grey_box": forests.predict, "black_box": forests.predict}


def estimate(
    station: str, frame: pd.DataFrame, site: StationSettings, models: Mapping[str, Artifact]
) -> Outcome:
    """The table thermal_estimates: the conductor's temperature and its upper bound, °C.

    frame: thermal_readings joined with thermal_baseline, in order of time.
    models: the station's trained models by name; with none, IEEE 738 serves.
    """
    if frame.empty:
        return Outcome()
    columns = estimate_rows(Rows.of(frame), site, models)
    table = {"station": station, **columns, "time": utc_times(columns["time"])}
    return Outcome({ESTIMATES.name: pd.DataFrame(table)})


def estimate_rows(
    frame: Rows,
    site: StationSettings,
    models: Mapping[str, Artifact],
    since: float = -np.inf,
    stand_in_c: np.ndarray | None = None,
) -> Columns:
    """The columns of `estimate` from `since` on, in seconds since 1970. Earlier rows lead in.

    stand_in_c: the air to reckon with in each row, °C, if none was read.
    """
    first, own = frame.time.searchsorted([since - SETTLING_S, since])
    near, time = frame[first:], frame.time[first:]
    read = near.usable()
    best, upper, used = _best(read, models, own - first)
    if site.conductor is not None:
        unestimated, bounds = np.isnan(best), cautious.Bounds.of(frame, site, first)
        if unestimated[own - first :].any():
            assumed = may_assume_wind(frame, site)[first:]
            if stand_in_c is not None:
                air = read["air_temp_c"]
                lost_c = lost_air(frame, bounds, stand_in_c[first:])
                read = read.assign(air_temp_c=np.where(np.isnan(air), lost_c, air))
            wind_ms = assumed * (site.assumed_wind_ms or 0)
            best[unestimated] = _by_method(read, site, wind_ms)[unestimated]
            used[unestimated] = np.where(assumed, "assumed_wind", "still_air")[unestimated]
        still_air = np.maximum(cautious.temperature(frame, site, bounds), best) + SENSOR_ERROR_C
        faded = fault_memory(time, _faulty(near))
        upper = np.where(np.isnan(upper), still_air, upper + faded * np.fmax(still_air - upper, 0))
    # The current has dropped out there, so every model runs cold and the sensor knows better.
    hot = near.flagged(MEASURED, HOT)
    upper[hot] = np.maximum(upper, near[MEASURED] + SENSOR_ERROR_C)[hot]
    columns = {
        "time": time,
        "ieee738_c": near["ieee738_c"],
        "estimate_c": best,
        "upper_c": upper,
        "model": used,
        "in_training": in_training(time, models.values()),
    }
    return take(columns, np.isfinite(best) & (time >= since))


def predict(artifact: Artifact, frame: pd.DataFrame) -> np.ndarray:
    """A saved model's temperature, °C, in each row of thermal_readings joined with the baseline."""
    return _SAVED[artifact.meta["model"]](artifact, Rows.of(frame))


def lost_air(frame: Rows, bounds: cautious.Bounds, stand_in_c: np.ndarray) -> np.ndarray:
    """The air, °C: a reading that is lost warms until it reaches what stands in for it.

    `bounds` and `stand_in_c` are of the last rows of `frame`.
    """
    logged = frame.logged_yet("air_temp_c")[len(frame) - len(stand_in_c) :]
    return np.where(logged, np.minimum(bounds.air_c, stand_in_c), stand_in_c)


def may_assume_wind(frame: Rows, site: StationSettings) -> np.ndarray:
    """The rows that `assumed_wind_ms` applies to: all of them, until it is `DISPROVED`."""
    disproved = np.logical_or.accumulate(frame[DISPROVED] > 0)
    return ~disproved & (site.assumed_wind_ms is not None)


def disproves_wind(frame: Rows, site: StationSettings, wind_ms: float) -> np.ndarray:
    """Rows that end an hour in which a loaded line read hotter than a cross wind, m/s, allows."""
    time, measured = frame.time, frame.sound(MEASURED)
    sound = {name: frame.sound(name) for name in ("current_a", "air_temp_c")}
    sun_wm2 = cautious.GROUND_REFLECTION * frame["sun_wm2"]
    inputs = Rows({"time": time, **sound, "sun_wm2": sun_wm2})
    loaded, idle = (
        _by_method(each, site, wind_ms) for each in (inputs, inputs.assign(current_a=0 * time))
    )
    allowed = loaded + OFFSET_C + HOTTER_SHARE * (loaded - sound["air_temp_c"])
    hot = (measured > allowed) & (loaded - idle >= HEATED_C) & (time >= time[0] + WARM_UP_S)
    # The window is just over an hour, so that even an hourly log must show it twice.
    hour = trailing(time, np.where(np.isnan(measured), np.nan, hot), 1.1 * HOUR_S, least=2)
    return hour.min().to_numpy() > 0


def in_training(time: np.ndarray, models: Iterable[Artifact]) -> np.ndarray:
    """Rows whose models have learned from that moment or a later one."""
    ends = [pd.Timestamp(m.meta["trained_to"]) for m in models if "trained_to" in m.meta]
    return time <= (max(ends).timestamp() if ends else -np.inf)


def fault_memory(time: np.ndarray, faulty: np.ndarray) -> np.ndarray:
    """1 in faulty rows, fading to 0 as the conductor forgets them. `time` is in seconds."""
    return np.maximum(np.minimum(3 * smooth(time, faulty, MEMORY_S), 1), faulty)


def _best(
    read: Rows, models: Mapping[str, Artifact], first: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The estimate, its upper bound and its model, for `usable` rows from `first` on."""
    trained = [models[name] for name in sorted(models)]
    errors, highest = (accuracy.together(trained, part) for part in ("errors", "highest"))
    ranking = sorted(errors, key=lambda model: errors[model]["mse"]) or ["ieee738"]
    if "ieee738" in ranking:
        ranking = ranking[: ranking.index("ieee738") + 1]
        if "black_box" in models:
            ranking.append("black_box")
    best, upper = np.full((2, len(read)), np.nan)
    used = np.empty(len(read), object)
    # Where the winner has no estimate, as when one of its inputs is missing, the next one serves.
    for model in ranking:
        rows = np.isnan(best)
        if not rows[first:].any():
            break
        values = _SAVED[model](models[model], read) if model in _SAVED else read["ieee738_c"]
        floor_c, per_c = errors.get(model, {}).get("bound") or (np.nan, np.nan)
        allowance = floor_c + per_c * np.nan_to_num(np.abs(values - read["air_temp_c"]))
        if model == "twin":
            allowance = _with_uncertainty(allowance, models[model], read)
        else:
            # Forests cannot extrapolate, and IEEE 738's errors are known only where it was tested.
            allowance[~accuracy.in_range(read, highest)] = np.nan
        best[rows], upper[rows], used[rows] = values[rows], (values + allowance)[rows], model
    return best, upper, used


def _by_method(read: Rows, site: StationSettings, assumed_ms: np.ndarray | float) -> np.ndarray:
    """The temperature, °C, by IEEE 738, with this cross wind wherever none was read."""
    wind_ms = read["conductor_wind_ms"]
    wind = {
        "conductor_wind_ms": np.where(np.isnan(wind_ms), assumed_ms, wind_ms),
        "attack_deg": np.where(np.isnan(wind_ms), 90, read["attack_deg"]),
    }
    return ieee738_baseline.temperature(read.assign(**wind), site)


def _with_uncertainty(allowance: np.ndarray, model: Artifact, inputs: Rows) -> np.ndarray:
    """The allowance for held-out errors, widened for the uncertainty of the twin's parameters."""
    site, fitted = twin.unpack(model)
    arrays = Inputs.of(inputs, site)

    def with_offset(values: Values) -> np.ndarray:
        return np.append(simulate(arrays, values, fitted.axis_deg), values["sensor_offset"])

    uncertainty = twin.uncertainty(fitted, site, with_offset)
    # The bound is on the conductor, so it allows for a sensor that may read low.
    reads_low = max(uncertainty[-1] - physical(fitted.scores, site)["sensor_offset"], 0)
    return np.hypot(allowance, COVERAGE_SIGMAS * uncertainty[:-1]) + reads_low


def _faulty(frame: Rows) -> np.ndarray:
    """Rows with a flagged input, or a current of zero, which may be its meter's."""
    faulty = np.abs(frame["current_a"]) <= IDLE_A
    for name in INPUTS:
        faulty |= frame.logged_yet(name) & np.isnan(frame.sound(name))
    return faulty
