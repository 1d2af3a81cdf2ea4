"""The ice to design for, and the spells in which a tower's phases were unequally loaded."""

from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import pandas as pd

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing.readings import TERMINALS, contents
from spanwatch.fingerprints import digest
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource

PEAKS, IMBALANCE = "icing_season_peaks", "icing_imbalance"
_EVENTS = "SELECT * EXCLUDE (event_id, reason) FROM icing_events"


def _sites(state: State) -> dict[str, tuple[str | None, float | None]]:
    sites = {name: state.settings.terminal(name) for name in state.done[TERMINALS]}
    return {name: (site.line, site.design_thickness_mm) for name, site in sites.items()}


def _load_needs(state: State) -> dict[str, Need]:
    if not state.done[TERMINALS]:
        return {}
    calendar = state.settings.zone, state.settings.season_start_month
    return {WHOLE: Need(digest(contents(state, "exposure")), digest(_sites(state), calendar))}


def _fit(update: Update, _: str) -> Result:
    from spanwatch.icing.design.loads import Site, design_loads

    terminals, events, outages = update.frames(
        "FROM icing_terminals", _EVENTS, "FROM icing_outages"
    )
    sites = {name: Site(*site) for name, site in _sites(update.state).items()}
    calendar = update.settings.zone, update.settings.season_start_month
    return Result(design_loads(terminals, events, outages, sites, *calendar))


# Its job follows the warnings, which need not wait for it.
@dg.multi_asset(
    **stored(
        PEAKS,
        then=["icing_design_loads"],
        job=jobs.WRITE_ICING_REPORT,
        deps=["icing_terminals", "icing_events", "icing_outages"],
        needs=_load_needs,
    )
)
def icing_season_peaks(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Fitting design loads."""
    yield from warehouse.update_each(context, _fit)


def _iced_towers(state: State) -> dict[str, float]:
    """The last time at which each tower had enough ice on a phase for a large imbalance."""
    thick = sorted((at, name) for name, at in contents(state, "last_thick").items() if at)
    return {name.rpartition("/")[0]: at for at, name in thick}


def _imbalance_needs(state: State) -> dict[str, Need]:
    towers, read = _iced_towers(state), defaultdict(list)
    for name, done in state.done[TERMINALS].items():
        if (thick := towers.get(name.rpartition("/")[0])) and "recent_days" in done.facts:
            # A phase's newest day matters only if the tower has had that much ice since.
            iced = thick >= done.facts["recent_days"][-1][0]
            for season, (before, whole) in done.facts["season_readings"].items():
                read[season].append((name, whole if iced else before))
    calendar = digest(state.settings.zone, state.settings.season_start_month)
    return {season: Need(digest(read[season]), calendar) for season in state.terminals_by_season}


def _compare_phases(update: Update, season: str) -> Result:
    from spanwatch.icing.design.imbalance import LARGE_MM, phases, spells

    names = phases(update.state.terminals_by_season[season])
    if (names := names[names["terminal"].isin(_iced_towers(update.state))]).empty:
        return Result()
    month, zone = update.settings.season_start_month, ZoneInfo(update.settings.zone)
    start, end = (datetime(int(season[:4]) + later, month, 1, tzinfo=zone) for later in (0, 1))
    with update.read() as session:
        hourly = session.frame(
            """SELECT tower AS terminal, phase, epoch_us(time) // 3600000000 AS hour,
                      avg(thickness_mm) AS mm
               FROM (SELECT unnest($towers) AS tower, unnest($phases) AS phase)
               JOIN icing_readings ON phase = icing_readings.terminal
               WHERE time >= $start AND time < $end AND thickness_mm IS NOT NULL
               GROUP BY tower, phase, hour
               QUALIFY max(mm) OVER (PARTITION BY tower, hour) >= $large""",
            {"towers": names["terminal"].tolist(), "phases": names["phase"].tolist()}
            | {"start": start, "end": end, "large": LARGE_MM},
        )
    hourly["time"] = pd.to_datetime(3600 * hourly["hour"], unit="s", utc=True)
    return Result(Outcome({IMBALANCE: spells(hourly).assign(season=season)}))


@dg.multi_asset(
    **stored(IMBALANCE, job=jobs.REPROCESS_SEASON, deps=["icing_readings"], needs=_imbalance_needs)
)
def icing_imbalance(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Comparing phases."""
    yield from warehouse.update_each(context, _compare_phases)
