"""Ensembles of regression trees as plain arrays, which predict without scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numba import njit

from spanwatch.errors import Refused
from spanwatch.scratch import place_numba_cache

LEAF = -1
_ARRAYS = {"roots": "i8", "feature": "i2", "number": "f8", "right": "i4", "missing_left": "?"}
_SCALARS = {"width": int, "offset": float, "scale": float, "single_precision": bool}

place_numba_cache()


@njit(cache=True, nogil=True)
def _sum_of_leaves(
    rows: np.ndarray, roots: np.ndarray, nodes: tuple[np.ndarray, ...]
) -> np.ndarray:
    feature, number, right, missing_left = nodes
    total = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while feature[node] != LEAF:
                value = rows[row, feature[node]]
                left = value <= number[node] or (value != value and missing_left[node])
                node += 1 if left else right[node]
            total[row] += number[node]
    return total


@dataclass(frozen=True, eq=False)
class Trees:
    """Nodes in depth-first order, so a left child follows its parent.

    `number` is a split's threshold or a leaf's value, and `right` the distance to the right
    child. The prediction is `offset + scale * sum of leaves`.
    """

    roots: np.ndarray
    feature: np.ndarray
    number: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    width: int
    offset: float
    scale: float
    single_precision: bool

    @classmethod
    def from_forest(cls, forest: Any) -> Self:
        """From a fitted `RandomForestRegressor`, which compares its inputs as float32."""
        trees = [
            {
                "is_leaf": tree.children_left == -1,
                "feature_idx": tree.feature,
                "num_threshold": tree.threshold,
                "value": tree.value[:, 0, 0],
                "left": tree.children_left,
                "right": tree.children_right,
                "missing_go_to_left": tree.missing_go_to_left,
            }
            for tree in (estimator.tree_ for estimator in forest.estimators_)
        ]
        return cls(*_joined(trees), int(forest.n_features_in_), 0.0, 1 / len(trees), True)

    @classmethod
    def from_boosting(cls, model: Any) -> Self:
        """From a fitted `HistGradientBoostingRegressor` on numeric inputs."""
        if model.loss in ("poisson", "gamma") or model.is_categorical_ is not None:
            raise ValueError("losses with a log link and categorical inputs are not supported")
        trees = [predictor.nodes for (predictor,) in model._predictors]
        offset = float(model._baseline_prediction.item())
        return cls(*_joined(trees), int(model.n_features_in_), offset, 1.0, False)

    def predict(self, X: Any) -> np.ndarray:
        rows = np.asarray(X, dtype=np.float32 if self.single_precision else np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise ValueError(f"expected rows of {self.width} inputs, not shape {rows.shape}")
        nodes = self.feature, self.number, self.right, self.missing_left
        total = _sum_of_leaves(np.require(rows, np.float64, ["C", "W"]), self.roots, nodes)
        return self.offset + self.scale * total

    def to_arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        return {prefix + part.name: np.asarray(getattr(self, part.name)) for part in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Self:
        """Rebuild saved trees. The compiled walk checks no bounds, so they are checked here."""
        try:
            parts: dict[str, Any] = {n: kind(arrays[prefix + n]) for n, kind in _SCALARS.items()}
            parts |= {name: arrays[prefix + name].astype(kind) for name, kind in _ARRAYS.items()}
        except (KeyError, TypeError, ValueError) as error:
            raise Refused(f"the model's trees are incomplete ({error})") from error
        if not (trees := cls(**parts))._sound():
            raise Refused("the model's trees are damaged")
        return trees

    def _sound(self) -> bool:
        count = self.feature.size
        per_node = (self.feature, self.number, self.right, self.missing_left)
        if self.roots.ndim != 1 or any(part.shape != (count,) for part in per_node):
            return False
        splits = np.flatnonzero(self.feature != LEAF)
        return bool(
            np.all((self.roots >= 0) & (self.roots < count))
            and np.all((self.feature >= LEAF) & (self.feature < self.width))
            and np.all((self.right[splits] > 1) & (splits + self.right[splits] < count))
        )


def _joined(
    trees: Sequence[Any],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of `Trees`, from each tree's nodes with the fields that boosting gives them."""
    nodes = []
    for tree in trees:
        leaf, position = tree["is_leaf"].astype(bool), np.arange(len(tree["is_leaf"]))
        if np.any(tree["left"][~leaf] != position[~leaf] + 1):
            raise ValueError("only trees stored depth first are supported; drop max_leaf_nodes")
        feature = np.where(leaf, LEAF, tree["feature_idx"].astype(np.int16))
        number = np.where(leaf, tree["value"], tree["num_threshold"])
        right = np.where(leaf, 0, tree["right"] - position).astype(np.int32)
        nodes.append((feature, number, right, tree["missing_go_to_left"].astype(bool) & ~leaf))
    roots = np.cumsum([0, *(len(tree["is_leaf"]) for tree in trees[:-1])], dtype=np.int64)
    feature, number, right, missing_left = map(np.concatenate, zip(*nodes, strict=True))
    return roots, feature, number, right, missing_left
