"""The pictures for the Dagster UI, which matplotlib draws from a page's figures."""

from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from spanwatch.reports import charts
from spanwatch.reports.stills import draw, svg


def figure(y, name="Line", **axis):
    line = charts.line(range(len(y)), y, name, charts.BLUE)
    return charts.figure([line], charts.axis("Across, h"), charts.axis("Up, mm", **axis))


def words(figure, simulated=False):
    return set(fromstring(svg(figure, simulated)).itertext())


def test_a_line_keeps_its_values_and_its_gaps_and_an_axis_its_range():
    y = [np.nan, 5, 6, np.nan, 7]
    (panel,) = draw(figure(y, rangemode="tozero"), False).axes
    np.testing.assert_array_equal(panel.lines[0].get_xydata(), np.column_stack([range(5), y]))
    assert panel.get_ylim() == (0, pytest.approx(7.1))
    assert draw(figure(y, range=[2, 9]), False).axes[0].get_ylim() == (2, 9)


@pytest.mark.parametrize("y", [[], [np.nan], [0], [7, 7]])
def test_a_line_with_no_extent_still_has_axes(y):
    assert "Up, mm" in words(figure(y))


def test_text_stays_text_and_simulated_data_says_so():
    assert {"<b>&$x$", "Simulated data"} <= words(figure([0, 1], "<b>&$x$"), True)
    assert "Simulated data" not in words(figure([0, 1]))
