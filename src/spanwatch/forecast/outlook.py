"""What a forecast means for the event: its state, segment, type and peak."""

from typing import Any

import numpy as np

from spanwatch.forecast.cases import GROWING, SEGMENTS, Cases
from spanwatch.forecast.causal import BRIDGE_HOURS, HOUR, ICED_MM
from spanwatch.forecast.paths import Paths
from spanwatch.tables.forecast import TYPE_COLUMNS, TYPES

_NEW_PEAK_MM = 0.1  # a smaller rise over the peak so far is not a new one


def describe_events(cases: Cases, paths: Paths, shown: np.ndarray) -> list[dict[str, Any]]:
    """Columns of `icing_outlook` for each case. `shown` says which hours are forecast."""
    segments, high = cases.segment(), paths.high
    records = []
    for case in range(len(cases)):
        hours = np.flatnonzero(shown[:, case]) + 1
        mm = paths.mm[hours - 1, case]
        record: dict[str, Any] = {
            "state": "clear",
            "max_forecast_mm": mm.max(),
            "max_high_mm": high[hours - 1, case].max(),
        }
        if cases.now[case] > ICED_MM:
            record |= {"state": "iced", "segment": SEGMENTS[segments[case]]}
        elif mm.max() > ICED_MM:
            record["state"] = "ice expected"
        if record["state"] != "clear":
            record |= _course(cases, case, segments[case] == GROWING, hours, mm) | _types(
                paths.types[case]
            )
        records.append(record)
    return records


def _course(
    cases: Cases, case: int, growing: bool, hours: np.ndarray, mm: np.ndarray
) -> dict[str, Any]:
    """The start and peak of the event under way, or else of the first that is forecast."""
    issued, peak = cases.issued[case], cases.peak[case]
    start = cases.start[case]
    iced = mm > ICED_MM
    if peak <= ICED_MM:
        first = iced.argmax()
        start, hours, mm, iced = (
            issued + hours[first] * HOUR,
            hours[first:],
            mm[first:],
            iced[first:],
        )
    last_iced = np.maximum.accumulate(np.where(iced, hours, 0))
    own = np.logical_and.accumulate(hours - last_iced <= BRIDGE_HOURS)
    top = int(np.where(own, mm, 0.0).argmax())
    if peak > ICED_MM and (not own[top] or mm[top] < peak + _NEW_PEAK_MM):
        peak_time = cases.peak_time[case]
        status = "at least" if growing and cases.now[case] > 0.95 * peak else "passed"
    else:
        peak, peak_time = mm[top], issued + hours[top] * HOUR
        status = "at least" if top == len(mm) - 1 else "ahead"
    return {"start_time": start, "peak_mm": peak, "peak_time": peak_time, "peak_status": status}


def _types(probabilities: np.ndarray) -> dict[str, Any]:
    if np.isnan(probabilities).any():
        return {}
    columns = dict(zip(TYPE_COLUMNS, probabilities, strict=True))
    return {"likely_type": TYPES[probabilities.argmax()], **columns}
