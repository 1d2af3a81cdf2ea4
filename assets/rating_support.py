"""What the rating assets share: stations' settings, loading in batches, and the record."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

from spanwatch.clocks.zones import utc
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.store import Batch
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.rating_inputs import last_issues
from spanwatch.tables.ratings import RECORD, RatingStatus
from spanwatch.thermal.equipment import Periods, capped_by_circuit
from spanwatch.weather import Series

if TYPE_CHECKING:
    from spanwatch.thermal.ratings.forecast_hours import Forecast
    from spanwatch.thermal.readings.faults import Rows

LATEST, CLOSED, FORECASTS = "thermal_latest_ratings", "thermal_ratings", "thermal_forecast_ratings"
AT_ONCE = 1000  # stations or circuits
LOGGED_AT_ONCE = 25  # stations, each with its lead-in of readings

T = TypeVar("T")


class Fleet:
    """The stations as they are rated. A circuit has those with no logs too, which also limit it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._hashes = settings, dict[str, str]()
        self._shared = digest(settings.thermal.model_dump(exclude={"protocol", "columns"}))
        self._capped = capped_by_circuit(
            {n: settings.station_periods(n) for n in settings.stations}
        )
        self.circuits: dict[str, dict[str, StationSettings]] = {}
        for station, site in sorted(settings.stations.items()):
            if site.circuit:
                self.circuits.setdefault(site.circuit, {})[station] = site

    def periods(self, station: str) -> Periods:
        """Its own settings, capped by its circuit's equipment."""
        return self._capped.get(station) or self._settings.station_periods(station)

    def fingerprint(self, station: str) -> str:
        if station not in self._hashes:
            own = [(start, site.model_dump_json()) for start, site in self.periods(station)]
            route = self._settings.registered.routes.get(station)
            self._hashes[station] = digest(own, self._shared, route and route.stamp)
        return self._hashes[station]


def fleet(state: State) -> Fleet:
    return state.project.remember("fleet", None, lambda: Fleet(state.settings))


def rating_settings(state: State, station: str) -> str:
    """Stands for a station's settings at every date, and for those that all ratings share."""
    return fleet(state).fingerprint(station)


def status_of(state: State, station: str) -> RatingStatus:
    return state.ratings.get(station) or RatingStatus(station)


def is_late(state: State, station: str) -> bool:
    """Whether a station's rating from readings has expired, and its forecast still lasts."""
    expires = status_of(state, station).valid_until or math.inf
    return expires <= state.now < (state.forecasts.last(station) or -math.inf)


def this_hour(state: State) -> float:
    """The start of the forecast hour that is under way. Not every zone is a whole hour from UTC."""
    local = utc(state.now).astimezone(ZoneInfo(state.settings.zone))
    return local.replace(minute=0, second=0, microsecond=0).timestamp()


def alike(names: Iterable[str], by: Callable[[str], T]) -> dict[T, list[str]]:
    """One query serves all stations whose rows are wanted from the same time."""
    groups = defaultdict(list)
    for name in names:
        groups[by(name)].append(name)
    return groups


def by_station(
    run: Run, queries: Sequence[str], names: list[str], since: float, until: float = math.inf
) -> dict[str, "Rows"]:
    """Each station's rows in order of time, from queries that give other columns of the same rows.

    DuckDB is slow to join and to sort such wide rows.
    """
    import numpy as np

    from spanwatch.thermal.readings.faults import Rows

    with run.read() as session:
        tables = [session.arrow(query, [names, utc(since), utc(until)]) for query in queries]
    columns: dict[str, np.ndarray] = {}
    for table in tables:
        order = np.lexsort([table["time"].to_numpy(), table["number"].to_numpy()])
        ours = {name: table[name].to_numpy()[order] for name in table.column_names}
        if not all(np.array_equal(ours[key], columns[key]) for key in ours.keys() & columns):
            raise ValueError("the warehouse's readings and their baseline have different rows")
        columns |= ours
    edges = pairwise(columns.pop("number").searchsorted(range(1, len(names) + 2)))
    return {name: Rows(columns)[start:end] for name, (start, end) in zip(names, edges, strict=True)}


def by_series(run: Run, series: Iterable[Series], **which: Any) -> dict[Series, "Forecast"]:
    """Those of some forecasts that have rows. `which` are arguments of `Forecasts.table`."""
    from spanwatch.thermal.ratings.forecast_hours import WEATHER, Forecast

    if not (wanted := sorted(set(series) - {()})):
        return {}
    with run.read() as session:
        rows = run.state.forecasts.table(session, wanted, quantities=WEATHER, **which)
    every, found = Forecast.of(rows), rows.groupby("source").indices
    return {wanted[number]: every.rows(slice(at[0], at[-1] + 1)) for number, at in found.items()}


def past_forecasts(run: Run, until: dict[str, float], since: float) -> dict[str, "Forecast"]:
    """What was forecast for each station from a time up to its own `until`, if anything was."""
    serving = {name: run.state.forecasts.serving(name) for name in until}
    found = by_series(run, serving.values(), since=since, until=max(until.values()))
    theirs = {name: found[series] for name, series in serving.items() if series in found}
    return {name: rows.rows(rows.time <= until[name]) for name, rows in theirs.items()}


def together(tables: dict[str, Any], notes: dict[str, list[str]]) -> Batch:
    """The results of the keys of `notes`. The first carries the rows of all."""
    outcomes = {key: Outcome(notes=ours, checkpoints=[]) for key, ours in notes.items()}
    if outcomes:
        next(iter(outcomes.values())).tables = tables
    return dict(outcomes)


def recorded(run: Run, results: Batch) -> Batch:
    """The results, with the run's stamp on their rows for the record.

    An issue that repeats its owner's last is dropped, since a forced run or a rebuild must not
    record it twice.
    """
    per, code = str(run.step.per), f"{version('spanwatch')}+{run.step.code}"
    tables = {owner: each.tables for owner, each in results.items() if isinstance(each, Outcome)}
    by_kind: dict[str, dict[str, list[dict[str, Any]]]] = {"latest": {}, "forecast": {}}
    for owner, ours in tables.items():
        for row in ours.pop(RECORD, ()):
            row |= {per: owner, "issued_time": utc(run.state.now), "code_version": code}
            by_kind[row["kind"]].setdefault(owner, []).append(row)
    for kind, issues in by_kind.items():
        repeated = _repeated(run, kind, issues) if issues else []
        for owner in issues.keys() - repeated:
            tables[owner].setdefault(RECORD, []).extend(issues[owner])
    return results


def _repeated(run: Run, kind: str, issues: dict[str, list[dict[str, Any]]]) -> list[str]:
    def said(rows: list[dict[str, Any]]) -> list[object]:
        shared = map(rows[0].get, ("settings", "model_version", "code_version"))
        return [[row["inputs"] for row in rows], *shared]

    owners = list(issues)
    # The record is long, so only an issue that repeats a recent one is sought in all of it.
    for since in (min(rows[0]["time"] for rows in issues.values()), utc(-math.inf)):
        if owners:
            with run.read() as session:
                last = session.rows(last_issues(str(run.step.per)), [owners, kind, since])
            owners = [owner for owner, *issue in last if issue == said(issues[owner])]
    return owners
