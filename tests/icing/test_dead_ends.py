import numpy as np
import pytest
from pytest import approx

from icing.dead_ends import simulate
from icing.records import SITE, STORM, Result, between, weigh
from spanwatch.errors import Refused
from spanwatch.icing.cleaning.catenary import Catenary
from spanwatch.settings.icing import TerminalSettings
from spanwatch.settings.project import Settings

NAME = "243-AL1/39-ST1A"
DEAD_END = TerminalSettings(conductor=NAME, string="dead-end", span_m=350)


# Tensions at the first support, N, from BalanceEngine of mechaphlowers 0.13.1, which cannot be
# installed beside pandas 3. Its cable CROCUS400 is strung at 15 °C, and its ice weighs 900 kg/m³.
# The last case is three spans of 250, 400 and 330 m, on suspension strings of 3 m.
@pytest.mark.parametrize(
    ("span_m", "rise_m", "ruling_m", "tensions", "within_mm"),
    [
        (100, 0, None, [14148, 22784, 19555, 28274, 38621, 44004], 0.1),
        (300, 0, None, [23662, 27878, 30444, 45452, 70332, 74150], 0.1),
        (600, 0, None, [22481, 23355, 28758, 45977, 81139, 82755], 0.1),
        (400, 80, None, [23593, 26157, 30242, 46397, 75214, 78244], 0.1),
        (400, -80, None, [24849, 27412, 31843, 49022, 80207, 83237], 0.1),
        (250, 0, 343.4, [23626, 26981, 30352, 45919, 72279, 75874], 0.5),
    ],
)
def test_agrees_with_mechaphlowers(span_m, rise_m, ruling_m, tensions, within_mm):
    mm, temp_c = np.array([(0, 15), (0, -20), (5, 0), (15, -10), (30, 0), (30, -25)], float).T
    catenary = Catenary(span_m, 15.696, 72e3 * 400.9, 17.6e-6, rise_m, ruling_m)
    tension = np.array(tensions, float)
    length = catenary.unstretched_m(tension[:1], 15.0)
    ice_mm2 = (catenary.load_n_m(tension, temp_c, length) - 15.696) / (9.80665 * 900e-6 * np.pi)
    assert np.sqrt(13.08**2 + ice_mm2) - 13.08 == approx(mm, abs=within_mm)
    assert catenary.bare_tension_n(length, -20.0) == approx(tension[1], rel=0.003)


@pytest.mark.parametrize(
    ("name", "span_m", "parameter_m", "bundle", "strings"),
    [
        (NAME, 350, 1500, 1, 1),
        (NAME, 150, 900, 2, 1),
        ("JL/G1A-630/45", 600, 1700, 4, 2),
        ("GJ-50", 300, 2000, 1, 1),
    ],
)
def test_reads_within_a_millimetre(name, span_m, parameter_m, bundle, strings):
    frame, mm = simulate(name, span_m, parameter_m, share=bundle / strings)
    site = TerminalSettings(
        conductor=name, string="Dead End", span_m=span_m, bundle=bundle, strings=strings
    )
    result = Result(frame, site)
    assert result.readings.thickness_mm.to_numpy() == approx(mm, abs=1)
    assert result.readings.raw_mm.to_numpy() == approx(mm, abs=1)
    assert result.statuses == ["accepted"] * 2


def test_a_conductor_that_the_sun_warms_carries_no_ice_at_night():
    frame, mm = simulate(NAME, 350, 1500, sun_c=15)
    later = between(frame, 3, 99)
    assert Result(frame, DEAD_END).readings.thickness_mm[later].to_numpy() == approx(
        mm[later], abs=0.6
    )


@pytest.mark.parametrize(
    "failure",
    [
        lambda air: air * np.nan,
        lambda air: air * 0 + air.iloc[0],
        lambda air: air * 0 - 40,
        lambda air: air * 0 + 25,
        lambda air: air * 0 - 99,
        lambda air: air - 20,
    ],
)
def test_a_failed_thermometer_takes_no_ice_away_and_is_named(failure):
    frame, mm = simulate(NAME, 350, 1500)
    failed = between(frame, 7.5, 11)
    frame.loc[failed, "air_temp_c"] = failure(frame.air_temp_c[failed])
    frame.loc[np.flatnonzero(failed)[[100, 150]], "tension_n"] = 0, 300_000
    readings = Result(frame, DEAD_END).readings
    error = readings.thickness_mm - mm
    assert error.min() > -0.6 and error.max() < 3.5
    assert readings.flag_reason[between(frame, 8.6, 11)].str.contains("thermometer").all()
    assert error[between(frame, 12, 99)].abs().max() < 1


def test_with_no_thermometer_at_all_the_ice_is_unknown():
    readings = Result(simulate(NAME, 350, 1500)[0].drop(columns="air_temp_c"), DEAD_END).readings
    assert readings.raw_mm.isna().all() and set(readings.flag) == {"implausible"}
    assert "needs the air temperature" in readings.flag_reason.iloc[-1]


@pytest.mark.parametrize("factor", [1e-3, 1 / 9.81, 0.25, 9.81])
def test_a_tension_that_the_span_cannot_have_gives_no_thickness(factor):
    readings = Result(simulate(NAME, 350, 1500, share=factor)[0], DEAD_END).readings
    assert readings.thickness_mm.isna().all()
    assert "unit" in readings.flag_reason.dropna().iloc[-1]


def test_what_was_read_at_the_time_needs_no_later_reading():
    frame = simulate(NAME, 350, 1500, sun_c=10)[0]
    early = Result(frame[:1100], DEAD_END).readings.raw_mm.to_numpy()
    assert early == approx(Result(frame, DEAD_END).readings.raw_mm[:1100].to_numpy(), abs=1e-3)


def test_a_gale_is_named():
    frame = simulate(NAME, 350, 1500)[0]
    gale = between(frame, 1, 1.5)
    frame["wind_speed_ms"] = np.where(gale, 20, 2)
    frame.loc[gale, "tension_n"] *= 1.1
    readings = Result(frame, DEAD_END).readings
    assert readings.flag_reason[gale].str.contains("may be wind").all()
    assert readings.flag[~gale].isna().all()


def test_an_undeclared_dead_end_names_the_setting():
    site = TerminalSettings(conductor=NAME, weight_span_m=350)
    assert 'string = "dead-end"' in Result(simulate(NAME, 350, 1500)[0], site).notes[0]


@pytest.mark.parametrize(
    ("change", "cause"), [({"span_m": None}, "span_m"), ({"conductor": "Hawk/ACSS"}, "modulus")]
)
def test_what_a_dead_end_lacks_is_named(change, cause):
    with pytest.raises(Refused, match=cause):
        Result(simulate(NAME, 350, 1500)[0], TerminalSettings(**dict(DEAD_END) | change))


def test_a_cell_on_one_of_a_double_suspension_string():
    frame = weigh(STORM)
    frame["tension_n"] /= 2
    assert "strings = 2" in Result(frame).notes[0]
    double = Result(frame, SITE.model_copy(update={"strings": 2}))
    assert double.events.peak_mm.tolist() == approx([12], abs=0.2)


def test_an_earth_wire_shares_the_span_and_needs_no_resistance():
    wire = {"diameter_mm": 9, "steel_kg_m": 0.39}
    assert TerminalSettings(conductor=wire).conductor.kg_m == 0.39
    earth = Settings(terminals={"T": dict(DEAD_END) | {"strings": 2}}).terminal("T/OPGW")
    assert (earth.string, earth.span_m, earth.strings, earth.conductor) == (
        "dead-end",
        350,
        1,
        None,
    )
