"""What changes a day's checksum, and what does not."""

import numpy as np
import pytest

from spanwatch.checksums import day_checksums

DAY_S = 86_400.0


def readings(**changed):
    time = np.arange(6) * 8 * 3600 * 10**6
    source = np.array(["mast", None, "mast", "model", None, None], object)
    columns = {"time": time, "a": np.arange(6.0), "b": np.ones(6), "source": source}
    return columns | {name: np.array(cells, columns[name].dtype) for name, cells in changed.items()}


@pytest.mark.parametrize(
    "changed",
    [
        {"a": [0, 1, 2, 3, 4, 5 + 1e-15]},
        {"a": [0, 1, 2, 3, 5, 4]},
        {"a": [0, 1, 2, 3, 4, np.nan]},
        {"a": [0, 1, 2, 1, 4, 5], "b": [1, 1, 1, 3, 1, 1]},
        {"source": ["mast", None, "mast", "mast", None, None]},
        {"time": readings()["time"] + [0, 0, 0, 0, 0, 1]},
    ],
)
def test_any_change_shows_in_its_own_day_alone(changed):
    before, after = day_checksums(readings()), day_checksums(readings(**changed))
    assert list(before) == list(after) == [0, DAY_S]
    assert before[0] == after[0] and before[DAY_S] != after[DAY_S]


def test_empty_columns_and_the_order_of_columns_count_for_nothing():
    empty = {"c": np.full(6, np.nan), "d": np.full(6, None)}
    assert day_checksums(dict(reversed((readings() | empty).items()))) == day_checksums(readings())
    assert day_checksums({"time": np.zeros(0, int)}) == {}
