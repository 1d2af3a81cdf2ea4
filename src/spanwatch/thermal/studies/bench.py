"""What the studies share: one station's boxes, its folds, and the rows that are scored."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.outcome import Mapper
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal import folds, metrics
from spanwatch.thermal.folds import Fold
from spanwatch.thermal.readings.faults import MEASURED
from spanwatch.thermal.regressors import BlackBox, SmallForest, boxes

# The studies fit some 200 forests, so these are smaller than the ones that are kept.
FOREST = SmallForest(trees=25, rows_per_tree=2000)
SCORED_ROWS = 4000

Scores = list[dict[str, Any]]  # rows of a study's table


class Bench:
    """Every study but the learning curve is scored on `rows`, so that their figures compare.

    shuffled: as many shuffled folds as it takes to have enough rows to score.
    blocked: the `blocks`, with their test rows thinned to those.
    baseline: IEEE 738's row of a study, if the station has one.
    """

    def __init__(
        self, span: pd.DataFrame, site: StationSettings, blocks: list[Fold], mapper: Mapper
    ) -> None:
        self.span, self.site, self.blocks, self.mapper = span, site, blocks, mapper
        every = folds.shuffled(span)
        self.shuffled = every[: ceil(SCORED_ROWS / len(every[0].test))]
        self.rows = np.sort(np.concatenate([fold.test for fold in self.shuffled]))
        thinned = [fold._replace(test=np.intersect1d(fold.test, self.rows)) for fold in blocks]
        self.blocked = [fold for fold in thinned if len(fold.test)]
        self.baseline = (
            [self.score("ieee738", span["ieee738_c"])] if folds.has_baseline(span) else []
        )

    def score(self, model: str, estimate_c: Any) -> dict[str, Any]:
        error_c = (estimate_c - self.span[MEASURED]).to_numpy(float)
        return {"model": model, **metrics.score(error_c[self.rows])}

    def boxes(self, regressor: Any = FOREST) -> list[BlackBox]:
        return boxes(self.span, self.site, regressor)

    def trial(self, box: BlackBox, splits: Sequence[Fold]) -> dict[str, Any]:
        return self.score(box.name, box.out_of_fold(self.span, splits, self.mapper))
