"""Issue forecasts, each at its terminal's last reading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.artifacts import Artifact
from spanwatch.conductors import Conductor
from spanwatch.forecast.basis import FALLBACK, judge
from spanwatch.forecast.cases import PAST, Cases, cases_at
from spanwatch.forecast.causal import ICED_MM, as_columns
from spanwatch.forecast.deicing import advise, melt_weather
from spanwatch.forecast.design import crossing, is_likely, reached
from spanwatch.forecast.live import Live, trusted
from spanwatch.forecast.models.band import ceiling_mm
from spanwatch.forecast.models.growth import carried_hours, carry_forward, growth_mm_h
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.forecast.outlook import describe_event
from spanwatch.forecast.paths import Paths, cautious, fallback_paths, learned_paths
from spanwatch.forecast.sample import HISTORY_DAYS
from spanwatch.forecast.weather import HORIZON, HOURS, TEMP, coming_weather, forecast_columns
from spanwatch.icing.frames import HOUR_US, Row, from_columns, from_rows
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import IcingSettings, TerminalSettings
from spanwatch.tables.forecast import DEICING, FORECASTS, OUTLOOK

_CARRIED = tr(
    "The ice is assumed to keep growing at its present rate for at least {hours:g} hours."
)


class Request(NamedTuple):
    """A terminal's latest readings, its weather forecast, and whether it went silent."""

    terminal: str
    readings: Columns  # from `causal.as_columns`, in order of time
    weather: Columns | None = None  # from `weather.forecast_columns`, if it has any rows
    site: TerminalSettings = TerminalSettings()
    stale: bool = False
    max_thickness_mm: float = IcingSettings().max_thickness_mm


class _Terminal(NamedTuple):
    """A terminal whose ice is known, and its row of `icing_outlook` so far."""

    request: Request
    known: Live
    case: Cases
    row: Row


def forecast(
    terminal: str,
    readings: pd.DataFrame,
    model: Artifact | None,
    weather: pd.DataFrame | None = None,
    site: TerminalSettings | None = None,
    stale: bool = False,
) -> Outcome:
    """One terminal's rows of icing_forecasts, icing_outlook and icing_deicing.

    readings: its latest rows of icing_readings.
    model: the trained model, or None for the fallback.
    weather: a weather forecast, with `time`, any of `forecast.weather.QUANTITIES`, and maybe
        `precipitation_type` and `issued_time`.
    stale: whether the terminal has gone silent.
    """
    columns = as_columns(readings.sort_values("time", kind="stable"))
    coming = None if weather is None or weather.empty else forecast_columns(weather)
    request = Request(terminal, columns, coming, site or TerminalSettings(), stale)
    return forecast_all([request], model)


def forecast_all(requests: Sequence[Request], model: Artifact | None) -> Outcome:
    """Give every terminal a row of `icing_outlook`, and a forecast unless that says why not."""
    rows, idle, live = [], [], []
    for request in requests:
        known = trusted(request.readings)
        rows.append(row := _present(request, known))
        if known.fault or not len(known.series.time):
            continue
        case = cases_at(known.series, known.series.time[-1:])
        case.weather[PAST:] = coming_weather(request.weather, case.issued[0])
        terminal, silent = _Terminal(request, known, case, row), request.stale or known.failed
        if silent or known.series.step_hours > HORIZON:
            _extrapolate(terminal, silent)
            idle.append(terminal)
        else:
            live.append(terminal)
    forecasts = _forecast_live(live, model) if live else from_rows(FORECASTS, [])
    advice = [row for row in map(_deicing, idle + live) if row]
    tables = {
        FORECASTS.name: forecasts,
        OUTLOOK.name: from_rows(OUTLOOK, rows),
        DEICING.name: from_rows(DEICING, advice),
    }
    return Outcome(tables)


def _present(request: Request, known: Live) -> Row:
    """What the readings say by themselves, or why they say nothing."""
    series = known.series
    row: Row = {
        "terminal": request.terminal,
        "design_thickness_mm": request.site.design_mm,
        "design_assumed": request.site.design_thickness_mm is None,
        "basis": "none",
        "uncertainty": known.fault or known.caveat,
        "without_log_mm": known.without_log_mm,
    }
    if known.fault:
        row["reason"] = tr("No forecast: the ice cannot be known.") + f" {known.fault}"
        return row | {"state": "fault", "issued_time": series.readings["time"][-1]}
    if not len(series.time):
        reason = tr("No forecast: the terminal has no valid thickness reading.")
        return row | {"state": "no readings", "reason": reason}
    return row | {
        "issued_time": series.time[-1],
        "step_minutes": series.step_hours * 60,
        "now_mm": series.mm[-1],
        "growth_mmh": growth_mm_h(series),
    }


def _extrapolate(terminal: _Terminal, silent: bool) -> None:
    """With no forecast, the present growth goes on."""
    _, _, case, row = terminal
    if iced := row["now_mm"] > ICED_MM:
        row["start_time"] = case.start[0]
    if silent:
        reason = tr("No forecast: the terminal has stopped giving valid readings.")
    else:
        reason = tr("No forecast: the readings are more than {hours} hours apart.", hours=HORIZON)
    row |= {"state": "silent" if silent else "iced" if iced else "clear", "reason": reason}
    _conclude(terminal, HOURS, row["now_mm"] + row["growth_mmh"] * HOURS)


def _forecast_live(live: list[_Terminal], model: Artifact | None) -> pd.DataFrame:
    """`icing_forecasts`. The terminals' rows of `icing_outlook` are filled in."""
    cases = Cases.join([terminal.case for terminal in live])
    carried = np.array([carried_hours(terminal.case.weather[PAST:]) for terminal in live])
    paths = _paths(live, cases, model, carried)
    # A daily series says nothing of the hours between its readings.
    steps = np.nan_to_num([terminal.known.series.step_hours for terminal in live])
    shown = HOURS[:, None] % np.maximum(steps.round(), 1) == 0
    for number, terminal in enumerate(live):
        row, hours = terminal.row, HOURS[shown[:, number]]
        mm, high = paths.mm[hours - 1, number], paths.high[hours - 1, number]
        row |= {"max_forecast_mm": mm.max(), "max_high_mm": high.max()}
        row |= describe_event(terminal.case, hours, mm, paths.types[number])
        if row["growth_mmh"]:
            if row.get("peak_time") == row["issued_time"] + np.ceil(carried[number]) * HOUR_US:
                row["peak_status"] = "at least"
            row["reason"] += " " + _CARRIED.format(hours=carried[number])
        if row["state"] != "clear" and "likely_type" not in row:
            row["reason"] += " " + tr("Too few events have a type to give type probabilities.")
        _conclude(terminal, hours, paths.mm[:, number])
    case, hour = np.nonzero(shown.T)
    columns: dict[str, Any] = {
        "issued_time": cases.issued[case],
        "hours_ahead": HOURS[hour],
        "time": cases.issued[case] + HOURS[hour] * HOUR_US,
        "forecast_mm": paths.mm[hour, case],
        "low_mm": paths.low[hour, case],
        "high_mm": paths.high[hour, case],
    }
    for name in ("terminal", "basis"):
        columns[name] = pd.array([each.row[name] for each in live], dtype="str").take(case)
    return from_columns(FORECASTS, columns)


def _paths(
    live: list[_Terminal], cases: Cases, model: Artifact | None, carried: np.ndarray
) -> Paths:
    """Each terminal's row also gets its `basis` and the `reason` for that."""
    shipped = Shipped.from_artifact(model) if model else None
    limits = np.array([terminal.request.max_thickness_mm for terminal in live])
    most = ceiling_mm(cases.now, HOURS, limits, shipped.thickest_mm if shipped else 0)
    fallback = fallback_paths(cases)
    learned = learned_paths(shipped, cases).under(most) if shipped else fallback
    thickest = np.maximum(cases.now, learned.mm.max(axis=0))
    raised = np.zeros(len(live), bool)
    for n, (request, known, case, row) in enumerate(live):
        coming, offered = case.weather[PAST:], request.weather is not None
        basis = judge(shipped, coming, offered, known.series, thickest[n], model is not None)
        row["basis"], row["reason"], raised[n] = basis
    widened = np.array([terminal.row["basis"] == FALLBACK for terminal in live])
    rates = np.array([terminal.row["growth_mmh"] for terminal in live])
    paths = carry_forward(cautious(learned, fallback, raised, widened), cases.now, rates, carried)
    for n in np.flatnonzero((paths.high > most).any(axis=0)).tolist():
        live[n].row["reason"] += " " + tr("The band is cut off at the most ice that is possible.")
    return paths.under(most)


def _conclude(terminal: _Terminal, shown: np.ndarray, ahead_mm: np.ndarray) -> None:
    """Judge a path against the design thickness in the hours `shown`, and allow for a melt."""
    request, known, case, row = terminal
    design_mm = request.site.design_mm
    hours, mm = np.append(0, shown), np.append(case.now, ahead_mm)
    ahead = crossing(case.issued[0] + hours * HOUR_US, mm[hours], design_mm)
    row["design_time"] = reached(known.series.time, known.series.confirmed_mm, design_mm) or ahead
    # A slow series is first forecast for its next reading, however far off that is.
    lead = np.maximum(hours - shown[0] + 1, 0)
    weather_hours = int(np.isfinite(case.weather[PAST:, TEMP]).sum())
    row["design_likely"] = is_likely(lead, mm[hours], design_mm, weather_hours)
    row |= melt_weather(case.weather[PAST - 1 :], mm, design_mm, known.strongest_wind_ms)
    if case.issued[0] - case.start[0] > (HISTORY_DAYS - 2) * 24 * HOUR_US:
        row["start_time"] = None  # The ice is as old as the readings that a forecast looks back on.


def _deicing(terminal: _Terminal) -> Row | None:
    request, known, case, row = terminal
    site, ice_mm = request.site, max(row["now_mm"], row.get("max_forecast_mm", 0.0))
    near_design = row.get("max_high_mm", 0.0) >= (site.design_thickness_mm or np.inf)
    if not isinstance(site.conductor, Conductor) or not (ice_mm > ICED_MM or near_design):
        return None
    advice = advise(site, ice_mm, case.weather[PAST - 1 :], known.strongest_wind_ms)
    if row["state"] == "silent":
        advice["note"] = f"From the last reading before the terminal went silent. {advice['note']}"
    return {key: row[key] for key in ("terminal", "issued_time")} | advice
