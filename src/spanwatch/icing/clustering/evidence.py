"""Whether the six types are real for an archive: silhouette, stability and a verdict."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import silhouette_score

from spanwatch.icing.clustering import kmeans
from spanwatch.icing.clustering.hierarchy import Points, descend, grow
from spanwatch.wording import percent

RESAMPLES = 100
LARGEST_RESAMPLE = 1000
LARGEST_SILHOUETTE = 3000  # its cost grows with the square of the events
CHANCE_POINTS = 600
FEWEST_EVENTS = 20  # about three for each type
# Under a silhouette of 0.5 a structure is commonly called weak.
WEAK_SILHOUETTE = 0.5
CHANCE_MARGIN = 0.05  # by which a silhouette must beat that of evenly spread events
LEAST_STABILITY = 0.85  # the share of resamples in which the average event must keep its type
MOST_FAR = 0.1  # the share of events that may lie far from every centroid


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
    sample = slice(None, None, max(1, -(-len(points) // LARGEST_SILHOUETTE)))
    groups = len(np.unique(labels[sample]))
    if groups < 2:
        return np.nan
    # An event that is alone in its group scores 0.
    return 0.0 if groups == len(points) else float(silhouette_score(points[sample], labels[sample]))


def chance_silhouette(points: np.ndarray, clusters: int, rng: np.random.Generator) -> float:
    """What k-means scores on points with the same covariance and no groups.

    Cutting an even spread in two scores over 0.6, so a silhouette says little without this.
    """
    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(np.cov(points.T)), 0))
    even = rng.uniform(-1, 1, (CHANCE_POINTS, len(spreads))) * spreads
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
    """The verdict (good, poor or too_few) and its reasons. Shares run from 0 to 1."""
    if events < FEWEST_EVENTS:
        return "too_few", (
            f"Too few events to tell whether the six types fit: {events} accepted, "
            f"and {FEWEST_EVENTS} are needed."
        )
    weaknesses = [
        f"step {each.layer} does not find distinct groups (silhouette {each.silhouette:.2f}, "
        f"where evenly spread events score {each.chance:.2f})"
        for each in separations
        if each.weak
    ]
    kept = f"events keep their type in {percent(100 * mean_stability)} % of resamples"
    far = f"{percent(100 * far_share)} % of events lie far from every centroid"
    if mean_stability < LEAST_STABILITY:
        weaknesses.append(kept)
    if far_share > MOST_FAR:
        weaknesses.append(far)
    if weaknesses:
        return "poor", (
            f"The six types fit this archive badly: {'; '.join(weaknesses)}. "
            "The events' shapes vary gradually, so do not treat the types as distinct kinds."
        )
    grounds = [far]
    if np.isfinite(mean_stability):
        grounds.insert(0, kept)
    if separations:
        grounds.insert(0, f"the lowest silhouette is {min(s.silhouette for s in separations):.2f}")
    return "good", f"The types that occur fit this archive well: {'; '.join(grounds)}."
