"""Faults of an icing sensor: stuck values, spikes and false zeros."""

import numpy as np
from numba import njit

from spanwatch.icing.cleaning.sampling import fresh_readings, noise, runs, step_hours

FLAGS = (
    *(None, "missing", "out_of_range", "spike", "dropout", "stuck", "implausible", "excluded"),
    *("tare_step", "no_swing", "uncertain", "wind_iced", "backlog"),  # these readings still count
)
GOOD, MISSING, OUT_OF_RANGE, SPIKE, DROPOUT, STUCK, IMPLAUSIBLE, EXCLUDED = range(8)
TARE_STEP, NO_SWING, UNCERTAIN, WIND_ICED, BACKLOG = range(8, len(FLAGS))

# Heavy freezing rain builds 2 to 3 mm an hour, so one faster step is suspect. Wet snow can keep up
# a far higher rate, and a rise that goes on at it is accepted.
FAST_GROWTH_MMH = 5.0
FASTEST_GROWTH_MMH = 20.0
STUCK_HOURS = 3.0  # steady ice may well read the same for less long
LONGEST_DROPOUT_HOURS = 14 * 24.0  # ice after a longer run of zeros is taken for a new storm
HABITUAL_RUNS = 8  # a sensor with so many level runs under ice is coarse or quiet, not stuck
CHANCE = 1e-6  # a run of one value that is less likely than this was not measured


def flag_faults(hours: np.ndarray, read_mm: np.ndarray, ice_free_mm: float) -> np.ndarray:
    """An index into FLAGS for each thickness, mm: good, a spike, a dropout or stuck.

    These are the outliers of the icing paper's section 2.2, which gives no rule for them. A
    value that is held between measurements is judged once.

    ice_free_mm: values up to this may rightly stay still.
    """
    if len(hours) < 2:
        return np.zeros(len(hours), np.int8)
    fresh = fresh_readings(hours, read_mm)
    hours, read_mm = hours[fresh], read_mm[fresh]
    mm, step = np.maximum(read_mm, 0), step_hours(hours)
    jitter = max(6 * noise(mm), 1.5 * _resolution(np.diff(mm)))
    # A whole short event fits between two slow readings, so there a fault must be far larger.
    floor = max(jitter, 0.5 + step * (2 if step < 6 else 10))
    zero_floor = max(jitter, 0.2) if step <= 1 else floor / 2
    longest = int(np.clip(1 / step, 3, 30))
    flags = _excursions(hours, mm, floor, zero_floor, longest)
    live = flags == GOOD
    flags[live] = DROPOUT * _dead(hours[live], read_mm[live], ice_free_mm)
    # Spikes and false zeros go first, since they may interrupt a stuck run.
    live = flags == GOOD
    if np.count_nonzero(live) > 1:
        flags[live] = STUCK * stuck(hours[live], mm[live], ice_free_mm)
    return flags[np.cumsum(fresh) - 1]


def _resolution(changes: np.ndarray) -> float:
    """The sensor's smallest step, mm. A few like jumps may be faults, so they show at most 1 mm."""
    sizes = np.abs(changes[changes != 0])
    smallest = sizes.min(initial=np.inf)
    common = np.count_nonzero(sizes < 1.01 * smallest) >= HABITUAL_RUNS
    return smallest if common else min(smallest, 1.0)


def _dead(hours: np.ndarray, read_mm: np.ndarray, ice_free_mm: float) -> np.ndarray:
    """Find exact zeros straight after ice, from a sensor that does not normally rest at zero.

    Such a sensor has died, and the ice may still be there. Zeros that end the record are suspect
    from the first: a live sensor soon shows its noise again. A fixed negative value is as a zero.
    """
    found = np.zeros(len(read_mm), bool)
    if len(read_mm) < 2:
        return found
    same = read_mm[1:] == read_mm[:-1]
    repeated = np.append(same, False) | np.append(False, same)
    resting = (read_mm == 0) | (read_mm < -ice_free_mm) | ((read_mm < 0) & repeated)
    first, after = runs(resting)
    sudden = vanishes(read_mm, first, ice_free_mm)
    usual = (after - first)[~sudden]
    bare = np.count_nonzero(~resting & (read_mm <= ice_free_mm)) + usual.sum()
    share = usual.sum() / bare if bare >= 12 else np.nan
    rests_at_zero = share > 0.9 or (share > 0.3 and usual.mean() >= 10)
    if rests_at_zero or not sudden.any() or step_hours(hours) > 6:
        return found
    for start, end in zip(first[sudden], after[sudden], strict=True):
        long = hours[end - 1] - hours[start] >= STUCK_HOURS
        if end - start >= 12 and np.count_nonzero(usual >= end - start) >= 3:
            continue
        found[start:end] = end == len(read_mm) or (long and share ** (end - start) < CHANCE)
    return found


def vanishes(read_mm: np.ndarray, rows: np.ndarray, ice_free_mm: float) -> np.ndarray:
    """Whether the zero at each of these rows comes straight after ice that was not yet going."""
    last, before = read_mm[rows - 1], read_mm[np.maximum(rows - 2, 0)]
    return (rows > 0) & (last > ice_free_mm) & (before - last <= 0.5 * last)


def stuck(hours: np.ndarray, mm: np.ndarray, ice_free_mm: float) -> np.ndarray:
    """Whether each thickness, mm, is in a run of one value that the sensor cannot have measured.

    A coarse or quiet sensor repeats itself over steady ice. So a run is stuck only where the
    series' own jitter makes it a one-in-a-million chance, or where it lies between two
    jumps, or where it is the whole record.
    """
    found = np.zeros(len(mm), bool)
    change = np.diff(mm)
    first, last = runs(change == 0)
    long = (hours[last] - hours[first] >= STUCK_HOURS) & (last - first >= 3)
    if len(first) and first[-1] > 0 and last[-1] == len(mm) - 1 and last[-1] - first[-1] >= 2:
        # The newest readings cannot wait for hours: a leap to a fixed value is stuck at once.
        start = first[-1]
        long[-1] |= change[start - 1] > 1 + FASTEST_GROWTH_MMH * (hours[start] - hours[start - 1])
    # Only a run that is still going gets no benefit from the sensor's habit.
    habitual = np.count_nonzero(long & (mm[first] > 0)) >= HABITUAL_RUNS
    excused = habitual & (last < len(mm) - 1)
    for start, end in zip(first[long & ~excused], last[long & ~excused], strict=True):
        found[start + 1 : end + 1] = mm[start] > 0 and _froze(hours, mm, start, end)
    long &= mm[first] > ice_free_mm
    spells = list(zip(first[long], last[long], excused[long], strict=True))
    if not spells:
        return found
    turns = np.pad(change[:-1] * change[1:] < 0, 1)
    counted = mm > ice_free_mm
    if counted.sum() - (last - first + 1)[long].sum() < 50:
        counted = mm > 0
    turn_count, count = np.count_nonzero(turns & counted), np.count_nonzero(counted)
    resolution = _resolution(change)
    for start, end, usual in spells:
        # The share of other readings at which the series turns: 2/3 for noise, 0 for a ramp.
        jitter = min(turn_count / max(count - (end - start + 1), 50), 2 / 3)
        if start > 0 and _boxed(hours, mm, start, end, resolution):
            found[start : end + 1] = True
        elif end - start + 1 == len(mm):
            found[:] = len(mm) > 48
        elif not usual and jitter >= 0.2 and (1 - jitter**2) ** (end - start) < CHANCE:
            # The square allows for ice that rests midway between two of the sensor's steps.
            # A sensor that freezes holds its last true reading; one that jumps to a value has none.
            held = start > 0 and abs(change[start - 1]) < 1
            found[start + held : end + 1] = True
    return found


def _froze(hours: np.ndarray, mm: np.ndarray, start: int, end: int) -> bool:
    """Whether the readings just before a level run were too noisy for it, growing or not."""
    before = slice(max(start - 36, 0), start + 1)
    changes = np.diff(mm[before])
    if len(changes) < 8 or not changes.any() or step_hours(hours[before]) > 3:
        return False
    # Values differ by multiples of the sensor's resolution, so this is that or more.
    gaps = np.diff(np.unique(np.r_[0, np.abs(changes)].round(9)))
    resolution = max(gaps.min(initial=1.0), 1e-3)
    # Two noisy readings agree with a chance of resolution / 3.5σ. The 2 allows for a poor σ.
    repeat = max(resolution / max(2 * noise(mm[before]), resolution), np.mean(changes == 0))
    return bool(repeat ** (end - start) < CHANCE)


def _boxed(hours: np.ndarray, mm: np.ndarray, start: int, end: int, resolution: float) -> bool:
    """Whether a level run is entered and left by jumps, as ice never is."""
    step, rise = hours[start] - hours[start - 1], mm[start] - mm[start - 1]
    change = mm[end + 1] - mm[end] if end + 1 < len(mm) else np.inf
    if rise > max(impossible_rise(step), 1.5 * resolution):
        return abs(change) > 1 and (step <= 6 or end - start > 30)
    return step <= 6 and min(rise, -change) > 1.5 * max(resolution, 1)


@njit(cache=True, nogil=True)
def impossible_rise(hours: float) -> float:
    """A rise, in mm, that ice does not make in one step of so many hours."""
    return 1.0 + FAST_GROWTH_MMH * hours


@njit(cache=True, nogil=True)
def _excursions(
    hours: np.ndarray, mm: np.ndarray, floor: float, zero_floor: float, longest: int
) -> np.ndarray:
    """Flag readings that leave the curve by a jump and come back by another.

    Shedding is one jump, and ice returns slowly, so it is never flagged.
    """
    count = len(mm)
    flags = np.zeros(count, np.int8)
    good, here = 0, 1
    if count > 2 and mm[0] - max(mm[1], mm[2]) > 2 * floor + 3 * _pace(mm, 1, 5):
        # Nothing before the first reading can confirm it.
        flags[0], good, here = SPIKE, 1, 2
    while here < count:
        end = here
        zero = mm[here] <= 0 and mm[good] > 0
        if zero:
            end = _false_zeros(hours, mm, good, here, zero_floor)
        if end == here and abs(mm[here] - mm[good]) > floor:
            end = _spike(hours, mm, good, here, floor, longest)
        if end == here:
            good = here
            here += 1
        else:
            flags[here:end] = DROPOUT if zero else SPIKE
            here = end
    return flags


@njit(cache=True, nogil=True)
def _false_zeros(hours: np.ndarray, mm: np.ndarray, good: int, here: int, floor: float) -> int:
    """The end of the run of zeros at `here` if the ice is still there after it; else `here`."""
    end = here
    while end < len(mm) and mm[end] <= 0:
        end += 1
    if end == len(mm) or hours[end] - hours[here] > LONGEST_DROPOUT_HOURS:
        return here
    brief = end - here == 1 or hours[end] - hours[here] <= 1
    least = floor if brief else max(floor, impossible_rise(hours[end] - hours[end - 1]))
    vanished = mm[good] > least + 3 * _pace(mm, good - 4, good)
    # After a long run, one reading of ice may be a spike on a bare line.
    back = mm[end] if brief else mm[end : end + 2].min()
    returned = back > least + 3 * _pace(mm, end, end + 4)
    return end if vanished and returned else here


@njit(cache=True, nogil=True)
def _spike(
    hours: np.ndarray, mm: np.ndarray, good: int, here: int, floor: float, longest: int
) -> int:
    """The end of the spike at `here`; `here` if there is none."""
    sign = 1.0 if mm[here] > mm[good] else -1.0
    nearest = sign * mm[here]
    for end in range(here + 1, here + longest + 1):
        if end == len(mm):
            # The record stops before the reading is confirmed. Only an impossible one is flagged.
            rise = nearest - mm[good] - 3 * _pace(mm, good - 4, good)
            limit = max(floor, impossible_rise(hours[here] - hours[good]))
            growing = _climbs(hours, mm, good) or _climbs(hours, mm, good - 1)
            return end if sign > 0 and rise > limit and not growing else here
        height = nearest - max(sign * mm[good], sign * mm[end])
        if height > floor:
            pace = max(_pace(mm, good - 4, good), _pace(mm, end, end + 4))
            # Thick ice is noisier than a bare line.
            if height > floor + 3 * pace + 0.03 * mm[good]:
                return end
        nearest = min(nearest, sign * mm[end])
    return here


@njit(cache=True, nogil=True)
def _climbs(hours: np.ndarray, mm: np.ndarray, row: int) -> bool:
    """Whether the two steps from this row are like rises, at a rate that ice can keep up."""
    if row < 0 or row + 2 >= len(mm):
        return False
    first, second = mm[row + 1] - mm[row], mm[row + 2] - mm[row + 1]
    fastest = 1.0 + FASTEST_GROWTH_MMH * (hours[row + 1] - hours[row])
    return max(first, second) < min(fastest, 3 * min(first, second))


@njit(cache=True, nogil=True)
def _pace(mm: np.ndarray, first: int, last: int) -> float:
    """The second smallest step between these readings: a neighbouring spike makes two large."""
    smallest = second = np.inf
    for index in range(max(first, 0), min(last, len(mm) - 1)):
        size = abs(mm[index + 1] - mm[index])
        second = min(second, max(smallest, size))
        smallest = min(smallest, size)
    return second if second < np.inf else 0.0
