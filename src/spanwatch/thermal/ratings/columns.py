"""Step 5, cap: the last limits on every rating, and the columns that it is stored in."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns
from spanwatch.exports.series_rows import stacked
from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import emergency_column
from spanwatch.thermal.equipment import equipment_limit, limiting_elements
from spanwatch.thermal.physics import mva
from spanwatch.thermal.ratings.basis import BASES
from spanwatch.thermal.readings.alignment import utc_times

LIMIT_FLAGS = (tr("weather alone takes the conductor past its limit"), tr("equipment limit"))


def cap(
    site: StationSettings,
    span: Columns,
    minutes: Iterable[int],
    flags: Iterable[np.ndarray],
    air_c: np.ndarray,
) -> Columns:
    """A span's columns, with its currents held to what its equipment can carry in this air, °C.

    No emergency rating, by its minutes, is below a longer one or the continuous rating.
    The column `flag` has a bit for each of `flags`, and then for each of `LIMIT_FLAGS`.
    """
    span_a = span["rating_a"]
    rating = np.minimum(span_a, equipment_limit(site, air_c))
    raised = np.array([*flags, span_a == 0, rating < span_a], np.int32)
    columns = span | {
        "rating_a": rating,
        "rating_mva": mva(rating, site.voltage_kv or np.nan),
        "flag": (1 << np.arange(len(raised), dtype=np.int32)) @ raised,
    }
    for duration in sorted(minutes, reverse=True):
        name, limit_a = emergency_column(duration), equipment_limit(site, air_c, duration)
        columns[name] = rating = np.minimum(np.maximum(span[name], rating), limit_a)
    return columns | limiting_elements(site, span_a, air_c)


def to_frame(stations: Mapping[str, Columns], flags: Sequence[str]) -> pd.DataFrame:
    """Stations' columns as one frame, with times for seconds, and words for codes."""
    parts = list(stations.values())
    owner = np.repeat(np.arange(len(parts)), [len(next(iter(part.values()))) for part in parts])
    table: dict[str, object] = {"station": _words(list(stations), owner)}
    for name, values in stacked(parts).items():
        if name.endswith(("time", "until")):
            table[name] = utc_times(values)
        elif name == "basis":
            table[name] = _words(BASES, values)
        elif name == "flag":
            which, codes = pd.factorize(values)
            table[name] = _words([_flag(code, [*flags, *LIMIT_FLAGS]) for code in codes], which)
        elif values.dtype == object:
            which, names = pd.factorize(values)  # None is -1, and so takes the last word
            table[name] = _words([*names, None], which)
        else:
            table[name] = values
    return pd.DataFrame(table, copy=False)


def _flag(code: int, texts: Sequence[str]) -> str | None:
    return "; ".join(text for bit, text in enumerate(texts) if code >> bit & 1) or None


def _words(words: Sequence[str | None], which: np.ndarray) -> pd.api.extensions.ExtensionArray:
    return pd.array(words, dtype="str").take(which)
