"""Equipment anywhere in a circuit limits every span in it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from spanwatch.settings.equipment import Equipment
from spanwatch.settings.periods import Period, changes, in_force
from spanwatch.settings.thermal import StationSettings

Periods = Sequence[Period[StationSettings]]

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


def equipment_limit(
    site: StationSettings, air_c: np.ndarray, minutes: float = math.inf
) -> np.ndarray | float:
    """The current, A, that all of a station's equipment can carry for so long in this air, °C."""
    lowest_a: np.ndarray | float = site.equipment_limit_a or math.inf
    for each in site.equipment:
        lowest_a = np.minimum(lowest_a, each.limit_a(air_c, minutes))
    return lowest_a


def limiting_elements(
    site: StationSettings, span_a: np.ndarray, air_c: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns that name what sets each continuous rating, and what would set it next."""
    equipment = _equipment(site)
    names = np.array([SPAN, *(each.name for each in equipment), None], object)
    nothing = np.full(len(span_a), np.nan)  # which sorts last
    limits = np.array([span_a, *(each.limit_a(air_c) for each in equipment), nothing])
    first, second = limits.argsort(axis=0, kind="stable")[:2]
    return {
        "limiting_element": names[first],
        "next_element": names[second],
        "next_limit_a": limits[second, np.arange(len(span_a))],
    }


def _equipment(site: StationSettings) -> Sequence[Equipment]:
    """With its `equipment_limit_a`, unless `capped_by_circuit` has already named that."""
    if not site.equipment_limit_a:
        return site.equipment
    own = Equipment.fixed("equipment", site.equipment_limit_a)
    named = any(each.rows == own.rows for each in site.equipment)
    return site.equipment if named else [*site.equipment, own]
