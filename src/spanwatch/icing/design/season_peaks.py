"""The thickest ice of each season, and whether it is the season's maximum or only a lower bound."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.arrays import Columns, as_datetime, take
from spanwatch.icing.frames import HOUR_US
from spanwatch.seasons import season_name, season_of, season_start
from spanwatch.settings.icing import SHORT_GAP_HOURS

ICED_MM = 1.0  # a thinner peak is within the uncertainty of the sensor's zero
LEAST_SEEN = 0.9  # of the weeks that matter; with less, the season's worst storm may be missing
# A storm that was cut short at under this share of the season's peak is not taken to rival it.
RIVAL_SHARE = 0.5
# Ice changes slowly, so a gap hides a peak only if it is long for its event.
LONG_GAP_SHARE = 0.1
WEEKS = 52
SPREAD_WEEKS = 2.0  # a storm could as well have come this much earlier or later

REASONS = (None, "partly_seen", "outage", "deiced")
EXACT, PARTLY_SEEN, OUTAGE, DEICED = range(4)
_NOT_WHOLE = ("in_progress", "end_unseen", "start_unseen", "over_limit")
_APART = np.abs(np.subtract.outer(np.arange(WEEKS), np.arange(WEEKS)))
_SPREAD = np.exp(-0.5 * (np.minimum(_APART, WEEKS - _APART) / SPREAD_WEEKS) ** 2)


@dataclass(frozen=True)
class Peaks:
    """One value for each season, from the one that starts in `first_year`."""

    first_year: int
    peak_mm: np.ndarray
    most_mm: np.ndarray  # that the peak can have been; infinite where nothing bounds it
    reason: np.ndarray  # an index into REASONS
    seen_share: np.ndarray


def of_terminal(seen: np.ndarray, events: Columns, zone: str, month: int) -> Peaks:
    """A terminal's peak, mm, in each season of its record. Times are in microseconds.

    seen: the start and end of each unbroken stretch of the record, in order.
    events: its columns of `icing_events`.
    zone, month: when a season starts.
    """
    first, last = (int(season_of(as_datetime(time), zone, month)[:4]) for time in seen[[0, -1]])
    names = map(season_name, range(first, last + 2))
    starts = np.array([int(season_start(name, zone, month)) * 10**6 for name in names])
    count = len(starts) - 1
    events = take(events, events["peak_mm"] > ICED_MM)
    start, end, peak_time = events["start_time"], events["end_time"], events["peak_time"]
    mm, status = events["peak_mm"], events["status"]
    season = np.clip(starts.searchsorted(peak_time, "right") - 1, 0, count - 1)
    peak_mm = np.zeros(count)
    np.maximum.at(peak_mm, season, mm)

    # A week matters as much as the ice that the terminal has had near that time of year.
    lengths = np.diff(starts)
    week = ((peak_time - starts[season]) / lengths[season] * WEEKS).astype(int) % WEEKS
    matters = _SPREAD @ np.bincount(week, mm**2, WEEKS) + 1e-9
    edges = starts[:-1, None] + lengths[:, None] * np.linspace(0, 1, WEEKS + 1)
    # No storm fits into a short gap, so only its own event can be the worse for one.
    weekly = np.diff(_seen_by(edges, seen, SHORT_GAP_HOURS)) / np.diff(edges)
    share = weekly @ matters / matters.sum()

    reason = np.where(share < LEAST_SEEN, PARTLY_SEEN, EXACT)
    lasting = end - start
    unseen = lasting - (_seen_by(end, seen) - _seen_by(start, seen))
    unseen -= HOUR_US * np.nan_to_num(events["bridged_hours"])
    cut = events["at_least"] & (np.isin(status, _NOT_WHOLE) | (unseen > LONG_GAP_SHARE * lasting))
    rival = mm >= RIVAL_SHARE * peak_mm[season]
    reason[season[cut & rival]] = OUTAGE
    reason[season[(status == "deiced") & rival]] = DEICED
    most_mm = np.where(reason == EXACT, peak_mm, np.inf)
    # With no melt, the ice that grew again would have been added to the peak, and no more.
    np.fmax.at(most_mm, season, mm + events["regrown_mm"])
    reason[(reason == EXACT) & (most_mm > peak_mm)] = DEICED
    return Peaks(first, peak_mm, most_mm, reason, share)


def _seen_by(times: np.ndarray, seen: np.ndarray, ignored_hours: float = 0.0) -> np.ndarray:
    """For how long the terminal had been seen by each time, with gaps up to `ignored_hours`."""
    lengths = np.diff(seen)
    lengths[1::2] *= lengths[1::2] <= ignored_hours * HOUR_US
    return np.interp(times, seen, np.r_[0, np.cumsum(lengths)])


def of_line(terminals: Sequence[Peaks]) -> Peaks:
    """The thickest ice at any of a line's terminals.

    It is a lower bound if it is one at its own terminal, if ice that rivals it was melted, or if
    the terminal that usually has most ice was not seen in full.
    """
    first = min(each.first_year for each in terminals)
    count = max(each.first_year + len(each.peak_mm) for each in terminals) - first
    peak_mm, share = np.zeros((2, len(terminals), count))
    reason = np.full((len(terminals), count), PARTLY_SEEN)
    most_mm = np.full(reason.shape, np.inf)
    for row, each in enumerate(terminals):
        part = row, slice(each.first_year - first, each.first_year - first + len(each.peak_mm))
        peak_mm[part], reason[part], share[part] = each.peak_mm, each.reason, each.seen_share
        most_mm[part] = each.most_mm
    # By the sum, so that a terminal of one hard winter does not void the others' decades.
    usual, top = peak_mm.sum(axis=1).argmax(), peak_mm.max(axis=0)
    own = np.where(top > 0, reason[peak_mm.argmax(axis=0), np.arange(count)], EXACT)
    melted = ((reason == DEICED) & (peak_mm >= RIVAL_SHARE * top) & (most_mm > top)).any(axis=0)
    worst = np.where(melted, DEICED, np.maximum(own, reason[usual]))
    most = np.where(worst == EXACT, top, most_mm.max(axis=0))
    return Peaks(first, top, most, np.where(most > top, worst, EXACT), share[usual])
