"""The watch list: which terminals need attention, and which of them deserve a warning."""

import hashlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.sample import is_stale
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import TerminalSettings
from spanwatch.tables.forecast import WATCH_LIST

LEVELS = ("silent", "danger", "warning", "watch", "ice")
WARNED = LEVELS[:3]
RANKING_DESIGN_MM = 10.0  # stands in for a missing design thickness, in the order only


def watch_list(
    outlook: pd.DataFrame, sites: Mapping[str, TerminalSettings], as_of: datetime
) -> Outcome:
    """Rank the terminals in `icing_outlook` that have ice now or ahead, as things stand `as_of`."""
    entries = []
    for row in outlook.to_dict("records"):
        site = sites.get(row["terminal"])
        if entry := _entry(row, site.design_thickness_mm if site else None, as_of):
            entries.append(entry)
    entries.sort(
        key=lambda entry: (LEVELS.index(entry["level"]), -entry["share"], entry["terminal"])
    )
    table = pd.DataFrame(entries, columns=WATCH_LIST.names)
    table["rank"] = np.arange(1, len(table) + 1)
    table["issued_time"] = table["issued_time"].astype("datetime64[us, UTC]")
    notes = []
    if unset := int(table["design_thickness_mm"].isna().sum()):
        notes.append(
            f"{unset} of the {len(table)} terminals on the watch list have no design_thickness_mm "
            "in the settings, so no thickness raises a warning for them."
        )
    return Outcome({WATCH_LIST.name: table}, notes=notes)


def _entry(row: dict[Any, Any], design: float | None, as_of: datetime) -> dict[str, Any] | None:
    now = row["now_mm"]
    if pd.isna(now):
        return None
    silent = row["state"] == "silent" or is_stale(row["issued_time"], row["step_minutes"], as_of)
    if silent:
        row = row | {"max_forecast_mm": np.nan, "max_high_mm": np.nan, "basis": "none"}
    worst = float(np.fmax(now, row["max_forecast_mm"]))
    # With no ice in sight, only a weather forecast gives the band's upper edge a meaning.
    near = design is not None and row["max_high_mm"] >= design
    if worst <= ICED_MM and not (near and row["basis"] == "weather forecast"):
        return None

    if silent:
        level = "silent"
    elif design is not None and worst >= design:
        level = "danger" if now >= design else "warning"
    else:
        level = "watch" if near else "ice"
    return row | {
        "level": level,
        "reason": _reason(row, level, design),
        "design_thickness_mm": design or np.nan,
        "design_pct": 100 * worst / design if design else np.nan,
        "share": worst / (design or RANKING_DESIGN_MM),
        "warning_id": _warning_id(row, level) if level in WARNED else None,
    }


def _reason(row: dict[Any, Any], level: str, design: float | None) -> str:
    against = f"design thickness {design:g} mm" if design else "no design thickness is set"
    if level == "silent":
        return f"Went silent under {row['now_mm']:.1f} mm of ice; {against}."
    parts = [f"{row['now_mm']:.1f} mm now"]
    if pd.notna(row["segment"]):
        parts[0] += f" and {row['segment']}"
    if pd.notna(row["max_forecast_mm"]):
        parts.append(
            f"up to {row['max_forecast_mm']:.1f} mm within 48 hours, or "
            f"{row['max_high_mm']:.1f} mm at the top of the band ({row['basis']})"
        )
    return "; ".join([*parts, against]) + "."


def _warning_id(row: dict[Any, Any], level: str) -> str:
    """Name the episode by its start, which later readings do not move."""
    start = row["start_time"]
    if pd.isna(start):
        # Ice older than the readings that forecasts look back on: one such spell in a winter.
        episode = str((row["issued_time"] - timedelta(days=273)).year)
    elif level == "warning":
        # A start that is only forecast shifts by hours from one forecast to the next.
        episode = f"{pd.Timestamp(start).tz_convert('UTC'):%Y-%m-%d}"
    else:
        episode = pd.Timestamp(start).tz_convert("UTC").isoformat()
    return hashlib.sha256(f"{row['terminal']}\n{level}\n{episode}".encode()).hexdigest()[:16]
