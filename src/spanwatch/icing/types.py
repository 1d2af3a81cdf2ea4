"""The icing paper's six types of event, as a scikit-learn estimator."""

from dataclasses import replace
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from spanwatch.icing import paper
from spanwatch.icing.clustering import evidence, hierarchy
from spanwatch.icing.edge import require_columns
from spanwatch.icing.frames import from_columns, from_rows
from spanwatch.icing.paper import BRANCH_NAMES, PARAMETERS, TYPE_OF_BRANCH
from spanwatch.settings.icing import IcingSettings, LayerSettings
from spanwatch.tables.icing import CLUSTERS, LAYERS, TYPE_FIT
from spanwatch.user_frames import aware_times, checked

_RESAMPLE_RESTARTS = 5
_LARGEST_PARAMETER = 1.5  # all are shares, so a greater one has been scaled
_BRANCH_OF_TYPE = {kind: branch for branch, kind in TYPE_OF_BRANCH.items()}


class IcingTypes(ClusterMixin, BaseEstimator):
    """Sort icing events into the icing paper's types, "I" to "VI".

    `X` is the frame of `find_events`, or any frame or array of the 11 parameters, which are shares
    with no unit. An event that is not accepted is left out of the fit, and its type is None. A
    `reviewed_type` overrules the prediction, and leaves the fit alone. No result depends on the
    order of the rows. A step with under 5 events a cluster takes the published centroids.

    model: "fit" is the paper's four steps of k-means, and "paper" takes their published centroids.
        "agglomerative" is Ward's method on all the steps' weighted parameters at once. Each cluster
        is named after the nearest published centroid, so two may share a type.
    layers: changes to the steps "1", "2-A", "2-B" and "3", such as
        `{"3": {"weights": {"t_max": 1, "v_d": 0.5}, "clusters": 4}}`. The weights name all of the
        step's parameters.
    clusters: how many the agglomerative tree is cut into; 6 by default.
    fit_until: a date or a time. Only events whose `end_time` is before it are fitted, so later ones
        move no type. With no zone of its own, it is in that of `end_time`.
    random_state: the seed of k-means and of the resamples.

    After `fit`, `labels_` has each row's type. `linkage_` is SciPy's linkage matrix of the
    agglomerative tree, and otherwise None.
    """

    def __init__(
        self,
        model: str = "fit",
        *,
        layers: dict[str, Any] | None = None,
        clusters: int | None = None,
        fit_until: date | str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.layers = layers
        self.clusters = clusters
        self.fit_until = fit_until
        self.random_state = random_state

    # On so few points more threads only wait, and their sums would depend on the number of cores.
    @threadpool_limits.wrap(limits=1)
    def fit(self, X: Any, y: None = None) -> Self:
        """Find the types of the events `X`, and return the estimator. `y` is ignored."""
        layers = {str(step): change for step, change in (self.layers or {}).items()}
        given = {"model": self.model, "layers": layers, "clusters": self.clusters}
        changes: dict[Any, LayerSettings] = checked(IcingSettings, given).layers
        self.layers_ = [_varied(layer, changes.get(layer.name)) for layer in paper.LAYERS]
        accepted, values = self._parameters(X, reset=True)
        if self.fit_until is not None:
            values = values[_ended_before(X, self.fit_until)[accepted]]
        self.values_ = values[np.lexsort(values.T[::-1])]
        self.splits_ = self._grow(self.values_, np.random.default_rng(self.random_state))
        self.linkage_ = self.splits_[0].tree
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each event's type, "I" to "VI", or None if it is not accepted."""
        check_is_fitted(self)
        accepted, values = self._parameters(X)
        types = np.full(len(accepted), None, object)
        found = _types(hierarchy.descend(self.splits_, values)[0])
        types[accepted] = _as_reviewed(X, accepted, found)
        return types

    def score(self, X: Any, y: None = None) -> float:
        """The mean silhouette of the types, from -1 to 1, or 0 if there is only one.

        It is taken on the 11 parameters with no weights, so that all variants can be compared.
        """
        check_is_fitted(self)
        values = self._parameters(X)[1]
        leaves = hierarchy.descend(self.splits_, values)[0]
        return float(np.nan_to_num(evidence.silhouette(values, leaves)))

    @threadpool_limits.wrap(limits=1)
    def evaluate(self, X: Any) -> dict[str, pd.DataFrame]:
        """Whether the types are real for these events, by silhouettes and 100 refits to resamples.

        Returns the tables `icing_clusters` (each accepted event's cluster, distance and stability),
        `icing_layers` (each step's centroids and silhouette) and `icing_type_fit` (the verdict).
        """
        check_is_fitted(self)
        accepted, values = self._parameters(X)
        leaves, numbers = hierarchy.descend(self.splits_, values)
        rng = np.random.default_rng(self.random_state)
        distance, far, layers = evidence.of_steps(
            self.layers_, self.splits_, self.values_, values, rng
        )
        stability = np.full(len(values), np.nan)
        if any(split.fitted for split in self.splits_):
            size = evidence.RESAMPLES, min(len(self.values_), evidence.LARGEST_RESAMPLE)
            resamples = rng.choice(self.values_, size)
            refits = (self._grow(each, rng, _RESAMPLE_RESTARTS) for each in resamples)
            stability = np.mean([hierarchy.descend(s, values)[0] == leaves for s in refits], axis=0)

        found = _types(leaves)
        types = _as_reviewed(X, accepted, found)
        branches = [_BRANCH_OF_TYPE[kind] for kind in types]
        ids = X["event_id"] if "event_id" in getattr(X, "columns", ()) else range(len(accepted))
        clusters = {
            "event_id": np.asarray(ids, str)[accepted],
            "type": types,
            "name": [BRANCH_NAMES[branch] for branch in branches],
            "layer1": [branch[0] for branch in branches],
            "layer2": [branch[:3] for branch in branches],
            "layer3": [branch if branch[3:] else None for branch in branches],
            "distance": distance,
            "far": far,
            "stability": stability,
            "model_type": found,
            "cluster": [f"{kind}.{number}" for kind, number in zip(found, numbers, strict=True)],
        }
        return {
            CLUSTERS.name: from_columns(CLUSTERS, clusters),
            LAYERS.name: from_rows(LAYERS, layers),
            TYPE_FIT.name: from_rows(TYPE_FIT, [evidence.verdict(layers, stability, far)]),
        }

    def _grow(
        self, values: np.ndarray, rng: np.random.Generator, restarts: int = hierarchy.RESTARTS
    ) -> list[hierarchy.Split]:
        if self.model == "paper":
            return [hierarchy.published(layer) for layer in self.layers_]
        if self.model == "agglomerative":
            count = self.clusters or len(TYPE_OF_BRANCH)
            return hierarchy.by_agglomeration(self.layers_, values, count)
        return hierarchy.by_layers(self.layers_, values, rng, restarts)

    def _parameters(self, X: Any, reset: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are accepted events, and the parameters of those."""
        shapes, columns = X, getattr(X, "columns", ())
        if isinstance(X, pd.DataFrame):
            require_columns(X, PARAMETERS, "events", "Pass the frame that find_events returns.")
            shapes = X[list(PARAMETERS)]
        values = validate_data(
            self,
            shapes,
            reset=reset,
            dtype=float,
            ensure_all_finite="allow-nan",
            ensure_min_samples=0 if isinstance(X, pd.DataFrame) else 1,
        )
        measured = ~np.isnan(values).all(axis=1)
        accepted = X["status"].isin(["accepted"]).to_numpy() if "status" in columns else measured
        values = values[accepted]
        assert_all_finite(values, input_name="X")
        if values.shape[1] != len(PARAMETERS):
            raise ValueError(
                f"X has {values.shape[1]} feature(s). Give the 11 parameters of each event, in the "
                f"order {', '.join(PARAMETERS)}, or the frame that find_events returns."
            )
        if (np.abs(values) > _LARGEST_PARAMETER).any():
            raise ValueError(
                "The 11 parameters are shares from 0 to 1, as are the centroids that name the "
                "types. Do not scale them: to weigh them otherwise, use `layers`."
            )
        return accepted, values


def _varied(layer: paper.Layer, change: LayerSettings | None) -> paper.Layer:
    if change and change.weights:
        layer = paper.reweighted(layer, change.weights)
    return replace(layer, clusters=change.clusters) if change and change.clusters else layer


def _ended_before(events: Any, until: date | str) -> np.ndarray:
    if not isinstance(events, pd.DataFrame):
        raise ValueError("fit_until needs the events' times. Pass the frame of find_events.")
    require_columns(events, ["end_time"], "events", "fit_until needs it.")
    ends = aware_times(events["end_time"], "end_time")
    time = pd.to_datetime(str(until), format="ISO8601", errors="coerce")
    if pd.isna(time):
        raise ValueError(f'fit_until = {until!r} is not a date. Write it like "2024-07-01".')
    if time.tz is None:
        time = time.tz_localize(ends.tz, ambiguous=True, nonexistent="shift_forward")
    return np.asarray(ends < time)


def _types(leaves: np.ndarray) -> np.ndarray:
    return np.array([TYPE_OF_BRANCH[leaf] for leaf in leaves], object)


def _as_reviewed(events: Any, accepted: np.ndarray, found: np.ndarray) -> np.ndarray:
    if "reviewed_type" not in getattr(events, "columns", ()):
        return found
    given = events["reviewed_type"][accepted]
    if unknown := set(given.dropna()) - _BRANCH_OF_TYPE.keys():
        raise ValueError(f'reviewed_type holds {unknown.pop()!r}. Use "I" to "VI", or None.')
    return np.where(given.isna(), found, given.to_numpy(object))
