from pytest import approx

from spanwatch.reports.icing_data import read_quality
from spanwatch.settings.project import Settings


def test_an_outage_counts_against_a_terminal_and_a_summer_does_not(empty_query):
    empty_query(
        """INSERT INTO icing_readings BY NAME SELECT 'T' AS terminal, 0 AS thickness_mm,
            TIMESTAMPTZ '2024-01-01 00:00Z' + hour * INTERVAL 1 HOUR AS time
        FROM range(100) hours(hour) WHERE hour NOT BETWEEN 11 AND 83"""
    )
    empty_query(
        """INSERT INTO icing_outages VALUES ('T', '2024-01-01 10:00Z', '2024-01-04 12:00Z', 0),
            ('T', '2023-04-01 00:00Z', '2024-01-01 00:00Z', 0)"""
    )
    empty_query(
        """INSERT INTO icing_terminals (terminal, step_minutes, readings, missed, missing,
            out_of_range, spikes, dropouts, stuck, implausible)
        VALUES ('T', 60, 27, 73, 0, 0, 0, 0, 0, 0)"""
    )
    for season in None, "2023-24":
        assert read_quality(empty_query, season, Settings()).faulty_pct.tolist() == approx([73])
