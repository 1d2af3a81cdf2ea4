"""Station settings that are most likely slips. Each is questioned, and earns no credit."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from statistics import median_high, median_low
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from spanwatch.language import tr
from spanwatch.settings.periods import Period
from spanwatch.settings.thermal import StationSettings

Stations = Mapping[str, Sequence[Period[StationSettings]]]

# Above this, a limit for ordinary aluminium is more likely to be in °F: 167 is 75 °C.
HOTTEST_LIMIT_C = 150.0
# An emergency limit in °F is at least this far above any limit of 55 °C or more.
WIDEST_EMERGENCY_C, WIDEST_HIGH_TEMPERATURE_EMERGENCY_C = 75.0, 100.0
# Bare aluminium absorbs about as well as it emits, or better.
MOST_EMISSIVITY_OVER_ABSORPTIVITY = 0.25
# How far, in degrees, a sound position may be from its fleet and from its zone's meridian.
FLEET_SPREAD_DEG, ZONE_SPREAD_DEG = 10.0, 40.0


class Slip(NamedTuple):
    question: str
    instead: dict[str, Any]


def without_slips(
    stations: Stations, zone: str, circuit_of: Callable[[str], str]
) -> tuple[Stations, list[tuple[str, str]]]:
    """The stations as they are rated, and each question with its station's name.

    `circuit_of` gives a circuit's usual spelling.
    """
    fleet = _Fleet([periods[-1].site for periods in stations.values()], zone)
    rules: list[Callable[[StationSettings], Iterator[Slip]]]
    rules = [partial(_spelling, circuit_of), _limits, _surface, fleet.signs, fleet.altitude]
    mended, questions = defaultdict(list), []
    for name, periods in stations.items():
        for start, given in periods:
            site = given
            for slip in (slip for rule in rules for slip in rule(given)):
                questions.append((name, slip.question))
                site = site.model_copy(update=slip.instead)
            mended[name].append(Period(start, site))
    return dict(mended), list(dict.fromkeys(questions))


def _spelling(circuit_of: Callable[[str], str], site: StationSettings) -> Iterator[Slip]:
    if (written := site.circuit) and (usual := circuit_of(written)) != written:
        said = tr(
            "its circuit {written!r} is taken to be {circuit!r}", written=written, circuit=usual
        )
        yield Slip(said, {"circuit": usual})


def _limits(site: StationSettings) -> Iterator[Slip]:
    if not (site.conductor and site.max_temp_c):
        return
    highest_c = site.max_temp_c + WIDEST_HIGH_TEMPERATURE_EMERGENCY_C
    if not site.conductor.high_temperature:
        highest_c = min(site.max_temp_c + WIDEST_EMERGENCY_C, HOTTEST_LIMIT_C)
        if site.max_temp_c > HOTTEST_LIMIT_C:
            celsius = (site.max_temp_c - 32) * 5 / 9
            question = tr(
                "is max_temp_c = {given:g} in °F? It is taken as {celsius:.0f} °C, "
                "since the conductor is neither ACSS nor marked high_temperature",
                given=site.max_temp_c,
                celsius=celsius,
            )
            yield Slip(question, {"max_temp_c": celsius})
    if (site.emergency_max_temp_c or 0) > highest_c:
        question = tr(
            "is emergency_max_temp_c = {given:g} in °F? Above {highest:g} °C it is not used",
            given=site.emergency_max_temp_c,
            highest=highest_c,
        )
        yield Slip(question, {"emergency_max_temp_c": None})


def _surface(site: StationSettings) -> Iterator[Slip]:
    usual = StationSettings.model_fields["absorptivity"].default
    if site.nominal_emissivity - site.absorptivity > MOST_EMISSIVITY_OVER_ABSORPTIVITY:
        question = tr(
            "are emissivity = {emissivity:g} and absorptivity = {absorptivity:g} right? Bare "
            "aluminium absorbs about as well as it emits, so neither is taken to be better "
            "than its default",
            emissivity=site.nominal_emissivity,
            absorptivity=site.absorptivity,
        )
        emissivity = site.emissivity if site.nominal_emissivity < usual else None
        yield Slip(question, {"emissivity": emissivity, "absorptivity": usual})


class _Fleet:
    """Where the stations are. A position that is doubted gets full sun by day and night."""

    def __init__(self, sites: Sequence[StationSettings], zone: str) -> None:
        placed = [place for place in map(_place, sites) if place]
        # With as many on each side there are two middles, and both sides are doubted.
        self._middles = [
            (median(north for north, _ in placed), median(east for _, east in placed))
            for median in (median_low, median_high)
            if placed
        ]
        offset = ZoneInfo(zone).utcoffset(datetime(2025, 1, 1))
        self._meridian = offset.total_seconds() / 240 if offset else 0.0
        self._highest_m: dict[tuple[int, int] | None, float] = {}  # by whole degrees, and in all
        for site in filter(has_altitude, sites):
            for cell in (None, *_cells_around(site)):
                self._highest_m[cell] = max(site.altitude_m, self._highest_m.get(cell, -math.inf))

    def signs(self, site: StationSettings) -> Iterator[Slip]:
        """A sign is doubted if the other would bring the station much nearer to its fleet."""
        if not (place := _place(site)):
            return
        north, east = place
        anchors = [(middle, FLEET_SPREAD_DEG, tr("the other stations")) for middle in self._middles]
        anchors.append(((north, self._meridian), ZONE_SPREAD_DEG, tr("the project's timezone")))
        for key, mirrored in (("longitude", (north, -east)), ("latitude", (-north, east))):
            for anchor, spread_deg, what in anchors:
                if apart_deg(place, anchor) > 2 * apart_deg(mirrored, anchor) + spread_deg:
                    question = tr(
                        "has {key} = {given:g} the wrong sign? The other would fit {what}, so "
                        "its position is not used",
                        key=key,
                        given=getattr(site, key),
                        what=what,
                    )
                    yield Slip(question, {"latitude": None, "longitude": None})
                    return

    def altitude(self, site: StationSettings) -> Iterator[Slip]:
        """Thin air cools less, so a blank is the highest of its neighbours, or else of all."""
        if has_altitude(site) or not site.can_be_rated:
            return
        own_cell = next(_cells_around(site), None)
        highest_m = self._highest_m.get(own_cell, self._highest_m.get(None, 0))
        if highest_m > 0:
            question = tr(
                "what is its altitude_m? It is taken as {metres:g} m, as high as the stations "
                "around it",
                metres=highest_m,
            )
            yield Slip(question, {"altitude_m": highest_m})


def has_altitude(site: StationSettings) -> bool:
    return "altitude_m" in site.model_fields_set


def _place(site: StationSettings) -> tuple[float, float] | None:
    if site.latitude is None or site.longitude is None:
        return None
    return site.latitude, site.longitude


def _cells_around(site: StationSettings) -> Iterator[tuple[int, int]]:
    """Its own square of whole degrees first, and then the eight around that."""
    if place := _place(site):
        north, east = map(math.floor, place)
        yield from ((north + up, east + right) for up in (0, -1, 1) for right in (0, -1, 1))


def apart_deg(one: tuple[float, float], other: tuple[float, float]) -> float:
    return math.hypot(one[0] - other[0], (one[1] - other[1] + 180) % 360 - 180)
