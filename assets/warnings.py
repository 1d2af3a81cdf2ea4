"""The watch list, and the raising, worsening and clearing of each chain's warnings."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial

from spanwatch.alerts import sightings
from spanwatch.alerts.failures import advance
from spanwatch.alerts.lifecycle import Incident, OpenIncidents, Sighting
from spanwatch.alerts.restore import open_incidents
from spanwatch.alerts.rows import SITE, warning_rows
from spanwatch.alerts.sightings import ICE, ICE_HOLDS, THERMAL_HOLDS, Row
from spanwatch.assets.declare import asset
from spanwatch.clocks.zones import ADVICE, utc
from spanwatch.folder import CONTENTS
from spanwatch.history.incidents import drop_incidents, keep_incidents, kept_incidents
from spanwatch.migrations.warnings import UNADOPTED, adopt
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.session import Session
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import Dep

# The assets that a chain's warnings rest on, from the readings on.
_SOURCES = {
    "icing": ("icing_readings", "icing_forecasts"),
    "thermal": ("thermal_readings", "thermal_latest_ratings", "thermal_conditions"),
}


def _failures(chain: str, state: State) -> dict[str, str]:
    """Why nothing new is known of each site that has failed, or of the `WHOLE` chain."""
    with state.project.warehouse.read() as session:
        refused = session.rows(
            f"""SELECT series, min(format('{{}} is refused: {{}}', file, problem))
                FROM input_problems JOIN {CONTENTS[chain]} USING (file)
                WHERE refused AND step = 'exports' GROUP BY series ORDER BY series"""
        )
    failures = dict(refused)
    for name, status in state.stations.items() if chain == "thermal" else ():
        if status.clock_lost:
            failures[name] = f"{status.clock_problem}, so its readings are set aside"
    for step in reversed(_SOURCES[chain]):
        failures |= {site: failed.error for site, failed in state.failed[step].items()}
    return failures


def _sites(chain: str, state: State, _: str = "") -> list[str]:
    """The sites that have readings or settings."""
    return sorted({*state.sites[chain], *getattr(state.settings, f"{SITE[chain]}s")})


def _is_wanted(chain: str, state: State) -> list[str]:
    """Even with no site left, there may be warnings to withdraw."""
    return [WHOLE] if state.sites[chain] or state.done[f"{chain}_warnings"] else []


def _readings(chain: str, state: State, _: str) -> object:
    as_of = state.as_of if chain == "icing" else None
    return state.fingerprint_of_all(f"{chain}_readings"), _failures(chain, state), as_of


def _open_incidents(
    chain: str, run: Run, session: Session, newest: Mapping[str, datetime]
) -> tuple[list[Incident], int, bool]:
    """The open incidents, the last message's number, and whether the list had been kept.

    Where it was not, it is made from the messages and the time of each site's `newest` reading.
    """
    ((sequence,),) = session.rows(f"SELECT coalesce(max(sequence), 0) FROM {chain}_warnings")
    drop_incidents(run.project, chain, before=sequence)
    if (kept := kept_incidents(run.project, chain, sequence)) is not None:
        return kept, sequence, True
    messages = session.dicts(
        f"""SELECT * RENAME ({SITE[chain]} AS site) FROM {chain}_warnings
            WHERE sequence > 0 ORDER BY sequence"""
    )
    return open_incidents(messages, newest), sequence, False


def _advance(
    chain: str,
    state: State,
    standing: OpenIncidents,
    seen: Iterable[Sighting],
    ice: Mapping[str, Row],
    as_of: datetime | None,
) -> Outcome:
    sites, failures = set(_sites(chain, state)), _failures(chain, state)
    messages = advance(standing, seen, sites, failures, SITE[chain], as_of)
    keep_incidents(state.project, chain, standing.sequence, standing.open.values())
    return Outcome(warning_rows(chain, standing, messages, state.settings.alerts.addresses, ice))


@asset(
    group="warnings",
    deps=["icing_forecasts", Dep("terminal_status", partial(_readings, "icing"))],
    tables=["icing_warnings", "icing_watch_list", "icing_incidents", "icing_deliveries"],
    keys=partial(_is_wanted, "icing"),
    settings=lambda state, _: (_sites("icing", state), state.settings.zone),
    priority=1,
)
def icing_warnings(run: Run, _: str) -> Outcome:
    """Raising icing warnings."""
    from spanwatch.forecast.watch import watch_list

    state, as_of = run.state, utc(run.state.as_of or int(run.state.now))
    newest = {name: utc(status.last_usable) for name, status in state.terminals.items()}
    with run.read() as session:
        ranked = watch_list(
            session.frame("FROM icing_outlook ORDER BY ALL"), as_of, run.settings.zone
        )
        listed = session.as_dicts("icing_watch_list", ranked.tables["icing_watch_list"])
        outlook = session.dicts("FROM icing_outlook ORDER BY terminal")
        ice = sightings.ice_by_terminal(listed, outlook)
        incidents, sequence, kept = _open_incidents("icing", run, session, newest)
        if not kept:
            incidents += adopt(session.dicts(UNADOPTED), ice, as_of)
        least = _least_ice(session, incidents)
    standing = OpenIncidents(ICE_HOLDS, incidents, sequence)
    seen = sightings.ice_sightings(listed, outlook, as_of, least, state.wrong_clocks("icing"))
    outcome = _advance("icing", state, standing, seen, ice, as_of)
    for row in listed:
        incident = standing.open.get((row["terminal"], ICE))
        row["warning_id"] = incident.warning_id if incident else None
    outcome.tables["icing_watch_list"] = listed
    outcome.notes = ranked.notes
    outcome.problems = [
        (state.sites["icing"][name].file, None, f"{wrong}. {ADVICE}")
        for name, wrong in state.clocks_out_of_step.items()
        if name in state.sites["icing"]
    ]
    return outcome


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


@asset(
    group="warnings",
    deps=["thermal_conditions", Dep("station_status", partial(_readings, "thermal"))],
    tables=["thermal_warnings", "thermal_incidents", "thermal_deliveries"],
    keys=partial(_is_wanted, "thermal"),
    settings=lambda state, _: (_sites("thermal", state), state.settings.zone),
    priority=1,
)
def thermal_warnings(run: Run, _: str) -> Outcome:
    """Raising thermal warnings."""
    state = run.state
    newest = {
        name: utc(each.last) for name, each in state.stations.items() if name in state.ratings
    }
    with run.read() as session:
        conditions = session.dicts("FROM thermal_conditions ORDER BY station, kind")
        incidents, sequence, _kept = _open_incidents("thermal", run, session, newest)
    seen = sightings.thermal_sightings(conditions, incidents, newest)
    return _advance(
        "thermal", state, OpenIncidents(THERMAL_HOLDS, incidents, sequence), seen, {}, None
    )
