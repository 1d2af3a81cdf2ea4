"""Blocks of time to hold out, across all terminals at once, with their storms purged.

A block's models are trained without its events, and without any event at another terminal that
overlaps them, up to 10 days beyond the block. They may be trained on later storms, and the types
that they learn come from clustering all the training terminals' events.
"""

from typing import NamedTuple

import numpy as np

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.cases import LAGS
from spanwatch.forecast.weather import HORIZON
from spanwatch.icing.frames import HOUR_US

_STORM_REACH = 10 * 24 * HOUR_US


class Fold(NamedTuple):
    """Positions in the archive's cases."""

    number: int
    train: np.ndarray
    test: np.ndarray


def storm_folds(archive: Archive, count: int) -> list[Fold]:
    """Split time into up to `count` blocks with about as much ice in each."""
    issued = archive.cases.issued
    block = np.searchsorted(_edges(archive, count), issued, side="right")
    tests = [np.flatnonzero(block == number) for number in np.unique(block)]
    return [
        Fold(number, _unseen(archive, issued[test].min(), issued[test].max()), test)
        for number, test in enumerate(tests, start=1)
    ]


def _edges(archive: Archive, count: int) -> np.ndarray:
    """Near each equal share of the iced hours, the time at which the fewest events are cut."""
    iced = np.sort(archive.cases.issued[archive.iced])
    if not len(iced):
        return iced
    starts, ends = np.sort(archive.events["start"]), np.sort(archive.events["end"])
    cut = np.searchsorted(starts, iced + HORIZON * HOUR_US) - np.searchsorted(ends, iced)
    position = np.arange(len(iced)) / len(iced) * count
    edges = []
    for share in range(1, count):
        distance = np.abs(position - share)
        edges.append(iced[np.argmin(np.where(distance < 0.4, cut + distance, np.inf))])
    return np.unique(edges)


def _unseen(archive: Archive, first: int, last: int) -> np.ndarray:
    """The cases that see nothing of a block's storms, in their inputs or in their outcomes.

    A storm lasts as long as any event that the block's forecasts touch, and every event at any
    terminal that overlaps it is part of it. An event of months does not make months one storm:
    it is purged whole at its own terminal, and for ten days beyond the block at the others.
    """
    events, issued = archive.events, archive.cases.issued
    last += HORIZON * HOUR_US
    touched = (events["start"] <= last) & (events["end"] >= first)
    first = max(events["start"][touched].min(initial=first), first - _STORM_REACH)
    last = min(events["end"][touched].max(initial=last), last + _STORM_REACH)
    storm = (events["start"] <= last) & (events["end"] >= first)
    begins, ends = (np.full(len(archive.terminals), edge) for edge in (first, last))
    np.minimum.at(begins, events["terminal"][storm], events["start"][storm])
    np.maximum.at(ends, events["terminal"][storm], events["end"][storm])
    before = issued + HORIZON * HOUR_US < begins[archive.terminal]
    after = issued - LAGS.max() * HOUR_US > ends[archive.terminal]
    return np.flatnonzero(before | after)
