"""Columns that the ratings of the present, of a forecast and of a table are all made of."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import emergency_column
from spanwatch.thermal.physics import mva
from spanwatch.thermal.ratings.credit import Credit

Columns = dict[str, np.ndarray]

BASES = ("cautious", "twin", "fallback", "assumed")
LIMIT_FLAGS = ("weather alone takes the conductor past its limit", "equipment limit")


def limited(span_a: np.ndarray, site: StationSettings) -> tuple[Columns, list[np.ndarray]]:
    """The rating, held to the equipment's limit, and the rows of each of `LIMIT_FLAGS`."""
    rating = np.minimum(span_a, site.equipment_limit_a or np.inf)
    columns = {"rating_a": rating, "rating_mva": mva(rating, site.voltage_kv or np.nan)}
    return columns, [span_a == 0, rating < span_a]


def emergency_columns(
    rating_a: np.ndarray, currents: Mapping[int, np.ndarray], site: StationSettings
) -> Columns:
    """Each is held to the equipment's limit, and is never below a longer one or the rating."""
    columns, longer = {}, rating_a
    for minutes in sorted(currents, reverse=True):
        longer = np.minimum(np.maximum(currents[minutes], longer), site.equipment_limit_a or np.inf)
        columns[emergency_column(minutes)] = longer
    return columns


def steady_columns(
    credit: Credit, hotter: Credit | None, minutes: Sequence[int], capacity_share: float
) -> tuple[Columns, list[np.ndarray]]:
    """As `limited`, with emergency ratings for a line that may already carry its whole rating.

    Such a line is at its limit, so only a higher limit, that of `hotter`, leaves it any more.
    """
    columns, flags = limited(credit.current(), credit.site)
    rating = columns["rating_a"]
    if hotter is None:
        return columns | dict.fromkeys(map(emergency_column, minutes), rating), flags
    currents = dict(zip(minutes, credit.overloads(hotter, minutes, capacity_share), strict=True))
    return columns | emergency_columns(rating, currents, credit.site), flags


def rating_columns(
    credit: Credit, site: StationSettings, flags: dict[str, np.ndarray]
) -> dict[str, object]:
    """The rating, held to the equipment's limit, with its flags and what it counts on."""
    columns, limits = limited(credit.current(), site)
    return {
        **columns,
        "flag": flag_column(flag_codes([*flags.values(), *limits]), [*flags, *LIMIT_FLAGS]),
        "air_temp_c": credit.air_c,
        "credited_wind_ms": credit.wind(),
    }


def flag_codes(flags: Iterable[np.ndarray]) -> np.ndarray:
    """One bit for each flag."""
    rows = np.array(list(flags), np.int32)
    return (1 << np.arange(len(rows), dtype=np.int32)) @ rows


def flag_column(codes: np.ndarray, texts: Sequence[str]) -> pd.api.extensions.ExtensionArray:
    """The `texts` of the bits in each of `flag_codes`, joined; missing where none is set."""
    which, combinations = pd.factorize(codes)
    joined = [
        "; ".join(text for bit, text in enumerate(texts) if code >> bit & 1) or None
        for code in combinations
    ]
    return pd.array(joined, dtype="str").take(which)


def basis_codes(by_twin: np.ndarray, assumed: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Indices into `BASES`."""
    return np.where(assumed, 3, np.where(fallback, 2, by_twin)).astype(np.int8)


def basis_column(codes: np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.array(BASES, dtype="str").take(codes)


def stacked(stations: Mapping[str, Columns], flags: Sequence[str]) -> pd.DataFrame:
    """Stations' columns as one frame. `basis` and `flag` hold codes, and times hold seconds."""
    parts = list(stations.values())
    table: dict[str, object] = {}
    for name in parts[0]:
        values = np.concatenate([part[name] for part in parts])
        if name.endswith(("time", "until")):
            table[name] = pd.DatetimeIndex((values * 1e6).round().astype("M8[us]"), tz="UTC")
        elif name == "flag":
            table[name] = flag_column(values, flags)
        else:
            table[name] = basis_column(values) if name == "basis" else values
    owner = np.repeat(np.arange(len(parts)), [len(part["rating_a"]) for part in parts])
    names = pd.array(list(stations), dtype="str").take(owner)
    return pd.DataFrame({"station": names, **table}, copy=False)
