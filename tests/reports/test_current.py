import duckdb
import pandas as pd
import pytest

from spanwatch.reports.current import write_current
from spanwatch.tables.schema import schema


@pytest.fixture
def warehouse():
    with duckdb.connect() as connection:
        yield connection.execute(schema())


def rate(warehouse, rating_a):
    warehouse.execute(
        f"""DELETE FROM thermal_forecast_ratings; DELETE FROM fingerprints;
        INSERT INTO thermal_forecast_ratings (station, rating_a) VALUES ('a', {rating_a});
        INSERT INTO fingerprints (step, key, made)
        VALUES ('thermal_forecast_ratings', 'a', {rating_a})"""
    )


def test_forecast_ratings_are_copied_when_they_are_new_or_the_copy_is_damaged(warehouse, tmp_path):
    file = tmp_path / "current" / "thermal_forecast_ratings.parquet"

    def copied():
        assert file in write_current(tmp_path, warehouse, {})
        return pd.read_parquet(file)["rating_a"].tolist(), file.stat().st_ino

    rate(warehouse, 900)
    first = copied()
    assert first[0] == [900]
    assert copied() == first
    rate(warehouse, 700)
    assert copied()[0] == [700]
    file.write_bytes(file.read_bytes()[:100])
    assert copied()[0] == [700]
    warehouse.execute("DELETE FROM thermal_forecast_ratings; DELETE FROM fingerprints")
    assert copied()[0] == []
