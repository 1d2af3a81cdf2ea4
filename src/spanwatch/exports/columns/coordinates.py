"""Latitudes, longitudes and altitudes as people write them, with what their headers add."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from spanwatch.exports import limits
from spanwatch.exports.columns.headers import words_of
from spanwatch.exports.columns.units import compact
from spanwatch.exports.columns.vocabulary import MISSING_MARKS
from spanwatch.language import tr

_FOOT_M = 0.3048
_FEET = re.compile(r"(?i)(?<![a-z])(ft|feet)\b")
_NUMBER = re.compile(r"(?i)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?°? ?([nsewm]|ft)?")
_NEGATIVE = re.compile(r"(?i)(?<![a-z])(s|w|south|west|deg[sw]|lon\w*w)(?![a-z])|南纬|西经")
_POSITIVE = re.compile(r"(?i)(?<![a-z])(n|e|north|east|neg\w*)(?![a-z])")
_PART = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_DEGREES = re.compile(
    rf"(?i)[nsew]? ?[-+(]?{_PART}(?:[° :]+{_PART}(?:['′’ :]+{_PART})?)?[-)°'′’\"” ]*[nsew]?"
)


class Cell(NamedTuple):
    header: str
    text: str


def degrees(header: str, text: str) -> float | None:
    """Decimal degrees, or degrees and minutes. South and west, in either text, are negative."""
    text = _plain(text)
    if not (found := _DEGREES.fullmatch(text)):
        return None
    parts = [float(part.replace(",", ".")) for part in found.groups() if part]
    if max(parts[1:], default=0) >= 60:
        return None
    size = sum(part / 60**place for place, part in enumerate(parts))
    # A header such as `Latitude (N/S)` names no side, and a cell's own letter comes first.
    said = text if re.search(r"(?i)^[nsew]|[nsew]$", text) else words_of(header)
    is_negative = re.search(r"^\D*[-(]|-$", text) or (
        _NEGATIVE.search(said) and not _POSITIVE.search(said)
    )
    return -size if is_negative else size


@lru_cache(maxsize=limits.SERIES)
def suffix(latitude: Cell, longitude: Cell, altitude: Cell) -> str:
    """What a position, if any, adds to a forecast's name. Raises ValueError if it cannot be."""
    if not (latitude.text or longitude.text):
        return ""
    north = _number(_decimal(latitude), -90, 90, "latitude")
    east = _number(_decimal(longitude), -180, 360, "longitude")
    text = f" @{north:.4f},{(east + 180) % 360 - 180:.4f}"
    # The degrees show the decimal mark, so before three digits the other one parts thousands.
    mark = "." if "," in latitude.text + longitude.text else ","
    height = re.sub(rf"(?<=\d)[{mark} '](?=\d{{3}}(?!\d))", "", _plain(altitude.text))
    height = re.sub(r"^\((.*)\)$|^(.+)-$", r"-\1\2", height).replace("feet", "ft")
    if compact(height) in MISSING_MARKS:
        return text
    scale = _FOOT_M if _FEET.search(f"{altitude.header} {height}") else 1
    return f"{text},{round(scale * _number(height, -500 / scale, 9000 / scale, 'altitude'))}"


@lru_cache(maxsize=4096)  # the cells of a grid share their few latitudes and longitudes
def _decimal(cell: Cell) -> str:
    return cell.text if (value := degrees(*cell)) is None else f"{value:.6f}"


def _number(text: str, low: float, high: float, key: str) -> float:
    if found := _NUMBER.fullmatch(text.replace(",", ".").replace("−", "-")):
        value = float(found[1])
        value = -abs(value) if (found[2] or "").upper() in ("S", "W") else value
        if low <= value <= high:
            return value
    raise ValueError(tr("{text!r} is not a possible {key}", text=text, key=key))


def _plain(text: str) -> str:
    return re.sub("[−–]", "-", unicodedata.normalize("NFKC", text.replace("º", "°")))
