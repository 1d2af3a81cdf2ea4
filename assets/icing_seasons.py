"""Each season's totals and unequally loaded towers, and the ice to design for."""

from spanwatch.assets.declare import asset
from spanwatch.clocks.zones import utc
from spanwatch.icing.design.imbalance import SPELLS, tower_of
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run
from spanwatch.resources.state import State
from spanwatch.resources.steps import Dep, rows
from spanwatch.seasons import next_season_start, season_start

_TOTALS = """
    SELECT $season AS season, $terminals AS terminals, count(*) AS events,
           count(*) FILTER (status = 'accepted') AS accepted, max(peak_mm) AS worst_peak_mm
    FROM icing_events WHERE season = $season"""
_EVENTS = "SELECT * EXCLUDE (event_id, reason) FROM icing_events"
# New readings count towards the time that a terminal was watching only once a day.
_EXPOSURE = """
    SELECT hash(e) FROM icing_events e UNION ALL SELECT hash(o) FROM icing_outages o
    UNION ALL SELECT hash(terminal, first_time, floor(epoch(last_valid_time) / 86400))
    FROM icing_terminals"""


def _calendar(state: State, _: str = "") -> tuple[str, int]:
    return state.settings.zone, state.settings.season_start_month


def _iced_towers(state: State) -> dict[str, float]:
    """The last time at which each tower had enough ice on a phase for a large imbalance."""

    def find() -> dict[str, float]:
        thick = [(t.last_thick, name) for name, t in state.terminals.items() if t.last_thick]
        return {name.rpartition("/")[0]: at for at, name in sorted(thick) if "/" in name}

    return state.remember("iced towers", find)


def _season_readings(state: State, season: str) -> list[tuple[str, str | None]]:
    """The season's terminals. A phase's newest day counts only if the tower has had ice since."""
    found: list[tuple[str, str | None]] = []
    for name in state.terminals_by_season[season]:
        status, hashed = state.terminals[name], None
        if thick := _iced_towers(state).get(name.rpartition("/")[0]):
            iced = thick >= status.recent_days[-1]
            hashes = status.season_hashes if iced else status.settled_season_hashes
            hashed = hashes[status.seasons.index(season)]
        found.append((name, hashed))
    return found


@asset(
    group="studies",
    deps=[
        rows("terminal_status", "FROM icing_events", by="season"),
        Dep("terminal_status", _season_readings),
    ],
    tables=["icing_seasons", "icing_imbalance"],
    per="season",
    keys=lambda state: state.terminals_by_season,
    settings=_calendar,
)
def icing_seasons(run: Run, season: str) -> Outcome:
    """Summing up seasons."""
    terminals = run.state.terminals_by_season[season]
    phases = [name for name in terminals if tower_of(name) in _iced_towers(run.state)]
    start = season_start(season, *_calendar(run.state))
    params = {
        "season": season,
        "towers": list(map(tower_of, phases)),
        "phases": phases,
        "start": utc(start),
        "end": utc(next_season_start(start, *_calendar(run.state))),
    }
    with run.read() as session:
        totals = session.frame(_TOTALS, {"season": season, "terminals": len(terminals)})
        spells = session.frame(SPELLS, params) if phases else []
    return Outcome({"icing_seasons": totals, "icing_imbalance": spells})


def _design_sites(state: State) -> dict[str, tuple[str | None, float | None]]:
    sites = {name: state.settings.terminal(name, state.now) for name in state.terminals}
    return {name: (site.line, site.design_thickness_mm) for name, site in sites.items()}


@asset(
    group="studies",
    deps=[rows("terminal_status", _EXPOSURE)],
    tables=["icing_design_loads", "icing_season_peaks"],
    settings=lambda state, _: (_design_sites(state), _calendar(state)),
)
def icing_design_loads(run: Run, _: str) -> Outcome:
    """Fitting design loads."""
    from spanwatch.icing.design.loads import Site, design_loads

    terminals, events, outages = run.frames("FROM icing_terminals", _EVENTS, "FROM icing_outages")
    sites = {name: Site(*site) for name, site in _design_sites(run.state).items()}
    return design_loads(terminals, events, outages, sites, *_calendar(run.state))
