"""The icing chain: each terminal's events, and each season's summary."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.fingerprints import digest
from spanwatch.history.pieces import pieces_fingerprint
from spanwatch.outcome import Outcome
from spanwatch.resources.materializations import Events
from spanwatch.resources.pool import Pool
from spanwatch.resources.results import Result
from spanwatch.resources.session import Session
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import State
from spanwatch.resources.update import Results, Update, WarehouseResource
from spanwatch.settings.icing import NOT_MECHANICAL
from spanwatch.settings.periods import fingerprints
from spanwatch.settings.project import Settings
from spanwatch.stretches import Stretch, to_redo

if TYPE_CHECKING:
    from spanwatch.clocks.readings import Screened
    from spanwatch.icing.findings import Terminal

TERMINALS, ARCHIVE, SEASONS = "icing_readings", "icing_clusters", "icing_seasons"
_EVENTS = ("icing_events", "icing_features", "icing_event_curves", "icing_segments")


def contents(state: State, fact: str) -> dict[str, Any]:
    """One of each terminal's `icing.digests`, on which a later asset is keyed."""
    return {name: done.facts.get(fact) for name, done in state.done[TERMINALS].items()}


def mechanics(settings: Settings, name: str, until: float = math.inf) -> str:
    """A fingerprint of the settings by which a terminal is cleaned, up to a time."""
    periods = [period for period in settings.terminal_periods(name) if period.start < until]
    log = [row for row in settings.log("terminal", name) if row.start < until]
    icing = settings.icing.model_dump(exclude={"columns", "model"})
    calendar = settings.zone, settings.season_start_month
    return digest(icing, calendar, fingerprints(periods, NOT_MECHANICAL), log)


def _terminal_needs(state: State) -> dict[str, Need]:
    return {
        name: Need(digest(pieces_fingerprint(pieces)), mechanics(state.settings, name))
        for name, pieces in state.history.pieces["icing"].items()
    }


def sources(update: Update, names: list[str]) -> Iterator[tuple["Terminal", "partial[Screened]"]]:
    """Each terminal's settings, and a function that gives its raw readings."""
    from spanwatch.clocks.readings import screen
    from spanwatch.icing.findings import Terminal

    state, settings, zone, now = update.state, update.settings, update.settings.zone, time.time()
    for name, parts in zip(names, update.readings("icing", names), strict=True):
        dated = settings.terminal_periods(name), settings.log("terminal", name)
        yield (
            Terminal(name, settings.icing, *dated, zone, settings.season_start_month),
            partial(screen, name, parts, now, state.fact(TERMINALS, name, "clock"), zone, True),
        )


def _build_terminals(update: Update, names: list[str]) -> Results:
    done, stored = update.state.done[TERMINALS], update.stretches(names)
    tasks = (
        (name, *source, mechanics(update.settings, name), stored[name], name in done)
        for name, source in zip(names, sources(update, names), strict=True)
    )
    return update.spread(_analyse, tasks)


def _analyse(
    name: str,
    terminal: "Terminal",
    read: "partial[Screened]",
    settings: str,
    stored: list[Stretch],
    has_rows: bool,
) -> Result:
    from spanwatch.icing.digests import digests
    from spanwatch.icing.frames import with_datetimes
    from spanwatch.icing.updates import TABLES, update

    raw = read()
    changes = update(terminal, raw.days, raw.between, stored, settings)
    facts = digests(terminal, changes, raw.days, settings) | {"clock": raw.clock}
    old = (changes.event_ids, changes.outage_ends) if stored else (None, None)
    few = {t.name: with_datetimes(t, rows) for t in TABLES if (rows := changes.rows[t.name])}
    changes.outcome.tables |= few
    return Result(
        changes.outcome,
        facts,
        problems=raw.problems,
        write=partial(_delete, name, *old) if has_rows else None,
        redone=to_redo(stored, changes.stretches),
        changed=changes.times,
    )


def _delete(name: str, events: list[str] | None, ends: list[Any] | None, session: Session) -> None:
    """Delete these events of a terminal, and the outages with these ends. None means all."""
    olds = [(table, "event_id", events) for table in _EVENTS]
    for table, column, keys in (*olds, ("icing_outages", "end_time", ends)):
        if keys != []:
            session.delete(table, terminal=[name], **({column: keys} if keys else {}))


@dg.multi_asset(
    **stored(
        TERMINALS,
        then=[*_EVENTS, "icing_terminals", "icing_outages"],
        by_stretch=[TERMINALS, *_EVENTS, "icing_outages"],
        job=jobs.ANALYSE_TERMINALS,
        deps=["icing_exports", "register_terminals", "register_conductors", "register_log"],
        needs=_terminal_needs,
        wrong_site="fail",
    )
)
def icing_readings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pool: Pool
) -> Events:
    """Finding icing events."""
    yield from warehouse.update(context, _build_terminals, pool)


def _season_needs(state: State) -> dict[str, Need]:
    events = contents(state, "season_digests")
    return {
        season: Need(digest([(name, (events[name] or {}).get(season)) for name in names]))
        for season, names in state.terminals_by_season.items()
    }


def _summarise(update: Update, season: str) -> Result:
    with update.read() as session:
        summary = session.frame(
            """SELECT $season AS season, $terminals AS terminals, count(*) AS events,
                      count(*) FILTER (status = 'accepted') AS accepted,
                      max(peak_mm) AS worst_peak_mm
               FROM icing_events WHERE season = $season""",
            {"season": season, "terminals": len(update.state.terminals_by_season[season])},
        )
    return Result(Outcome({"icing_seasons": summary}))


@dg.multi_asset(
    **stored(SEASONS, job=jobs.REPROCESS_SEASON, deps=["icing_events"], needs=_season_needs)
)
def icing_seasons(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Summing up seasons."""
    yield from warehouse.update_each(context, _summarise)
