"""Which ratings are offered: each circuit's, and each station's that is in no circuit."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from spanwatch.settings.project import Settings
from spanwatch.tables import circuits, latest
from spanwatch.tables.ratings import emergency_column
from spanwatch.thermal.members import members, why_unrated
from spanwatch.thermal.physics import mva
from spanwatch.trolie.proposal import LEAST, LONGEST_ID, Proposal, carried, is_id
from spanwatch.wording import some_of

_AT_ONCE = 2000  # resources, so that a query's memory does not grow with the network


class Notes(NamedTuple):
    """Sentences on the resources that are not in a proposal, and on those that are not as rated."""

    left_out: list[str]
    altered: list[str]


def propose(
    warehouse: DuckDBPyConnection,
    settings: Settings,
    now: float,
    begins: float | None,
    outdated: Collection[str] = (),
    valid_for_s: float = 0,
) -> tuple[Proposal, Notes]:
    """The forecast from `begins` or, with none, the ratings in force `valid_for_s` from `now`.

    `outdated` are stations whose stored ratings were made under other settings.
    """
    offered, left_out = _resources(warehouse, settings, outdated)
    unit, minutes = settings.trolie.unit, settings.thermal.emergency_minutes
    names = ["rating_a", *map(emergency_column, minutes)]
    hours = 1 if begins is None else settings.trolie.forecast_hours
    values = np.empty((len(offered), hours, len(names)))
    unrated, waiting = [], iter(offered.items())
    for first in range(0, len(offered), _AT_ONCE):
        ours = dict(islice(waiting, _AT_ONCE))
        stations = [station for each in ours.values() for station in each]
        fallbacks = dict(warehouse.execute(circuits.FALLBACKS, [stations]).fetchall())
        limits = members(ours, settings, fallbacks)
        warehouse.register("members", limits)
        query = (
            _ahead(begins, hours, minutes)
            if begins
            else _in_force(now + valid_for_s, minutes, names)
        )
        rows = warehouse.sql(
            f"""SELECT any_silent, {", ".join(names)}
                FROM ({query}) ORDER BY circuit, time"""
        ).to_arrow_table()
        silent, *columns = (each.to_numpy().reshape(len(ours), hours) for each in rows.columns)
        amperes = np.stack(columns, axis=-1)
        if unit == "mva":
            voltage = limits.groupby("circuit", sort=False)["voltage_kv"].min().to_numpy()
            amperes = mva(amperes, 1) * voltage[:, None, None]
        values[first : first + len(ours)] = carried(amperes, unit)
        unrated += [name for name, lapsed in zip(ours, silent[:, 0], strict=True) if lapsed]

    notes = Notes([f"Left out, since {why}: {some_of(n)}." for why, n in left_out.items()], [])
    if unrated:
        when = "now" if begins is None else "for the first hour"
        notes.altered.append(
            f"Offered at the fallback, with no valid rating {when}: {some_of(unrated)}."
        )
    if nil := [n for n, own in zip(offered, values, strict=True) if (own == LEAST).any()]:
        notes.altered.append(
            f"Offered as 1 A or 1 MVA, because TROLIE does not allow 0: {some_of(nil)}."
        )
    provider = settings.trolie.provider or "SPANWATCH"
    durations, updated = settings.trolie.durations(minutes), _updated(warehouse, now, begins)
    proposal = Proposal(
        provider, unit, durations, settings.zone, updated, begins, list(offered), values
    )
    return proposal, notes


def _resources(
    warehouse: DuckDBPyConnection, settings: Settings, outdated: Collection[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The stations of each resource that can be offered, and the other resources by their cause."""
    unrated = """SELECT series FROM thermal_logs
        EXCEPT SELECT station FROM rating_status WHERE valid_until IS NOT NULL"""
    withheld = {station for (station,) in warehouse.execute(unrated).fetchall()}
    stations = defaultdict(list)
    for station, site in settings.stations.items():
        if site.circuit or site.can_be_rated or settings.wrong("station", station):
            stations[site.circuit or station].append(station)
    offered, left_out = {}, defaultdict(list)
    for name, ours in sorted(stations.items()):
        sites = {station: settings.stations[station] for station in ours}
        if not is_id(name):
            left_out[f"an id is one line of at most {LONGEST_ID} characters"].append(repr(name))
        elif any(settings.wrong("station", station) for station in ours):
            left_out["the settings of a station are wrong"].append(name)
        elif any(station in outdated for station in ours):
            left_out["no run has rated it under the present settings"].append(name)
        elif why_unrated(sites, ()):
            left_out["a span lacks conductor or max_temp_c"].append(name)
        elif why_unrated(sites, withheld):
            left_out["the rating of a span is withheld"].append(name)
        elif settings.trolie.unit == "mva" and not any(s.voltage_kv for s in sites.values()):
            left_out["a rating in MVA needs voltage_kv"].append(name)
        else:
            offered[name] = ours
    return offered, left_out


def _ahead(begins: float, hours: int, minutes: tuple[int, ...]) -> str:
    every_hour = f"""SELECT circuit, to_timestamp({begins} + 3600 * hour) AS time
        FROM (SELECT DISTINCT circuit FROM members), range({hours}) AS hours(hour)"""
    return circuits.from_forecasts(minutes, every_hour)


def _in_force(now: float, minutes: tuple[int, ...], names: list[str]) -> str:
    """No higher than the circuit's own row, or than any of its stations' may be by now."""
    at = f"to_timestamp({now})"
    stations, stored = (latest.ratings(of, at=at) for of in latest.OWNERS)
    ours = circuits.lowest(
        f"SELECT DISTINCT circuit, {at} AS time FROM members",
        f"SELECT * REPLACE ({at} AS time) FROM ({stations})",
        minutes,
    )
    lower = ", ".join(
        f"least(o.{name}, coalesce(c.{name}, c.rating_a)) AS {name}"
        for name in dict.fromkeys(names)
    )
    return f"""SELECT circuit, o.time, any_silent, {lower}
               FROM ({ours}) o LEFT JOIN ({stored}) c USING (circuit)"""


def _updated(warehouse: DuckDBPyConnection, now: float, begins: float | None) -> float:
    """When the newest input of the ratings was made. It is not the time of sending."""
    read = "NULL" if begins else "(SELECT max(time) FROM thermal_ratings)"
    ((newest,),) = warehouse.execute(
        f"SELECT epoch(greatest({read}, max(issued_time))) FROM thermal_forecast_ratings"
    ).fetchall()
    return min(newest or now, now)
