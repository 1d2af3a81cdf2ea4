"""Each line's worst ice, measured or else modelled, with its one instruction."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import clock
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.melting import Span, instruction, no_current, plan_melt
from spanwatch.forecast.sample import is_stale
from spanwatch.forecast.watch import listed
from spanwatch.icing.frames import Row
from spanwatch.language import tr
from spanwatch.settings.project import Settings
from spanwatch.tables.forecast import LINE_LEVELS, LINES, MEASURED, MODELLED
from spanwatch.wording import some_of

_BLIND = ("silent", "fault", "unknown")  # the levels of a terminal that cannot say what ice it has
_WEATHER = ("warmest_air_c", "melt_air_c", "melt_wind_ms", "melt_wind_assumed")


def line_rows(
    settings: Settings,
    outlook: Iterable[Row],
    routes: Iterable[Row],
    errors: Mapping[str, str | None],
    as_of: datetime,
    now: float,
) -> list[Row]:
    """The rows of `icing_lines`, the most urgent first.

    outlook, routes: rows of `icing_outlook` and `icing_routes`, with NaN for what is missing.
    errors: every terminal that has readings, with why its results are out of date if they are.
    as_of: the fleet's present.
    now: the time, in seconds since 1970, whose settings are in force.
    """
    outlooks = {row["terminal"]: row for row in outlook}
    along = {row["route"]: row for row in routes}
    towers = {name.rpartition("/")[0] for name in errors}
    terminals: dict[str, list[Row]] = defaultdict(list)
    for name in sorted(errors.keys() | (settings.terminals.keys() - towers)):
        terminal = _measured(settings, name, outlooks.get(name), errors.get(name), as_of)
        terminals[settings.line_of(name)].append(terminal)
    stations: dict[str, dict[str, Row | None]] = defaultdict(dict)
    for name, site in sorted(settings.stations.items()):
        stations[site.circuit or name][name] = along.get(name)

    names = sorted({*terminals, *route_lines(settings)})
    rows = [_line_row(settings, name, terminals[name], stations[name], now) for name in names]
    to_melt = [row for row in rows if row["melt_status"] == "melt"]
    to_melt.sort(key=lambda row: _time_left(terminals[row["line"]]))
    for order, row in enumerate(to_melt, start=1):
        row["melt_order"] = order
    rows.sort(key=_urgency)
    for rank, row in enumerate(rows, start=1):
        row |= {"rank": rank, "instruction": row["instruction"] or instruction(row)}
    return rows


def route_lines(settings: Settings) -> Collection[str]:
    """The lines that have a route."""
    return {settings.station(name).circuit or name for name in settings.registered.routes}


def _line_row(
    settings: Settings,
    line: str,
    terminals: list[Row],
    stations: Mapping[str, Row | None],
    now: float,
) -> Row:
    """`stations` has the line's stations and routes, each with any row of `icing_routes`."""
    blind = [each["terminal"] for each in terminals if each["level"] in _BLIND]
    modelled = {}
    if len(blind) == len(terminals):
        routes = settings.registered.routes
        modelled = {n: _modelled(settings, at) for n, at in stations.items() if at and n in routes}
    places = [*terminals, *modelled.values()]
    worst = min(places, key=_urgency)
    row: Row = {name: worst.get(name) for name in LINES.names}
    row |= {"line": line, "terminals": len(terminals), "terminals_unknown": len(blind)}

    gaps = [each["why_unknown"] for each in modelled.values() if each["why_unknown"]]
    if blind:
        gaps.append(tr("The ice at {names} is not known.", names=some_of(blind)))
    row["why_unknown"] = " ".join(dict.fromkeys(gaps)) or None
    if gaps and (row["level"] not in _BLIND or len(blind) > 1):
        row["reason"] += f" {row['why_unknown']}"

    if any(_ice_mm(each) > ICED_MM for each in places):
        spans = [_terminal_span(settings, each) for each in terminals]
        spans += [_station_span(settings, n, at, n in modelled, now) for n, at in stations.items()]
        return row | _melt(settings, line, spans)
    if row["level"] in _BLIND:
        return row | no_current("unknown", tr("the thickness of the ice is not known"))
    return row | no_current("not needed", tr("there is no ice to melt"))


def _measured(
    settings: Settings, name: str, outlook: Row | None, error: str | None, as_of: datetime
) -> Row:
    site = settings.terminal(name)
    place = {"terminal": name, "latitude": site.latitude, "longitude": site.longitude}
    place |= {"basis": MEASURED, "outdated": bool(error)}
    entry = listed(outlook, as_of, settings.zone) if outlook else None
    # Old results may still raise a level, but never show a line as better than unknown.
    if entry and not (error and entry["level"] in ("watch", "ice")):
        return entry | place
    design = {"design_thickness_mm": site.design_mm, "design_assumed": not site.design_thickness_mm}
    if error:
        why = tr("Its results cannot be updated: {error}", error=error)
    elif not outlook or pd.isna(outlook["now_mm"]):
        why = tr("The terminal has no valid reading.")
    elif outlook["state"] == "silent" or is_stale(
        outlook["issued_time"], outlook["step_minutes"], as_of
    ):
        why = tr("Silent since {time}.", time=clock(outlook["issued_time"], settings.zone))
        design["issued_time"] = outlook["issued_time"]
    else:
        reason = tr("{mm:.1f} mm of ice now, and none is forecast.", mm=outlook["now_mm"])
        return outlook | place | {"level": "clear", "reason": reason}
    return place | design | _unknown(why)


def _modelled(settings: Settings, route: Row) -> Row:
    unknown = route["unknown"] if pd.notna(route["unknown"]) else None
    if wrong := settings.wrong("station", route["route"]):
        unknown = tr("Its results cannot be updated: {error}", error=wrong)
    row: Row = route | {"basis": MODELLED, "state": None, "segment": None, "step_minutes": None}
    row["why_unknown"] = unknown
    if entry := listed(row, route["issued_time"], settings.zone):
        return entry | {"reason": tr("Modelled, not measured: {reason}", reason=entry["reason"])}
    if unknown:
        kept = ("basis", "design_thickness_mm", "design_assumed", "why_unknown")
        return {name: row[name] for name in kept} | _unknown(unknown)
    caveats: list[Any] = [row["uncertainty"]] if pd.notna(row["uncertainty"]) else []
    reason = " ".join([tr("The model has no ice now or ahead along the route."), *caveats])
    return row | {"level": "clear", "reason": reason}


def _unknown(why: str) -> Row:
    return {"level": "unknown", "reason": tr("The ice is not known.") + f" {why}"}


def _ice_mm(row: Row) -> float:
    """The most ice now or ahead; 0 if that is unknown."""
    return np.nanmax([0, row.get("now_mm") or 0, row.get("max_forecast_mm") or 0])


def _urgency(row: Row) -> tuple[float, ...]:
    """By level. Warnings go by their time, and the rest by their share of the design thickness."""
    mm = row["now_mm"] if row["level"] == "danger" else _ice_mm(row)
    due = row["design_time"].timestamp() if row["level"] == "warning" else 0
    return LINE_LEVELS.index(row["level"]), due, -mm / row["design_thickness_mm"]


def _time_left(terminals: Iterable[Row]) -> tuple[float, ...]:
    """The ice furthest over its design thickness goes first, then the soonest to reach it."""
    iced = [row for row in terminals if _ice_mm(row) > ICED_MM]
    share = max(row["now_mm"] / row["design_thickness_mm"] for row in iced)
    times = (row["design_time"].timestamp() for row in iced if pd.notna(row["design_time"]))
    return -share if share >= 1 else 0, min(times, default=math.inf), -share


def _melt(settings: Settings, line: str, spans: Sequence[Span]) -> Row:
    equipment = settings.equipment_of(line)
    if isinstance(equipment, str):
        return no_current("unknown", tr("the line's equipment cannot be read"), equipment)
    try:
        return plan_melt(spans, equipment)
    except Exception as error:  # One line's current must hold up no warning.
        return no_current("unknown", tr("it cannot be worked out"), str(error))


def _terminal_span(settings: Settings, row: Row) -> Span:
    name = row["terminal"]
    known: dict[str, Any] = {}
    if "now_mm" in row:
        known = _ice(row) | {"measured_mm": row["now_mm"], "silent": row["level"] == "silent"}
        # The air of a silent terminal is that of its last reading, so it can only lower the limit.
        is_old = known["silent"] or row["outdated"]
        known |= {key: row[key] for key in (_WEATHER[:1] if is_old else _WEATHER)}
    return Span(
        name, settings.terminal(name), wrong=bool(settings.wrong("terminal", name)), **known
    )


def _station_span(
    settings: Settings, name: str, row: Row | None, is_modelled: bool, now: float
) -> Span:
    known = {key: row[key] for key in _WEATHER} if row else {}
    if row and is_modelled:
        known |= _ice(row)
    is_route, wrong = name in settings.registered.routes, bool(settings.wrong("station", name))
    site = settings.station(name, at=now)  # as the ratings take it
    return Span(name, site, is_route, wrong, **known)


def _ice(row: Row) -> dict[str, Any]:
    """Forecast ice would be melted at its design thickness at the latest."""
    design_mm = row["design_thickness_mm"]
    expected_mm = np.fmax(row["now_mm"], np.minimum(row["max_forecast_mm"], design_mm))
    return {"expected_mm": expected_mm, "design_mm": design_mm}
