"""The kinds of precipitation, and the words and codes that stand for them.

A kind is stored as one of its numbers in WMO's code table 4677, so that it travels like any other
reading. `NAMES` turns it back into words. No value means unknown, not dry.
"""

import re
from functools import lru_cache

import numpy as np

from spanwatch.exports.columns.vocabulary import DATA

NONE = 0
DRIZZLE = 50
FREEZING_DRIZZLE = 56
RAIN = 60
FREEZING_RAIN = 66
WET_SNOW = 68
SNOW = 70
ICE_PELLETS = 79

NAMES: dict[float, str] = {
    NONE: "none",
    DRIZZLE: "drizzle",
    FREEZING_DRIZZLE: "freezing drizzle",
    RAIN: "rain",
    FREEZING_RAIN: "freezing rain",
    WET_SNOW: "wet snow",
    SNOW: "snow",
    ICE_PELLETS: "ice pellets",
}
# Denied, or only near by (VC), recent (RE), blowing (BL) or drifting (DR).
_NOT_FALLING = r"(\bno|blowing|drifting) (rain|snow)|无[雨雪]|\b(vc|re|bl|dr)(sh|ts|fz|sn|ra|dz)\w*"
CODES = {name: code for code, name in NAMES.items()}
WORST_FIRST = [CODES[name] for name in DATA["precipitation_words"]]  # for ice


def as_words(codes: np.ndarray) -> np.ndarray:
    """The name of each stored kind, and None where there is none."""
    words = np.full(len(codes), None, dtype=object)
    for code, name in NAMES.items():
        words[codes == code] = name
    return words


@lru_cache(maxsize=1024)
def from_text(text: str) -> float:
    """The kind that a cell's words or METAR groups name, or NaN. Of a mix, the worst for ice."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower()
    words = re.sub(_NOT_FALLING, "none", words)
    for name, pattern in DATA["precipitation_words"].items():
        if re.search(pattern, words, re.VERBOSE):
            return CODES[name]
    return np.nan


def from_numbers(numbers: np.ndarray, table: str) -> np.ndarray:
    """The kind for each number of a code table, and NaN for a number that the table leaves open."""
    kinds = np.full(numbers.shape, np.nan)
    for name, listed in DATA["units"]["code"][table]["kinds"].items():
        kinds[np.isin(numbers, listed)] = CODES[name]
    return kinds
