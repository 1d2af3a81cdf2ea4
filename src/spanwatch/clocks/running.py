"""Tell from when its readings arrived that a site's clock runs ahead, or behind."""

import math
from typing import NamedTuple, Self

import numpy as np

from spanwatch.clocks.zones import HOUR_S, WIDEST_ZONE_GAP_S

DRIFT_S = 600  # by which an honest clock may be ahead of this machine's
FAR_STEPS = 6  # a gap of more steps than this is no mere hiccup
_RUNNING_ROWS = 6  # fewer rows in the future are slips, and not a clock that runs


class Deliveries(NamedTuple):
    """Each time that readings arrived, and the newest of them. Both are seconds since 1970."""

    arrived: np.ndarray
    newest: np.ndarray

    @classmethod
    def of(cls, stamps: np.ndarray, arrived: np.ndarray) -> Self:
        order = np.argsort(arrived, kind="stable")
        starts = np.flatnonzero(np.diff(arrived[order], prepend=-np.inf))
        return cls(arrived[order][starts], np.maximum.reduceat(stamps[order], starts))


class Ahead(NamedTuple):
    by_s: float
    since: float  # its first time that is ahead
    trusted_until: float  # what it stamped later is old, though it may pass for the present


def running_ahead(times: np.ndarray, deliveries: Deliveries, drift_s: float) -> Ahead | None:
    """How the clock that gave these sorted times runs ahead, if it did at the last delivery."""
    leads = deliveries.newest - deliveries.arrived
    # New rows that are not the newest come from a clock that is right, or has been put right.
    if leads[-1] <= drift_s or deliveries.newest[-1] < times[-1]:
        return None
    begun = np.flatnonzero(np.append(True, leads <= drift_s))[-1]
    # Readings take a while to arrive, so the clock is at least as far ahead as any of them was.
    lead = leads[begun:][leads[begun:] <= leads[-1] + 3 * HOUR_S].max()
    by_s = math.ceil((lead - DRIFT_S) / HOUR_S) * HOUR_S if lead > HOUR_S / 2 else math.ceil(lead)
    gaps = np.diff(times)
    step = np.median(gaps[-20:]) if len(gaps) else 0
    jumps = np.flatnonzero((gaps >= leads[-1] - DRIFT_S) & (gaps > 2 * step))
    start = jumps[-1] + 1 if len(jumps) else 0
    if len(times) - start < _RUNNING_ROWS:
        return None
    if start:
        by_s = min(by_s, gaps[start - 1] - step)
    # Rows that lie beyond a gap and would not fit into it are misdated, and no clock ran on.
    beyond = times[start + 1 :] > deliveries.arrived[-1] + drift_s
    if np.any(gaps[start:][beyond] > max(HOUR_S, FAR_STEPS * step)):
        return None
    trusted_until = max(deliveries.arrived[begun] - leads[begun], times[start])
    return Ahead(float(by_s), float(times[start]), float(trusted_until))


def lag(deliveries: Deliveries) -> float:
    """By how many seconds a clock is behind, in whole hours; or 0.

    It looks like silence, until new readings arrive just as late as the ones before.
    """
    newest = np.maximum.accumulate(deliveries.newest)
    advances = np.flatnonzero(np.diff(newest, prepend=-np.inf))[-2:]
    lags = (deliveries.arrived - newest)[advances]
    if len(lags) == 2 and np.ptp(lags) < HOUR_S / 2 and 0.9 * HOUR_S < lags[1] < WIDEST_ZONE_GAP_S:
        return (lags[1] + DRIFT_S) // HOUR_S * HOUR_S
    return 0
