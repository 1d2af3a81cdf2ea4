"""Sharing out rows by key."""

import numpy as np
import pandas as pd

from spanwatch.arrays import by_key


def test_each_key_gets_its_rows_in_order_of_time_whether_or_not_they_lie_together():
    keys = pd.Series(["b", "b", "c", "a", "c", "d", "d"])
    groups = by_key(keys, {"time": np.array([1, 2, 9, 5, 3, 8, 7]), "row": np.arange(7)})
    rows = [(key, columns["row"].tolist()) for key, columns in groups.items()]
    assert rows == [("a", [3]), ("b", [0, 1]), ("c", [4, 2]), ("d", [6, 5])]
    assert by_key(keys[:0], {"time": np.zeros(0, int)}) == {}
