"""Which rows may be learned from, and their division into ten folds.

Inputs and fold edges depend on when a temperature was logged, never on what it was.
A `span` is one station's thermal_readings with its thermal_baseline, in order of time.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.clocks.zones import HOUR_S
from spanwatch.thermal.readings.alignment import previous_row, seconds, usual_step
from spanwatch.thermal.readings.conductor_faults import reach_s
from spanwatch.thermal.readings.faults import INPUTS, MEASURED, STUCK, flagged, run_starts

FOLDS = 10  # as in the thermal paper, section 3.2
MIN_ROWS = 100  # ten to test in each fold
MIN_TRAINING_ROWS = 50  # that a fold must keep once its margins are purged
MIN_COVERAGE = 0.5  # an input that is there less often would cost most of the rows


@dataclass(frozen=True, eq=False)
class Fold:
    """Sorted row positions. `test` is empty if every measurement in the fold is faulty."""

    number: int
    train: np.ndarray
    test: np.ndarray
    edges: tuple[int, int] = (0, 0)


def inputs(span: pd.DataFrame) -> list[str]:
    """Those of the paper's five inputs that vary, and are sound beside half the measurements."""
    measured = span[MEASURED].notna().to_numpy()
    chosen = []
    for name in INPUTS:
        if name in span:
            values = span[name].to_numpy(float)[measured & _sound(span, name)]
            if len(values) >= max(MIN_COVERAGE * measured.sum(), 1) and np.ptp(values) > 0:
                chosen.append(name)
    return chosen


def has_baseline(span: pd.DataFrame) -> bool:
    """Whether IEEE 738 has an estimate beside half the measurements."""
    if "ieee738_c" not in span:
        return False
    covered = span.loc[span[MEASURED].notna(), "ieee738_c"].notna()
    return bool(len(covered) and covered.mean() >= MIN_COVERAGE)


def learnable(span: pd.DataFrame) -> np.ndarray:
    """Rows with a sound measurement and sound inputs. No other row is trained on or scored."""
    return _candidates(span) & ~flagged(span, MEASURED)


def purge_s(span: pd.DataFrame) -> float:
    """The margin, s, on each side of a blocked fold that its models do not train on."""
    return reach_s(usual_step(seconds(span.loc[span[MEASURED].notna(), "time"])))


def blocked(span: pd.DataFrame) -> list[Fold]:
    """Ten consecutive blocks with equal numbers of measurements; none if there are too few."""
    candidates = np.flatnonzero(_candidates(span))
    if len(candidates) < MIN_ROWS:
        return []
    edges = [(block[0], block[-1]) for block in np.array_split(candidates, FOLDS)]
    folds = between(span, edges, purge_s(span))
    return folds if min(len(fold.train) for fold in folds) >= MIN_TRAINING_ROWS else []


def between(span: pd.DataFrame, edges: Iterable[tuple[int, int]], margin_s: float) -> list[Fold]:
    """The blocked folds with these first and last rows, purged by `margin_s` on each side."""
    clock, rows = seconds(span["time"]), np.flatnonzero(learnable(span))
    folds = []
    for number, (first, last) in enumerate(edges, start=1):
        apart = (clock[rows] < clock[first] - margin_s) | (clock[rows] > clock[last] + margin_s)
        inside = (rows >= first) & (rows <= last)
        folds.append(Fold(number, rows[apart], rows[inside], (first, last)))
    return folds


def shuffled(span: pd.DataFrame) -> list[Fold]:
    """Ten folds of rows drawn at random. Neighbouring rows are near copies, so these leak."""
    rows = np.flatnonzero(learnable(span))
    if len(rows) < MIN_TRAINING_ROWS:
        return []
    drawn = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    tests = [rows[drawn == k] for k in range(FOLDS)]
    return [
        Fold(k + 1, rows[drawn != k], test, (test[0], test[-1])) for k, test in enumerate(tests)
    ]


def extent(span: pd.DataFrame, rows: np.ndarray) -> dict[str, object]:
    """What a saved model says of the rows, by position, that it was trained on."""
    first, last = span["time"].iloc[rows[[0, -1]]]
    return {"trained_from": first.isoformat(), "trained_to": last.isoformat(), "rows": len(rows)}


def why_none(span: pd.DataFrame) -> str:
    """Why `blocked` gave no folds, in a sentence."""
    measured = int(span[MEASURED].notna().sum())
    if not measured:
        return "No conductor temperature is logged, so no model is trained or tested."
    if measured >= MIN_ROWS and not inputs(span):
        return (
            "No current, air temperature, wind or sun that varies is logged beside the conductor "
            "temperature, so no model is tested. Check that the logs cover the same period."
        )
    return (
        f"Too few rows for {FOLDS} folds: {learnable(span).sum():,} of {measured:,} measured "
        f"temperatures are valid and have valid inputs, and the folds need {MIN_ROWS} that are "
        f"spread over {3 * purge_s(span) / HOUR_S:.0f} hours or more."
    )


def left_out(span: pd.DataFrame) -> str | None:
    """A sentence on the measurements that train nothing, when they are more than a few."""
    measured, sound = int(span[MEASURED].notna().sum()), int(learnable(span).sum())
    if sound >= 0.95 * measured:
        return None
    return (
        f"{measured - sound:,} of {measured:,} measured temperatures are left out of training and "
        "scoring, because they or their inputs are missing or flagged in thermal_readings."
    )


def _candidates(span: pd.DataFrame) -> np.ndarray:
    names = inputs(span)
    if not names:
        return np.zeros(len(span), bool)
    sound = np.logical_and.reduce([_sound(span, name) for name in names])
    rows = sound & sound[previous_row(seconds(span["time"]))] & span[MEASURED].notna().to_numpy()
    return rows & span["ieee738_c"].notna().to_numpy() if has_baseline(span) else rows


def _sound(span: pd.DataFrame, name: str) -> np.ndarray:
    """A stuck sensor is flagged only once that is known. Training also drops what led up to it."""
    values = span[name].to_numpy(float)
    start = run_starts(values)
    stuck = np.isin(start, start[flagged(span, name, STUCK)])
    return np.isfinite(values) & ~flagged(span, name) & ~stuck
