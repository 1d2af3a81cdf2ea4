"""The pictures for the Dagster UI, read back by their own axis labels."""

import re
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.reports import charts
from spanwatch.reports.stills import pictures


def draw(x, y, name="Line", simulated=False):
    line = charts.line(x, y, name, charts.BLUE)
    figure = charts.figure([line], charts.axis("Across, h"), charts.axis("Up, mm"))
    return fromstring(pictures({"it": figure}, simulated)["it"])


def line_of(svg):
    return svg.find(f"{{*}}path[@stroke='{charts.BLUE}']").get("d")


def read_off(svg, anchor, axis, pixels):
    """Values at these pixels, going by the labels that follow the grid's lines."""
    marks = [
        (
            float(re.findall(r"[\d.]+", rule.get("d"))[axis]),
            float(label.text.replace(",", "")),
        )
        for rule, label in zip(svg, svg[1:], strict=False)
        if rule.get("stroke") == charts.RULE and label.get("text-anchor") == anchor
    ]
    assert 3 <= len(marks) <= 9
    return np.polyval(np.polyfit(*zip(*marks, strict=True), 1), pixels)


@given(st.integers(0, 1000), st.sampled_from([0.1, 1, 30, 5000]), st.sampled_from([-3, 0, 10]))
def test_points_lie_where_the_axes_say(seed, size, offset):
    x, y = (size * (offset + np.random.default_rng(seed).normal(size=(2, 20)))).round(3)
    svg = draw(x, y)
    pixels = np.array(re.findall(r"[\d.]+", line_of(svg)), float)
    assert read_off(svg, "middle", 0, pixels[::2]) == pytest.approx(x, abs=0.002 * np.ptp(x))
    assert read_off(svg, "end", 1, pixels[1::2]) == pytest.approx(y, abs=0.002 * np.ptp(y))


def test_no_line_is_drawn_over_a_missing_value():
    path = line_of(draw(range(6), [np.nan, 1, 2, np.nan, 2, 1]))
    assert re.findall("[A-Z]", path) == ["M", "L", "M", "L"]


@pytest.mark.parametrize("y", [[], [np.nan], [0], [7, 7]])
def test_a_line_with_no_extent_still_has_axes(y):
    svg = draw(range(len(y)), y)
    assert len(re.findall("[ML]", line_of(svg))) == np.isfinite(y).sum()
    assert "Up, mm" in svg.itertext()


def test_text_stays_text_and_simulated_data_says_so():
    assert {"<b>&", "Simulated data"} <= set(draw([0, 1], [0, 1], "<b>&", True).itertext())
    assert "Simulated data" not in draw([0, 1], [0, 1]).itertext()
