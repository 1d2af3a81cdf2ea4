import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.thermal.readings import windows

STEP_US = st.sampled_from([1, 100_000, 60_000_000, 600_000_000, 10**10])
VALUE = st.floats(-100, 100) | st.sampled_from([np.nan, np.inf])


@given(st.lists(st.tuples(STEP_US, VALUE), max_size=60), st.sampled_from([0.3, 600, 3600]))
def test_windows_are_those_of_pandas(rows, window_s):
    steps, values = np.array(rows, float).reshape(-1, 2).T
    clock = (1.7e15 + steps.cumsum()) / 1e6
    theirs = windows.trailing(clock, values, window_s)
    np.testing.assert_array_equal(windows.trailing_max(clock, values, window_s), theirs.max())
    np.testing.assert_array_equal(windows.trailing_min(clock, values, window_s), theirs.min())
    mean = windows.trailing_mean(clock, values, window_s)
    np.testing.assert_allclose(mean, theirs.mean(), atol=1e-9)


def test_a_wild_value_leaves_no_trace_in_later_means():
    mean = windows.trailing_mean(np.arange(5.0), np.array([1, 1e30, 2, 3, 4]), 2)
    assert mean[3:].tolist() == [2.5, 3.5]
