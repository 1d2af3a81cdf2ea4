"""Columns that the ratings of the present and of a forecast are both made of."""

import numpy as np
import pandas as pd

from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.credit import Credit
from spanwatch.thermal.physics import mva


def rating_columns(
    credit: Credit, site: StationSettings, flags: dict[str, np.ndarray]
) -> dict[str, object]:
    """The rating, held to the equipment's limit, with its flags and what it counts on."""
    span = credit.current()
    rating = np.minimum(span, site.equipment_limit_a or np.inf)
    flags = flags | {
        "weather alone takes the conductor past its limit": span == 0,
        "equipment limit": rating < span,
    }
    codes = sum(rows.astype(np.int64) << bit for bit, rows in enumerate(flags.values()))
    combinations, which = np.unique(codes, return_inverse=True)
    texts = [
        "; ".join(text for bit, text in enumerate(flags) if code >> bit & 1) or None
        for code in combinations
    ]
    return {
        "rating_a": rating,
        "rating_mva": mva(rating, site.voltage_kv or np.nan),
        "flag": pd.array(texts, dtype="str").take(which),
        "air_temp_c": credit.air_c,
        "credited_wind_ms": credit.wind(),
    }


def basis_column(by_twin: np.ndarray, fallback: np.ndarray) -> pd.api.extensions.ExtensionArray:
    names = pd.array(["cautious", "twin", "fallback"], dtype="str")
    return names.take(np.where(fallback, 2, by_twin.astype(int)))
