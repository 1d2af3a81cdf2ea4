"""The watch list, and the raising, worsening and clearing of each chain's warnings."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial

from spanwatch.alerts import lines as by_line
from spanwatch.alerts import sightings
from spanwatch.alerts.failures import advance
from spanwatch.alerts.lifecycle import ENDINGS, Incident, Message, OpenIncidents, replay
from spanwatch.alerts.sightings import ICE, ICE_HOLDS, THERMAL_HOLDS, Row
from spanwatch.assets.declare import asset
from spanwatch.assets.icing_lines import current_lines, modelled_hour
from spanwatch.clocks.zones import ADVICE, utc
from spanwatch.folder import CONTENTS
from spanwatch.history.incidents import drop_incidents, keep_incidents, kept_incidents
from spanwatch.language import tr
from spanwatch.migrations.warnings import UNADOPTED, adopt
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.session import Session
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import Dep
from spanwatch.tables.warnings import SITE

# The assets that a chain's warnings rest on, from the readings on.
_SOURCES = {
    "icing": ("icing_readings", "icing_forecasts"),
    "thermal": ("thermal_readings", "thermal_latest_ratings", "thermal_conditions"),
}


def _failures(chain: str, state: State) -> dict[str, str]:
    """Why nothing new is known of each site that has failed, or of the `WHOLE` chain."""
    with state.project.warehouse.read() as session:
        refused = session.rows(
            f"""SELECT series, min((file, problem))
                FROM input_problems JOIN {CONTENTS[chain]} USING (file)
                WHERE refused AND step = 'exports' GROUP BY series ORDER BY series"""
        )
    failures = {
        site: tr("{file} is refused: {problem}", file=file, problem=problem)
        for site, (file, problem) in refused
    }
    for name, status in state.stations.items() if chain == "thermal" else ():
        if status.clock_lost:
            failures[name] = tr(
                "{clock}, so its readings are set aside", clock=status.clock_problem
            )
    for step in reversed(_SOURCES[chain]):
        failures |= {site: failed.error for site, failed in state.failed[step].items()}
    return failures


def _sites(chain: str, state: State, _: str = "") -> list[str]:
    """The sites that have readings or settings."""
    return sorted({*state.sites[chain], *getattr(state.settings, f"{SITE[chain]}s")})


def _is_wanted(chain: str, state: State) -> list[str]:
    """Even with no site left, there may be warnings to withdraw."""
    watched = state.sites[chain] or (chain == "icing" and state.settings.registered.routes)
    return [WHOLE] if watched or state.done[f"{chain}_warnings"] else []


def _readings(chain: str, state: State, _: str) -> object:
    as_of = state.as_of if chain == "icing" else None
    return state.fingerprint_of_all(f"{chain}_readings"), _failures(chain, state), as_of


def _open_incidents(
    chain: str,
    run: Run,
    session: Session,
    newest: Mapping[str, datetime],
    adopted: Callable[[], list[Incident]] = list,
) -> OpenIncidents:
    """Where no list was kept, it is made from the messages and each site's `newest` reading."""
    ((sequence,),) = session.rows(f"SELECT coalesce(max(sequence), 0) FROM {chain}_warnings")
    drop_incidents(run.project, chain, before=sequence)
    if (incidents := kept_incidents(run.project, chain, sequence)) is None:
        messages = session.dicts(
            f"""SELECT * RENAME ({SITE[chain]} AS site) FROM {chain}_warnings
                WHERE sequence > 0 ORDER BY sequence"""
        )
        incidents = replay(messages, newest) + adopted()
    return OpenIncidents(ICE_HOLDS if chain == "icing" else THERMAL_HOLDS, incidents, sequence)


def _outcome(
    chain: str,
    state: State,
    standing: OpenIncidents,
    messages: list[Message],
    ice: Mapping[tuple[str, str], Row],
) -> Outcome:
    """The new warnings, each queued for every channel, and all the open incidents.

    `ice` has the figures that go with a warning of ice, by its site and kind.
    """
    keep_incidents(state.project, chain, standing.sequence, standing.open.values())
    site, channels, now = SITE[chain], state.settings.alerts.addresses, datetime.now(UTC)
    warnings, queued = [], []
    for message in messages:
        row = {**ice.get((message.site, message.kind), {}), **vars(message), site: message.site}
        if message.event in ENDINGS:
            row |= {"melt_current_a": None, "instruction": None}
        warnings.append(row | {"sent": False if channels else None})
        queued += [(message.warning_id, channel, now, "queued", None) for channel in channels]
    incidents = [vars(each) | {site: each.site} for each in standing.open.values()]
    tables = {"warnings": warnings, "incidents": incidents, "deliveries": queued}
    return Outcome({f"{chain}_{name}": rows for name, rows in tables.items()})


@asset(
    group="warnings",
    deps=["icing_forecasts", "icing_lines", Dep("terminal_status", partial(_readings, "icing"))],
    tables=["icing_warnings", "icing_watch_list", "icing_incidents", "icing_deliveries"],
    keys=partial(_is_wanted, "icing"),
    settings=lambda state, _: (_sites("icing", state), state.settings.zone),
    priority=1,
)
def icing_warnings(run: Run, _: str) -> Outcome:
    """Raising icing warnings."""
    from spanwatch.forecast.lines import route_lines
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
        standing = _open_incidents(
            "icing", run, session, newest, lambda: adopt(session.dicts(UNADOPTED), ice, as_of)
        )
        least = _least_ice(session, standing.open.values())
        routes = session.dicts("FROM icing_routes WHERE trouble IS NOT NULL ORDER BY route")
        told = session.dicts(
            "FROM icing_warnings WHERE list_contains(?::VARCHAR[], warning_id) ORDER BY sequence",
            [[incident.warning_id for incident in standing.open.values()]],
        )
    lines = current_lines(state)
    seen = sightings.ice_sightings(listed, outlook, as_of, least, state.wrong_clocks("icing"))
    sites = {*_sites("icing", state), *route_lines(run.settings), by_line.ALL_ROUTES}
    messages = advance(standing, seen, sites, _failures("icing", state), "terminal", as_of)
    messages += _observe_routes(state, standing, lines, routes)
    messages += by_line.corrections(standing, told, messages, lines, run.settings, as_of)
    figures = {(name, by_line.MODELLED_ICE): row for name, row in lines.items()}
    for name in {message.site for message in messages} & ice.keys():
        figures[name, ICE] = {**lines.get(run.settings.line_of(name), {}), **ice[name]}
    outcome = _outcome("icing", state, standing, messages, figures)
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


def _observe_routes(
    state: State, standing: OpenIncidents, lines: Mapping[str, Row], troubled: Iterable[Row]
) -> list[Message]:
    """`troubled` are rows of `icing_routes`. They count only on lines with no terminal."""
    settings, now = state.settings, utc(modelled_hour(state))
    measured = {name for name, row in lines.items() if row["terminals"]}
    blind = [
        row
        for row in troubled
        if row["route"] in settings.registered.routes
        and settings.station(row["route"]).circuit not in measured
    ]
    seen = by_line.modelled_sightings(lines.values(), standing, now)
    return standing.observe([*seen, *by_line.forecast_sightings(blind, now)])


def _least_ice(session: Session, incidents: Iterable[Incident]) -> dict[str, float]:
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
        standing = _open_incidents("thermal", run, session, newest)
    seen = sightings.thermal_sightings(conditions, standing.open.values(), newest)
    sites, failures = set(_sites("thermal", state)), _failures("thermal", state)
    messages = advance(standing, seen, sites, failures, "station")
    return _outcome("thermal", state, standing, messages, {})
