"""The past as forecasts to be made: cases at every hour, and what then happened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, by_key
from spanwatch.exports.merge import microseconds
from spanwatch.forecast.cases import KNOTS, NO_SEGMENT, SEGMENTS, Cases, cases_at
from spanwatch.forecast.causal import ICED_MM, Series, as_columns, episodes
from spanwatch.forecast.models.accretion import UNFITTED
from spanwatch.forecast.vetting import unrevised, vetted
from spanwatch.forecast.weather import HORIZON, RAIN, is_stated
from spanwatch.icing.frames import HOUR_US
from spanwatch.tables.forecast import TYPES

MAX_ISSUES = 200_000
_LONGEST_RECORD = 30 * 8766 * HOUR_US


@dataclass(frozen=True)
class Archive:
    terminals: list[str]
    events: Columns  # `start`, `end`, and `terminal`, which counts into `terminals`
    cases: Cases
    terminal: np.ndarray
    measured: np.ndarray  # per knot and case; NaN where there was no reading
    event: np.ndarray  # the event under way, or starting within the horizon; else -1
    type: np.ndarray  # that event's, counting into TYPES; else -1
    segment: np.ndarray  # as told with hindsight
    step_hours: float
    thickest_mm: float  # in spells whose outcome is known

    @cached_property
    def iced(self) -> np.ndarray:
        """Per case: whether some knot was measured, with ice then or at issue."""
        return np.fmax.reduce(np.maximum(self.measured, self.cases.now)) > ICED_MM

    @cached_property
    def grew(self) -> np.ndarray:
        """Per knot and case: whether the ice had grown by more than a sensor's uncertainty."""
        return self.measured - self.cases.now > ICED_MM

    @cached_property
    def threatened(self) -> np.ndarray:
        """Per case: whether untrained physics would grow ice in the weather that came."""
        total = np.cumsum(UNFITTED.rates(self.cases.weather)[0])
        return total[self.cases.at + HORIZON] - total[self.cases.at] > ICED_MM

    @cached_property
    def states_kinds(self) -> bool:
        """Whether a kind is stated in most hours of precipitation."""
        stated = is_stated(self.cases.weather)
        return bool(stated.sum() > (self.cases.weather[~stated, RAIN] > 0).sum())


def build(
    readings: pd.DataFrame, events: pd.DataFrame, clusters: pd.DataFrame, segments: pd.DataFrame
) -> Archive | None:
    """Lay out the latest MAX_ISSUES hours, shared among the terminals. None with no readings.

    The arguments are icing_readings, icing_events, icing_clusters and icing_segments.
    """
    events = events[events["peak_mm"] > ICED_MM].sort_values(["terminal", "start_time"])
    type_of = dict(zip(clusters["event_id"], clusters["type"], strict=True))
    by_terminal = by_key(readings["terminal"], as_columns(readings))
    every = {str(name): Series.of(vetted(rows)) for name, rows in by_terminal.items()}
    records = {
        name: (series, issued)
        for name, series in every.items()
        if len(series.time) > 1 and len(issued := _times_of_issue(series))
    }
    if not records:
        return None
    names, events = list(records), events[events["terminal"].isin(records)]
    owners = np.array([names.index(name) for name in events["terminal"]], dtype=int)
    starts, ends = microseconds(events, "start_time"), microseconds(events, "end_time")
    types = [TYPES.index(type_of[key]) if key in type_of else -1 for key in events["event_id"]]
    segments = segments.sort_values(["end_time", "start_time"])

    parts, measured, event, segment = [], [], [], []
    for code, (name, (series, issued)) in enumerate(records.items()):
        issued, own = issued[-(MAX_ISSUES // len(records)) :], np.flatnonzero(owners == code)
        parts.append(cases_at(series, issued))
        due = issued + KNOTS[:, None] * HOUR_US
        melted = _melted(events.iloc[own], issued, due)
        measured.append(np.where(melted, np.nan, _measured(series, due)))
        event.append(_covering(starts[own] - HORIZON * HOUR_US, ends[own], own, issued))
        segment.append(_hindsight(segments[segments["terminal"] == name], issued))
    event_of_case = np.concatenate(event)
    return Archive(
        terminals=names,
        events={"terminal": owners, "start": starts, "end": ends},
        cases=Cases.join(parts),
        terminal=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        measured=np.concatenate(measured, axis=1),
        event=event_of_case,
        type=np.array([*types, -1])[event_of_case],
        segment=np.concatenate(segment),
        step_hours=float(np.median([series.step_hours for series, _ in records.values()])),
        thickest_mm=max(_thickest_ended(series) for series, _ in records.values()),
    )


def _times_of_issue(series: Series) -> np.ndarray:
    """The whole hours that follow a reading, unless hindsight has revised that reading."""
    recent = series.time[series.time >= series.time[-1] - _LONGEST_RECORD]
    issued = np.unique(-(-recent // HOUR_US)) * HOUR_US
    return issued[unrevised(series)[np.searchsorted(series.time, issued, "right") - 1]]


def _measured(series: Series, times: np.ndarray) -> np.ndarray:
    """The cleaned reading nearest to each time, if one is near enough."""
    known = np.isfinite(series.readings["thickness_mm"])
    time, mm = series.readings["time"][known], series.readings["thickness_mm"][known]
    if len(time) < 2:
        return np.full(times.shape, np.nan)
    after = np.searchsorted(time, times).clip(1, len(time) - 1)
    nearest = after - (times - time[after - 1] <= time[after] - times)
    near = np.abs(time[nearest] - times) <= max(0.5, series.step_hours / 12) * HOUR_US
    # A slow series must not be scored against the very reading that it was issued from.
    later = time[nearest] > times - KNOTS[:, None] * HOUR_US
    return np.where(near & later, mm[nearest], np.nan)


def _melted(events: pd.DataFrame, issued: np.ndarray, due: np.ndarray) -> np.ndarray:
    """Which forecasts an operator overtook by de-icing: they show nothing of how ice sheds."""
    melts = events[events["deiced_time"].notna()]
    starts = np.append(microseconds(melts, "deiced_time"), np.iinfo(np.int64).max)
    return due > starts[np.searchsorted(microseconds(melts, "end_time"), issued)]


def _covering(
    starts: np.ndarray, ends: np.ndarray, labels: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """The label of the first span that covers each time; -1 for none."""
    following = np.searchsorted(ends, times)
    begun = np.append(starts, np.iinfo(np.int64).max)[following] <= times
    return np.where(begun, np.append(labels, -1)[following], -1)


def _hindsight(segments: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    kinds = [SEGMENTS.index(kind) if kind in SEGMENTS else NO_SEGMENT for kind in segments["kind"]]
    starts, ends = microseconds(segments, "start_time"), microseconds(segments, "end_time")
    return _covering(starts, ends, np.array(kinds, dtype=int), times)


def _thickest_ended(series: Series) -> float:
    """A spell still under way does not count, or no present thickness could ever be new."""
    starts, _, _ = episodes(series.time, series.mm)
    mm = series.readings["thickness_mm"]
    if starts[-1] >= 0:
        mm = mm[series.readings["time"] < series.time[starts[-1]]]
    return float(np.fmax.reduce(mm, initial=0.0))
