"""Units as people spell them, and their conversion to the units of the tables."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from spanwatch.exports.columns.vocabulary import DATA

# A cell with a number and then a unit. An exponent, as in 1e3, is no unit.
UNIT_AFTER = (
    r"^(?P<number>[-+(]?[\d., ]*\d(?:[eE][-+]?\d+)?\)?) ?(?P<unit>[^-+\d\s.,)eE'’].*|[eE])$"
)


@dataclass(frozen=True)
class Unit:
    """`value * scale + shift` is in the table's unit."""

    name: str
    scale: float
    shift: float
    per_row: bool  # an amount since the row before, where the table holds a rate


@lru_cache(maxsize=4096)  # a feed of small files asks for the same few headers again and again
def compact(text: str) -> str:
    """Text without what differs between spellings: case, width, spacing and punctuation."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°").replace("˚", "°")).casefold()
    text = re.sub(r"(?<=\d)[.,](?=\d)", "\0", text)
    return re.sub(r"[^\w%°\0]|_", "", text).replace("\0", ".")


def _spellings(dimension: str, name: str, entry: dict[str, Any]) -> dict[str, Unit]:
    scale = entry.get("scale", 1) / entry.get("per", 1)
    unit = Unit(name, scale, entry.get("shift", 0), entry.get("amount", False))
    prefixes = ("", "°", "o", "deg", "degree", "degrees") if dimension == "temperature" else ("",)
    others = [prefix + other for other in entry.get("also", "").split() for prefix in prefixes]
    return dict.fromkeys(map(compact, (name, *others)), unit)


UNITS = {
    dimension: {s: u for one in units.items() for s, u in _spellings(dimension, *one).items()}
    for dimension, units in DATA["units"].items()
}


def find_unit(text: str, dimension: str) -> Unit | None:
    inch_mark = text.strip() in ('"', "″", "”")
    return UNITS[dimension].get("in" if inch_mark else compact(text))


def units_of(dimension: str) -> list[Unit]:
    return list(dict.fromkeys(UNITS[dimension].values()))


def unit_names(dimension: str) -> str:
    return ", ".join(unit.name for unit in units_of(dimension))
