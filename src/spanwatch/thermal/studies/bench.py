"""What the studies share: one station's forests, its folds, and the rows that are scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil

import numpy as np
import pandas as pd

from spanwatch.outcome import Mapper
from spanwatch.thermal import folds, forests, metrics
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.forests import ForestProblem
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.training import out_of_fold

# The studies fit some 200 forests, so these are smaller than the ones that are kept.
TREES = 25
ROWS_PER_TREE = 2000
SCORED_ROWS = 4000

small_forest = partial(forests.held_out, trees=TREES, rows_per_tree=ROWS_PER_TREE)


@dataclass(eq=False)
class Bench:
    """Every study but the learning curve is scored on `rows`, so that their figures compare."""

    span: pd.DataFrame
    problems: list[ForestProblem]
    blocks: list[Fold]
    mapper: Mapper

    @cached_property
    def shuffled(self) -> list[Fold]:
        """As many shuffled folds as it takes to have enough rows to score."""
        every = folds.shuffled(self.span)
        return every[: ceil(SCORED_ROWS / len(every[0].test))]

    @cached_property
    def rows(self) -> np.ndarray:
        return np.sort(np.concatenate([fold.test for fold in self.shuffled]))

    @cached_property
    def blocked(self) -> list[Fold]:
        """The blocked folds, with their test rows thinned to `rows`."""
        thinned = [replace(fold, test=np.intersect1d(fold.test, self.rows)) for fold in self.blocks]
        return [fold for fold in thinned if len(fold.test)]

    @cached_property
    def baseline(self) -> list[dict[str, object]]:
        """IEEE 738's row of a study, if the station has one."""
        if not folds.has_baseline(self.span):
            return []
        return [{"model": "ieee738", **self.score(self.span["ieee738_c"].to_numpy(float))}]

    def score(self, estimate_c: np.ndarray) -> dict[str, float]:
        return metrics.score((estimate_c - self.span[MEASURED].to_numpy(float))[self.rows])

    def trial(
        self,
        learner: Callable[[tuple[ForestProblem, Fold]], np.ndarray],
        problems: Sequence[ForestProblem],
        splits: Sequence[Fold],
    ) -> list[dict[str, object]]:
        """A row of scores for each problem."""
        estimates = out_of_fold(learner, problems, splits, self.mapper)
        return [{"model": model, **self.score(values)} for model, values in estimates.items()]
