"""How much history forecasts use, and when readings are too old to forecast from."""

from __future__ import annotations

import hashlib
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

HISTORY_DAYS = 30
MAX_TERMINALS = 32
MAX_READINGS = 2_000_000
SILENT_AFTER = timedelta(hours=6)
SILENT_AFTER_STEPS = 3


def choose(terminals: pd.DataFrame) -> list[str]:
    """Pick the terminals to train and backtest on, from `icing_terminals`.

    Those that have seen ice come first, and a hash of the name orders them, so that one new
    terminal in a large fleet rarely changes the sample.
    """
    rows = sorted(
        terminals[["terminal", "events", "readings"]].to_numpy().tolist(),
        key=lambda row: (not row[1] > 0, hashlib.sha256(row[0].encode()).digest()),
    )
    chosen: list[str] = []
    total = 0
    for name, _, readings in rows[:MAX_TERMINALS]:
        total += readings
        if chosen and total > MAX_READINGS:
            break
        chosen.append(name)
    return sorted(chosen)


def is_stale(last_time: datetime, step_minutes: float | None, as_of: datetime) -> bool:
    """Tell whether a terminal has been silent for over 6 hours and over three of its steps."""
    step = timedelta(minutes=step_minutes if step_minutes and step_minutes > 0 else 0)
    return as_of - last_time > max(SILENT_AFTER, SILENT_AFTER_STEPS * step)
