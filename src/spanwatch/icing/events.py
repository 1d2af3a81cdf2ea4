"""Cutting a cleaned series into events, and judging which of them can be clustered.

An event is the icing paper's "icing process" (section 2.1). `hours` and `mm` are the times and
thicknesses of the usable readings, and `broken` says whether a break follows each but the last.
"""

from dataclasses import dataclass

import numpy as np

from spanwatch.icing.cleaning.sampling import runs, step_hours
from spanwatch.icing.cleaning.zero import Zero
from spanwatch.language import tr
from spanwatch.settings.icing import SHORT_GAP_HOURS, IcingSettings
from spanwatch.settings.periods import Logged

# A sensor with coarse steps reads zero for longer than `bridge_hours`: until slow growth has made
# half a step.
SLOW_GROWTH_MMH = 0.1
# A break is bridged if it could hide little. It is short, and a small share of its event. That
# share times the change across it, over the peak, is smaller still. And growth at the rate before
# it would not have passed the peak by much.
SHORT_GAP_SHARE, HIDDEN_AREA, HIDDEN_PEAK = 0.15, 0.05, 0.2
FEWEST_STEPS = 3.5  # of the sensor's resolution, up to the peak: fewer show no shape
# Ice on both sides of a longer break is two events.
LONGEST_GAP_HOURS = 7 * 24.0
# A tare is known to about this much, so a day or more of such a load does not join two storms.
TARE_UNCERTAINTY_MM = 1.0
LULL_HOURS = 24.0
# Cleaning cuts by the default, so that a study's `bridge_hours` mends no reading otherwise.
_DEFAULT = IcingSettings()


@dataclass(frozen=True)
class Cut:
    """An event's first and last reading, and what of it went unseen."""

    first: int
    last: int
    start_seen: bool
    end_seen: bool
    gap_hours: float
    reviews: tuple[Logged, ...] = ()  # the rows of the operator's log that split or joined it


def is_listed(mm: np.ndarray, icing: IcingSettings) -> bool:
    """Whether a spell of these thicknesses is an event, and not an error in the zero."""
    return bool(mm.max() > min(TARE_UNCERTAINTY_MM, icing.min_peak_mm))


def part_storms(hours: np.ndarray, mm: np.ndarray, broken: np.ndarray, zero: Zero) -> np.ndarray:
    """A load's thickness, mm, less the lulls that would join storms into one event.

    A lull is a long, unbroken spell in which the load is within the tare's uncertainty.
    """
    mm, events = mm.copy(), cut(hours, mm, broken, zero)
    for start, end in zip(*runs(mm <= TARE_UNCERTAINTY_MM + zero.band_mm), strict=True):
        if hours[end - 1] - hours[start] < LULL_HOURS or broken[start : end - 1].any():
            continue
        if any(event.first < start and end <= event.last for event in events):
            # Each storm keeps its own tail, down to the level of the lull near it.
            lull, since = mm[start:end], hours[start:end] - hours[start]
            early = lull[since <= LULL_HOURS / 4].min()
            late = lull[since >= since[-1] - LULL_HOURS / 4].min()
            first = np.flatnonzero(lull <= early + zero.band_mm / 2)[0]
            last = np.flatnonzero(lull <= late + zero.band_mm / 2)[-1]
            lull[first : last + 1] = 0
    return mm


def bridge(hours: np.ndarray, mm: np.ndarray, broken: np.ndarray, zero: Zero) -> np.ndarray:
    """Which of the breaks could hide so little of their event that it counts as whole."""
    gaps, bridged = np.diff(hours), np.zeros(len(broken), bool)
    short = broken & (gaps <= SHORT_GAP_HOURS)
    for event in cut(hours, mm, broken & ~short, zero) if short.any() else ():
        rows = event.first + np.flatnonzero(short[event.first : event.last])
        peak_mm = mm[event.first : event.last + 1].max()
        share = gaps[rows] / (hours[event.last] - hours[event.first])
        area = share * np.abs(mm[rows + 1] - mm[rows]) / peak_mm
        growth = mm[rows] - np.interp(hours[rows] - gaps[rows], hours, mm)
        higher = (mm[rows] + growth) / peak_mm - 1
        bridged[rows] = (share <= SHORT_GAP_SHARE) & (area <= HIDDEN_AREA) & (higher <= HIDDEN_PEAK)
    return bridged


def cut(
    hours: np.ndarray,
    mm: np.ndarray,
    broken: np.ndarray,
    zero: Zero,
    bridge_hours: float = _DEFAULT.bridge_hours,
) -> list[Cut]:
    """Cut out each part above the zero band, with the nearest zero on each side."""
    count = len(mm)
    step = step_hours(hours) if count > 1 else 0.0
    iced = mm > zero.band_mm
    wet = mm > zero.floor_mm
    if step <= 0.5 and count >= 7:
        iced &= np.convolve(iced, np.ones(5), "same") >= 3
        # One low reading in thin, noisy ice is not yet the event's edge.
        means = np.convolve(mm, np.ones(7) / 7)
        wet |= np.minimum(means[:-6], means[6:]) > zero.floor_mm
    gaps = np.diff(hours)
    # Noise across a break must not tie an event to it.
    joined = ~broken | (iced[:-1] & iced[1:] & (gaps <= LONGEST_GAP_HOURS))
    starts = np.flatnonzero(wet & ~np.append(False, wet[:-1] & joined))
    ends = np.flatnonzero(wet & ~np.append(wet[1:] & joined, False))
    iced_so_far = np.append(0, np.cumsum(iced))
    real = iced_so_far[ends + 1] > iced_so_far[starts]
    starts, ends = starts[real], ends[real]
    unseen_hours = min(mm[mm > 0].min(initial=np.inf) / 2 / SLOW_GROWTH_MMH, bridge_hours)
    bare_hours = hours[starts[1:]] - hours[ends[:-1]] - step
    bridged = (bare_hours <= bridge_hours + unseen_hours) & (starts[1:] > ends[:-1] + 1)
    joins = np.flatnonzero(bridged)
    starts, ends = np.delete(starts, joins + 1), np.delete(ends, joins)

    cuts = []
    for start, end in zip(starts, ends, strict=True):
        before = start > 0 and not broken[start - 1]
        after = end < count - 1 and not broken[end]
        first, last = int(start - before), int(end + after)
        inside = gaps[first:last][broken[first:last]]
        start_seen, end_seen = before or mm[start] <= zero.band_mm, after or mm[end] <= zero.band_mm
        cuts.append(Cut(first, last, start_seen, end_seen, float(inside.max(initial=0))))
    return cuts


@dataclass(frozen=True)
class Measured:
    """What an event is judged by."""

    hours: float
    peak_mm: float
    sure_mm: float  # the most ice that is not wind, in air that ice could be in
    resolution_mm: float
    current: bool  # the record ends with it
    over: bool  # it passes max_thickness_mm


def judge(event: Cut, seen: Measured, icing: IcingSettings) -> tuple[str, str | None]:
    """An event's status, and the reason if it is not accepted (section 3.1)."""
    hours, peak_mm = seen.hours, seen.peak_mm
    if not event.end_seen and seen.current:
        return "in_progress", tr("The record ends with ice still on the line.")
    if not event.end_seen:
        return "end_unseen", tr("The readings stop or fail while the line is iced.")
    if not event.start_seen:
        return "start_unseen", tr("The line was already iced when the readings began or resumed.")
    if event.gap_hours:
        return "gap", tr("It has no usable reading for {hours:.1f} h.", hours=event.gap_hours)
    if seen.over:
        return "over_limit", tr("It passes max_thickness_mm = {mm:g}.", mm=icing.max_thickness_mm)
    if hours <= icing.min_hours:
        return "too_short", tr(
            "It lasts {hours:.1f} h, and only events longer than "
            "min_hours = {least:g} are classified.",
            hours=hours,
            least=icing.min_hours,
        )
    if peak_mm <= icing.min_peak_mm:
        return "too_thin", tr(
            "It peaks at {mm:.2f} mm, and only events thicker than "
            "min_peak_mm = {least:g} are classified.",
            mm=peak_mm,
            least=icing.min_peak_mm,
        )
    if seen.sure_mm <= icing.min_peak_mm / 2:
        return "doubtful", tr(
            "It may not be ice: the wind accounts for it, or the air was warm and dry."
        )
    if peak_mm < FEWEST_STEPS * seen.resolution_mm:
        return "too_coarse", tr(
            "Its readings move in steps of {step:.2g} mm, which is too coarse to "
            "show the shape of {mm:.1f} mm of ice.",
            step=seen.resolution_mm,
            mm=peak_mm,
        )
    return "accepted", None
