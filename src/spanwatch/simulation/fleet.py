"""A simulated fleet of icing terminals, with the faults of real ones and the truth behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.random import Generator, default_rng
from pyarrow import csv

from spanwatch.icing.paper import TYPE_COUNTS
from spanwatch.simulation.fleet_weather import (
    ROWS_PER_DAY,
    WEATHER,
    Storm,
    fair_weather,
    play,
    wander,
)
from spanwatch.simulation.habits import HABITS, with_habit

DAYS = 121  # from 1 December
ROWS = DAYS * ROWS_PER_DAY
FORECAST_DAYS = 10
STORMS_PER_TERMINAL = 4
ALL_TYPES = tuple(TYPE_COUNTS)


@dataclass(frozen=True)
class Winter:
    """One terminal's winter. `actual` is free of faults and runs on past the end of `readings`."""

    name: str
    readings: pd.DataFrame
    actual: pd.DataFrame
    truth: pd.DataFrame


def simulate_terminal(
    number: int,
    seed: int = 0,
    year: int = 2023,
    types: Sequence[str] = ALL_TYPES,
    iced_at_end: bool = True,
) -> Winter:
    """Simulate terminal `number`, counted from 0, whatever the size of its fleet.

    With `iced_at_end`, a last storm is under way at two terminals in nine when the record ends,
    is about to reach one in nine, and has silenced one in 27.
    """
    name = f"T{number + 1:04d}"
    rng = default_rng([seed, year, 1, number])
    rows = ROWS + 2 * FORECAST_DAYS * ROWS_PER_DAY
    weather = fair_weather(default_rng([seed, year, 2]), rng, rows)
    ice = np.zeros(rows)
    seconds = np.arange(rows) * 600 + rng.integers(0, 30, rows)
    time = pd.Timestamp(f"{year}-12-01", tz="UTC") + pd.to_timedelta(seconds, unit="s")
    time = time.as_unit("us")
    last = ROWS - 30 * 6 if iced_at_end and number % 27 == 13 else ROWS

    storms = _storms(number, seed, year, types, rng)
    if iced_at_end:
        storms += _last_storm(number, rng)
    truth = []
    for storm in storms:
        end = play(storm, weather, ice, rng)
        seen = ice[storm.row : min(end + 1, last)]
        if seen.any():
            start = storm.row + int((seen > 0).argmax()) - 1
            status = "in_progress" if end >= last else _status((end - start) / 6, seen.max())
            kind = storm.script if status == "accepted" and storm.script in ALL_TYPES else None
            truth.append((name, time[start], time[min(end, last - 1)], seen.max(), kind, status))

    actual = pd.DataFrame(
        {"time": time, "thickness_mm": ice, **dict(zip(WEATHER, weather, strict=True))}
    )
    columns = ["terminal", "start_time", "end_time", "peak_mm", "type", "status"]
    return Winter(name, measure(actual[:last], rng), actual, pd.DataFrame(truth, columns=columns))


def write_fleet(
    folder: Path,
    terminals: int = 27,
    seed: int = 0,
    first_terminal: int = 0,
    *,
    year: int = 2023,
    winters: int = 1,
    types: Sequence[str] = ALL_TYPES,
    wind_and_rain: bool = True,
    iced_at_end: bool = True,
    habits: bool = False,
) -> pd.DataFrame:
    """Write one CSV file per terminal and winter, and return the true events.

    The last winter starts in December of `year`. Times are in UTC, and say so. With `habits`, every
    fourth terminal has one of HABITS, in turn.
    """
    folder.mkdir(parents=True, exist_ok=True)
    truth = []
    for number in range(first_terminal, first_terminal + terminals):
        for start in range(year - winters + 1, year + 1):
            winter = simulate_terminal(number, seed, start, types, iced_at_end and start == year)
            frame = winter.readings
            if habits and number % 4 == 3:
                frame = with_habit(frame, winter.actual, HABITS[number // 4 % len(HABITS)])
            frame = frame.drop(columns=[] if wind_and_rain else list(WEATHER[2:]))
            frame.insert(0, "terminal", winter.name)
            _write(frame, folder / f"{winter.name}_{start}.csv")
            truth.append(winter.truth)
    return pd.concat(truth, ignore_index=True)


def write_forecast(
    path: Path,
    terminals: int = 27,
    seed: int = 0,
    first_terminal: int = 0,
    *,
    year: int = 2023,
    hours: int = 72,
    types: Sequence[str] = ALL_TYPES,
) -> None:
    """Write an hourly weather forecast for the fleet, issued an hour before its record ends.

    It is the weather that follows, with errors that grow with the lead time.
    """
    if not 0 < hours <= 24 * FORECAST_DAYS:
        raise ValueError(f"hours must be from 1 to {24 * FORECAST_DAYS}")
    frames = []
    for number in range(first_terminal, first_terminal + terminals):
        winter = simulate_terminal(number, seed, year, types)
        frame = winter.actual[ROWS - 6 : ROWS + 6 * hours].drop(columns="thickness_mm")
        rng = default_rng([seed, year, 3, number])
        size = np.linspace(0.4, 0.4 + hours / 72, len(frame))
        air, humidity, wind, rain = (size * wander(rng, len(frame), 12) for _ in WEATHER)
        frame = frame.assign(
            time=frame["time"].dt.floor("h"),
            air_temp_c=frame["air_temp_c"] + 0.8 * air,
            humidity_pct=(frame["humidity_pct"] + 2 * humidity).clip(0, 100),
            wind_speed_ms=frame["wind_speed_ms"] * np.exp(0.2 * wind),
            precipitation_mmh=frame["precipitation_mmh"] * np.exp(0.4 * rain),
        )[::6].round(dict.fromkeys(WEATHER, 2))
        frame.insert(0, "issued_time", frame["time"].iloc[0])
        frame.insert(0, "terminal", winter.name)
        frames.append(frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(pd.concat(frames), path)


def _status(hours: float, peak_mm: float) -> str:
    """The paper's criteria. The weather now and then draws a decoy out past them."""
    return "too_short" if hours <= 24 else "too_thin" if peak_mm <= 2 else "accepted"


def _storms(number: int, seed: int, year: int, types: Sequence[str], rng: Generator) -> list[Storm]:
    """A terminal's share of the region's storms, and its two decoys."""
    region = default_rng([seed, year, 0])
    # Dealing from one deck gives any 25 terminals in a row every type, in the paper's proportions.
    deck = region.permutation([kind for kind in types for _ in range(TYPE_COUNTS[kind])])
    days = 2 + 6.5 * np.arange(16) + region.uniform(0, 1.5, 16)
    frost, wind = region.uniform(-5, -1.5, 16), region.uniform(2, 7, 16)
    # Storms two or more apart in the calendar never overlap at a terminal.
    count = STORMS_PER_TERMINAL + 2
    chosen = np.sort(rng.choice(16 - (count - 1), count, replace=False)) + np.arange(count)
    cards = STORMS_PER_TERMINAL * number + np.arange(STORMS_PER_TERMINAL)
    scripts = rng.permutation([*deck[cards % len(deck)], "too_short", "too_thin"])
    storms = []
    for index, script in zip(chosen, scripts, strict=True):
        hours = rng.uniform(40, 200)
        peak = float(np.clip(hours * rng.lognormal(-2, 0.5), 5, 50))
        decoys = {"too_short": (rng.uniform(8, 14), rng.uniform(3, 8)), "too_thin": (48, 1.3)}
        hours, peak = decoys.get(script, (hours, peak))
        row = int((days[index] + rng.uniform(0, 0.5)) * ROWS_PER_DAY)
        exposure = rng.uniform(0.8, 1.25, 2)
        storms.append(
            Storm(
                row, str(script), hours, peak, frost[index] * exposure[0], wind[index] * exposure[1]
            )
        )
    return storms


def _last_storm(number: int, rng: Generator) -> list[Storm]:
    hours_before_end = {1: 40, 4: 75, 7: -10}.get(number % 9)
    if hours_before_end is None:
        return []
    row = ROWS - 6 * hours_before_end + int(rng.integers(-18, 18))
    return [Storm(row, "IV", rng.uniform(120, 150), rng.uniform(16, 36), -3, rng.uniform(3, 6))]


def measure(actual: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """What a terminal reports: noise, an offset, spikes, false zeros, a stuck spell and gaps."""
    rows = len(actual)
    ice = actual["thickness_mm"].to_numpy()
    offset = rng.choice([0, 0, rng.uniform(0.1, 0.6)])
    read = np.maximum(ice + offset + rng.normal(0, 0.05 + 0.004 * ice), 0)
    read[rng.integers(0, rows, 20)] += rng.uniform(8, 60, 20)
    for row in rng.integers(0, rows - 20, 25):
        read[row : row + rng.choice([1, 1, 1, 4, 10])] = 0
    stuck = rng.integers(0, rows - 3 * ROWS_PER_DAY)
    if not ice[max(stuck - ROWS_PER_DAY, 0) : stuck + 3 * ROWS_PER_DAY].any():
        read[stuck : stuck + rng.integers(ROWS_PER_DAY // 2, 2 * ROWS_PER_DAY)] = rng.uniform(3, 20)
    read[rng.random(rows) < 0.005] = np.nan
    read[rng.random(rows) < 0.001] = -9999
    kept = rng.random(rows) > 0.003
    for row in rng.integers(0, rows - 20, 3):
        kept[row : row + rng.integers(3, 10)] = False
    frame = actual.assign(
        thickness_mm=read,
        air_temp_c=actual["air_temp_c"] + rng.normal(0, 0.1, rows),
        humidity_pct=(actual["humidity_pct"] + rng.normal(0, 0.7, rows)).clip(0, 100),
    )
    digits = dict(zip(("thickness_mm", *WEATHER), (2, 1, 0, 1, 2), strict=True))
    return frame[kept].round(digits).reset_index(drop=True)


def _write(frame: pd.DataFrame, path: Path) -> None:
    seconds = {name: frame[name].dt.as_unit("s") for name in frame.select_dtypes("datetimetz")}
    table = pa.Table.from_pandas(frame.assign(**seconds), preserve_index=False)
    with path.open("wb") as file:
        file.write((",".join(frame.columns) + "\n").encode())
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))
