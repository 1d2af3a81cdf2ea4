"""The published curves of the six types, and why an archive's centroids may differ from them."""

from collections import defaultdict
from typing import Any

import pandas as pd

from spanwatch.icing import paper

LARGE = 0.15  # a difference in a parameter, all of which run from 0 to 1, that asks for a reason
FEW_EVENTS = 5
LABELS = {name: name.capitalize() for name in paper.PARAMETERS} | {"t_max": "t_max"}
PUBLISHED = {
    kind: dict(zip(paper.PARAMETERS, row, strict=True)) for kind, row in paper.INTEGRATED.items()
}
_CAUSES = {
    "steepness": "U_d and V_d are the largest rise and fall within a hundredth of the event, so "
    "they measure how abruptly ice comes and goes. They also depend on how often a terminal "
    "reports and on the smoothing, and the paper does not give its own window.",
    "steepest": "U_t and V_t are the times of the steepest rise and fall. On an even slope the "
    "steepest point can lie anywhere, so they can differ widely between curves that look alike.",
    "plateau": "On a plateau the highest point can lie anywhere, so t_max says little of type I.",
    "order": "A second peak may come before or after the main one. The mean of its time, and of "
    "the main peak's, depends on how many events are of each kind. The paper's P_t for type VI "
    "is also hard to reconcile with its own layers.",
    "shape": "These events have another shape than the published ones.",
}
_SHAPES = {
    "t_max": ("peak earlier", "peak later"),
    "a": ("carry less ice for their peak", "carry more ice for their peak"),
    "s": ("stay near their peak for less time", "stay near their peak for longer"),
    "p_d": ("have a lower second peak", "have a higher second peak"),
    "q_t": ("have an earlier valley", "have a later valley"),
    "q_d": ("melt further between peaks", "melt less between peaks"),
}


def curve(kind: str) -> list[tuple[float, float]]:
    """The nodes of a type's published curve, from the centroid in the paper's equation 16.

    Times and thicknesses are shares of the event's duration and peak. The paper gives no corners
    for type I, so its plateau is centred on t_max and is as wide as the area A requires.
    """
    p = PUBLISHED[kind]
    if kind == "I":
        half = p["a"] - 0.5
        inner = [(p["t_max"] - half, 1.0), (p["t_max"] + half, 1.0)]
    else:
        second = [(p["p_t"], p["p_d"]), (p["q_t"], p["q_d"])] if p["p_d"] else []
        inner = sorted([(p["t_max"], 1.0), *second])
    return [(0, 0), *inner, (1, 0)]


def beside(centroids: pd.DataFrame, source: str) -> pd.DataFrame:
    """Rows like those of `icing_centroids`, each followed by the paper's."""
    own = {row["type"]: row | {"source": source} for row in centroids.to_dict("records")}
    rows: list[Any] = []
    for kind, values in PUBLISHED.items():
        rows += [own[kind]] if kind in own else []
        rows.append(
            values | {"type": kind, "source": "the paper", "events": paper.TYPE_COUNTS[kind]}
        )
    return pd.DataFrame(rows)


def differences(centroids: pd.DataFrame) -> list[tuple[str, list[str]]]:
    """Every large difference of rows like those of `icing_centroids`, under its likely cause."""
    cases = defaultdict(list)
    for row in centroids.to_dict("records"):
        kind, found = row["type"], defaultdict(list)
        for name, published in PUBLISHED[kind].items():
            if abs(round(row[name], 2) - published) < LARGE - 1e-9:
                continue
            cause = _cause(kind, name)
            words = f"{LABELS[name]} is {row[name]:.2f} here and {published:.2f} in the paper"
            if cause == "shape":
                words += f", so they {_SHAPES[name][row[name] > published]}"
            found[cause].append(words)
        for cause, listed in found.items():
            cases[cause].append(f"Type {kind}: {'; '.join(listed)}.{_few(kind, row['events'])}")
    return [(words, cases[cause]) for cause, words in _CAUSES.items() if cause in cases]


def _cause(kind: str, name: str) -> str:
    if name[0] in "uv":
        return "steepness" if name.endswith("d") else "steepest"
    if name == "p_t" or (name == "t_max" and kind in ("V", "VI")):
        return "order"
    return "plateau" if (kind, name) == ("I", "t_max") else "shape"


def _few(kind: str, events: int) -> str:
    counts = {"here": events, "in the paper": paper.TYPE_COUNTS[kind]}
    few = [
        f"{count} event{'s' * (count != 1)} {where}"
        for where, count in counts.items()
        if count < FEW_EVENTS
    ]
    return f" That rests on only {' and '.join(few)}." if few else ""
