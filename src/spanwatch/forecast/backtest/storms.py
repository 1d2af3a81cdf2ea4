"""Growth, scored by itself: most hours have none, so a mean error hides a model that sees none."""

import numpy as np

from spanwatch.icing.frames import HOUR_US

GROWTH_MM = 2.0  # so much growth must be foreseen
ALARM_MM = 1.0  # a forecast of so much growth is an alarm
CAME_TRUE_MM = 0.5  # and it came true if so much grew


def growth_scores(
    terminal: np.ndarray, issued: np.ndarray, grew: np.ndarray, expected: np.ndarray, hours: int
) -> dict[str, float]:
    """The columns of `icing_backtest_metrics` on growth.

    terminal, issued: of each case, with times in microseconds.
    grew, expected: the measured and the forecast growth, mm, `hours` later.

    A storm is a run of cases with growth, so its first 2 mm were there `hours` after the first of
    them. It is a hit if one of its cases raised an alarm before then, and the notice is how long
    before. A false alarm is a run of alarms of which none came true.
    """
    growth, alarm, came = grew >= GROWTH_MM, expected >= ALARM_MM, grew >= CAME_TRUE_MM
    storms, alarms = (_runs(terminal, issued, chosen, hours) for chosen in (growth, alarm))
    notices = [
        hours - (issued[storm][alarm[storm]].min() - issued[storm[0]]) / HOUR_US
        for storm in storms
        if alarm[storm].any()
    ]
    hits = [notice for notice in notices if notice > 0]
    # Too much for one storm does not make up for too little in another.
    foreseen = np.clip(expected[growth], 0, grew[growth]).sum()
    return {
        "growth_forecast_pct": 100 * foreseen / grew[growth].sum() if growth.any() else np.nan,
        "came_true_pct": 100 * came[alarm].mean() if alarm.any() else np.nan,
        "hits": len(hits),
        "misses": len(storms) - len(hits),
        "false_alarms": sum(not came[run].any() for run in alarms),
        "notice_hours": float(np.median(hits)) if hits else np.nan,
    }


def _runs(
    terminal: np.ndarray, issued: np.ndarray, chosen: np.ndarray, hours: int
) -> list[np.ndarray]:
    """The chosen cases, parted wherever one's horizon ends before the next is issued."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.lexsort((issued[rows], terminal[rows]))]
    apart = (np.diff(terminal[rows]) != 0) | (np.diff(issued[rows]) > hours * HOUR_US)
    return np.split(rows, np.flatnonzero(apart) + 1) if len(rows) else []
