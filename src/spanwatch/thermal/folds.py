"""Which rows may be learned from, and their division into folds.

Inputs and fold edges depend on when a temperature was logged, never on what it was.
A `span` is one station's thermal_readings with its thermal_baseline, in order of time.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from spanwatch.arrays import column
from spanwatch.clocks.zones import HOUR_S
from spanwatch.language import tr
from spanwatch.thermal.frames import in_time_order
from spanwatch.thermal.readings.alignment import previous_row, seconds, usual_step
from spanwatch.thermal.readings.conductor_faults import reach_s
from spanwatch.thermal.readings.faults import INPUTS, MEASURED, STUCK, Rows, run_starts

FOLDS = 10  # as in the thermal paper, section 3.2
MIN_ROWS = 100  # ten to test in each fold
MIN_TRAINING_ROWS = 50  # that a fold must keep once its margins are purged
MIN_COVERAGE = 0.5  # an input that is there less often would cost most of the rows


class Fold(NamedTuple):
    """Sorted row positions. `test` is empty if every measurement in the fold is faulty."""

    number: int
    train: np.ndarray
    test: np.ndarray
    edges: tuple[int, int] = (0, 0)


class BlockedFolds(BaseCrossValidator):
    """Consecutive blocks of time, each tested by a model that was trained well clear of it.

    Neighbouring minutes are near copies, so shuffled folds flatter a model. `X` is indexed by time,
    in any order. Each row is tested once, and the blocks hold equal numbers of complete rows.

    n_splits: the number of blocks.
    purge_hours: the time on each side of a block that is not trained on. By default it is 6 hours,
        or 14 rows if that is longer: as far as one measurement can bear on another's flag.
    """

    def __init__(self, n_splits: int = FOLDS, *, purge_hours: float | None = None) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 2:
            raise ValueError(f"n_splits must be a whole number of 2 or more, not {n_splits!r}.")
        if purge_hours is not None and not purge_hours >= 0:
            raise ValueError(f"purge_hours must be 0 or more, not {purge_hours!r}.")
        self.n_splits, self.purge_hours = n_splits, purge_hours

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions in `X` of each fold's training rows and test rows."""
        span, order = in_time_order(X, np.zeros(len(X)) if y is None else y)
        complete = np.flatnonzero(_candidates(span) if inputs(span) else span[MEASURED].notna())
        if len(complete) < self.n_splits:
            raise ValueError(f"{len(complete)} complete rows cannot make {self.n_splits} folds.")
        starts = [first for first, _ in self._edges(complete)]
        clock, margin_s = seconds(span["time"]), self.purge_s(span)
        for test in np.split(np.arange(len(span)), starts[1:]):
            train = _clear_of(clock, test[0], test[-1], margin_s)
            if not train.any():
                raise ValueError(
                    f"No row is left to train on once {margin_s / HOUR_S:g} hours are purged on "
                    "each side of a fold. Give a longer record, or fewer purge_hours."
                )
            yield order[train], order[test]

    def of(self, span: pd.DataFrame, table: pd.DataFrame | None = None) -> list[Fold]:
        """The folds of a span, with only its `learnable` rows; none if there are too few.

        `table` has its rows of thermal_folds, whose first and last times are then taken.
        """
        rows = np.flatnonzero(_candidates(span))
        if len(rows) < max(MIN_ROWS, self.n_splits) or (table is not None and table.empty):
            return []
        edges = self._edges(rows)
        if table is not None:
            times = table.sort_values("fold")[["start_time", "end_time"]]
            edges = [span["time"].searchsorted([*ends]) for ends in times.itertuples(index=False)]
        clock, sound, margin_s = seconds(span["time"]), learnable(span), self.purge_s(span)
        folds = []
        for number, (first, last) in enumerate(edges, start=1):
            train = np.flatnonzero(sound & _clear_of(clock, first, last, margin_s))
            test = first + np.flatnonzero(sound[first : last + 1])
            folds.append(Fold(number, train, test, (first, last)))
        return folds if min(len(fold.train) for fold in folds) >= MIN_TRAINING_ROWS else []

    def purge_s(self, span: pd.DataFrame) -> float:
        """The margin on each side of a fold, s."""
        if self.purge_hours is not None:
            return self.purge_hours * HOUR_S
        return reach_s(usual_step(seconds(span.loc[span[MEASURED].notna(), "time"])))

    def _edges(self, rows: np.ndarray) -> list[tuple[int, int]]:
        return [(block[0], block[-1]) for block in np.array_split(rows, self.n_splits)]


def inputs(span: pd.DataFrame) -> list[str]:
    """Those of the paper's five inputs that vary, and are sound beside half the measurements."""
    rows, measured = Rows.of(span), span[MEASURED].notna().to_numpy()
    least = max(MIN_COVERAGE * measured.sum(), 1)
    sound = {name: rows[name][measured & _sound(rows, name)] for name in INPUTS}
    return [name for name, values in sound.items() if len(values) >= least and np.ptp(values) > 0]


def has_baseline(span: pd.DataFrame) -> bool:
    """Whether IEEE 738 has an estimate beside half the measurements."""
    covered = ~np.isnan(column(span, "ieee738_c"))[span[MEASURED].notna()]
    return bool(len(covered) and covered.mean() >= MIN_COVERAGE)


def learnable(span: pd.DataFrame) -> np.ndarray:
    """Rows with a sound measurement and sound inputs. No other row is trained on or scored."""
    return _candidates(span) & ~Rows.of(span).flagged(MEASURED)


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


def by_row(span: pd.DataFrame, folds: Iterable[Fold], results: Iterable[Any]) -> np.ndarray:
    """Each fold's result in its test rows, and NaN in the others and where a result is None."""
    values = np.full(len(span), np.nan)
    for fold, result in zip(folds, results, strict=True):
        values[fold.test] = result
    return values


def extent(span: pd.DataFrame, sound: np.ndarray) -> dict[str, object]:
    """What a saved model says of the rows that it was trained on, which `sound` marks."""
    first, last = (rows := span["time"][sound]).iloc[[0, -1]]
    return {"trained_from": first.isoformat(), "trained_to": last.isoformat(), "rows": len(rows)}


def why_none(span: pd.DataFrame) -> str:
    """Why a span has no blocked folds, in a sentence."""
    measured = int(span[MEASURED].notna().sum())
    if not measured:
        return tr("No conductor temperature is logged, so no model is trained or tested.")
    if measured >= MIN_ROWS and not inputs(span):
        return tr(
            "No current, air temperature, wind or sun that varies is logged beside the conductor "
            "temperature, so no model is tested. Check that the logs cover the same period."
        )
    return tr(
        "Too few rows for {folds} folds: {valid:,} of {measured:,} measured temperatures are valid "
        "and have valid inputs, and the folds need {needed} that are spread over {hours:.0f} hours "
        "or more.",
        folds=FOLDS,
        valid=learnable(span).sum(),
        measured=measured,
        needed=MIN_ROWS,
        hours=3 * BlockedFolds().purge_s(span) / HOUR_S,
    )


def left_out(span: pd.DataFrame) -> str | None:
    """A sentence on the measurements that train nothing, when they are more than a few."""
    measured, sound = int(span[MEASURED].notna().sum()), int(learnable(span).sum())
    if sound >= 0.95 * measured:
        return None
    return tr(
        "{unsound:,} of {measured:,} measured temperatures are left out of training and scoring, "
        "because they or their inputs are missing or flagged in thermal_readings.",
        unsound=measured - sound,
        measured=measured,
    )


def _clear_of(clock: np.ndarray, first: int, last: int, margin_s: float) -> np.ndarray:
    return (clock < clock[first] - margin_s) | (clock > clock[last] + margin_s)


def _candidates(span: pd.DataFrame) -> np.ndarray:
    names, rows = inputs(span), Rows.of(span)
    if not names:
        return np.zeros(len(span), bool)
    sound = np.logical_and.reduce([_sound(rows, name) for name in names])
    complete = sound & sound[previous_row(rows.time)] & ~np.isnan(rows[MEASURED])
    return complete & ~np.isnan(rows["ieee738_c"]) if has_baseline(span) else complete


def _sound(rows: Rows, name: str) -> np.ndarray:
    """A stuck sensor is flagged only once that is known. Training also drops what led up to it."""
    start = run_starts(rows[name])
    stuck = np.isin(start, start[rows.flagged(name, STUCK)])
    return np.isfinite(rows.sound(name)) & ~stuck
