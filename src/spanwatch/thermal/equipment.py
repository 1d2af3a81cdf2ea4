"""Equipment anywhere in a circuit limits every span in it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from spanwatch.settings.equipment import Equipment
from spanwatch.settings.periods import Period, changes, in_force
from spanwatch.settings.thermal import StationSettings

Periods = Sequence[Period[StationSettings]]
Sites = StationSettings | Sequence[StationSettings]  # Several have as many rows each, in turn.

SPAN = "span"  # the element that is the conductor itself


def capped_by_circuit(stations: Mapping[str, Periods]) -> dict[str, Periods]:
    """The stations' periods, with the lowest `equipment_limit_a` in their circuit at the time."""
    limiting: dict[str | None, set[str]] = defaultdict(set)
    for name, periods in stations.items():
        for _, site in periods:
            if site.circuit and site.equipment_limit_a:
                limiting[site.circuit].add(name)

    def capped(periods: Periods) -> Periods:
        others = {name: stations[name] for _, site in periods for name in limiting[site.circuit]}
        if not others:
            return periods
        found = []
        for start in sorted({start for each in (periods, *others.values()) for start, _ in each}):
            site = in_force(periods, start)
            then = {name: in_force(each, start) for name, each in others.items()}
            limits = sorted(
                (other.equipment_limit_a, name if other.is_equipment else f"equipment at {name}")
                for name, other in then.items()
                if other.equipment_limit_a and site.circuit and other.circuit == site.circuit
            )
            if limits:
                named = [Equipment.fixed(name, limit_a) for limit_a, name in limits[:2]]
                update = {"equipment_limit_a": limits[0][0], "equipment": (*site.equipment, *named)}
                site = site.model_copy(update=update)
            found.append(Period(start, site))
        return changes(found, ignoring=frozenset())

    return {name: capped(periods) for name, periods in stations.items()}


def each_site(sites: Sites) -> Sequence[StationSettings]:
    return [sites] if isinstance(sites, StationSettings) else sites


def equipment_limit(sites: Sites, air_c: np.ndarray, minutes: float = math.inf) -> np.ndarray:
    """The current, A, that all of a station's equipment can carry for so long in this air, °C."""
    lowest_a = np.full(len(air_c), np.inf)
    for rows, equipment in _equipped(sites, len(air_c)):
        for each in equipment:
            lowest_a[rows] = np.minimum(lowest_a[rows], each.limit_a(air_c[rows], minutes))
    return lowest_a


def limiting_elements(sites: Sites, span_a: np.ndarray, air_c: np.ndarray) -> dict[str, np.ndarray]:
    """The columns that name what sets each continuous rating, and what would set it next."""
    elements = np.array([[SPAN], [None]], object).repeat(len(span_a), axis=1)
    next_a = np.full(len(span_a), np.nan)  # which sorts last
    for rows, equipment in _equipped(sites, len(span_a)):
        names = np.array([SPAN, *(each.name for each in equipment), None], object)
        allowed = [each.limit_a(air_c[rows]) for each in equipment]
        limits = np.array([span_a[rows], *allowed, next_a[rows]])
        lowest = limits.argsort(axis=0, kind="stable")[:2]
        elements[:, rows], next_a[rows] = names[lowest], np.take_along_axis(limits, lowest, 0)[1]
    return {"limiting_element": elements[0], "next_element": elements[1], "next_limit_a": next_a}


def _equipped(sites: Sites, rows: int) -> Iterator[tuple[slice, Sequence[Equipment]]]:
    """Of each station that has equipment: which of so many rows are its own, and that."""
    own = rows // len(each_site(sites))
    for number, site in enumerate(each_site(sites)):
        if equipment := _equipment(site):
            yield slice(number * own, (number + 1) * own), equipment


def _equipment(site: StationSettings) -> Sequence[Equipment]:
    """With its `equipment_limit_a`, unless `capped_by_circuit` has already named that."""
    if not site.equipment_limit_a:
        return site.equipment
    own = Equipment.fixed("equipment", site.equipment_limit_a)
    named = any(each.rows == own.rows for each in site.equipment)
    return site.equipment if named else [*site.equipment, own]
