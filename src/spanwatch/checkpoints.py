"""Checkpoints in a site's record, by which an update redoes only what new readings can affect.

Times are seconds since 1970. Days are those of UTC, so no setting or clock change moves them.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter

from spanwatch.clocks.zones import DAY_S

State = TypeVar("State")
Rows = TypeVar("Rows")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Checkpoint(NamedTuple):
    """What is stored of the rows from `start` until just before `end`."""

    start: float
    end: float
    fingerprint: str  # of everything that those rows were made from
    state: str  # JSON: what the rest of the record, and later assets, need to know of them

    def load(self, kind: type[State]) -> State:
        return _adapter(kind).validate_json(self.state)


class Replayed(NamedTuple, Generic[State, Rows]):
    """A checkpoint with its state, and with its rows if they had to be made again."""

    checkpoint: Checkpoint
    state: State
    rows: Rows | None


def replay(
    stored: Sequence[Checkpoint],
    state: State,
    advance: Callable[[float, State], tuple[float, State, Rows]],
    fingerprint: Callable[[float, float, State, State], str],
    until: float = math.inf,
) -> Iterator[Replayed[State, Rows]]:
    """Walk a record from the beginning of time, each step starting where the last one ended.

    A stored checkpoint is reused if its fingerprint is still the same. So as long as that covers
    all that `advance` reads, an update gives exactly the rows of one pass.

    stored: the checkpoints of the last walk by the same code, or none.
    state: the state before any reading: a NamedTuple or a dataclass with typed fields.
    advance: from a start and the state there, gives an end, the state there, and the rows between.
    fingerprint: from a start, an end and the state at each, hashes the readings, the settings and
        the part of the first state that `advance` read. The second can say how far ahead it read.
    until: the walk stops at the first checkpoint that reaches this time.
    """
    kind, start = type(state), -math.inf
    by_start = {checkpoint.start: checkpoint for checkpoint in stored}
    while start < until:
        old = by_start.get(start)
        if old and old.fingerprint == fingerprint(start, old.end, state, after := old.load(kind)):
            yield Replayed(old, after, None)
            start, state = old.end, after
        else:
            end, after, rows = advance(start, state)
            text = json.dumps(_adapter(kind).dump_python(after))
            new = Checkpoint(start, end, fingerprint(start, end, state, after), text)
            yield Replayed(new, after, rows)
            start, state = end, after


def changed_times(old: Iterable[Mapping[Any, str]], new: Iterable[Mapping[Any, str]]) -> set[Any]:
    """The times whose rows came, went or differ, given each checkpoint's hashes by time."""
    before = {item for hashes in old for item in hashes.items()}
    after = {item for hashes in new for item in hashes.items()}
    return {time for time, _ in before ^ after}


def joined(ranges: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The start and end of each run of time ranges that touch or overlap."""
    runs: list[tuple[float, float]] = []
    for start, end in sorted(ranges):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return runs


def last_midnight(time: float) -> float:
    """The last midnight UTC at or before a time."""
    return time // DAY_S * DAY_S
