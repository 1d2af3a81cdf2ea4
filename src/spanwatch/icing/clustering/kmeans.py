"""The paper's k-means, by scikit-learn."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning


def fit(points: np.ndarray, clusters: int, restarts: int, rng: np.random.Generator) -> np.ndarray:
    """The centres with the lowest sum of squared errors (section 2.4, equation 7).

    points: a row of weighted parameters for each event. The result has one for each cluster.
    restarts: how often it starts afresh from k-means++.
    """
    model = KMeans(clusters, n_init=restarts, tol=0, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        # A resample may hold fewer distinct events than clusters. Two centres then share a name.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(points).cluster_centers_


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance to it."""
    squares = cdist(points, centres, "sqeuclidean")
    return squares.argmin(axis=1), squares.min(axis=1)
