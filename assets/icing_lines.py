"""Each line's ice and melting current: from its terminals, or from the weather along its route."""

from itertools import chain
from typing import TYPE_CHECKING, Any

from spanwatch.alerts.lines import advice
from spanwatch.assets.declare import asset
from spanwatch.assets.icing_forecasts import weather_of_sources
from spanwatch.batches import batches
from spanwatch.clocks.fleet import LIVE_FOR_S
from spanwatch.clocks.zones import HOUR_S, utc
from spanwatch.fingerprints import digest
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.resources.run import Run, attempt
from spanwatch.resources.state import WHOLE, State
from spanwatch.resources.steps import Dep, after
from spanwatch.resources.store import Failure
from spanwatch.settings.icing import ASSUMED_DESIGN_MM
from spanwatch.settings.project import Settings
from spanwatch.tables import latest
from spanwatch.tables.forecast import ROUTES, lines_outdated

if TYPE_CHECKING:
    from spanwatch.forecast.routes import Stretch

_STRETCHES_AT_ONCE = 500  # which take about 100 MB

# The lowest rating in force among the stations of each line, and the levels of their warnings.
_LOADING = f"""
    WITH troubles AS (
        SELECT station, level FROM thermal_conditions
        UNION SELECT station, level FROM thermal_incidents)
    SELECT line, coalesce(floor(min(rating_a)), 'NaN'), arg_min(basis = 'fallback', rating_a),
        list(level)
    FROM (SELECT unnest($stations) AS station, unnest($lines) AS line)
    LEFT JOIN ({latest.ratings("station", among="list_contains($stations, station)")})
        USING (station)
    LEFT JOIN troubles USING (station)
    GROUP BY line"""


def current_lines(state: State) -> dict[str, dict[str, Any]]:
    """The rows of `icing_lines` by name, each with the advice that its stations now allow.

    There are none if they could not be brought up to date. The tables that this reads need not be
    among the caller's deps, since one chain's messages must never wait for the other chain.
    """
    if lines_outdated([step for step, failures in state.failed.items() if failures]):
        return {}
    circuits = {name: site.circuit or name for name, site in state.settings.stations.items()}
    with state.project.warehouse.read() as session:
        lines = {row["line"]: row for row in session.dicts("FROM icing_lines ORDER BY rank")}
        melting = {name for name, row in lines.items() if row["melt_current_a"]}
        if stations := [name for name, line in circuits.items() if line in melting]:
            named = {"stations": stations, "lines": [circuits[name] for name in stations]}
            for line, *loading in session.rows(_LOADING, named):
                lines[line] |= advice(lines[line], *loading)
    return lines


def _errors(state: State) -> dict[str, str | None]:
    """Every terminal that has readings, with why its results are out of date if they are."""
    failed = state.failed["icing_forecasts"] | state.failed["icing_readings"]
    return {name: failed[name].error if name in failed else None for name in state.sites["icing"]}


def _places(state: State) -> list[str]:
    """The routes, and the stations whose air bears on a terminal's line."""
    settings = state.settings
    lines = set(map(settings.line_of, state.sites["icing"])) if settings.stations else set()
    shared = (name for name, site in settings.stations.items() if (site.circuit or name) in lines)
    return sorted({*settings.registered.routes, *shared})


def modelled_hour(state: State) -> float:
    """The hour that routes are modelled for: the present, unless all the project is an archive."""
    newest = state.forecasts.last_of(state.forecasts.sources.values()) or 0
    present = state.now if state.now - newest < LIVE_FOR_S else state.as_of or state.now
    return present // HOUR_S * HOUR_S


def _settings(state: State, _: str) -> str:
    """Stands for every site's settings in force, the routes' courses and the equipment."""

    def make(settings: Settings) -> str:
        routes = {name: route.stamp for name, route in settings.registered.routes.items()}
        equipment = [settings.equipment_of(settings.line_of(name)) for name in settings.terminals]
        shared = settings.zone, settings.forecasts, settings.icing.max_thickness_mm
        sites = settings.terminals, settings.stations, settings.wrong_sites
        return digest(sites, routes, equipment, shared)

    return state.project.remember("lines", None, lambda: make(state.settings))


def _weather(state: State, _: str) -> object:
    files = state.hash_rows("FROM file_versions WHERE file ^@ 'forecasts/'")
    return files, modelled_hour(state), _places(state)


@asset(
    group="warnings",
    deps=[Dep("weather_forecasts", _weather), after("register"), after("icing_exports")],
    tables=["icing_routes"],
    keys=lambda state: [WHOLE] if _places(state) else [],
    settings=_settings,
    priority=1,
)
def icing_routes(run: Run, _: str) -> Outcome:
    """Modelling ice along routes."""
    from spanwatch.icing.frames import from_rows

    rows: list[dict[str, Any]] = []
    routes = (_stretches(run.state, name) for name in _places(run.state))
    for some in batches(_STRETCHES_AT_ONCE, routes, len):
        batch = list(chain.from_iterable(some))
        modelled = attempt(_model, (run, batch))
        if isinstance(modelled, Failure):  # The terminals' warnings wait for this asset.
            why = tr("Its results cannot be updated: {error}", error=modelled.error)
            failed: dict[str, Any] = {"unknown": why, "trouble": "forecast"}
            failed |= {"design_thickness_mm": ASSUMED_DESIGN_MM, "design_assumed": True}
            modelled = [{"route": route} | failed for route in {each.route for each in batch}]
        rows += modelled
    return Outcome({ROUTES.name: from_rows(ROUTES, rows)})


@asset(
    group="warnings",
    deps=[
        "icing_forecasts",
        "icing_routes",
        Dep("terminal_status", lambda state, _: (_errors(state), state.as_of)),
    ],
    tables=["icing_lines"],
    keys=lambda state: [WHOLE] if state.sites["icing"] or state.settings.registered.routes else [],
    settings=_settings,
    priority=1,
)
def icing_lines(run: Run, _: str) -> Outcome:
    """Finding each line's ice."""
    from spanwatch.forecast.lines import line_rows

    state, frames = run.state, run.frames("FROM icing_outlook", "FROM icing_routes")
    outlook, routes = (frame.to_dict("records") for frame in frames)
    as_of = utc(state.as_of or modelled_hour(state))
    rows = line_rows(run.settings, outlook, routes, _errors(state), as_of, state.now)
    return Outcome({"icing_lines": rows})


def _stretches(state: State, name: str) -> list["Stretch"]:
    """A route's highest point in each forecast that serves it."""
    import numpy as np

    from spanwatch.forecast.routes import Stretch

    settings = state.settings
    if name not in settings.registered.routes:
        return [Stretch(name, None, None, state.forecasts.serving(name))]
    points = settings.route_points(name)
    if settings.wrong("station", name) or not len(points.km):
        return [Stretch(name, None, None, ())]
    route = settings.registered.routes[name].name
    sources, serving = state.forecasts.along(route, points.latitude, points.longitude)
    stretches = []
    for number in np.unique(serving):
        ours = np.flatnonzero(serving == number)
        highest = ours[points.altitude_m[ours] == points.altitude_m[ours].max()]
        at, source = highest[len(highest) // 2], sources[number] if number >= 0 else None
        own_m = source.altitude_m if source else None
        above_m = 0 if own_m is None else max(points.altitude_m[at] - own_m, 0)
        series = source.series if source and not source.too_far else ()
        stretches.append(Stretch(name, points.latitude[at], points.longitude[at], series, above_m))
    return stretches


def _model(run: Run, batch: list["Stretch"]) -> list[dict[str, Any]]:
    from spanwatch.forecast.routes import LOOK_BACK_HOURS, modelled_ice
    from spanwatch.forecast.weather import HORIZON, MAX_GAP_HOURS

    settings, now = run.settings, modelled_hour(run.state)
    since, until = now - LOOK_BACK_HOURS * HOUR_S, now + (HORIZON + MAX_GAP_HOURS) * HOUR_S
    sources = (each.source for each in batch)
    weather = weather_of_sources(run, sources, since=since, until=until, settled=now)
    designs = {each.route: settings.station(each.route).design_thickness_mm for each in batch}
    return modelled_ice(batch, weather, designs, int(now) * 10**6, settings.icing.max_thickness_mm)
