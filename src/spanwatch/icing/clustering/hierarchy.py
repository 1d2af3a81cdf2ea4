"""The three layers of weighted k-means (the icing paper, sections 3.2 to 3.4)."""

from dataclasses import dataclass

import numpy as np

from spanwatch.icing.clustering import kmeans
from spanwatch.icing.paper import BRANCH_NAMES, LAYERS, PARAMETERS, ROOT, Layer

BRANCHES = (ROOT, *BRANCH_NAMES)
RESTARTS = 50  # k-means finds a local optimum, so the paper keeps the best of many starts
EVENTS_PER_CLUSTER = 5  # with fewer, a step uses the published centroids

Points = dict[str, np.ndarray]  # every event's weighted parameters, by the name of the step


@dataclass(frozen=True)
class Split:
    """One step's centres, weighted, and the branch that each is named after."""

    layer: Layer
    centres: np.ndarray
    branches: np.ndarray  # indices into BRANCHES
    fitted: bool

    def route(self, points: Points, branch: np.ndarray) -> np.ndarray:
        """Move the events that are at this step's parent one branch down."""
        labels, _ = kmeans.nearest(points[self.layer.name], self.centres)
        return np.where(branch == BRANCHES.index(self.layer.parent), self.branches[labels], branch)


def weigh(parameters: np.ndarray) -> Points:
    """Each step's parameters times its weights (equations 8, 10, 11 and 14).

    parameters: a row for each event, in the order of PARAMETERS.
    """

    def weighted(layer: Layer) -> np.ndarray:
        columns = [PARAMETERS.index(name) for name in layer.parameters]
        return np.ascontiguousarray(parameters[:, columns] * layer.weights)

    return {layer.name: weighted(layer) for layer in LAYERS}


def published(layer: Layer) -> np.ndarray:
    """A step's published centroids (equations 9, 12, 13 and 15), weighted as `weigh` does."""
    return np.array(list(layer.centroids.values())) * layer.weights


def grow(points: Points, rng: np.random.Generator | None, restarts: int = RESTARTS) -> list[Split]:
    """Fit each step to the events that reach it. Without `rng`, use the published centroids.

    k-means always finds k groups, so each is named after the nearest published centroid: two may
    share a name, and a type that is absent stays absent.
    """
    branch = _at_root(points)
    splits = []
    for layer in LAYERS:
        own = points[layer.name][branch == BRANCHES.index(layer.parent)]
        centres = published(layer)
        names = np.array([BRANCHES.index(name) for name in layer.centroids])
        if rng is not None and len(own) >= EVENTS_PER_CLUSTER * len(centres):
            centres = kmeans.fit(own, len(centres), restarts, rng)
            split = Split(layer, centres, names[kmeans.nearest(centres, published(layer))[0]], True)
        else:
            split = Split(layer, centres, names, False)
        branch = split.route(points, branch)
        splits.append(split)
    return splits


def descend(splits: list[Split], points: Points) -> np.ndarray:
    """Each event's branch after each of the three layers, as indices into BRANCHES."""
    branch = _at_root(points)
    path = np.empty((3, len(branch)), np.int64)
    for split in splits:
        branch = split.route(points, branch)
        path[split.layer.depth - 1] = branch
    return path


def _at_root(points: Points) -> np.ndarray:
    return np.zeros(len(points[LAYERS[0].name]), np.int64)
