"""The loop over checkpoints, on a running total of whole numbers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from spanwatch.checkpoints import changed_times, joined, replay


class Total(NamedTuple):
    so_far: int = 0


def totals(values, stored=()):
    def own(start):
        return int(max(start, 0))

    def advance(start, before):
        total = before.so_far + values[own(start)]
        return own(start) + 1.0, Total(total), [total]

    def fingerprint(start, _end, before, _after):
        return f"{before.so_far} {values[own(start)]}"

    return list(replay(stored, Total(), advance, fingerprint, until=len(values)))


def redone(steps):
    return [at for at, step in enumerate(steps) if step.rows]


def test_a_correction_is_followed_only_until_the_state_is_as_stored():
    stored = [step.checkpoint for step in totals([1, 2, 3, 4, 5])]
    assert redone(totals([1, 2, 3, 4, 5, 6], stored)) == [5]
    assert redone(totals([1, 3, 3, 3, 5], stored)) == [1, 2, 3]
    assert redone(totals([1, 2, 3], stored)) == []


def test_any_series_of_updates_gives_the_states_of_one_pass():
    rng, stored = np.random.default_rng(0), []
    for _ in range(200):
        values = rng.integers(0, 2, rng.integers(1, 6)).tolist()
        steps = totals(values, stored)
        stored = [step.checkpoint for step in steps]
        assert [step.state.so_far for step in steps] == np.cumsum(values).tolist()
        assert stored == [step.checkpoint for step in totals(values)]


@dataclass
class Awkward:
    numbers: list[float]
    by_day: dict[int, Total]


def test_a_state_comes_back_to_the_last_bit():
    numbers = np.random.default_rng(0).integers(0, 2**63, 5000).view(float)
    numbers = [*numbers[np.isfinite(numbers)].tolist(), math.inf, -math.inf, math.nan]
    state = Awkward(numbers, {-86400: Total(3)})
    (step,) = replay([], Awkward([], {}), lambda *_: (math.inf, state, None), lambda *_: "")
    assert repr(step.checkpoint.load(Awkward)) == repr(state)


def test_times_change_when_they_come_go_or_differ_but_not_when_they_move():
    old, new = [{1: "a", 2: "b"}, {3: "c", 4: "d"}], [{1: "a"}, {2: "b", 3: "x", 5: "e"}]
    assert changed_times(old, new) == {3, 4, 5}


@pytest.mark.parametrize(
    ("ranges", "runs"),
    [([], []), ([(5, 6), (0, 2), (2, 3)], [(0, 3), (5, 6)]), ([(0, 9), (1, 2)], [(0, 9)])],
)
def test_ranges_that_touch_are_joined(ranges, runs):
    assert joined(ranges) == runs
