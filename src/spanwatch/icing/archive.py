"""Classifying a whole archive of accepted events."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from spanwatch.icing.centroids import describe_types, in_order_of_shape
from spanwatch.icing.clustering import evidence, kmeans
from spanwatch.icing.clustering.hierarchy import BRANCHES, Split, descend, grow, published, weigh
from spanwatch.icing.frames import from_columns, from_rows
from spanwatch.icing.paper import BRANCH_NAMES, PARAMETERS, TYPE_OF_BRANCH
from spanwatch.outcome import Outcome
from spanwatch.settings.icing import IcingSettings
from spanwatch.tables.icing import CLUSTERS, LAYERS, TYPE_FIT

SEED = 0
# Far means further from a centroid than this share of the gap between the step's published ones.
FAR_SHARE = 0.75


def classify(
    events: pd.DataFrame, features: pd.DataFrame, curves: pd.DataFrame, icing: IcingSettings
) -> Outcome:
    """The types of an archive's accepted events, with each type's centroid and curves.

    The frames are `icing_events`, `icing_features` and `icing_event_curves`. Returns the tables of
    `cluster` and of `centroids.describe_types`.
    """
    outcome = cluster(events, features, icing)
    outcome.tables |= describe_types(outcome.tables[CLUSTERS.name], features, curves)
    return outcome


# On so few points more threads only wait, and their sums would depend on the number of cores.
@threadpool_limits.wrap(limits=1)
def cluster(events: pd.DataFrame, features: pd.DataFrame, icing: IcingSettings) -> Outcome:
    """Give each accepted event a type by the paper's three layers, and say how well they fit.

    events: `icing_events`, of which `event_id` and `status` are used.
    features: `icing_features`, the 11 parameters, which have no units.
    icing: its `model` says whether to fit the centroids or to take the published ones.

    Returns `icing_clusters`, `icing_layers` and `icing_type_fit`.
    """
    accepted = events.loc[events["status"] == "accepted", ["event_id"]]
    members = in_order_of_shape(accepted.merge(features, on="event_id"))
    weighted = weigh(members[list(PARAMETERS)].to_numpy(float))
    count = len(members)
    rng = np.random.default_rng(SEED)
    splits = grow(weighted, rng if icing.model == "fit" else None)
    path = descend(splits, weighted)

    distance, far = np.zeros(count), np.zeros(count, bool)
    layers, separations, unfitted = [], [], []
    for split in splits:
        layer = split.layer
        branch = path[layer.depth - 1]
        rows = np.flatnonzero(np.isin(branch, [BRANCHES.index(name) for name in layer.centroids]))
        points = weighted[layer.name][rows]
        distance[rows], far_here = _distances(split, points, branch[rows])
        far[rows] |= far_here
        score, chance = evidence.silhouette(points, branch[rows]), np.nan
        if np.isfinite(score):
            chance = evidence.chance_silhouette(points, len(set(branch[rows])), rng)
            separations.append(evidence.Separation(layer.name, score, chance))
        scores = {"silhouette": score, "chance_silhouette": chance}
        layers += [row | scores for row in _branch_rows(split, points, branch[rows])]
        if icing.model == "fit" and len(rows) and not split.fitted:
            unfitted.append(layer.name)

    notes = []
    if unfitted:
        steps = " and ".join(filter(None, [", ".join(unfitted[:-1]), unfitted[-1]]))
        notes.append(
            f"There are too few events to fit clustering step{'s' * (len(unfitted) > 1)} {steps}, "
            "so the paper's published centroids were used there."
        )

    stability = np.full(count, np.nan)
    if any(split.fitted for split in splits):
        stability = evidence.stability(weighted, path[-1], rng)
    mean_stability, far_share = (stability.mean(), far.mean()) if count else (np.nan, np.nan)
    verdict, sentence = evidence.verdict(count, separations, mean_stability, far_share)
    if verdict != "good":
        notes.append(sentence if count else "No event was accepted, so there is none to classify.")

    first, second, leaf = np.array(BRANCHES, object)[path]
    types = np.array([TYPE_OF_BRANCH[name] for name in leaf], object)
    clusters = {
        "event_id": members["event_id"],
        "type": types,
        "name": [BRANCH_NAMES[name] for name in leaf],
        "layer1": first,
        "layer2": second,
        "layer3": np.where(leaf == second, None, leaf),
        "distance": distance,
        "far": far,
        "stability": stability,
    }
    fit = {"verdict": verdict, "sentence": sentence, "events": count}
    fit |= {"stability": mean_stability, "far_share": far_share}
    tables = {
        CLUSTERS.name: from_columns(CLUSTERS, clusters),
        LAYERS.name: from_rows(LAYERS, layers),
        TYPE_FIT.name: from_rows(TYPE_FIT, [fit]),
    }
    return Outcome(tables, notes=notes)


@threadpool_limits.wrap(limits=1)
def event_types(features: pd.DataFrame, icing: IcingSettings) -> pd.DataFrame:
    """The `event_id` and `type` that `cluster` gives each row of `icing_features`, and no more."""
    members = in_order_of_shape(features)
    weighted = weigh(members[list(PARAMETERS)].to_numpy(float))
    splits = grow(weighted, np.random.default_rng(SEED) if icing.model == "fit" else None)
    types = [TYPE_OF_BRANCH[BRANCHES[leaf]] for leaf in descend(splits, weighted)[-1]]
    return members[["event_id"]].assign(type=types)


def type_changes(typed: pd.DataFrame, first_types: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """New rows of icing_first_types, and icing_type_changes, from each event's type and season."""
    unseen = typed.loc[~typed["event_id"].isin(first_types["event_id"]), ["event_id", "type"]]
    both = typed[["event_id", "type", "season"]].merge(first_types)
    changed = both[both["old_type"] != both["type"]]
    return {
        "icing_first_types": unseen.rename(columns={"type": "old_type"}),
        "icing_type_changes": changed.rename(columns={"type": "new_type"}),
    }


def _distances(
    split: Split, points: np.ndarray, branch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's distance to its branch's centroid, and whether it is far from all of them.

    An outlier may win a cluster of its own, so a fitted centroid is the mean of the whole branch.
    """
    if split.fitted:
        names, own = np.unique(branch, return_inverse=True)
        centres = np.array([points[branch == name].mean(axis=0) for name in names])
    else:
        centres = split.centres
        own = kmeans.nearest(points, centres)[0]
    gap = min(np.linalg.norm(a - b) for a, b in combinations(published(split.layer), 2))
    far = np.sqrt(kmeans.nearest(points, centres)[1]) > FAR_SHARE * gap
    return np.linalg.norm(points - centres[own], axis=1), far


def _branch_rows(split: Split, points: np.ndarray, branch: np.ndarray) -> list[dict[str, Any]]:
    layer = split.layer
    rows = []
    for name, centroid in layer.centroids.items():
        own = points[branch == BRANCHES.index(name)]
        rows.append(
            {
                "layer": layer.name,
                "branch": name,
                "name": BRANCH_NAMES[name],
                "events": len(own),
                "parameters": ",".join(layer.parameters),
                "weights": np.array(layer.weights, float),
                "centroid": own.mean(axis=0) / layer.weights if len(own) else None,
                "published": np.array(centroid, float),
                "fitted": split.fitted,
            }
        )
    return rows
