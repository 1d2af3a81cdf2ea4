"""The icing chain's pages: events, seasons and the archive."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from spanwatch.assets import jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.icing.design_loads import IMBALANCE, PEAKS
from spanwatch.assets.icing.readings import ARCHIVE, SEASONS, TERMINALS
from spanwatch.assets.pages import files_of, page_settings, write
from spanwatch.fingerprints import digest
from spanwatch.reports.files import Written
from spanwatch.resources.materializations import Events
from spanwatch.resources.partitions import name_of, seasons_of
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State, load_state
from spanwatch.resources.update import Results, Update, WarehouseResource

RECORDS, SEASON_PAGES = "icing_event_plots", "season_report"
_TYPE_ASSETS = ("icing_centroids", "icing_weather_effects")
_EVENT_TABLES = ("icing_events", "icing_features", "icing_clusters", "icing_terminals")
_ICING_PAGE_DEPS = (
    *_EVENT_TABLES,
    *("icing_event_curves", "icing_segments", "icing_layers", "icing_type_fit", "icing_centroids"),
    *("icing_centroid_curves", "icing_type_changes", "icing_weather_effects", RECORDS),
    "icing_imbalance",
)
_TERMINALS_AT_ONCE = 50


def _settled(state: State, terminal: str) -> str:
    """Changes with a terminal's settings, corrections and events, but not with each reading."""
    done = state.done[TERMINALS][terminal]
    return digest(done.facts.get("settled", done.inputs), done.settings, done.code)


def _event_needs(state: State) -> dict[str, Need]:
    return {
        name: Need(_settled(state, name), recent=done.fingerprint)
        for name, done in state.done[TERMINALS].items()
    }


def _build_event_plots(update: Update, names: list[str]) -> Results:
    return update.spread(_write_event_plots, _event_tasks(update, names))


def _event_tasks(update: Update, names: list[str]) -> Iterator[tuple[Any, ...]]:
    from spanwatch.reports.events import SOURCES

    for start in range(0, len(names), _TERMINALS_AT_ONCE):
        batch = names[start : start + _TERMINALS_AT_ONCE]
        with update.read() as session:
            read = {table: session.by_terminal(table, batch, SOURCES[table]) for table in SOURCES}
        for name in batch:
            yield update, name, {table: frames[name] for table, frames in read.items()}


def _write_event_plots(update: Update, name: str, tables: dict[str, Any]) -> Result:
    from spanwatch.reports.events import write_terminal

    files, seasons = write_terminal(update.state.project.reports, name, tables, update.settings)
    facts = {"seasons": {season: digest(content) for season, content in seasons.items()}}
    return Result(facts=facts, files=files_of(update, Written(files)))


@dg.multi_asset(
    **stored(
        RECORDS,
        job=jobs.DESCRIBE_EVENTS,
        deps=[
            "icing_readings",
            "icing_events",
            "icing_features",
            "icing_event_curves",
            "icing_terminals",
        ],
        needs=_event_needs,
        key="terminal",
        wrong_site="keep",
    )
)
def icing_event_plots(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Plotting records and events."""
    yield from warehouse.update(context, _build_event_plots)


def _season_needs(state: State) -> dict[str, Need]:
    return {
        season: _season_need(state, season, state.terminals_by_season.get(season, []))
        for season in state.done[SEASONS]
    }


def _season_need(state: State, season: str, terminals: list[str]) -> Need:
    """A season's own readings, events and types. Only a terminal's last season can still grow."""
    inputs: list[object] = []
    recent = []
    for name in terminals:
        done = state.done[TERMINALS][name]
        drawn = (state.fact(RECORDS, name, "seasons") or {}).get(season)
        if drawn and season != done.facts["seasons"][-1]:
            inputs.append((name, drawn, done.code))
        else:
            inputs.append((name, _settled(state, name), bool(drawn)))
            recent.append(done.fingerprint)
    types = (state.fact(ARCHIVE, WHOLE, "season_types") or {}).get(season)
    verdict = state.fact(ARCHIVE, WHOLE, "verdict")
    phases = state.done[IMBALANCE].get(season)
    shared = types, verdict, phases and phases.code
    return Need(digest(inputs, shared), page_settings(state, terminals), recent=digest(recent))


def _season_page(update: Update, season: str) -> Result:
    from spanwatch.reports.icing import write_season

    return write(update, write_season, season)


@dg.multi_asset(
    **stored(
        SEASON_PAGES,
        job=jobs.REPROCESS_SEASON,
        deps=["icing_seasons", "icing_readings", *_ICING_PAGE_DEPS],
        needs=_season_needs,
    )
)
def season_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing season reports."""
    yield from warehouse.update_each(context, _season_page)
    state, seasons = load_state(warehouse.project), set(map(name_of, context.partition_keys))
    failed = state.failed[TERMINALS]
    if cases := [
        f"{name}: {failed[name].error}" for name in failed if seasons_of(state, name) & seasons
    ]:
        raise dg.Failure("\n".join(["The report is written, but these terminals failed.", *cases]))


def _archive_needs(state: State) -> dict[str, Need]:
    # The design loads follow an event in progress, so their inputs count as recent.
    loads = [(done.settings, done.code) for done in state.done[PEAKS].values()]
    inputs = digest(state.fingerprints(ARCHIVE, *_TYPE_ASSETS, SEASON_PAGES), loads)
    recent = state.fingerprints(TERMINALS, PEAKS)
    return {WHOLE: Need(inputs, page_settings(state), recent=recent)}


def _archive_page(update: Update, _: str) -> Result:
    from spanwatch.reports.icing import write_archive

    return write(update, write_archive)


@dg.multi_asset(
    **stored(
        "icing_report",
        job=jobs.WRITE_ICING_REPORT,
        deps=[SEASON_PAGES, "icing_season_peaks", "icing_design_loads", *_ICING_PAGE_DEPS],
        needs=_archive_needs,
    )
)
def icing_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the icing report."""
    yield from warehouse.update_each(context, _archive_page)
