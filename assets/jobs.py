"""The jobs that assets may belong to. Their order comes from the assets' dependencies."""

from functools import partial

from spanwatch.resources.staleness import Job

_urgent = partial(Job, urgent=True)

LIST_REGISTER = _urgent(
    "list_register", "icing", "The register's rows, and what was refused", group="register"
)
ANALYSE_TERMINALS = _urgent("analyse_terminals", "icing", "Each terminal's events", "terminal")
UPDATE_ICING = _urgent("update_icing", "icing", "Forecasts and warnings, and their delivery")
TRAIN_ICING = Job("train_icing", "icing", "The events' types, and the forecast model")
DESCRIBE_EVENTS = Job(
    "describe_events", "icing", "Centroid curves, weather effects and event plots"
)
REPROCESS_SEASON = Job("reprocess_season", "icing", "A season's totals and its report", "season")
WRITE_ICING_REPORT = Job("write_icing_report", "icing", "The report on the whole archive")

ANALYSE_STATIONS = _urgent("analyse_stations", "thermal", "From logs to ratings", "station")
UPDATE_THERMAL = _urgent("update_thermal", "thermal", "Warnings, then circuits and unlogged lines")
TRAIN_STATIONS = Job("train_stations", "thermal", "Each station's models and scores", "station")
RERATE_STATIONS = Job("rerate_stations", "thermal", "Each station's earlier ratings", "station")
RERATE_CIRCUITS = Job("rerate_circuits", "thermal", "Each circuit's earlier ratings")
STUDY_STATIONS = Job(
    "study_stations", "thermal", "The slower studies", "station", on_request=True, group="studies"
)
WRITE_STATION_REPORTS = Job("write_station_reports", "thermal", "Each station's page", "station")
WRITE_CIRCUIT_REPORT = Job("write_circuit_report", "thermal", "The circuits' ratings over time")

WRITE_FRONT_PAGE = _urgent("write_front_page", "index", "The report's front page")
