"""Checks on what a caller hands to the library. Each fault is a ValueError that says what to do."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.exports.columns.precipitation import from_text
from spanwatch.exports.columns.quantities import COLUMNS, ICE, KEYS_BY_KIND, QUANTITIES
from spanwatch.exports.merge import microseconds
from spanwatch.user_frames import refuse_misnamed, require_one_site, with_time_column
from spanwatch.wording import some_of

_ICE = [QUANTITIES[key].column for key in ICE]
_USED = [QUANTITIES[key].column for key in KEYS_BY_KIND["icing"]]
# So many of a terminal's times, and such a share, may have two differing readings.
MOST_CORRECTED, MOST_CORRECTED_SHARE = 20, 0.05
_READ = "spanwatch.read gives such a frame from any export."


def require_columns(frame: Any, names: Iterable[str], what: str, advice: str) -> None:
    """Refuse what is not a frame with these columns."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"The {what} must be a DataFrame, not a {type(frame).__name__}. {advice}")
    if missing := [name for name in names if name not in frame]:
        raise ValueError(f"The {what} have no column {', '.join(missing)}. {advice}")


def check_readings(readings: Any) -> pd.DataFrame:
    """Terminals' readings, with `time` and `terminal` as columns even if they were the index."""
    require_columns(readings, [], "readings", _READ)
    readings = with_time_column(readings)
    if not any(name in readings for name in _ICE):
        raise ValueError(
            f"The readings need a column {', '.join(_ICE[:-1])} or {_ICE[-1]}, and have "
            f"{some_of(list(map(str, readings)))}. Rename the ice's column, in that unit. {_READ}"
        )
    kinds = readings.get("precipitation_type")
    if kinds is not None and not pd.api.types.is_numeric_dtype(kinds):
        codes = {text: from_text(str(text)) for text in kinds.dropna().unique()}
        readings = readings.assign(precipitation_type=kinds.map(codes).astype(float))
    known = [name for name in readings if name in (*COLUMNS, *_USED)]
    absent = [name for name in _USED if name not in readings and name not in _ICE]
    refuse_misnamed(readings.columns.drop(known), absent, "icing")
    for name in known:
        if not pd.api.types.is_numeric_dtype(readings[name]):
            try:
                readings = readings.assign(**{name: pd.to_numeric(readings[name])})
            except (TypeError, ValueError):
                raise ValueError(f"Each cell of {name} must be a number or NaN. {_READ}") from None
    return readings


def one_terminal(name: str, readings: pd.DataFrame) -> pd.DataFrame:
    """Checked readings in order of time, with no time twice. A mix of terminals is refused."""
    advice = "Name each row's terminal in a column `terminal`, and call spanwatch.find_events."
    require_one_site(readings, advice)
    if (np.diff(microseconds(readings)) > 0).all():
        return readings
    # A few corrected readings are no second terminal, and the later row holds.
    distinct = readings.drop_duplicates(["time", *(each for each in _ICE if each in readings)])
    clashes = distinct["time"].duplicated().sum()
    if clashes > min(MOST_CORRECTED, MOST_CORRECTED_SHARE * distinct["time"].nunique()):
        raise ValueError(
            f"{name} has differing readings at the same time in {clashes:,} rows, as if from "
            f"several terminals. {advice} If they are corrections, drop the old rows."
        )
    return readings.sort_values("time", kind="stable").drop_duplicates("time", keep="last")
