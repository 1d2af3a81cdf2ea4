"""The watch list: which terminals need attention, and which of them deserve a warning."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import clock
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.sample import is_stale
from spanwatch.forecast.weather import HORIZON
from spanwatch.icing.frames import Row
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import ASSUMED_DESIGN_MM
from spanwatch.tables.forecast import MODELLED, WATCH_LIST

LEVELS = ("silent", "danger", "warning", "fault", "watch", "ice")
_MOST_TOLD = 2  # times the design thickness, or the present one if that is greater


def watch_list(outlook: pd.DataFrame, as_of: datetime, zone: str = "UTC") -> Outcome:
    """Rank the terminals in `icing_outlook` that have ice now or ahead, as things stand `as_of`.

    Times in the reasons are given in `zone`.
    """
    entries = [entry for row in outlook.to_dict("records") if (entry := listed(row, as_of, zone))]
    entries.sort(
        key=lambda entry: (
            LEVELS.index(entry["level"]),
            entry["design_time"].value if entry["level"] == "warning" else 0,
            -np.nan_to_num(entry["design_pct"]),
            entry["terminal"],
        )
    )
    table = pd.DataFrame(entries, columns=WATCH_LIST.names)
    table["rank"] = np.arange(1, len(table) + 1)
    for name in ("issued_time", "design_time"):
        table[name] = pd.to_datetime(table[name], utc=True).dt.as_unit("us")
    notes = []
    if unset := int(table["design_assumed"].sum()):
        notes.append(
            tr(
                "No design_thickness_mm is set for {unset} of the {all} terminals on the watch "
                "list, so {mm:g} mm is assumed.",
                unset=unset,
                all=len(table),
                mm=ASSUMED_DESIGN_MM,
            )
        )
    return Outcome({WATCH_LIST.name: table}, notes=notes)


def listed(row: Row, as_of: datetime, zone: str) -> Row | None:
    """A row of `icing_outlook` with its level and reason; None if it has no level."""
    level = _level(row, as_of)
    if level is None:
        return None
    if level == "silent":
        row = row | {"max_forecast_mm": np.nan, "max_high_mm": np.nan, "basis": "none"}
    worst = np.fmax(row["now_mm"], row["max_forecast_mm"])
    return row | {
        "level": level,
        "reason": _reason(row, level, zone),
        "design_pct": 100 * worst / row["design_thickness_mm"],
        "warning_id": None,
    }


def _level(row: Row, as_of: datetime) -> str | None:
    now, design = row["now_mm"], row["design_thickness_mm"]
    if row["state"] == "fault":
        return "fault"
    if pd.isna(now):
        return None
    # A wrong row in the operator's log must not take ice off the list.
    most = np.fmax(now, row.get("without_log_mm", np.nan))
    if row["state"] == "silent" or is_stale(row["issued_time"], row["step_minutes"], as_of):
        return "silent" if most > ICED_MM else None
    if now >= design:
        return "warning" if row["basis"] == MODELLED else "danger"
    if row["design_likely"]:
        return "warning"
    if most >= design:
        return "fault"
    near = row["max_high_mm"] >= design
    if np.fmax(most, row["max_forecast_mm"]) > ICED_MM:
        return "watch" if near else "ice"
    # With no ice in sight, only a weather forecast gives the band's upper edge a meaning.
    return "watch" if near and row["basis"] in ("weather forecast", MODELLED) else None


def _reason(row: Row, level: str, zone: str) -> str:
    if level == "fault":
        return tr("The ice cannot be known.") + f" {row['uncertainty']}"
    parts = [_present(row, level, zone), _against_design(row, level, zone)]
    if pd.notna(row["max_forecast_mm"]):
        parts.append(_ahead(row))
    reason = tr("{clauses}.", clauses="; ".join(parts))
    return f"{reason} {row['uncertainty']}" if pd.notna(row["uncertainty"]) else reason


def _present(row: Row, level: str, zone: str) -> str:
    ice = tr("{mm:.1f} mm now", mm=row["now_mm"])
    if level == "silent":
        time = clock(row["issued_time"], zone)
        ice = tr("Silent since {time}, under {mm:.1f} mm of ice", time=time, mm=row["now_mm"])
    if (rate := row["growth_mmh"]) > 0:
        return tr(
            "{ice} and growing {rate} mm/h", ice=ice, rate=f"{rate:.{1 if rate >= 1 else 2}f}"
        )
    return {
        "growing": tr("{ice} and growing", ice=ice),
        "saturated": tr("{ice} and saturated", ice=ice),
        "shedding": tr("{ice} and shedding", ice=ice),
    }.get(row["segment"], ice)


def _against_design(row: Row, level: str, zone: str) -> str:
    design_mm = row["design_thickness_mm"]
    design = tr("the design thickness of {mm:g} mm", mm=design_mm)
    if row["design_assumed"]:
        design = tr("an assumed design thickness of {mm:g} mm (none is set)", mm=design_mm)
    if pd.isna(row["design_time"]):
        if level != "watch":
            return tr("below {design}", design=design)
        if (short := design_mm - row["now_mm"]) >= HORIZON * row["growth_mmh"]:
            return tr("may reach {design}", design=design)
        hours = short / row["growth_mmh"]
        return tr("may reach {design}, in {n:.0f} h if that rate holds", design=design, n=hours)
    when = {"design": design, "time": clock(row["design_time"], zone)}
    if row["now_mm"] >= design_mm:
        return tr("reached {design} by {time}", **when)
    if level == "silent":
        return tr("would at that rate reach {design} at about {time}", **when)
    reaches = tr("reaches {design} at about {time}", **when)
    if level == "watch":
        reaches = tr("may reach {design} at about {time}", **when)
    if row["basis"] == MODELLED:
        return reaches
    hours = (row["design_time"] - row["issued_time"]) / timedelta(hours=1)
    after = tr("{hours} h after the last reading", hours=f"{hours:.{int(hours < 10)}f}")
    return f"{reaches}, {after}"


def _ahead(row: Row) -> str:
    """Far past the design thickness a figure says nothing more, and no model can be trusted."""
    most_mm = _MOST_TOLD * max(row["design_thickness_mm"], row["now_mm"])
    if row["max_forecast_mm"] > most_mm:
        ahead = tr("over {mm:.0f} mm forecast within 48 hours", mm=np.floor(most_mm))
    else:
        top = tr("or {mm:.1f} mm at the top of the band", mm=row["max_high_mm"])
        if row["max_high_mm"] > most_mm:
            top = tr("or over {mm:.0f} mm at the top of the band", mm=np.floor(most_mm))
        ahead = tr("up to {mm:.1f} mm within 48 hours", mm=row["max_forecast_mm"]) + f", {top}"
    return tr("{forecast} ({basis})", forecast=ahead, basis=row["basis"])
