import numpy as np
import pytest

from spanwatch.thermal.physics import Weather, steady_temperature
from spanwatch.thermal.ratings.conditions import conditions
from spanwatch.thermal.readings.faults import Rows
from spanwatch.thermal.readings.ieee738_baseline import line_of
from thermal.rating_trials import DAY, STATION, changed, estimate_and_rate, frame_of
from thermal.sensor_faults import AIR, CURRENT, WIND, broken, offset, stuck

END = 13 * DAY + 700


@pytest.fixture
def found(line, models):
    def found(column=AIR, fault=lambda x: x, minutes=30):
        frame = frame_of(broken(line.raw[:END], column, fault, END - minutes), STATION)
        estimated, rated = estimate_and_rate(frame, STATION, models)
        rows = frame.merge(estimated[["time", "estimate_c"]], how="left").tail(300)
        rows = rows.assign(rating_a=rated["rating_a"], rating_flag=rated["flag"])
        return {condition.kind: condition for condition in conditions(Rows.of(rows), STATION)}

    return found


def test_a_healthy_line_has_none(found):
    assert not found()


def test_one_reading_over_the_limit_is_a_danger(found):
    danger = found("conductor_temp_c", stuck(98), 1)["over_limit"]
    assert danger.level == "danger"
    assert "measured 98 °C" in danger.reason


def test_an_overload_is_seen_with_no_sensor(found):
    assert {"over_limit", "over_rating"} <= found(CURRENT, offset(1000)).keys()


@pytest.mark.parametrize("minutes", [1, 3])
def test_an_overload_so_sudden_that_it_is_flagged_still_warns(found, minutes):
    assert "over_rating" in found(CURRENT, offset(3000), minutes)


@pytest.mark.parametrize("assumed_wind_ms", [None, 0.61])
@pytest.mark.parametrize(("amperes", "overloaded"), [(500, False), (1900, True)])
def test_a_log_with_no_wind_is_judged_by_the_stations_own_method(
    line, assumed_wind_ms, amperes, overloaded
):
    site = changed(assumed_wind_ms=assumed_wind_ms)
    raw = line.raw.loc[:299, ["time", AIR, CURRENT]]
    raw[CURRENT] = np.interp(raw.index, [270, 275], [500, amperes]) + raw.index % 3
    frame = frame_of(raw, site)
    estimated, rated = estimate_and_rate(frame, site, {})
    assert set(estimated["model"]) == {"assumed_wind" if assumed_wind_ms else "still_air"}
    steady_c = steady_temperature(
        line_of(site), Weather(raw[AIR][260], assumed_wind_ms or 0, 90, frame["sun_wm2"][260]), 501
    )
    assert estimated["estimate_c"][260] == pytest.approx(steady_c, abs=1.5)
    rows = frame.assign(
        estimate_c=estimated["estimate_c"], rating_a=rated["rating_a"], rating_flag=rated["flag"]
    )
    assert ("danger" in {each.level for each in conditions(Rows.of(rows), site)}) == overloaded
    assert (rated["start_temp_c"].iloc[-1] > site.max_temp_c + 20) == overloaded


def test_one_false_reading_of_the_current_does_not(found):
    assert not found(CURRENT, lambda x: np.append(9000, x[1:]), 5)


@pytest.mark.parametrize(
    ("column", "fault", "kind"),
    [
        (AIR, stuck(-40), "air"),
        (WIND, stuck(np.nan), "wind"),
        (WIND, stuck(4, 0.1), "wind"),
        (CURRENT, stuck(0), "current"),
    ],
)
def test_a_failed_input_is_named_once_it_has_lasted(found, column, fault, kind):
    assert found(column, fault, 120)[kind].level == "fault"
    assert kind not in found(column, fault, 2)
