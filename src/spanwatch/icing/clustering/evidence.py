"""Whether the six types are real for an archive: silhouettes, far events and a verdict."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score

from spanwatch.icing.clustering import hierarchy
from spanwatch.icing.clustering.hierarchy import Split, evenly, nearest
from spanwatch.icing.frames import Row
from spanwatch.icing.paper import BRANCH_NAMES, ROOT, Layer
from spanwatch.language import tr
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
# Far means further from a centroid than this share of the gap between the step's published ones.
FAR_SHARE = 0.75
MOST_FAR = 0.1  # the share of events that may lie far from every centroid


def of_steps(
    layers: Sequence[Layer],
    splits: Sequence[Split],
    fitted_on: np.ndarray,
    values: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, list[Row]]:
    """Judge the types that `splits`, fitted on some events' parameters, give to `values`.

    Returns each event's distance to the centroid of its last branch, whether it is far from every
    centroid of any step, and the rows of `icing_layers`.
    """
    distance, far, branches = np.zeros(len(values)), np.zeros(len(values), bool), []
    for layer in layers:
        fitted = any(split.fitted for split in splits if split.layer.name in (layer.name, ROOT))
        rows, points, branch = _reaching(layer, splits, values)
        paper = hierarchy.published(layer).centres
        centres = dict(zip(layer.centroids, paper, strict=True))
        _, known, taken = _reaching(layer, splits, fitted_on)
        if fitted and len(known):
            # An outlier may win a cluster of its own, so a centroid is its whole branch's mean.
            centres = {name: known[taken == name].mean(axis=0) for name in set(taken)}
        own = np.reshape([centres[name] for name in branch], points.shape)
        distance[rows] = np.linalg.norm(points - own, axis=1)
        to_nearest, _ = nearest(points, np.array(list(centres.values())))
        far[rows] |= to_nearest > FAR_SHARE * pdist(paper).min()
        branches += [row | {"fitted": fitted} for row in _branches(layer, points, branch, rng)]
    return distance, far, branches


def _branches(
    layer: Layer, points: np.ndarray, branch: np.ndarray, rng: np.random.Generator
) -> Iterator[Row]:
    score = silhouette(points, branch)
    chance = chance_silhouette(points, len(set(branch)), rng) if np.isfinite(score) else np.nan
    for name, centroid in layer.centroids.items():
        members = points[branch == name]
        yield {
            "layer": layer.name,
            "branch": name,
            "name": BRANCH_NAMES[name],
            "events": len(members),
            "parameters": ",".join(layer.parameters),
            "weights": np.array(layer.weights, float),
            "centroid": members.mean(axis=0) / layer.weights if len(members) else None,
            "published": np.array(centroid, float),
            "silhouette": score,
            "chance_silhouette": chance,
        }


def _reaching(
    layer: Layer, splits: Sequence[Split], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that reach a step, their weighted parameters, and the branch that each takes."""
    # A branch's name begins with its parent's.
    branch = hierarchy.descend(splits, values)[0].astype(f"U{len(next(iter(layer.centroids)))}")
    rows = np.flatnonzero(np.isin(branch, list(layer.centroids)))
    return rows, hierarchy.weigh(layer, values[rows]), branch[rows]


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, over an even sample of a large archive; NaN for one group."""
    points, labels = evenly(points, LARGEST_SILHOUETTE), evenly(labels, LARGEST_SILHOUETTE)
    groups = len(np.unique(labels))
    if groups < 2:
        return np.nan
    # An event that is alone in its group scores 0.
    return 0.0 if groups == len(points) else float(silhouette_score(points, labels))


def chance_silhouette(points: np.ndarray, clusters: int, rng: np.random.Generator) -> float:
    """What k-means scores on points with the same covariance and no groups.

    Cutting an even spread in two scores over 0.6, so a silhouette says little without this.
    """
    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))), 0))
    even = rng.uniform(-1, 1, (CHANCE_POINTS, len(spreads))) * spreads
    return silhouette(even, nearest(even, hierarchy.kmeans(even, clusters, 3, rng))[1])


def verdict(branches: Sequence[Row], stability: np.ndarray, far: np.ndarray) -> Row:
    """The row of `icing_type_fit`, from `icing_layers` and each event's stability and `far`."""
    steps = {row["layer"]: (row["silhouette"], row["chance_silhouette"]) for row in branches}
    events = len(far)
    kept_share, far_share = (stability.mean(), far.mean()) if events else (np.nan, np.nan)
    row = {"events": events, "stability": kept_share, "far_share": far_share}
    if events < FEWEST_EVENTS:
        sentence = tr(
            "Too few events to tell whether the six types fit: {events} accepted, "
            "and {needed} are needed.",
            events=events,
            needed=FEWEST_EVENTS,
        )
        return row | {"verdict": "too_few", "sentence": sentence}
    weaknesses = [
        tr(
            "step {step} does not find distinct groups (silhouette {score:.2f}, "
            "where evenly spread events score {chance:.2f})",
            step=step,
            score=score,
            chance=chance,
        )
        for step, (score, chance) in steps.items()
        if score < max(WEAK_SILHOUETTE, chance + CHANCE_MARGIN)
    ]
    kept = tr("events keep their type in {share} % of resamples", share=percent(100 * kept_share))
    odd = tr("{share} % of events lie far from every centroid", share=percent(100 * far_share))
    if kept_share < LEAST_STABILITY:
        weaknesses.append(kept)
    if far_share > MOST_FAR:
        weaknesses.append(odd)
    if weaknesses:
        sentence = tr(
            "The six types fit this archive badly: {reasons}. "
            "The events' shapes vary gradually, so do not treat the types as distinct kinds.",
            reasons="; ".join(weaknesses),
        )
        return row | {"verdict": "poor", "sentence": sentence}
    reasons = [kept, odd] if np.isfinite(kept_share) else [odd]
    if scores := [score for score, _ in steps.values() if np.isfinite(score)]:
        reasons.insert(0, tr("the lowest silhouette is {score:.2f}", score=min(scores)))
    sentence = tr(
        "The types that occur fit this archive well: {reasons}.", reasons="; ".join(reasons)
    )
    return row | {"verdict": "good", "sentence": sentence}
