"""The demo: a simulated project with icing terminals, two spans with logs, and lines with none."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation import fleet, line, line_network

_FIRST_LINE = "# A demo project. Every reading in it is simulated.\n"
_TERMINALS = 27
_LINES = 12
_TERMINAL = {"conductor": "Drake", "max_temp_c": 80}
# Each line's first tower, and the step to its next one, in degrees north and east.
_ROUTES = {
    "North 1": ((48.03, 11.03), (0.03, -0.008)),
    "Pass 2": ((47.72, 10.85), (0.012, 0.055)),
    "West 3": ((48.0, 10.45), (0.03, 0.035)),
}
_STATIONS = {
    "ridge": {
        **line.SITE,
        "circuit": "North 1",
        "equipment_limit_a": 2000,
        "assumed_wind_ms": 0.61,
    },
    "valley": {**line.SITE, "circuit": "North 1", "azimuth_deg": 150, "latitude": 48.3},
}


def is_demo(root: Path) -> bool:
    settings = root / "spanwatch.toml"
    return settings.is_file() and settings.read_bytes().startswith(_FIRST_LINE.encode())


def write_demo(root: Path) -> None:
    """Write the project. `ridge` had a temperature sensor for a month, and `valley` never.

    The register's lines have no logs. Their forecast is today's, so there are ratings to export.
    """
    root.mkdir(parents=True, exist_ok=True)
    (root / "spanwatch.toml").write_bytes(_settings().encode())
    fleet.write_fleet(root / "icing", _TERMINALS, habits=True)
    fleet.write_forecast(root / "forecasts" / "fleet.csv", _TERMINALS)
    line_network.write_network(root, _LINES, pd.Timestamp.now("UTC").floor("D"))
    for seed, (name, sensor_days) in enumerate({"ridge": 30, "valley": 0}.items()):
        simulated = line.write_line(
            root / "thermal" / name,
            days=36,
            seed=seed,
            site=StationSettings.model_validate(_STATIONS[name]),
            sensor_days=sensor_days,
            faults=True,
        )
        line.write_forecast(root / "forecasts" / f"{name}.csv", simulated)


def _tower(number: int) -> dict[str, Any]:
    route, tower = divmod(number - 1, _TERMINALS // len(_ROUTES))
    name, (first, step) = list(_ROUTES.items())[route]
    north, east = (round(at + tower * by, 3) for at, by in zip(first, step, strict=True))
    return {"line": name, "latitude": north, "longitude": east}


def _settings() -> str:
    tables: dict[str, dict[str, Any]] = {
        f"stations.{name}": site for name, site in _STATIONS.items()
    }
    for number in range(1, _TERMINALS + 1):
        design = {"design_thickness_mm": (20, 15, 30, 20)[number % 4]}
        tables[f"terminals.T{number:04d}"] = {**_TERMINAL, **design, **_tower(number)}
    text = f'{_FIRST_LINE}simulated = true\ntimezone = "UTC"\n'
    for name, table in tables.items():
        text += f"\n[{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())
    return text
