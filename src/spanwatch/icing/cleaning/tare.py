"""The ice-free load of a span, which drifts with the load cell and steps when it is replaced.

`track` follows it from past readings alone, and `revise` corrects that with hindsight. Loads here
are in mm: multiples of what the first millimetre of ice weighs.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit

from spanwatch.icing.cleaning.faults import FASTEST_GROWTH_MMH, impossible_rise
from spanwatch.icing.cleaning.sampling import noise, standstill, trailing_median

STEADY_MM = 0.25  # how far a steady load wanders, beside its noise
JITTER_READINGS = 97  # that noise is taken from so many, once there are ten
USUAL_DRIFT_MM = 2.0  # a load further above the tare is ice until a thaw says otherwise
DRIFT_MM_H = 0.1 / 24  # in frost, a faster rise is ice
DRIFT_BURST_MM = 0.5  # how much of that allowance can build up unused
STEP_MM = 1.5  # a smaller jump may be a little ice that came or fell, and is never a new cell
THAW_C = 2.0  # as a mean of 12 hours, and with a margin, since ice lasts in air just above 0 °C
# A thermometer alone takes no ice away. So in a thaw the tare rises only as far as a cell can have
# drifted, unless the load rose unseen or has outlasted a thaw that no ice would.
FASTEST_DRIFT_MM_H = 0.25 / 24
MOST_DRIFT_MM = 5.0
SURE_THAW_C = 4.0  # still a thaw if the thermometer reads a few degrees high
LONG_THAW_HOURS = 10 * 24.0
LARGEST_QUIET_STEP_MM = 7.0  # a larger jump that ice could have made is not put down to the cell
LONGEST_DIP_HOURS = 14 * 24.0  # a cell that reads low for longer has a new zero


@dataclass(frozen=True)
class Track:
    """One value for each reading. Loads are in mm."""

    tare: np.ndarray
    bare: np.ndarray  # the load has settled at the tare
    thawed: np.ndarray  # and no ice could have lasted in that air
    unseen: np.ndarray  # how much of the load came during an outage, and may be ice or tare
    sunk: np.ndarray  # under ice, the load has dropped to well below a tare that a thaw confirmed


def track(hours: np.ndarray, load: np.ndarray, air_c: np.ndarray, seen_bare: np.ndarray) -> Track:
    """Follow the tare from past readings. It falls with the smoothed load, and rises on evidence.

    load: at each of `hours`, in mm, with no faulty reading.
    air_c: the air's temperature, °C; NaN where it is unknown.
    seen_bare: where the operator saw no ice, so that the load is the tare.
    """
    clock = pd.to_timedelta(np.rint((hours - hours[0]) * 3.6e9).astype(np.int64), unit="us")
    median = pd.Series(trailing_median(load, 5), clock)
    level = median.rolling("1h").mean()
    jitter = np.zeros(len(load))
    jitter[9:] = trailing_median(np.abs(np.diff(load, 2)), JITTER_READINGS)[7:] / 1.65
    tolerance = STEADY_MM + 2 * jitter

    # A window counts only once it is full, and full of at least a few readings.
    gap = np.diff(hours, prepend=-np.inf)
    resumed = gap > np.maximum(6, 3.5 * np.roll(gap, 1))
    resumed[0] = True
    unbroken = hours - np.maximum.accumulate(np.where(resumed, hours, -np.inf))
    half_day, day = level.rolling("12h", min_periods=4), level.rolling("24h")
    steady = (half_day.max() - half_day.min() < tolerance) & (unbroken >= 12)
    # Daily means are blind to a cell's daily swing with temperature.
    means = day.mean().rolling("49h", min_periods=3)
    lasting = (means.max() - means.min() < 0.8 * STEADY_MM + jitter / 2) & (unbroken >= 72)
    held, coarse = standstill(hours, air_c)
    air = pd.Series(air_c, clock).rolling("12h").mean().mask((held >= 3) & ~coarse)
    returned = np.where(resumed, load - median.shift(fill_value=load[0]), 0)

    floor = np.where(lasting, day.min(), np.where(steady, half_day.min(), np.nan))
    columns = (hours, load, median, level, tolerance, floor, lasting, air, returned, seen_bare)
    tare, stepped, unseen, sunk = _follow(np.array(columns, float))
    bare = np.isfinite(floor) & (floor - tare < STEADY_MM / 2)
    bare &= (np.abs(median - tare) < tolerance / 2).to_numpy()
    return Track(
        tare, bare | stepped | seen_bare, (bare & (air.to_numpy() > 0)) | seen_bare, unseen, sunk
    )


@njit(cache=True, nogil=True)
def _follow(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    hours, load, median, level = columns[0], columns[1], columns[2], columns[3]
    tolerance, floor, lasting, air_c = columns[4], columns[5], columns[6], columns[7]
    returned, seen_bare = columns[8], columns[9]
    tares, unseens = np.empty(len(hours)), np.zeros(len(hours))
    stepped, sunken = np.zeros(len(hours), np.bool_), np.zeros(len(hours), np.bool_)
    tare = old_tare = level[0]
    ceiling = tare + USUAL_DRIFT_MM  # the highest tare that drift can explain
    allowance = step = drop = wait = held_since = dropped_at = unseen = thaw_hours = 0.0
    stepped_at = -np.inf
    impossible = confirmed = sunk = False
    for row in range(len(hours)):
        now = hours[row]
        passed = now - hours[max(row - 1, 0)]
        if returned[row] > STEP_MM + tolerance[row]:
            unseen += returned[row]
        if row >= 5:
            allowance = min(allowance + DRIFT_MM_H * passed, DRIFT_BURST_MM)
            jump = median[row] - median[row - 1]
            gap = hours[row - 2] - hours[row - 3]  # the median passes a jump two readings late
            if abs(jump + step) < 0.25 * step:
                step = 0.0  # what came has gone again, and any load that is left is ice
            if jump < -STEP_MM - tolerance[row] and median[row] < tare - STEP_MM:
                drop, old_tare, dropped_at = -jump, tare, now
                sunk |= (
                    confirmed and min(median[row - 1] - tare, tare - median[row]) > USUAL_DRIFT_MM
                )
            elif abs(jump - drop) < 0.25 * drop and now - dropped_at < LONGEST_DIP_HOURS:
                # The cell read low for a while and is back: the ice that it carries is still ice.
                tare, drop, stepped_at, sunk = old_tare, 0.0, now, False
                ceiling = max(ceiling, tare + USUAL_DRIFT_MM)
            elif jump > STEP_MM + tolerance[row] and gap <= 6:
                if sunk and median[row] > old_tare:
                    tare, drop, stepped_at, sunk = old_tare, 0.0, now, False
                elif median[row - 1] - median[row - 2] > jump / 3:
                    step = 0.0  # one jump after another is fast growth
                elif jump < LARGEST_QUIET_STEP_MM or jump > 1 + FASTEST_GROWTH_MMH * gap:
                    impossible = jump > impossible_rise(gap)
                    step, wait, held_since = jump, (max(1.0, 3 * gap) if impossible else 24.0), now
                elif abs(median[row - 1] - tare) < STEP_MM:
                    unseen += jump

        # A jump is a new cell once the load has stayed just that far above the tare.
        if step > 0:
            rest = median[row] - tare - step
            if abs(rest) > 2 * tolerance[row] + 0.05 * step:
                step = step if impossible and rest > 0 else 0.0
                wait, held_since = 12.0, now
            elif now - held_since >= wait:
                tare, step, stepped[row] = level[row], 0.0, True
                ceiling = tare + USUAL_DRIFT_MM

        rise, thaw = floor[row] - tare, air_c[row] > THAW_C
        if rise < STEADY_MM / 2:
            ceiling, thaw_hours = min(ceiling, tare + USUAL_DRIFT_MM), 0.0
            confirmed |= thaw
            sunk &= not thaw
        elif thaw and rise > 0:
            thaw_hours += min(passed, 6.0)
        if ceiling < tare + MOST_DRIFT_MM:
            ceiling += FASTEST_DRIFT_MM_H * min(passed, 6.0)
        if rise > 0:
            drift = floor[row] <= ceiling
            shift = air_c[row] > SURE_THAW_C and unseen > 0 and floor[row] <= ceiling + unseen
            if drift and (thaw or (rise < USUAL_DRIFT_MM and (air_c[row] > 0 or lasting[row] > 0))):
                tare += rise
            elif shift or thaw_hours >= LONG_THAW_HOURS:
                tare += rise
                ceiling = tare + USUAL_DRIFT_MM
            elif rise < USUAL_DRIFT_MM:
                tare += min(rise, allowance)
                allowance -= min(rise, allowance)
        if seen_bare[row]:
            # The median lags a jump by two readings.
            tare = median[row] if abs(median[row] - load[row]) < tolerance[row] else load[row]
            ceiling, step, drop, unseen, sunk = tare + USUAL_DRIFT_MM, 0.0, 0.0, 0.0, False
        if seen_bare[max(row - 2, 0) : row + 1].any():
            stepped_at = now
        elif row < 5:
            tare = median[row]
            ceiling = tare + USUAL_DRIFT_MM
        elif now - stepped_at > 1:
            tare = min(tare, level[row])
        unseen = min(unseen, max(load[row], median[row]) - tare)
        unseen = unseen if unseen > STEP_MM / 2 else 0.0
        sunk &= now - dropped_at < LONGEST_DIP_HOURS
        tares[row], unseens[row], sunken[row] = tare, unseen, sunk
    return tares, stepped, unseens, sunken


def revise(
    hours: np.ndarray, load: np.ndarray, air_c: np.ndarray, past: Track
) -> tuple[np.ndarray, list[int]]:
    """The tare with hindsight, mm, and the rows at which it steps. `past` is from `track`.

    Between two bare spells it changes at a jump in the load of the same size, or else evenly.
    """
    anchors = np.unique(np.r_[0, np.flatnonzero(past.bare), len(load) - 1])
    tare = np.interp(hours, hours[anchors], past.tare[anchors])
    changes = np.diff(past.tare[anchors])
    least = max(2 * STEADY_MM, 6 * noise(load))
    steps = []
    for index in np.flatnonzero(np.abs(changes) > least):
        first, last = anchors[index : index + 2]
        # The smoothed load may still look steady a few readings after the jump.
        start = max(first - 8, 0)
        row = _jump_like(load[start : last + 1], changes[index])
        outages = np.diff(past.unseen[start : last + 1])
        if (
            row is None
            and 0 < changes[index] < outages.max() + USUAL_DRIFT_MM
            and outages.max() > 0
        ):
            # The load may have come back with ice on it, and so by more than the tare changed.
            row = int(outages.argmax()) + 1
        if row is None:
            continue
        row += start
        # Ice often sheds a little at a time, so a small drop under ice says nothing of the cell.
        if not (
            -USUAL_DRIFT_MM < changes[index] < 0
            and load[row - 1] - past.tare[first] > USUAL_DRIFT_MM
        ):
            tare[min(first, row) : row] = past.tare[first]
            tare[row : last + 1] = past.tare[last]
            steps.append(row)
    return _allow_for_iced_start(hours, load, air_c, tare, steps, past)


def _jump_like(load: np.ndarray, change: float) -> int | None:
    """The row that follows a lone jump of about this size."""
    jumps = np.diff(load)
    sizes = np.pad(np.abs(jumps), 1)
    lone = np.maximum(sizes[:-2], sizes[2:]) < 0.5 * np.abs(jumps)
    misfit = np.where(lone, np.abs(jumps - change), np.inf)
    return int(misfit.argmin()) + 1 if misfit.min() < 0.35 * abs(change) else None


def _allow_for_iced_start(
    hours: np.ndarray,
    load: np.ndarray,
    air_c: np.ndarray,
    tare: np.ndarray,
    steps: list[int],
    past: Track,
) -> tuple[np.ndarray, list[int]]:
    """Lower the first tare if it later falls faster than a cell drifts: it was ice."""
    # A thaw confirms a tare, and so does an event that sheds back to it.
    after_ice = np.maximum.accumulate(load - tare) > USUAL_DRIFT_MM
    returned = past.bare & after_ice & (np.abs(tare - tare[0]) < USUAL_DRIFT_MM / 2)
    confirmed = np.flatnonzero(past.thawed | returned)
    end = int(confirmed[0]) + 1 if len(confirmed) else len(load)
    for row in steps:
        # Ice that falls off as a frost ends is shedding. Any other lone jump is the cell.
        frost_ends = air_c[row] > -1 and (air_c[:row] < -1).mean() > 0.5
        if row < end and not (tare[row] < tare[row - 1] and frost_ends):
            end = row
    fall = tare[:5].max() - tare[:end] - DRIFT_MM_H * (hours[:end] - hours[0])
    if fall.max() <= USUAL_DRIFT_MM:
        return tare, steps
    bare = int(fall.argmax())
    bare += int(past.bare[bare:end].argmax())
    tare[:bare] = tare[bare]
    return tare, [row for row in steps if row > bare]
