"""A simulated project whose logs grow ten minutes at a time, from some steps before a midnight."""

import json
from collections import defaultdict
from pathlib import Path

import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.simulation import fleet, line

MIDNIGHT = pd.Timestamp("2024-03-29", tz="UTC")  # storms are under way at some terminals
STEP = pd.Timedelta(minutes=10)
_LOGGERS = {
    "weather": list(line.DECIMALS),
    "current": ["current_a"],
    "conductor": ["conductor_temp_c"],
}


class Feed:
    def __init__(self, root: Path, steps_before_midnight: int, settings: str = "") -> None:
        self.root, self.start = root, MIDNIGHT - steps_before_midnight * STEP
        self._settings = f'simulated = true\ntimezone = "UTC"\n{settings}\n'

    def add_station(self, number: int, days: int, sensor_days: int | None = None) -> None:
        """Three logs of minutes and a forecast. Stations lie 11 km apart, two to a circuit."""
        name = f"S{number:03d}"
        east, north = divmod(number, 100)
        place = {"latitude": 45 + north / 10, "longitude": line.SITE["longitude"] + east * 0.15}
        site = line.SITE | place | {"circuit": f"C{number // 2:02d}"}
        start = MIDNIGHT - pd.Timedelta(days=days)
        simulated = line.simulate(
            days + 2,
            number,
            start=f"{start:%F}",
            site=StationSettings(**site),
            sensor_days=sensor_days,
        )
        for logger, columns in _LOGGERS.items():
            log = simulated.raw[["time", *columns]].dropna(subset=columns, how="all")
            if len(log):
                self._begin(f"thermal/{name}/{logger}.csv", log)
        self._foresee(name, simulated.weather[["time", *line.DECIMALS]][::60], 240)
        self._describe(f"stations.{name}", site)

    def add_terminal(self, number: int, winters: int = 1) -> None:
        """One log of all its winters, with a row every ten minutes, and a forecast."""
        years = range(2024 - winters, 2024)
        simulated = [fleet.simulate_terminal(number, 0, y, iced_at_end=y == 2023) for y in years]
        last = simulated[-1]
        self._begin(f"icing/{last.name}.csv", pd.concat(winter.readings for winter in simulated))
        self._foresee(last.name, last.actual.drop(columns="thickness_mm")[::6], 96)
        site = {"conductor": "Drake", "max_temp_c": 80, "design_thickness_mm": 20}
        self._describe(f"terminals.{last.name}", site)

    def _begin(self, file: str, log: pd.DataFrame) -> None:
        _write(self.root / file, log[log["time"] < self.start])
        coming = log[log["time"] >= self.start]
        lines = coming.to_csv(index=False, header=False, date_format=line.TIME_FORMAT)
        steps = defaultdict(str)
        for step, row in zip(
            (coming["time"] - self.start) // STEP, lines.splitlines(True), strict=True
        ):
            steps[step] += row
        (kept := self.root / "coming" / file).parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(steps))

    def _foresee(self, name: str, weather: pd.DataFrame, hours: int) -> None:
        hourly = weather.assign(time=weather["time"].dt.floor("h")).round({"air_temp_c": 1})
        hourly = hourly[hourly["time"] >= self.start.floor("h")][:hours]
        _write(self.root / f"forecasts/{name}.csv", hourly.assign(issued_time=hourly["time"].min()))

    def _describe(self, table: str, site: dict[str, object]) -> None:
        self._settings += f"[{table}]\n"
        self._settings += "".join(f"{key} = {json.dumps(value)}\n" for key, value in site.items())
        (self.root / "spanwatch.toml").write_text(self._settings)


def _write(path: Path, frame: pd.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False, date_format=line.TIME_FORMAT)


def write(
    root: Path,
    steps_before_midnight: int,
    stations: list[tuple[int, int | None]],
    winters: list[int],
    settings: str = "",
) -> None:
    """A station for each (days, days with a sensor), and a terminal for each count of winters."""
    feed = Feed(root, steps_before_midnight, settings)
    for number, (days, sensor_days) in enumerate(stations):
        feed.add_station(number, days, sensor_days)
    for number, count in enumerate(winters):
        feed.add_terminal(number + 1, count)
