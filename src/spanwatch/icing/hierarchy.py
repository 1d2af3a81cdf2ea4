"""The three layers of weighted k-means."""

from dataclasses import dataclass

import numpy as np

from spanwatch.icing import kmeans
from spanwatch.icing.paper import BRANCH_NAMES, LAYERS, PARAMETERS, ROOT, Layer

BRANCHES = (ROOT, *BRANCH_NAMES)
RESTARTS = 50
EVENTS_PER_CLUSTER = 5  # with fewer, a step uses the published centroids


@dataclass(frozen=True)
class Split:
    """One step's centres, weighted, and the branch that each is named after."""

    layer: Layer
    centres: np.ndarray
    branches: np.ndarray  # indices into BRANCHES
    fitted: bool

    def route(self, parameters: np.ndarray, branch: np.ndarray) -> None:
        """Move the events that are at this step's parent one branch down."""
        rows = np.flatnonzero(branch == BRANCHES.index(self.layer.parent))
        labels, _ = kmeans.nearest(weighted(self.layer, parameters[rows]), self.centres)
        branch[rows] = self.branches[labels]


def weighted(layer: Layer, parameters: np.ndarray) -> np.ndarray:
    columns = [PARAMETERS.index(name) for name in layer.parameters]
    return np.ascontiguousarray(parameters[:, columns] * layer.weights)


def published(layer: Layer) -> np.ndarray:
    return np.array(list(layer.centroids.values())) * layer.weights


def grow(
    parameters: np.ndarray, rng: np.random.Generator | None, restarts: int = RESTARTS
) -> list[Split]:
    """Fit each step to the events that reach it. Without `rng`, use the published centroids.

    k-means always finds k groups, so each is named after the nearest published centroid: two may
    share a name, and a type that is absent stays absent.
    """
    branch = np.zeros(len(parameters), np.int64)
    splits = []
    for layer in LAYERS:
        points = weighted(layer, parameters[branch == BRANCHES.index(layer.parent)])
        centres = published(layer)
        names = np.array([BRANCHES.index(name) for name in layer.centroids])
        if rng is not None and len(points) >= EVENTS_PER_CLUSTER * len(centres):
            centres = kmeans.fit(points, len(centres), restarts, rng)
            split = Split(layer, centres, names[kmeans.nearest(centres, published(layer))[0]], True)
        else:
            split = Split(layer, centres, names, False)
        split.route(parameters, branch)
        splits.append(split)
    return splits


def descend(splits: list[Split], parameters: np.ndarray) -> np.ndarray:
    """Each event's branch after each of the three layers, as indices into BRANCHES."""
    branch = np.zeros(len(parameters), np.int64)
    path = np.empty((3, len(parameters)), np.int64)
    for split in splits:
        split.route(parameters, branch)
        path[split.layer.depth - 1] = branch
    return path
