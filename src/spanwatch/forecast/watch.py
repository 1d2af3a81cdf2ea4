"""The watch list: which terminals need attention, and which of them deserve a warning."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.sample import is_stale
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import ASSUMED_DESIGN_MM
from spanwatch.tables.forecast import WATCH_LIST

LEVELS = ("silent", "danger", "warning", "fault", "watch", "ice")

Row = dict[Any, Any]


def watch_list(outlook: pd.DataFrame, as_of: datetime, zone: str = "UTC") -> Outcome:
    """Rank the terminals in `icing_outlook` that have ice now or ahead, as things stand `as_of`.

    Times in the reasons are given in `zone`.
    """
    entries = [entry for row in outlook.to_dict("records") if (entry := _entry(row, as_of, zone))]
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
            f"No design_thickness_mm is set for {unset} of the {len(table)} terminals on the watch "
            f"list, so {ASSUMED_DESIGN_MM:g} mm is assumed."
        )
    return Outcome({WATCH_LIST.name: table}, notes=notes)


def _entry(row: Row, as_of: datetime, zone: str) -> Row | None:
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
        return "danger"
    if row["design_likely"]:
        return "warning"
    if most >= design:
        return "fault"
    near = row["max_high_mm"] >= design
    if np.fmax(most, row["max_forecast_mm"]) > ICED_MM:
        return "watch" if near else "ice"
    # With no ice in sight, only a weather forecast gives the band's upper edge a meaning.
    return "watch" if near and row["basis"] == "weather forecast" else None


def _reason(row: Row, level: str, zone: str) -> str:
    if level == "fault":
        return f"The ice cannot be known. {row['uncertainty']}"

    def clock(column: str) -> str:
        return f"{row[column].tz_convert(zone):%Y-%m-%d %H:%M %Z}"

    design = f"the design thickness of {row['design_thickness_mm']:g} mm"
    if row["design_assumed"]:
        design = f"an assumed design thickness of {ASSUMED_DESIGN_MM:g} mm (none is set)"
    if row["growth_mmh"] > 0:
        trend = f" and growing {row['growth_mmh']:.{1 if row['growth_mmh'] >= 1 else 2}f} mm/h"
    else:
        trend = f" and {row['segment']}" if pd.notna(row["segment"]) else ""

    if level == "silent":
        state = f"Silent since {clock('issued_time')}, under {row['now_mm']:.1f} mm of ice{trend}"
    else:
        state = f"{row['now_mm']:.1f} mm now{trend}"
    if row["now_mm"] >= row["design_thickness_mm"]:
        against = f"reached {design} by {clock('design_time')}"
    elif pd.notna(row["design_time"]):
        verb = {"silent": "would at that rate reach", "watch": "may reach"}.get(level, "reaches")
        hours = (row["design_time"] - row["issued_time"]) / pd.Timedelta(hours=1)
        against = f"{verb} {design} at about {clock('design_time')}"
        against += f", {hours:.{int(hours < 10)}f} h after the last reading" * (level != "silent")
    elif level == "watch":
        against = f"may reach {design}"
        if (short := row["design_thickness_mm"] - row["now_mm"]) < 48 * row["growth_mmh"]:
            against += f", in {short / row['growth_mmh']:.0f} h if that rate holds"
    else:
        against = f"below {design}"
    parts = [state, against]
    if pd.notna(row["max_forecast_mm"]):
        parts.append(
            f"up to {row['max_forecast_mm']:.1f} mm within 48 hours, or "
            f"{row['max_high_mm']:.1f} mm at the top of the band ({row['basis']})"
        )
    return (
        "; ".join(parts) + "." + (f" {row['uncertainty']}" if pd.notna(row["uncertainty"]) else "")
    )
