"""The icing chain's pages: events, seasons and the archive."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from spanwatch.assets import design_loads, icing, jobs
from spanwatch.assets.declare import stored
from spanwatch.assets.pages import TEMPLATES, files_of, page_settings, write
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.materializations import Events
from spanwatch.resources.partitions import name_of, seasons_of
from spanwatch.resources.results import Result
from spanwatch.resources.staleness import Need
from spanwatch.resources.state import WHOLE, State, load_state
from spanwatch.resources.update import Results, Update, WarehouseResource

SEASON_PAGES = "season_report"
_TYPE_ASSETS = ("icing_centroids", "icing_weather_effects")
_EVENT_TABLES = ("icing_events", "icing_features", "icing_clusters", "icing_terminals")
_ICING_PAGE_DEPS = (
    *_EVENT_TABLES,
    *("icing_event_curves", "icing_segments", "icing_layers", "icing_type_fit", "icing_centroids"),
    *("icing_centroid_curves", "icing_type_changes", "icing_weather_effects", "icing_event_plots"),
    "icing_imbalance",
)
_TERMINALS_AT_ONCE = 50


def _event_needs(state: State) -> dict[str, Need]:
    return {name: Need(done.fingerprint) for name, done in state.done[icing.TERMINALS].items()}


def _build_event_plots(update: Update, names: list[str]) -> Results:
    return update.spread(_write_event_plots, _event_tasks(update, names))


def _event_tasks(update: Update, names: list[str]) -> Iterator[tuple[Any, ...]]:
    from spanwatch.reports.events import READING_COLUMNS

    tables = {
        "icing_readings": READING_COLUMNS,
        "icing_events": None,
        "icing_features": None,
        "icing_event_curves": ("event_id", "d"),
    }
    for start in range(0, len(names), _TERMINALS_AT_ONCE):
        batch = names[start : start + _TERMINALS_AT_ONCE]
        with update.read() as session:
            frames = [
                session.by_terminal(table, batch, columns) for table, columns in tables.items()
            ]
        for name in batch:
            yield update, name, *(by_terminal[name] for by_terminal in frames)


def _write_event_plots(update: Update, name: str, *frames: Any) -> Result:
    from spanwatch.reports.events import write_terminal

    project = update.state.project
    readings, events, features, curves = frames
    zone = project.settings.zone
    written = write_terminal(project.reports, name, readings, events, features, curves, zone)
    return Result(files=files_of(update, written))


@dg.multi_asset(
    **stored(
        "icing_event_plots",
        job=jobs.DESCRIBE_EVENTS,
        deps=["icing_readings", "icing_events", "icing_features", "icing_event_curves"],
        needs=_event_needs,
        code=["spanwatch.reports.events"],
        key="terminal",
        wrong_site="keep",
    )
)
def icing_event_plots(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Plotting events."""
    yield from warehouse.update(context, _build_event_plots)


def _season_needs(state: State) -> dict[str, Need]:
    archive, shown = state.fingerprints(icing.ARCHIVE, *_TYPE_ASSETS), state.terminals_by_season
    return {
        season: Need(
            digest(done.fingerprint, archive, state.fingerprint(design_loads.IMBALANCE, season)),
            page_settings(state, shown.get(season, ())),
        )
        for season, done in state.done[icing.SEASONS].items()
    }


def _season_page(update: Update, season: str) -> Result:
    from spanwatch.reports.icing import write_season

    return write(update, write_season, season)


@dg.multi_asset(
    **stored(
        SEASON_PAGES,
        job=jobs.REPROCESS_SEASON,
        deps=["icing_seasons", *_ICING_PAGE_DEPS],
        needs=_season_needs,
        code=["spanwatch.reports.icing", TEMPLATES],
    )
)
def season_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing season reports."""
    yield from warehouse.update_each(context, _season_page)
    state, seasons = load_state(warehouse.project), set(map(name_of, context.partition_keys))
    failed = state.failed[icing.TERMINALS]
    if cases := [
        f"{name}: {failed[name].error}" for name in failed if seasons_of(state, name) & seasons
    ]:
        raise dg.Failure("\n".join(["The report is written, but these terminals failed.", *cases]))


def _archive_needs(state: State) -> dict[str, Need]:
    steps = icing.ARCHIVE, *_TYPE_ASSETS, design_loads.PEAKS, SEASON_PAGES
    return {WHOLE: Need(state.fingerprints(*steps), page_settings(state))}


def _archive_page(update: Update, _: str) -> Result:
    from spanwatch.reports.icing import write_archive

    return write(update, write_archive)


@dg.multi_asset(
    **stored(
        "icing_report",
        job=jobs.WRITE_ICING_REPORT,
        deps=[SEASON_PAGES, "icing_season_peaks", "icing_design_loads", *_ICING_PAGE_DEPS],
        needs=_archive_needs,
        code=["spanwatch.reports.icing", TEMPLATES],
    )
)
def icing_report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Events:
    """Writing the icing report."""
    yield from warehouse.update_each(context, _archive_page)
