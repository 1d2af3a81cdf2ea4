"""Spells in which the phases at one tower carry very unequal ice, which twists the tower."""

from collections.abc import Iterable

import pandas as pd

from spanwatch.settings.icing import is_earth_wire

LARGE_MM = 5.0  # the least difference that counts: well beyond the error of two sensors
LIGHT_SHARE = 0.5  # the lightest phase has at most this share of the heaviest's thickness
BRIDGE = pd.Timedelta(hours=6)  # as for events: a shorter lull does not end a spell
HOUR = pd.Timedelta(hours=1)


def phases(terminals: Iterable[str]) -> pd.DataFrame:
    """Each `phase` that has a fellow, and its `terminal`. Earth wires ice differently anyway."""
    names = pd.Series([name for name in terminals if "/" in name and not is_earth_wire(name)])
    frame = pd.DataFrame({"phase": names, "terminal": [name.rpartition("/")[0] for name in names]})
    return frame[frame.duplicated("terminal", keep=False)]


def spells(hourly: pd.DataFrame) -> pd.DataFrame:
    """Rows of `icing_imbalance`, less the season, from `terminal`, `phase`, `time` and `mm`."""
    hours = (
        hourly.sort_values(["terminal", "time", "mm", "phase"])
        .groupby(["terminal", "time"], as_index=False)
        .agg(
            heavy=("phase", "last"),
            heavy_mm=("mm", "last"),
            light=("phase", "first"),
            light_mm=("mm", "first"),
        )
    )
    hours["difference_mm"] = hours["heavy_mm"] - hours["light_mm"]
    uneven = hours["light_mm"] <= LIGHT_SHARE * hours["heavy_mm"]
    large = hours[uneven & (hours["difference_mm"] >= LARGE_MM)]
    begins = ~(large.groupby("terminal")["time"].diff() <= BRIDGE)
    spell = large.groupby(begins.cumsum())
    worst = large.loc[spell["difference_mm"].idxmax()].reset_index(drop=True)
    return worst.assign(
        start_time=spell["time"].min().array, end_time=spell["time"].max().array + HOUR
    )
