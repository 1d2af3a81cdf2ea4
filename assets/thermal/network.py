"""Ratings that need no logs: from a weather forecast alone, and by air temperature.

Such work is cheap for each station, so it has no partitions. It is stored in parts of thousands.
"""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.thermal.forecast_ratings import FORECASTS
from spanwatch.assets.thermal.ratings import STATIONS
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import pieces_fingerprint
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need, plan
from spanwatch.resources.state import State
from spanwatch.resources.update import Update, WarehouseResource

NETWORK, TABLES = "thermal_network", "thermal_rating_tables"
_SEASONS = "thermal_seasonal_ratings"
_NAMES_PER_PART = 2500


class Part(NamedTuple):
    """It stands for every name from `low` up to `high`, and so also for those that have gone."""

    names: list[str]
    low: str
    high: str | None

    def clear(self, session: Session, table: str, column: str, keep: Collection[str] = ()) -> None:
        session.rows(
            f"""DELETE FROM {table} WHERE {column} >= $1 AND ({column} < $2::VARCHAR) IS NOT FALSE
                AND {column} NOT IN (SELECT unnest($3::VARCHAR[]))""",
            [self.low, self.high, list(keep)],
        )


def parts(state: State, asset: str, names: Iterable[str]) -> dict[str, Part]:
    """Names in order, in parts. Once the asset has had any, one stays to clear what is left."""
    ordered = sorted(names)
    found: dict[str, Part] = {}
    for first in range(0, len(ordered) or "part 1" in state.done[asset], _NAMES_PER_PART):
        after = first + _NAMES_PER_PART
        low, high = (
            ordered[first] if first else "",
            ordered[after] if after < len(ordered) else None,
        )
        found[f"part {len(found) + 1}"] = Part(ordered[first:after], low, high)
    return found


def settings_fingerprint(state: State, stations: Iterable[str]) -> str:
    """Stands for these stations' settings at every date, and for those that all ratings share."""
    settings = state.settings
    fingerprints: dict[str, str] = state.project.remember("station fingerprints", None, dict)
    for station in (stations := list(stations)):
        if station not in fingerprints:
            fingerprints[station] = digest(station, settings.station_periods(station))
    return digest(
        "".join(map(fingerprints.__getitem__, stations)), settings.thermal.emergency_minutes
    )


def outdated(state: State, tables: bool = False) -> set[str]:
    """The stations whose stored ratings, or else tables, were made under other settings."""

    def changed(asset: str) -> list[str]:
        done, needs = state.done[asset], plan(asset, state).needs
        return [
            k for k, need in needs.items() if k not in done or done[k].settings != need.settings
        ]

    asset, ours = (TABLES, _table_parts(state)) if tables else (NETWORK, _unlogged(state))
    stations = {station for key in changed(asset) for station in ours[key].names}
    return stations if tables else stations.union(changed(STATIONS), changed(FORECASTS))


def hour_shown(state: State) -> float | None:
    """The hour whose ratings a page shows for stations with no logs, while their forecast lasts."""
    last = max((done.facts["last_hour"] for done in state.done[NETWORK].values()), default=0)
    hours = (time.time() - last) // 3600
    return hours if hours <= 0 else None


def _unlogged(state: State) -> dict[str, Part]:
    logged, sites = state.history.pieces["thermal"], state.settings.stations
    return parts(
        state, NETWORK, (n for n in sites if n not in logged and not sites[n].is_equipment)
    )


def _network_needs(state: State) -> dict[str, Need]:
    settings, index = state.settings, state.forecasts

    def need(part: Part) -> Need:
        forecasts = [
            (index.sources.get(n), pieces_fingerprint(index.newest_pieces(n))) for n in part.names
        ]
        shared = settings.zone, settings.forecasts.within_km
        return Need(
            digest(forecasts, part[1:]), digest(settings_fingerprint(state, part.names), shared)
        )

    ours = _unlogged(state)
    return state.project.remember(
        NETWORK, (index, ours), lambda: {key: need(part) for key, part in ours.items()}
    )


def _rate_part(update: Update, key: str) -> Result:
    from spanwatch.history.forecast_hours import load_hours
    from spanwatch.thermal.ratings.network import rate_network

    state, settings, part = update.state, update.settings, _unlogged(update.state)[key]
    pieces = {station: state.forecasts.newest_pieces(station) for station in part.names}
    outcome = rate_network(
        {station: settings.station_periods(station) for station in part.names},
        state.forecasts.sources,
        load_hours(state.history, pieces, settings.zone),
        settings.thermal.emergency_minutes,
    )

    def clear(session: Session) -> None:
        part.clear(session, NETWORK, "station")
        part.clear(
            session,
            FORECASTS,
            "station",
            keep=state.done[STATIONS].keys() & state.history.pieces["thermal"],
        )

    rated = outcome.tables.get(FORECASTS)
    last_hour = 0 if rated is None or rated.empty else rated["time"].max().timestamp()
    return Result(outcome, {"last_hour": last_hour}, write=clear)


@dg.multi_asset(
    **stored(
        NETWORK,
        job=jobs.UPDATE_THERMAL,
        priority=-1,  # after the warnings
        deps=["weather_forecasts", "thermal_logs", STATIONS, FORECASTS, "register_stations"],
        needs=_network_needs,
        adds_to=[NETWORK, FORECASTS],
    )
)
def thermal_network(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Rating lines that have no logs."""
    yield from warehouse.update_each(context, _rate_part)


def _table_parts(state: State) -> dict[str, Part]:
    """A station with logs has a table only while they bear its settings out."""
    logged = state.history.pieces["thermal"]
    rated = (
        name
        for name, site in state.settings.stations.items()
        if site.can_be_rated and (name not in logged or state.fact(STATIONS, name, "valid_until"))
    )
    return parts(state, TABLES, rated)


def _measured(state: State) -> dict[str, float]:
    facts = {name: state.fact(STATIONS, name, "unexplained") for name in state.done[STATIONS]}
    return {name: unexplained for name, unexplained in facts.items() if unexplained is not None}


def _table_needs(state: State) -> dict[str, Need]:
    settings, needs = state.settings, {}
    for key, part in _table_parts(state).items():
        dated = [settings.stations[n] for n in part.names if len(settings.station_periods(n)) > 1]
        ours = settings_fingerprint(state, part.names), dated, settings.thermal.season_air_c
        needs[key] = Need(digest(_measured(state), part[1:]), digest(ours))
    return needs


def _tabulate(update: Update, key: str) -> Result:
    from spanwatch.thermal.ratings.rating_tables import rating_tables

    part, settings = _table_parts(update.state)[key], update.settings
    sites = {name: settings.stations[name] for name in part.names}
    tables = rating_tables(sites, _measured(update.state), settings.thermal)

    def clear(session: Session) -> None:
        for table in (TABLES, _SEASONS):
            part.clear(session, table, "station")

    return Result(Outcome(tables), write=clear)


@dg.multi_asset(
    **stored(
        TABLES,
        then=[_SEASONS],
        job=jobs.UPDATE_THERMAL,
        priority=-1,  # after the warnings
        deps=["thermal_ratings", "register_stations"],
        needs=_table_needs,
        adds_to=[TABLES, _SEASONS],
    )
)
def thermal_rating_tables(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> Events:
    """Making rating tables."""
    yield from warehouse.update_each(context, _tabulate)
