"""Where the sites lie. The map needs nothing from outside: it has a grid of degrees, no terrain."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.reports.present import Present

KM_PER_DEGREE = 111.2
_ORDER = (*LEVELS, "watch", "ice", None)
_LEAST_DEGREES = 0.05
_MARGIN = 1.3
_ASPECTS = 1.6, 2.4


class Site(NamedTuple):
    kind: str
    name: str
    level: str | None


class Marker(NamedTuple):
    """One position, in per cent from the map's left and top."""

    x: float
    y: float
    sites: list[Site]  # the most urgent first


@dataclass(frozen=True)
class Map:
    aspect: float  # width over height
    markers: list[Marker]  # the most urgent first
    meridians: list[tuple[float, str]]  # each line's place in per cent, and its label
    parallels: list[tuple[float, str]]
    parallels_km: float  # from one to the next
    unplaced: int


def lay_out(present: Present, levels: Mapping[tuple[str, str], str]) -> Map | None:
    """Place each terminal and station that has a position. `levels` go by kind and name."""
    settings, places, unplaced = present.settings, dict[tuple[float, float], list[Site]](), 0
    sites = [
        Site(kind, name, levels.get((kind, name)))
        for kind in ("terminal", "station")
        for name in sorted(present.names[kind])
    ]
    for site in sorted(sites, key=lambda site: _ORDER.index(site.level)):
        at = (settings.terminal if site.kind == "terminal" else settings.station)(site.name)
        if at.latitude is None or at.longitude is None:
            unplaced += 1
        else:
            places.setdefault((at.latitude, at.longitude), []).append(site)
    return project(places, unplaced) if places else None


def project(places: Mapping[tuple[float, float], list[Site]], unplaced: int = 0) -> Map:
    """An equirectangular map, true to scale at its middle latitude, of latitudes and longitudes."""
    norths, easts = ([place[axis] for place in places] for axis in (0, 1))
    # A network may straddle the date line.
    easts = min(easts, [east % 360 for east in easts], key=lambda it: round(max(it) - min(it), 6))
    north, east = (max(norths) + min(norths)) / 2, (max(easts) + min(easts)) / 2
    shrink = max(math.cos(math.radians(north)), 0.1)
    tall = _MARGIN * max(max(norths) - min(norths), _LEAST_DEGREES)
    wide = _MARGIN * (max(easts) - min(easts)) * shrink
    aspect = min(max(wide / tall, _ASPECTS[0]), _ASPECTS[1])
    tall = max(tall, wide / aspect)
    wide = tall * aspect / shrink

    def x(longitude: float) -> float:
        return round(50 + 100 * (longitude - east) / wide, 3)

    def y(latitude: float) -> float:
        return round(50 - 100 * (latitude - north) / tall, 3)

    return Map(
        round(aspect, 3),
        [Marker(x(e), y(n), s) for n, e, s in zip(norths, easts, places.values(), strict=True)],
        [(x(it), _degrees((it + 180) % 360 - 180, "EW")) for it in _grid(east, wide)],
        [(y(it), _degrees(it, "NS")) for it in _grid(north, tall) if abs(it) <= 90],
        _step(tall) * KM_PER_DEGREE,
        unplaced,
    )


def _step(extent: float) -> float:
    """A round number of degrees, of which two to five fit."""
    power = 10.0 ** math.floor(math.log10(extent / 2))
    return max(each * power for each in (1, 2, 5) if each * power <= extent / 2 * (1 + 1e-9))


def _grid(middle: float, extent: float) -> list[float]:
    step, reach = _step(extent), 0.45 * extent
    lines = range(math.ceil((middle - reach) / step), math.floor((middle + reach) / step) + 1)
    return [line * step for line in lines]


def _degrees(angle: float, sides: str) -> str:
    return f"{round(abs(angle), 4):g}° {sides[angle < 0]}"
