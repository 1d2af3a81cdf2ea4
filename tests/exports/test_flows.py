"""Phases give the highest current, a power gives amperes, and no power passes for a current."""

import math

import numpy as np
import pandas as pd
import pytest

from exports.reading import Part, frame, load, log, refusal, stack, texts
from exports.test_advice import pasted
from spanwatch.clocks.readings import screen
from spanwatch.settings.periods import ALWAYS, Period
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.readings.flow import in_amperes

AMPERES = 1000 * math.hypot(150, 20) / (math.sqrt(3) * 138.4)


@pytest.mark.parametrize(
    "header",
    [
        "Ia (A),Ib (A),Ic (A)",
        "I_A,I_B,I_C",
        "L4.IA,L4.IB,L4.IC",
        "current_a,current_b,current_c",
        "I L1 [A],I L2 [A],I L3 [A]",
        "Phase A current,Phase B current,Phase C current",
        "A相电流(A),B相电流(A),C相电流(A)",
    ],
)
@pytest.mark.parametrize("row", ["690,600,590", "600,-690,590", "600,,690"])
def test_three_phases_give_the_highest(header, row):
    assert frame(log(header, row), "thermal").current_a.tolist() == [690]


@pytest.mark.parametrize(
    "text",
    [
        log("Current Avg,Current A,Current B,Current C", "627,600,690,590"),
        log("IA_MAG,IB_MAG,IC_MAG,IN_MAG", "600,690,590,900"),
        "time,phase,current\n2024-01-15,A,600\n2024-01-15,B,690\n2024-01-15,C,590\n",
        "time,tag,value\n2024-01-15,L4.IA,600\n2024-01-15,L4.IB,690\n2024-01-15,L4.IC,590\n",
    ],
)
def test_phases_among_other_columns_or_in_rows(text):
    assert frame(text, "thermal").current_a.tolist() == [690]


@pytest.mark.parametrize("header", ["L1.Current,L2.Current,L3.Current", "I_A,I_B,freq"])
def test_what_may_be_several_lines_is_not_taken_for_phases(header):
    assert "may be any of" in refusal(log(header, "600,690,50"), "thermal").cause


def test_a_name_that_ends_two_lines_tags_is_no_list_of_phases():
    text = log("tag,value", "L4.X,600", "L5.X,690")
    assert "may be any of" in refusal(text, "thermal", {"current": "X"}).cause


def test_one_phases_power_is_not_the_lines():
    found, summary = load(log("Pa (MW),Pb (MW),Pc (MW),kV,air_temp_c", "50,50,50,138,1"), "thermal")
    assert "current_a" not in found and "no plain active power" in texts(summary)[0]


def test_naming_one_phase_mentions_the_others():
    text = log("Strom R (A),Strom S (A),Strom T (A)", "600,690,590")
    found, summary = load(text, "thermal", {"current": "Strom R (A)"})
    assert found.current_a[0] == 600
    assert frame(text, "thermal", pasted(texts(summary)[0], "thermal")).current_a[0] == 690


@pytest.mark.parametrize(
    "text",
    [
        log("Line load (MW),Line load (MVAr),Voltage (kV)", "150,20,138.4"),
        log("P [MW],Q [Mvar],U [kV]", "-150,-20,138.4"),
        log("ELM_138_MW,ELM_138_MVAR,ELM_BUS_KV", "150,20,138.4"),
        log("Active power (kW),Reactive power (var),Voltage (V)", "150000,2e7,138400"),
        log("Load (MVA),Rating (MVA),Voltage (kV)", f"{math.hypot(150, 20)},240,138.4"),
        log("有功功率(MW),无功功率(Mvar),线电压(kV)", "150,20,138.4"),
        "time,Flow,Flow,Bus\n,MW,MVAr,kV\n2024-01-15 00:00,150,20,138.4\n",
        log("tag,value,unit", "L4.V1,138.4,kV", "L4.Q1,20,MVAr", "L4.P1,150,MW"),
    ],
)
def test_power_and_voltage_give_amperes(text):
    assert frame(text, "thermal").current_a.iloc[-1] == pytest.approx(AMPERES, abs=0.001)


def test_a_measured_current_comes_before_a_power():
    found = frame(log("MW,kV,Amps", "150,138,640"), "thermal")
    assert found.current_a[0] == 640 and "power_mva" not in found


@pytest.mark.parametrize("voltage", ["Van (kV)", "Battery voltage (V)", "Voltage (V)"])
def test_a_voltage_that_is_not_the_lines_gives_no_current(voltage):
    found = frame(log(f"P (MW),{voltage}", "150,79.9"), "thermal")
    assert found.power_mva[0] == 150 and found.reindex(columns=["current_a"]).isna().all(axis=None)


@pytest.mark.parametrize(
    "text",
    [
        log("Flow (MW),kV", "150,138"),
        log("Flow,kV", "150 MW,138"),
        "time,Flow,Bus\n,MW,kV\n2024-01-15 00:00,150,138\n",
        log("tag,value,unit", "Bus,138,kV", "Flow,150,MW"),
    ],
)
@pytest.mark.parametrize("unit", [{}, {"unit": "A"}])
def test_no_setting_makes_a_power_a_current(text, unit):
    name = "Flow (MW)" if "(" in text else "Flow"
    cause = refusal(text, "thermal", {"current": {"name": name} | unit}).cause
    found = frame(text, "thermal", pasted(cause, "thermal"))
    assert found.current_a.iloc[-1] == pytest.approx(627.555)


def test_the_stations_own_voltage_serves_a_log_that_has_none():
    rows = frame(log("A > B [MW],B > A [MW]", "300,0", "0,300", "300,0"), "thermal")
    seconds = (rows.time - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    raw = screen("own", stack([Part("own", rows, True)], seconds.max()))
    periods = [
        Period(ALWAYS, StationSettings()),
        Period(seconds[1], StationSettings(voltage_kv=380)),
    ]
    filled, (note,) = in_amperes(raw, periods)
    np.testing.assert_allclose(filled.frame.current_a, [np.nan, 455.803, 455.803])
    assert "Set voltage_kv" in note
