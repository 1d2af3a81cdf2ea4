"""Where a terminal's zero lies, and how far its noise reaches."""

from dataclasses import dataclass

import numpy as np

from spanwatch.icing.cleaning.sampling import noise, runs, step_hours, windows

MAX_OFFSET_MM = 2.0  # the paper's thinnest event: anything thicker is never taken for an offset
BRIEF_ZEROS_HOURS = 2.0  # false zeros this brief go unflagged on an offset of about 0.5 mm
NARROWEST_BAND_MM = 0.2  # two steps of a sensor that reports tenths of a millimetre
OFFSET_ERROR_SHARE = 0.1
TARE_ERROR_MM = 0.03  # even a noiseless load has a tare that is only estimated


@dataclass(frozen=True)
class Zero:
    offset_mm: np.ndarray
    band_mm: float  # above this there is ice
    floor_mm: float  # at or below this there is none


def find_zero(hours: np.ndarray, mm: np.ndarray, weighed: bool) -> Zero:
    """The offset and the noise, mm, from the days on which the readings are low and level.

    mm: the thickness at each of `hours`, with no faulty reading.
    weighed: whether it comes from a load.
    """
    white = noise(mm[mm <= MAX_OFFSET_MM + 5 * noise(mm)])
    offset, spread, reach = np.zeros(len(mm)), white, 0.0
    step = step_hours(hours)
    level = mm if weighed else _past_brief_zeros(hours, mm)
    # A short record may have no whole quiet day.
    for block_hours in (24, 2) if len(mm) > 1 else ():
        quiet = _quiet_blocks(hours, mm, level, max(block_hours, 4 * step), white)
        if quiet is not None:
            times, means, spreads, highest = quiet
            # An opening follows drift and lasting steps, but not a few days of thin ice.
            lowest = windows(np.pad(means, 10, mode="reflect"), 10).min(axis=0)
            offset = np.interp(hours, times, windows(lowest, 10).max(axis=0)[10:-10])
            spread, reach = float(np.median(spreads)), float(np.median(highest - means))
            break
    # Noise that wanders slowly, or is cut off at zero, reaches further than its spread suggests.
    band = max(NARROWEST_BAND_MM, 5 * white, 3 * spread, min(2 * reach, MAX_OFFSET_MM / 2))
    # A coarse sensor may rest on one step with no spread, a little above its mean.
    error = TARE_ERROR_MM if weighed else max(OFFSET_ERROR_SHARE * offset.max(initial=0), 1e-9)
    return Zero(offset, band, max(spread, error))


def _quiet_blocks(
    hours: np.ndarray, mm: np.ndarray, level: np.ndarray, block_hours: float, white: float
) -> tuple[np.ndarray, ...] | None:
    """The time, mean, spread and maximum of each block that is thin and like a neighbour."""
    block = ((hours - hours[0]) // block_hours).astype(np.int64)
    first = np.flatnonzero(np.diff(block, prepend=-1))
    counts = np.diff(first, append=len(mm))
    times, means, squares = (np.add.reduceat(x, first) / counts for x in (hours, mm, mm**2))
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    alike = np.abs(np.diff(means)) < 0.002 * block_hours**0.9 + 2 * white / np.sqrt(counts[1:])
    quiet = (np.r_[alike, False] | np.r_[False, alike]) & (counts >= 3)
    quiet &= (means <= MAX_OFFSET_MM) & (spreads <= MAX_OFFSET_MM / 4 + white)
    # Level ice is not an offset if the readings around it are plainly lower.
    lowest = np.minimum.reduceat(np.maximum(level, np.r_[level[1:], level[-1]]), first)
    around = windows(lowest, 20)
    nearby = np.maximum(around[:21].min(axis=0), around[20:].min(axis=0))
    quiet &= means - nearby <= NARROWEST_BAND_MM + 4 * np.maximum(spreads, white)
    highest = np.maximum.reduceat(mm, first)
    return (times[quiet], means[quiet], spreads[quiet], highest[quiet]) if quiet.any() else None


def _past_brief_zeros(hours: np.ndarray, mm: np.ndarray) -> np.ndarray:
    """The readings, with each brief run of exact zeros raised to the lower of its neighbours."""
    first, after = runs(mm == 0)
    before, following = np.maximum(first - 1, 0), np.minimum(after, len(mm) - 1)
    brief = hours[following] - hours[first] <= BRIEF_ZEROS_HOURS
    raised = mm.copy()
    raised[mm == 0] = np.repeat(np.minimum(mm[before], mm[following]) * brief, after - first)
    return raised
