"""Simulated lines stay within their limit when they carry their ratings."""

from dataclasses import replace

import pytest

from thermal.rating_trials import CASES, run


@pytest.mark.parametrize(
    ("name", "uprated"),
    [
        ("a fifth of the wind", True),
        ("10-minute means, stamped last", True),
        ("no sensor, no wind at the span", False),
        ("sensor 1 °C low, 150 A", False),
    ],
)
def test_ratings_are_safe(name, uprated):
    case = CASES[name]
    line = {"sensor_days": 12} | case.line
    figures = run(replace(case, line=line, days=32, judged_days=20))
    assert (figures["twin %"] > 90) == uprated
    for kind in ("", "5 min ", "15 min ", "30 min "):
        assert figures[f"{kind}over %"] <= 1
        assert figures[f"{kind}worst °C"] <= 10


def test_with_its_conductivity_set_the_core_is_safe_too():
    case = CASES["core conductivity set"]
    figures = run(replace(case, line={"sensor_days": 12}, days=32, judged_days=20))
    assert figures["core over %"] <= 1
    assert figures["core worst °C"] <= 10
    assert figures["× static"] > 1.2
