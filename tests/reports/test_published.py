import numpy as np
import pandas as pd
import pytest

from spanwatch.reports.published import PUBLISHED, curve, differences


def centroid(kind, events=30, **changes):
    return pd.DataFrame([{"type": kind, "events": events, **PUBLISHED[kind], **changes}])


def test_the_published_plateau_has_the_papers_area_and_saturation():
    t = np.linspace(0, 1, 10_001)
    d = np.interp(t, *np.transpose(curve("I")))
    assert d.mean() == pytest.approx(0.72, abs=0.005)
    assert (d > 0.85).mean() == pytest.approx(0.52, abs=0.005)  # S is not used to draw it


def test_a_second_peak_stands_on_its_own_side_of_the_first():
    assert curve("V")[1:-1] == [(0.38, 1), (0.44, 0.01), (0.70, 0.52)]
    assert curve("VI")[1:-1] == [(0.19, 0.77), (0.45, 0.50), (0.66, 1)]


@pytest.mark.parametrize("kind", PUBLISHED)
def test_every_large_difference_is_named_and_no_small_one(kind):
    for name, value in PUBLISHED[kind].items():
        assert differences(centroid(kind, **{name: value + 0.14})) == []
        ((_, (case,)),) = differences(centroid(kind, **{name: value + 0.15}))
        assert f"is {value + 0.15:.2f} here and {value:.2f} in the paper" in case


def test_a_difference_has_its_own_cause_and_says_when_events_are_few():
    ((cause, _),) = differences(centroid("I", t_max=0.4))
    assert "plateau" in cause
    ((_, (case,)),) = differences(centroid("III", events=1, t_max=0.4))
    assert case.endswith("so they peak earlier. That rests on only 1 event here.")
