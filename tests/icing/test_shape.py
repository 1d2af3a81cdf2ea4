import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.interpolate import PchipInterpolator
from statsmodels.nonparametric.smoothers_lowess import lowess as reference_lowess

from icing.records import Result, draw
from spanwatch.icing.paper import PARAMETERS
from spanwatch.icing.shape import measure
from spanwatch.icing.smoothing import fill, lowess

NO_SECOND_PEAK = {"p_t": 0, "p_d": 0, "q_t": 0, "q_d": 0}
# Corner points, and the parameters that geometry gives them.
CLOSED_FORMS = {
    "triangle": (
        [(0, 0), (0.8, 1), (1, 0)],
        {"t_max": 0.8, "a": 0.5, "u_d": 0.0125, "v_d": 0.05, "s": 0.15, **NO_SECOND_PEAK},
    ),
    "trapezoid": (
        [(0, 0), (0.25, 1), (0.9, 1), (1, 0)],
        {"t_max": 0.25, "a": 0.825, "u_d": 0.04, "v_d": 0.1, "s": 0.7025, **NO_SECOND_PEAK},
    ),
    "melts and regrows": (
        [(0, 0), (0.4, 1), (0.45, 0), (0.75, 0.5), (1, 0)],
        {"t_max": 0.4, "a": 0.3625, "p_t": 0.75, "p_d": 0.5, "q_t": 0.45, "q_d": 0, "v_d": 0.2},
    ),
    "second peak first": (
        [(0, 0), (0.2, 0.8), (0.4, 0.5), (0.7, 1), (1, 0)],
        {"t_max": 0.7, "p_t": 0.2, "p_d": 0.8, "q_t": 0.4, "q_d": 0.5, "s": 0.135},
    ),
    "the deepest valley wins over the highest peak": (
        [(0, 0), (0.1, 0.9), (0.2, 0.75), (0.4, 1), (0.6, 0.1), (0.8, 0.5), (1, 0)],
        {"p_t": 0.8, "p_d": 0.5, "q_t": 0.6, "q_d": 0.1},
    ),
    "a ripple is no peak": ([(0, 0), (0.3, 0.6), (0.4, 0.51), (0.8, 1), (1, 0)], NO_SECOND_PEAK),
    "steep for two bins": (
        [(0, 0), (0.29, 0.2), (0.31, 0.8), (0.6, 1), (0.89, 0.9), (0.91, 0.1), (1, 0)],
        {"u_t": 0.3, "u_d": 0.3, "v_t": 0.9, "v_d": 0.4},
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms_from_their_corners_alone(name):
    corners, expected = CLOSED_FORMS[name]
    found = measure(*np.array(corners, float).T).parameters
    assert {key: found[key] for key in expected} == approx(expected, abs=1e-8)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms_through_the_whole_chain(name, minutes):
    corners, expected = CLOSED_FORMS[name]
    scaled = [(2 + t * 100 / 24, 20 * d) for t, d in corners]
    features = Result(draw([(0, 0), *scaled, (9, 0)], minutes, noise=0)).features
    assert features.iloc[0][list(expected)].to_dict() == approx(expected, abs=1e-3)


def test_half_a_sine():
    t = np.linspace(0, 1, 2001)
    found = measure(t, np.sin(np.pi * t)).parameters
    slope = (2 * np.cos(0.01 * np.pi) - 1 - np.cos(0.02 * np.pi)) / (0.01 * np.pi)
    expected = {"t_max": 0.5, "a": 2 / np.pi, "s": 1 - 2 * np.arcsin(0.85) / np.pi}
    expected |= {"u_t": 0.01, "u_d": slope, "v_t": 0.99, "v_d": slope, **NO_SECOND_PEAK}
    assert found == approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["triangle", "trapezoid", "second peak first"])
def test_the_nodes_of_a_polygon_are_its_corners(name):
    corners = np.array(CLOSED_FORMS[name][0], float)
    t = np.linspace(0, 1, 201)
    shape = measure(t, np.interp(t, *corners.T))
    assert np.c_[shape.t, shape.d][list(shape.nodes)] == approx(corners)


heights = st.lists(st.integers(1, 100), min_size=1, max_size=30).map(lambda d: np.r_[0.0, d, 0])


@given(heights, st.floats(0.01, 100), st.floats(0.01, 100), st.floats(0, 1e4), st.randoms())
def test_parameters_do_not_depend_on_units_origin_or_order(d, scale, stretch, shift, random):
    d = d + np.sqrt(np.arange(len(d))) * (d > 0) / 7
    t = np.arange(len(d)) ** 1.1
    order = random.sample(range(len(d)), len(d))
    found, moved = measure(t, d), measure((shift + stretch * t)[order], (scale * d)[order])
    steady = [name for name in PARAMETERS if name not in ("u_t", "v_t")]  # ties along a line
    assert [moved.parameters[n] for n in steady] == approx(
        [found.parameters[n] for n in steady], abs=1e-6
    )
    assert all(0 <= value <= 1 for value in found.parameters.values())


@given(
    st.lists(st.integers(3, 20), min_size=1, max_size=5),
    st.sampled_from([0.5, 1, 2, 10]),
    st.integers(-9000, 9000),
    st.integers(0, 99),
)
def test_an_event_does_not_depend_on_its_scale_its_date_or_its_rows_order(mm, scale, days, seed):
    corners = [(0, 0), *enumerate([0, *mm, 0], 2), (len(mm) + 5, 0)]
    frame = draw(corners, noise=0)
    frame["thickness_mm"] *= 1 + np.random.default_rng(seed).normal(0, 0.003, len(frame))
    moved = frame.assign(
        time=frame.time + pd.Timedelta(days=days), thickness_mm=scale * frame.thickness_mm
    ).sample(frac=1, random_state=seed)
    first, second = (Result(f, min_peak_mm=0).features[list(PARAMETERS)] for f in (frame, moved))
    assert len(first) == 1
    assert second.values == approx(first.values, abs=1e-6)


@given(st.integers(0, 999), st.integers(20, 200), st.integers(5, 20))
def test_lowess_agrees_with_statsmodels(seed, count, points):
    rng = np.random.default_rng(seed)
    x, y = np.cumsum(rng.uniform(0.5, 2, count)), rng.normal(size=count).cumsum()
    expected = reference_lowess(y, x, frac=points / count, it=0, return_sorted=False)
    assert lowess(x, y, points) == approx(expected, abs=1e-8)


def test_a_gap_is_filled_like_scipys_monotone_cubic():
    rng = np.random.default_rng(0)
    x, y, at = np.arange(40.0), rng.normal(size=40).cumsum(), rng.uniform(1, 38, 200)
    assert fill(at, x, y) == approx(PchipInterpolator(x, y)(at))
