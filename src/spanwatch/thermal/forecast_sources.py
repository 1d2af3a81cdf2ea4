"""Which weather forecast serves each station: its own, the nearest, or one for all sites."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.exports.columns.positions import Position, split
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.neighbours import EARTH_KM

# Air that sinks warms by this much a metre, and no layer of it is steeper for long.
DRY_LAPSE_C_PER_M = 0.0098


class Source(NamedTuple):
    """`series` are names in weather_forecasts. `warmer_c` is the allowance for altitude."""

    series: tuple[str, ...]
    distance_km: float | None = None
    warmer_c: float = 0.0
    too_far: bool = False


def sources(
    sites: Mapping[str, StationSettings],
    series: Iterable[str],
    general: Sequence[str],
    within_km: float,
) -> dict[str, Source]:
    """The source of each station that has one. `general` are the series that name no site."""
    own: dict[str, list[str]] = defaultdict(list)
    points: dict[Position, list[str]] = defaultdict(list)
    for each in series:
        name, position = split(each)
        own[name].append(each)
        if position:
            points[position].append(each)
    everywhere = tuple(each for each in general if split(each)[1] is None)
    # A site with no position of its own cannot choose among several.
    anywhere = tuple(each for each in general if _one_place(own[split(each)[0]]))
    found, placed = {}, {}
    for name, site in sites.items():
        if name in own and _one_place(own[name]):
            found[name] = Source(tuple(own[name]), None, _warmer_c(site, own[name]))
        elif points and site.latitude is not None and site.longitude is not None:
            placed[name] = site.latitude, site.longitude
        elif anywhere:
            found[name] = Source(anywhere, None, _warmer_c(site, anywhere))
    positions_of = sorted(points, key=lambda position: (*position[:2], position.altitude_m or 0))
    for name, (km, at) in zip(placed, _nearest(list(placed.values()), positions_of), strict=True):
        nearest = tuple(points[positions_of[at]])
        source = Source(nearest, km, _warmer_c(sites[name], nearest))
        if km > within_km:
            source = Source(everywhere) if everywhere else source._replace(too_far=True)
        found[name] = source
    return found


def _one_place(series: Iterable[str]) -> bool:
    positions = set()
    for each in series:
        positions.add(split(each)[1])
        if len(positions - {None}) > 1:
            return False
    return True


def _warmer_c(site: StationSettings, series: Iterable[str]) -> float:
    """A site above the forecast's gets no credit: under an inversion it is the warmer."""
    heights = [
        p.altitude_m for each in series if (p := split(each)[1]) and p.altitude_m is not None
    ]
    return DRY_LAPSE_C_PER_M * (max([site.altitude_m, *heights]) - site.altitude_m)


def _nearest(places: list[tuple[float, float]], among: list[Position]) -> list[tuple[float, int]]:
    """For each place, the distance along the ground to the nearest position, and its index."""
    if not places:
        return []
    from scipy.spatial import KDTree

    def on_sphere(degrees: list[tuple[float, float]]) -> np.ndarray:
        north, east = np.radians(degrees).T
        return np.column_stack(
            [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        )

    chord, at = KDTree(on_sphere([position[:2] for position in among])).query(on_sphere(places))
    km = 2 * EARTH_KM * np.arcsin(np.minimum(chord / 2, 1))
    return list(zip(km.tolist(), at.tolist(), strict=True))
