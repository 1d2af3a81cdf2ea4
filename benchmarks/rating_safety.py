"""How hot simulated lines get when a control room loads them to spanwatch's ratings.

    python benchmarks/rating_safety.py unseen [LINES]    # lines that set no margin
    python benchmarks/rating_safety.py tuning            # the lines that did
    python benchmarks/rating_safety.py faults            # one input fails, on four unseen lines
    python benchmarks/rating_safety.py measured FOLDER STATION   # unseen lines in its weather

The cases are those of tests/thermal, which runs the first twelve unseen lines.
"""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from thermal_forests import load_span

from spanwatch.settings.project import Settings
from spanwatch.simulation.line import DECIMALS, simulate
from spanwatch.thermal.readings.faults import Rows

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from thermal.rating_trials import DAY, FIRST_UNSEEN, TUNING, frame_of, run, twin_of, unseen
from thermal.sensor_faults import CAUGHT, HIDDEN, broken, forecast_of, overshoot


def trials(cases: dict) -> pd.DataFrame:
    table = pd.DataFrame({name: run(case) for name, case in cases.items()}).T
    return pd.concat([table, table.agg(["min", "mean", "max"])])


def faults() -> pd.DataFrame:
    """The core's worst excess, °C, from an hour, a day and a week after each fault starts."""
    rows, start = [], 30 * DAY + 300
    for case in map(unseen, range(FIRST_UNSEEN, FIRST_UNSEEN + 4)):
        line = simulate(44, case.seed, hidden=case.hidden, sensor_days=30, **case.line)
        models, forecast = twin_of(frame_of(line.raw, line.site), line.site), forecast_of(line.raw)
        for name, fault in (CAUGHT | HIDDEN).items():
            raw = broken(line.raw, *fault, start)
            over = overshoot(line, models, raw)[start:]
            waits = {"after an hour": 60, "a day": DAY, "a week": 7 * DAY}
            row = {"fault": name} | {when: over[wait:].max() for when, wait in waits.items()}
            if name in HIDDEN:
                told = overshoot(line, models, raw, forecast=forecast)
                row["an hour, with a forecast"] = told[start + 60 :].max()
            rows.append(row)
    return pd.DataFrame(rows).groupby("fault", sort=False).max()


def in_measured_weather(folder: Path, station: str) -> dict:
    settings = Settings(**tomllib.loads((folder / "spanwatch.toml").read_text()))
    span = load_span(folder, station, settings)
    span = pd.DataFrame(Rows.of(span).trusted().columns, span["time"])
    weather = span[[*DECIMALS, "sun_altitude_deg", "sun_azimuth_deg"]].asfreq("min").ffill().bfill()
    level = weather["irradiance_wm2"].clip(lower=0)
    clear = 1000 * np.sin(np.radians(weather["sun_altitude_deg"])).clip(lower=0.05)
    direct = 0.85 * (level / clear).clip(upper=1) ** 2
    truth = weather.assign(irradiance_wm2=level, direct_share=direct, cloud=0.6).reset_index()
    place = settings.station(station).model_dump(include={"latitude", "longitude"})
    cases = {}
    for case in map(unseen, range(FIRST_UNSEEN, FIRST_UNSEEN + 8)):
        line = case.line | {"truth": truth, "site": case.line["site"].model_copy(update=place)}
        cases[case.seed] = replace(
            case, line=line, settings=case.settings | place, days=90, judged_days=60
        )
    return cases


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["unseen", *count]:
            seeds = range(FIRST_UNSEEN, FIRST_UNSEEN + int(*count or [12]))
            figures = trials({seed: unseen(seed) for seed in seeds})
        case ["tuning"]:
            figures = trials(TUNING)
        case ["faults"]:
            figures = faults()
        case ["measured", folder, station]:
            figures = trials(in_measured_weather(Path(folder), station))
        case _:
            sys.exit(__doc__)
    print(figures.round(2).to_string())
