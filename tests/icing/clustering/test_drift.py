import pytest
from statsmodels.stats.proportion import proportions_ztest

from spanwatch.icing.clustering.drift import drifted


def season(name, saturated, events):
    return [(name, "I", saturated), (name, "IV", events - saturated)]


@pytest.mark.parametrize("saturated", range(18, 30))
def test_a_drift_is_three_standard_errors_by_statsmodels(saturated):
    z, _ = proportions_ztest([saturated, 10], [50, 50])
    found = drifted(season("2023-24", saturated, 50) + season("2022-23", 10, 50))
    assert bool(found) == (z > 3)


def test_only_the_last_two_seasons_count():
    counts = season("2021-22", 50, 50) + season("2022-23", 10, 50) + [("2023-24", "I", 40)]
    assert drifted(counts) == [
        "Type I went from 20 % of events in 2022-23 to 100 % in 2023-24",
        "Type IV went from 80 % of events in 2022-23 to 0 % in 2023-24",
    ]


def test_a_small_change_or_a_short_season_is_no_drift():
    assert not drifted(season("2022-23", 2000, 10_000) + season("2023-24", 3000, 10_000))
    assert not drifted(season("2022-23", 0, 19) + season("2023-24", 50, 50))
    assert not drifted(season("2022-23", 0, 50))
