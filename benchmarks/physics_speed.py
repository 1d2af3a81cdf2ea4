"""spanwatch's heat balance beside linerate and thermohl, in CPU time per row.

    python benchmarks/physics_speed.py

All three solve IEEE 738 for the same Drake conductor and weather. The peers' models are built
before the clock starts, and get coarser tolerances than spanwatch has. Their transients take one
Euler step a row, and run on fewer rows. Compiling is left out: it happens once per installation.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from thermohl import solver

from spanwatch.conductors import CATALOGUE
from spanwatch.thermal import physics

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from thermal.peers import linerate_model

ROWS, PEER_STEPS, LIMIT_C, START_C = 132_000, 2_000, 80.0, 50.0
MINUTE = np.timedelta64(60, "s")
LINE = physics.Line(CATALOGUE["Drake"])

draw = np.random.default_rng(0).uniform
air = 12 + 15 * np.sin(np.arange(ROWS) / 230)
wind, attack = draw(0, 8, ROWS), draw(0, 90, ROWS)
current, seconds = draw(200, 1100, ROWS), 60.0 * np.arange(ROWS)
by_linerate = linerate_model(LINE, air, wind, attack)
sun = np.full(ROWS, by_linerate.compute_global_radiation_intensity())
weather = physics.Weather(air, wind, attack, sun)


def thermohl_model(rows: Any) -> Any:
    sheet = LINE.conductor
    return solver.ieee(
        {
            "ambient_temperature": air[rows],
            "wind_speed": wind[rows],
            "wind_azimuth": attack[rows],
            "solar_irradiance": sun[rows],
            "transit": current[rows],
            "outer_diameter": sheet.diameter_mm / 1000,
            "solar_absorptivity": 0.8,
            "emissivity": 0.8,
            "linear_resistance_temp_low": sheet.resistance_25c_ohm_m,
            "linear_resistance_temp_high": sheet.resistance_75c_ohm_m,
            "temp_low": 25.0,
            "temp_high": 75.0,
            "linear_mass": 1.0,
            "heat_capacity": sheet.heat_capacity_j_mk,
        }
    )


# One model for each job, since a solve leaves its state behind.
for_ampacity, for_temperature = thermohl_model(slice(None)), thermohl_model(slice(None))
each_row = [linerate_model(LINE, *row) for row in zip(air[:PEER_STEPS], wind, attack, strict=False)]


def linerate_transient() -> Any:
    path = [START_C]
    for model, amperes in zip(each_row[:-1], current, strict=False):
        path.append(model.compute_temperature_after_heating(path[-1], MINUTE, amperes, MINUTE))
    return np.array(path)


def thermohl_transient() -> Any:
    """thermohl reads a flat array as many spans, so one span's series go in as a single row."""
    model = thermohl_model(0)
    series = {"ambient_temperature": air, "wind_speed": wind, "wind_azimuth": attack}
    for name, values in (series | {"transit": current}).items():
        # It applies a row's inputs to the step before that row.
        model.args[name] = np.roll(values[None, :PEER_STEPS], 1)
    return model.transient_temperature(seconds[:PEER_STEPS], START_C)["temperature"]


JOBS = {
    "ampacity, A": {
        "spanwatch": lambda: physics.ampacity(LINE, weather, LIMIT_C),
        "linerate": lambda: by_linerate.compute_steady_state_ampacity(LIMIT_C, tolerance=1.0),
        "thermohl": lambda: for_ampacity.steady_intensity(LIMIT_C, tol=1.0, return_power=False)[
            "transit"
        ],
    },
    "steady temperature, °C": {
        "spanwatch": lambda: physics.steady_temperature(LINE, weather, current),
        "linerate": lambda: by_linerate.compute_conductor_temperature(current, air, 200, 0.1),
        "thermohl": lambda: for_temperature.steady_temperature(tol=0.1, return_power=False)[
            "temperature"
        ],
    },
    "transient, °C": {
        "spanwatch": lambda: physics.transient_temperature(
            LINE, weather, current, seconds, START_C
        ),
        "linerate": linerate_transient,
        "thermohl": thermohl_transient,
    },
}


def timed(job: Callable[[], Any]) -> tuple[Any, ...]:
    spent = []
    for _ in range(4):
        start = time.process_time()
        result = np.ravel(job())
        spent.append(time.process_time() - start)
    return result, 1e9 * min(spent) / len(result)


if __name__ == "__main__":
    table = []
    for quantity, jobs in JOBS.items():
        ours, our_ns = timed(jobs["spanwatch"])
        for library, job in jobs.items():
            result, ns = (ours, our_ns) if library == "spanwatch" else timed(job)
            apart = np.nanmedian(np.abs(result - ours[: len(result)]))
            table.append((quantity, library, ns, ns / our_ns, apart))
    columns = ["quantity", "library", "ns per row", "times spanwatch", "median difference"]
    print(pd.DataFrame(table, columns=columns).round(2).to_string(index=False))
