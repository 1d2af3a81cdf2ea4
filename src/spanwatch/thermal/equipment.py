"""Equipment anywhere in a circuit limits every span in it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from spanwatch.settings.periods import Period, changes, in_force
from spanwatch.settings.thermal import StationSettings

Periods = Sequence[Period[StationSettings]]


def capped_by_circuit(stations: Mapping[str, Periods]) -> dict[str, Periods]:
    """The stations' periods, with the lowest `equipment_limit_a` in their circuit at the time."""
    limiting: dict[str | None, set[str]] = defaultdict(set)
    for name, periods in stations.items():
        for _, site in periods:
            if site.circuit and site.equipment_limit_a:
                limiting[site.circuit].add(name)

    def capped(periods: Periods) -> Periods:
        others = [stations[name] for _, site in periods for name in limiting[site.circuit]]
        if not others:
            return periods
        found = []
        for start in sorted({start for each in (periods, *others) for start, _ in each}):
            site = in_force(periods, start)
            then = (in_force(each, start) for each in others)
            circuit = [site, *(o for o in then if site.circuit and o.circuit == site.circuit)]
            lowest = min(each.equipment_limit_a or math.inf for each in circuit)
            limit = {"equipment_limit_a": lowest if math.isfinite(lowest) else None}
            found.append(Period(start, site.model_copy(update=limit)))
        return changes(found, ignoring=frozenset())

    return {name: capped(periods) for name, periods in stations.items()}
