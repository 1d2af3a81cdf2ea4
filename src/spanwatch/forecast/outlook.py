"""What a forecast means for the event: its state, segment, type and peak."""

import numpy as np

from spanwatch.forecast.cases import GROWING, SEGMENTS, Cases
from spanwatch.forecast.causal import BRIDGE_HOURS, ICED_MM
from spanwatch.icing.frames import HOUR_US, Row
from spanwatch.tables.forecast import TYPE_COLUMNS, TYPES

_NEW_PEAK_MM = 0.1  # a smaller rise over the peak so far is not a new one


def describe_event(case: Cases, hours: np.ndarray, mm: np.ndarray, types: np.ndarray) -> Row:
    """Columns of `icing_outlook` for one case, from its thicknesses at the `hours` ahead.

    The start and peak are of the event under way, or else of the first that is forecast.
    """
    now, iced, segment = case.now[0], mm > ICED_MM, case.segment()[0]
    if now <= ICED_MM and not iced.any():
        return {"state": "clear"}
    row: Row = {"state": "ice expected", "start_time": case.start[0]}
    if now > ICED_MM:
        row |= {"state": "iced", "segment": SEGMENTS[segment]}
    if not np.isnan(types).any():
        row |= {"likely_type": TYPES[types.argmax()], **dict(zip(TYPE_COLUMNS, types, strict=True))}

    issued, peak = case.issued[0], case.peak[0]
    if peak <= ICED_MM:
        hours, mm, iced = (values[iced.argmax() :] for values in (hours, mm, iced))
        row["start_time"] = issued + hours[0] * HOUR_US
    last_iced = np.maximum.accumulate(np.where(iced, hours, 0))
    own = np.logical_and.accumulate(hours - last_iced <= BRIDGE_HOURS)
    top = int(np.where(own, mm, 0.0).argmax())
    if peak > ICED_MM and (not own[top] or mm[top] < peak + _NEW_PEAK_MM):
        peak_time = case.peak_time[0]
        status = "at least" if segment == GROWING and now > 0.95 * peak else "passed"
    else:
        peak, peak_time = mm[top], issued + hours[top] * HOUR_US
        status = "at least" if top == len(mm) - 1 else "ahead"
    return row | {"peak_mm": peak, "peak_time": peak_time, "peak_status": status}
