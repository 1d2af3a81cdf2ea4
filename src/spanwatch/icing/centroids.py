"""Each type's integrated centroid, its centroid curve, and its members' mean curve."""

import numpy as np
import pandas as pd

from spanwatch.icing.frames import from_rows
from spanwatch.icing.paper import PARAMETERS, TYPE_NAMES
from spanwatch.icing.shape import GRID
from spanwatch.tables.icing import CENTROID_CURVES, CENTROIDS, MEAN_CURVES


def in_order_of_shape(members: pd.DataFrame) -> pd.DataFrame:
    """This order makes a result independent of the rows' order and of the terminals' names."""
    return members.sort_values([*PARAMETERS, "event_id"], ignore_index=True)


def describe_types(members: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """icing_centroids, icing_centroid_curves and icing_mean_curves. An absent type has no rows.

    `members` are events with their `type`, parameters and curves. Times and thicknesses are shares
    of each event's duration and peak. The integrated centroids are the means of the icing paper's
    equation 16, and their curves are those of its figure 5.
    """
    members = in_order_of_shape(members)
    centroids, nodes, means = [], [], []
    for kind, name in TYPE_NAMES.items():
        own = members[members["type"] == kind]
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
