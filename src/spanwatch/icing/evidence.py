"""Whether the six types are real for an archive: silhouette, stability and a verdict."""

from dataclasses import dataclass

import numpy as np

from spanwatch.icing import kmeans
from spanwatch.icing.hierarchy import Points, descend, grow

RESAMPLES = 100
LARGEST_RESAMPLE = 1000
SILHOUETTE_SAMPLE = 600
FEWEST_EVENTS = 20
# Under a silhouette of 0.5 a structure is commonly called weak.
WEAK_SILHOUETTE = 0.5
CHANCE_MARGIN = 0.05
LEAST_STABILITY = 0.85
MOST_FAR = 0.1


@dataclass(frozen=True)
class Separation:
    layer: str
    silhouette: float
    chance: float

    @property
    def weak(self) -> bool:
        return self.silhouette < max(WEAK_SILHOUETTE, self.chance + CHANCE_MARGIN)


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, over an even sample of a large archive; NaN for one group."""
    groups, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(groups) < 2:
        return np.nan
    sample = np.arange(0, len(points), -(-len(points) // SILHOUETTE_SAMPLE))
    lengths = (points**2).sum(axis=1)
    members = np.eye(len(groups))[labels]
    totals = np.concatenate(
        [
            np.sqrt(np.maximum(lengths[rows, None] + lengths - 2 * points[rows] @ points.T, 0))
            @ members
            for rows in np.array_split(sample, min(len(sample), 20))
        ]
    )
    own = np.arange(len(sample)), labels[sample]
    fellows = sizes[labels[sample]] - 1
    within = totals[own] / np.maximum(fellows, 1)
    totals[own] = np.inf
    between = (totals / sizes).min(axis=1)
    return float(np.mean((fellows > 0) * (between - within) / np.maximum(between, within)))


def chance_silhouette(points: np.ndarray, clusters: int, rng: np.random.Generator) -> float:
    """What k-means scores on points with the same covariance and no groups.

    Cutting an even spread in two scores over 0.6, so a silhouette says little without this.
    """
    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(np.cov(points.T)), 0))
    even = rng.uniform(-1, 1, (SILHOUETTE_SAMPLE, len(spreads))) * spreads
    return silhouette(even, kmeans.nearest(even, kmeans.fit(even, clusters, 3, rng))[0])


def stability(points: Points, leaves: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of refits on bootstrap resamples that give each event the same type."""
    kept = np.zeros(len(leaves))
    for _ in range(RESAMPLES):
        rows = rng.integers(len(leaves), size=min(len(leaves), LARGEST_RESAMPLE))
        resample = {step: weighted[rows] for step, weighted in points.items()}
        kept += descend(grow(resample, rng, restarts=5), points)[-1] == leaves
    return kept / RESAMPLES


def verdict(
    events: int, separations: list[Separation], mean_stability: float, far_share: float
) -> tuple[str, str]:
    if events < FEWEST_EVENTS:
        return "too_few", (
            f"Too few events to tell whether the six types fit: {events} accepted, "
            f"and it takes {FEWEST_EVENTS}."
        )
    doubts = [
        f"step {each.layer} does not find distinct groups (silhouette {each.silhouette:.2f}, "
        f"where evenly spread events score {each.chance:.2f})"
        for each in separations
        if each.weak
    ]
    kept = f"events keep their type in {100 * mean_stability:.0f} % of resamples"
    far = f"{100 * far_share:.0f} % of events lie far from every centroid"
    if mean_stability < LEAST_STABILITY:
        doubts.append(kept)
    if far_share > MOST_FAR:
        doubts.append(far)
    if doubts:
        return "poor", (
            f"The six types fit this archive badly: {'; '.join(doubts)}. "
            "Read them as labels on a continuum, not as distinct kinds of event."
        )
    grounds = [far]
    if np.isfinite(mean_stability):
        grounds.insert(0, kept)
    if separations:
        grounds.insert(0, f"the lowest silhouette is {min(s.silhouette for s in separations):.2f}")
    return "good", f"The types that occur fit this archive well: {'; '.join(grounds)}."
