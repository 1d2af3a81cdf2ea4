"""Equipment caps every span of its circuit, at every date."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch.settings.periods import ALWAYS, Period, in_force
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.equipment import capped_by_circuit

SITES = st.builds(
    StationSettings,
    circuit=st.sampled_from([None, "north", "south"]),
    equipment_limit_a=st.sampled_from([None, 600, 900]),
)


@st.composite
def periods(draw):
    starts = [ALWAYS, *sorted(draw(st.sets(st.integers(1, 5), max_size=3)))]
    return [Period(start, draw(SITES)) for start in starts]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from("abcd"), periods()))
def test_a_station_has_the_lowest_limit_of_its_circuit_at_each_time(stations):
    capped = capped_by_circuit(stations)
    for time in range(7):
        then = {name: in_force(ours, time) for name, ours in stations.items()}
        for name, site in then.items():
            circuit = [o for o in then.values() if site.circuit and o.circuit == site.circuit]
            lowest = min(each.equipment_limit_a or math.inf for each in (site, *circuit))
            assert (in_force(capped[name], time).equipment_limit_a or math.inf) == lowest
