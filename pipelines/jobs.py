"""The jobs, and the stages of them that a command or the sensor runs when they have work."""

from typing import NamedTuple

import dagster as dg

from spanwatch import assets

ASSETS = dg.load_assets_from_package_module(assets)
FRONT_PAGE = "report_index"
CHAINS = ("icing", "thermal")

_ICING_FILES = ["icing_exports", "weather_forecasts", "register"]
_TERMINALS = ["icing_readings", "icing_events", "icing_features"]
_ICING_LIVE = [
    "terminal_status",
    "icing_forecasts",
    "icing_routes",
    "icing_lines",
    "icing_warnings",
    "icing_deliveries",
    "icing_update_times",
]
_ICING_TRAINING = [
    "icing_clusters",
    "icing_centroid_curves",
    "icing_weather_effects",
    "icing_backtest",
]
_ICING_TOTALS = ["icing_seasons", "icing_design_loads", "icing_event_plots"]

_THERMAL_FILES = ["thermal_logs", "weather_forecasts", "register"]
_THERMAL_LIVE = [
    "station_status",
    "thermal_latest_ratings",
    "thermal_conditions",
    "thermal_warnings",
    "thermal_deliveries",
    "thermal_forecast_ratings",
    "thermal_circuit_ratings",
    "thermal_rating_tables",
    "thermal_update_times",
    "thermal_capacity",
]
_THERMAL_TRAINING = [
    "thermal_priors",
    "thermal_folds",
    "thermal_predictions",
    "thermal_metrics",
    "thermal_models",
    "thermal_ratings",
]
_THERMAL_PAGES = ["station_report", "circuit_report"]

_UPDATE_ICING = [*_ICING_FILES, *_ICING_LIVE, FRONT_PAGE]
_UPDATE_THERMAL = [*_THERMAL_FILES, *_THERMAL_LIVE, FRONT_PAGE]
_ALL_ICING = [*_UPDATE_ICING, *_ICING_TRAINING, *_ICING_TOTALS, "icing_report"]

JOBS = [
    dg.define_asset_job(name, dg.AssetSelection.assets(*selected), description=description)
    for name, selected, description in (
        ("update_icing", _UPDATE_ICING, "New exports, through to warnings and the front page"),
        ("update_thermal", _UPDATE_THERMAL, "New logs, through to ratings and the front page"),
        ("analyse_terminals", [*_TERMINALS, *_ALL_ICING], "Terminals, from files to pages"),
        (
            "analyse_stations",
            ["thermal_readings", *_UPDATE_THERMAL, *_THERMAL_TRAINING, *_THERMAL_PAGES],
            "Stations, from logs to models, ratings and pages",
        ),
        ("train_icing", _ICING_TRAINING, "The events' types, and the forecast model"),
        ("reprocess_season", [*_ALL_ICING, "season_report"], "A season, from files to its page"),
        ("study_stations", ["thermal_studies"], "The slower studies"),
        ("submit_ratings", ["trolie_submissions"], "Proposals to the TROLIE server"),
        ("download_forecasts", ["weather_downloads"], "Forecasts from a weather service"),
    )
]
JOB_NAMES = {"keep_up", *(job.name for job in JOBS)}


class Stage(NamedTuple):
    """Some assets of a job, each after those that it depends on."""

    job: str
    assets: list[str]


class Stages(NamedTuple):
    """The stages of one chain."""

    folders: tuple[str, str]  # that it reads
    readings: Stage  # by partition; `live` does the same work with none
    status: Stage  # what the rest depends on, so Dagster must see it first
    training: Stage
    live: Stage  # what operators wait for. It works from the model in hand.
    pages: Stage


STAGES = {
    "icing": Stages(
        folders=("icing", "forecasts"),
        readings=Stage("analyse_terminals", ["icing_readings"]),
        status=Stage("update_icing", ["terminal_status"]),
        training=Stage("train_icing", _ICING_TRAINING),
        live=Stage("update_icing", ["register", *_ICING_LIVE]),
        pages=Stage("reprocess_season", [*_ICING_TOTALS, "season_report", "icing_report"]),
    ),
    "thermal": Stages(
        folders=("thermal", "forecasts"),
        readings=Stage("analyse_stations", ["thermal_readings"]),
        status=Stage("update_thermal", ["station_status"]),
        training=Stage("analyse_stations", _THERMAL_TRAINING),
        live=Stage("update_thermal", ["register", *_THERMAL_LIVE]),
        pages=Stage("analyse_stations", _THERMAL_PAGES),
    ),
}
STUDIES = Stage("study_stations", ["thermal_studies"])
FRONT = Stage("update_icing", [FRONT_PAGE])
