"""Checks on the frames and arguments that a caller hands to either chain. Each says what to do."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from spanwatch.exports.columns.headers import recognise
from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.options import Kind
from spanwatch.settings.base import Section, describe
from spanwatch.wording import some_of

Checked = TypeVar("Checked", bound=Section)

# An unnamed level of the index holds the keys of a `concat`.
_SITE = re.compile(
    r"(terminal|series|site|station|tower|phase|sensor|device|logger|location|span|line|circuit)"
    r"(.?(id|name|no))?|name|index level \d",
    re.IGNORECASE,
)


def checked(section: type[Checked], values: Mapping[str, Any]) -> Checked:
    """Arguments as a section of the settings."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        faults = (describe(fault).removeprefix(": ") for fault in error.errors())
        raise ValueError("; ".join(faults)) from None


def with_time_column(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its times in a column `time`, and the other levels of its index in columns.

    The times are those of that column, or else of the index. Each must be there, and have a zone.
    """
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"There are two columns named {twice}. Keep one.")
    levels = {}
    for number, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(number)
        if values.dtype.kind == "M" and "time" not in frame.index.names:
            levels["time"] = values
        elif name or number < frame.index.nlevels - 1:  # the last may only number the rows
            levels[name or f"index level {number}"] = values
    frame = frame.reset_index(drop=True)
    frame = frame.assign(**{str(name): levels[name] for name in levels if name not in frame})
    if "time" not in frame:
        raise ValueError("There is no column time, and the index holds no times. Give either.")
    return frame.assign(time=aware_times(frame["time"], "time"))


def aware_times(times: pd.Series, name: str) -> pd.DatetimeIndex:
    """A column's times, each of which must be there and have a zone."""
    if times.dtype.kind != "M" or times.dt.tz is None:
        raise ValueError(
            f"`{name}` must hold times with a time zone, and holds {times.dtype}. Say which zone, "
            f'as in pd.to_datetime(frame["{name}"]).dt.tz_localize("Asia/Shanghai"), or '
            'frame.tz_localize("UTC") for an index.'
        )
    if times.isna().any():
        raise ValueError(f"`{name}` has empty cells. Drop those rows.")
    return pd.DatetimeIndex(times)


def require_one_site(frame: pd.DataFrame, advice: str) -> None:
    """Refuse a frame in which a column names several sites."""
    for column in frame:
        if _SITE.fullmatch(str(column)) and len(sites := frame[column].dropna().unique()) > 1:
            raise ValueError(f"`{column}` mixes {some_of(list(map(str, sites)))}. {advice}")


def refuse_misnamed(unknown: Collection[Any], absent: Collection[str], kind: Kind) -> None:
    """Refuse an `unknown` column that is, by its spelling or as a header, one of the `absent`."""
    for name in unknown:
        meant = get_close_matches(str(name).lower(), absent, 1, 0.8)
        if (meaning := recognise(str(name), kind)) and meaning.key in QUANTITIES:
            meant.append(QUANTITIES[meaning.key].column)
        if meant and meant[0] in absent:
            raise ValueError(
                f"The column {name} would not be used. Rename it to {meant[0]}, in that unit, "
                "or drop it."
            )
