"""Raise, worsen and clear each chain's warnings, and queue them for delivery."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial

import dagster as dg

from spanwatch.alerts import sightings
from spanwatch.alerts.failures import advance
from spanwatch.alerts.lifecycle import Incident, Ledger, Sighting
from spanwatch.alerts.restore import adopt
from spanwatch.alerts.rows import SITE, warning_rows
from spanwatch.alerts.sightings import ICE, ICE_HOLDS, THERMAL_HOLDS, Row
from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.clocks.zones import ADVICE, utc
from spanwatch.fingerprints import digest
from spanwatch.history.incidents import keep_incidents
from spanwatch.outcome import Outcome
from spanwatch.resources.alerts import Alerts
from spanwatch.resources.materializations import Events
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.update import Update, WarehouseResource

# The steps that a chain's warnings rest on, from the readings to the table that they come from.
_SOURCES = {
    "icing": ("icing_readings", "icing_forecasts", "icing_watch_list"),
    "thermal": ("thermal_readings", "thermal_ratings", "thermal_conditions"),
}
_FORMAT_1 = f"""
    SELECT * RENAME (terminal AS site) FROM icing_warnings
    WHERE terminal NOT IN (SELECT terminal FROM icing_warnings WHERE kind = '{ICE}')
      AND kind IS NULL
    ORDER BY time, warning_id"""


def _failures(chain: str, state: State) -> dict[str, str]:
    """Why nothing new is known of each site that has failed, or of the `WHOLE` chain."""
    failures = {
        site: failed.error
        for step in reversed(_SOURCES[chain])
        for site, failed in state.failed[step].items()
    }
    for site, done in state.done[_SOURCES[chain][0]].items():
        if (clock := done.facts.get("clock")) and clock["lost"]:
            failures.setdefault(site, f"{clock['wrong']}, so its readings are set aside")
    return failures


def _sites(chain: str, state: State) -> set[str]:
    """The sites that have readings or settings."""
    return {*state.history.pieces[chain], *getattr(state.settings, f"{SITE[chain]}s")}


def _needs(chain: str, state: State) -> dict[str, Need]:
    readings, _, source = _SOURCES[chain]
    failures = _failures(chain, state)
    if not (state.done[readings] or failures or state.done[f"{chain}_warnings"]):
        return {}
    inputs = digest(state.fingerprints(readings, source), failures)
    return {WHOLE: Need(inputs, digest(sorted(_sites(chain, state)), state.settings.zone))}


def _newest(chain: str, state: State) -> dict[str, datetime]:
    readings, results, _ = _SOURCES[chain]
    done = state.done[readings]
    return {site: utc(done[site].facts["last"]) for site in state.done[results] if site in done}


def _advance(
    chain: str,
    state: State,
    ledger: Ledger,
    seen: Iterable[Sighting],
    ice: Mapping[str, Row],
    as_of: datetime | None,
) -> Result:
    sites, failures = _sites(chain, state), _failures(chain, state)
    messages = advance(ledger, seen, sites, failures, SITE[chain], as_of)
    keep_incidents(state.project, chain, ledger.sequence, ledger.open.values())
    rows = warning_rows(chain, ledger, messages, state.settings.alerts.addresses, ice)
    return Result(Outcome(rows), {"sequence": ledger.sequence}, shown={"open": len(ledger.open)})


def _warn_of_ice(alerts: Alerts, update: Update, _: str) -> Result:
    state = update.state
    as_of = utc(state.fact("icing_watch_list", WHOLE, "as_of") or int(time.time()))
    with update.read() as session:
        listed = session.dicts("FROM icing_watch_list ORDER BY rank")
        outlook = session.dicts("FROM icing_outlook ORDER BY terminal")
        ice = sightings.ice_by_terminal(listed, outlook)
        incidents, sequence, kept = alerts.standing(session, "icing", _newest("icing", state))
        if not kept:
            incidents += adopt(session.dicts(_FORMAT_1), ice, as_of)
        least = _least_ice(session, incidents)
    ledger = Ledger(ICE_HOLDS, incidents, sequence)
    seen = sightings.ice_sightings(listed, outlook, as_of, least, state.wrong_clocks("icing"))
    result = _advance("icing", state, ledger, seen, ice, as_of)
    latest = {site: i.warning_id for (site, kind), i in ledger.open.items() if kind == ICE}
    result.write = lambda session: session.rows(
        "UPDATE icing_watch_list SET warning_id = map(?::VARCHAR[], ?::VARCHAR[])[terminal]",
        [list(latest), list(latest.values())],
    )
    result.problems = [
        (pieces[-1].version.file, None, f"{wrong}. {ADVICE}")
        for terminal, wrong in state.clocks_out_of_step.items()
        if (pieces := state.history.pieces["icing"].get(terminal))
    ]
    return result


def _least_ice(session: Session, incidents: list[Incident]) -> dict[str, float]:
    """The thinnest ice at each terminal in danger since it was last seen so, less one outlier."""
    seen = {i.site: i.seen for i in incidents if i.level == "danger"}
    if not seen:
        return {}
    rows = session.rows(
        """SELECT terminal, min(thickness_mm, 2)[2] FROM icing_readings
           JOIN (SELECT unnest(?) AS terminal, unnest(?) AS seen) USING (terminal)
           WHERE time > seen AND time > ? GROUP BY terminal""",
        [list(seen), list(seen.values()), min(seen.values())],
    )
    return dict(rows)


def _warn_of_heat(alerts: Alerts, update: Update, _: str) -> Result:
    state, newest = update.state, _newest("thermal", update.state)
    with update.read() as session:
        conditions = session.dicts("FROM thermal_conditions ORDER BY station, kind")
        incidents, sequence, _kept = alerts.standing(session, "thermal", newest)
    seen = sightings.thermal_sightings(conditions, incidents, newest)
    return _advance("thermal", state, Ledger(THERMAL_HOLDS, incidents, sequence), seen, {}, None)


@dg.multi_asset(
    **stored(
        "icing_warnings",
        then=["icing_incidents"],
        job=jobs.UPDATE_ICING,
        deps=["icing_readings", "icing_outlook", "icing_watch_list"],
        needs=partial(_needs, "icing"),
        adds_to=["icing_deliveries"],
    )
)
def icing_warnings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, alerts: Alerts
) -> Events:
    """Raising icing warnings."""
    yield from warehouse.update_each(context, partial(_warn_of_ice, alerts))


@dg.multi_asset(
    **stored(
        "thermal_warnings",
        then=["thermal_incidents"],
        job=jobs.UPDATE_THERMAL,
        deps=["thermal_conditions"],
        needs=partial(_needs, "thermal"),
        adds_to=["thermal_deliveries"],
    )
)
def thermal_warnings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, alerts: Alerts
) -> Events:
    """Raising thermal warnings."""
    yield from warehouse.update_each(context, partial(_warn_of_heat, alerts))
