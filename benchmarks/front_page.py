"""The CPU time of the front page for 100 stations and 270 terminals, as the record grows.

    python benchmarks/front_page.py DEMO

DEMO is a folder that `spanwatch demo` has finished. Its newest results are repeated under new
names, over a record of one rating a minute, so the data is simulated.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import duckdb
import pandas as pd

from spanwatch.register.load import load_settings
from spanwatch.reports.index import write_index
from spanwatch.resources.session import Session
from spanwatch.settings.project import Settings

STATIONS, TERMINALS = 100, 270
_BY_TERMINAL = (
    *("icing_outlook", "icing_forecasts", "icing_watch_list", "icing_deicing"),
    *("icing_incidents", "icing_warnings", "icing_events", "icing_terminals"),
)
_BY_STATION = ("thermal_forecast_ratings", "thermal_verdicts", "thermal_capacity")


def enlarge(session: Session, settings: Settings) -> Settings:
    """Repeat the terminals and the station `ridge`, two to a circuit, with no past ratings."""
    copies = -(-TERMINALS // session.rows("SELECT count(*) FROM icing_outlook")[0][0])
    for name in _BY_TERMINAL:
        session.rows(
            f"""CREATE OR REPLACE TABLE {name} AS
            SELECT t.* REPLACE (terminal || '-' || n AS terminal)
            FROM {name} t, range({copies}) r(n)"""
        )
    for name in _BY_STATION:
        session.rows(
            f"""CREATE OR REPLACE TABLE {name} AS SELECT t.* REPLACE ('S' || n AS station)
            FROM {name} t, range({STATIONS}) r(n) WHERE station = 'ridge'"""
        )
    session.rows(
        f"""CREATE OR REPLACE TABLE thermal_circuit_ratings AS
        SELECT t.* REPLACE ('C' || n AS circuit, 'S' || 2 * n AS limited_by)
        FROM thermal_circuit_ratings t, range({STATIONS // 2}) r(n)
        WHERE forecast AND circuit = ?""",
        [settings.station("ridge").circuit],
    )
    for name in ("thermal_ratings", "thermal_network"):
        session.rows(f"CREATE OR REPLACE TABLE {name} AS FROM {name} LIMIT 0")
    ridge = settings.station("ridge").model_dump(exclude_unset=True) | {"conductor": "Drake"}
    stations = {
        f"S{n}": ridge | {"circuit": f"C{n // 2}", "latitude": 48 + n / 100}
        for n in range(STATIONS)
    }
    terminals = {
        name: {"conductor": "Drake", "latitude": 48 + n % 30 / 30, "longitude": 11 + n / 200}
        for n, (name,) in enumerate(session.rows("SELECT terminal FROM icing_outlook"))
    }
    return Settings.model_validate({"stations": stations, "terminals": terminals})


def add_ratings(session: Session, start: pd.Timestamp, days: range) -> None:
    """Day by day, as a live feed leaves them."""
    for day in days:
        minutes = f"""(SELECT n, '{start + pd.Timedelta(days=day)}'::TIMESTAMPTZ AS day,
            make_timestamptz(epoch_us(day) + 60000000 * minute) AS time,
            900 + minute % 97 AS rating_a,
            make_timestamptz(epoch_us(time) + 900000000) AS valid_until, 400 AS fallback_a
            FROM range({STATIONS}) s(n), range(1440) m(minute))"""
        session.rows(
            f"""INSERT INTO thermal_ratings BY NAME
            SELECT * EXCLUDE (n, day), 'S' || n AS station, 'twin' AS basis FROM {minutes};
            INSERT INTO thermal_circuit_ratings BY NAME
            SELECT * EXCLUDE (n, day), 'C' || n AS circuit, false AS forecast
            FROM {minutes} WHERE n < {STATIONS // 2}"""
        )
    session.rows("CHECKPOINT")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--days", type=int, nargs="+", default=[5, 50])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(args.demo / ".spanwatch" / "warehouse.duckdb", scratch)
        session = Session(duckdb.connect(copy, config={"threads": 1}))
        session.rows("SET TimeZone = 'UTC'")
        settings = enlarge(session, load_settings(args.demo / "spanwatch.toml"))
        start = pd.Timestamp.now("UTC").floor("min") - pd.Timedelta(days=max(args.days))
        done, folder = 0, Path(scratch) / "reports"
        for days in sorted(args.days):
            add_ratings(session, start, range(done, days))
            done, newest = days, start + pd.Timedelta(days=days, minutes=-1)
            logged, spent = dict.fromkeys(settings.stations, newest), []
            for _ in range(3):
                began = time.process_time()
                written = write_index(folder, session.query, settings, logged)
                spent.append(time.process_time() - began)
            own = [file for file in written if file.parent.name != "static"]
            print(
                f"{days} days: {min(spent):.2f} s of CPU ({spent[0]:.2f} s the first time), "
                f"{sum(file.stat().st_size for file in own) / 1e6:.1f} MB written, "
                f"{written[0].stat().st_size / 1e6:.2f} MB of it index.html"
            )


if __name__ == "__main__":
    main()
