"""A simulated network: a register of lines with no sensors, and a forecast on a grid over them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

GRID_DEG = 0.1
_CORNER = 47.7, 10.4
_CONDUCTORS = ("Drake", "Cardinal", "Ibis", "Bittern")


def register(lines: int, seed: int = 0, spans: int = 2) -> pd.DataFrame:
    """Lines near the grid's points, `spans` to a circuit. Half the circuits assume a wind."""
    rng, number = np.random.default_rng([seed, 1]), np.arange(lines)
    circuit, (north, east, height) = number // spans, _grid(lines)
    assumes = circuit % 2 == 0
    return pd.DataFrame(
        {
            "station": [f"S{each + 1:05}" for each in number],
            "circuit": [f"Line {each + 1:05}" for each in circuit],
            "conductor": np.take(_CONDUCTORS, circuit, mode="wrap"),
            "latitude": (north + rng.uniform(-0.03, 0.03, lines)).round(4),
            "longitude": (east + rng.uniform(-0.03, 0.03, lines)).round(4),
            "altitude_m": (height + rng.uniform(-150, 150, lines)).round(),
            "azimuth_deg": rng.integers(180, size=lines),
            "max_temp_c": 80,
            "emergency_max_temp_c": 100,
            "assumed_wind_ms": np.where(assumes, 0.61, np.nan),
            "voltage_kv": np.where(circuit % 3, 230, 138),
            "equipment_limit_a": np.where(circuit % 4 == 0, 1200, np.nan),
        }
    )


def write_network(
    root: Path, lines: int, issued: pd.Timestamp, seed: int = 0, spans: int = 2, hours: int = 240
) -> None:
    """Write register/stations.csv, and forecasts/grid.csv with a point for each line."""
    for folder in ("register", "forecasts"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    register(lines, seed, spans).to_csv(root / "register" / "stations.csv", index=False)
    times = pd.date_range(issued, periods=hours, freq="h")
    stamps, rng = times.strftime("%Y-%m-%dT%H:%MZ"), np.random.default_rng([seed, 2])
    season = 10 - 10 * np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 15) / 365)
    fronts = 4 * np.sin(np.arange(hours) / 20 + rng.uniform(0, 6))
    with (root / "forecasts" / "grid.csv").open("w", encoding="utf-8") as file:
        file.write("issued_time,time,latitude,longitude,altitude_m,air_temp_c\n")
        for north, east, height in zip(*_grid(lines), strict=True):
            daily = -5 * np.cos(2 * np.pi * (times.hour.to_numpy() + east / 15 - 3) / 24)
            air = season + fronts + daily - 0.0065 * height + rng.normal(0, 0.3, hours)
            place = f"{north:.2f},{east:.2f},{height:.0f}"
            file.writelines(
                f"{stamps[0]},{stamp},{place},{air_c:.1f}\n"
                for stamp, air_c in zip(stamps.tolist(), air.tolist(), strict=True)
            )


def _grid(points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Latitude, longitude and altitude."""
    row, column = np.divmod(np.arange(points), math.isqrt(points) + 1)
    height = 500 + 300 * np.sin(row / 3) * np.cos(column / 2)
    return _CORNER[0] + GRID_DEG * row, _CORNER[1] + GRID_DEG * column, height
