"""Each type's integrated centroid, its centroid curve, and its members' mean curve."""

import numpy as np
import pandas as pd

from spanwatch.icing.frames import from_rows
from spanwatch.icing.paper import PARAMETERS, TYPE_NAMES
from spanwatch.icing.shape import GRID
from spanwatch.tables.icing import CENTROID_CURVES, CENTROIDS, MEAN_CURVES


def describe_types(members: pd.DataFrame, types: np.ndarray) -> dict[str, pd.DataFrame]:
    """`members` holds the events' parameters and curves. An absent type gets no rows."""
    centroids, nodes, means = [], [], []
    for kind, name in TYPE_NAMES.items():
        own = members[types == kind]
        if own.empty:
            continue
        mean = own[list(PARAMETERS)].mean().to_dict()
        centroids.append({"type": kind, "name": name, "events": len(own), **mean})
        points = [(0, 0), *_inner_nodes(kind, own), (1, 0)]
        nodes += [{"type": kind, "node": n, "t": t, "d": d} for n, (t, d) in enumerate(points, 1)]
        curves = np.array(own["d"].to_list())
        low, high = np.quantile(curves, [0.1, 0.9], axis=0)
        means += [
            {"type": kind, "t": t, "mean_d": d, "low_d": low_d, "high_d": high_d}
            for t, d, low_d, high_d in zip(GRID, curves.mean(axis=0), low, high, strict=True)
        ]
    pairs = (CENTROIDS, centroids), (CENTROID_CURVES, nodes), (MEAN_CURVES, means)
    return {table.name: from_rows(table, rows) for table, rows in pairs}


def _inner_nodes(kind: str, own: pd.DataFrame) -> list[tuple[float, float]]:
    if kind == "I":
        ends = "plateau_start", "plateau_end"
        return [(own[f"{end}_t"].mean(), own[f"{end}_d"].mean()) for end in ends]
    if kind not in ("V", "VI"):
        return [(own["t_max"].mean(), 1)]
    # The second peak comes before or after the main one. Averaging P_t over both kinds would
    # draw a curve that no event had, so each member's peaks are taken in time order.
    early = own["p_t"] < own["t_max"]
    return [
        (own[["p_t", "t_max"]].min(axis=1).mean(), own["p_d"].where(early, 1).mean()),
        (own["q_t"].mean(), own["q_d"].mean()),
        (own[["p_t", "t_max"]].max(axis=1).mean(), own["p_d"].where(~early, 1).mean()),
    ]
