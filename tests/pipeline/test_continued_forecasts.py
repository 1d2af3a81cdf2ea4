"""Each hour is rated from the best forecast that covers it."""

import json

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("cfgrib")

from grid_files import HOUR, GridFeed, dataset
from pipeline.projects import compute
from spanwatch.resources.history import forget
from weather_files import station

NOW = pd.Timestamp.now("UTC").floor("h").tz_localize(None)
ROUTE = {
    "type": "Feature",
    "properties": {"name": "Oak", "conductor": "Drake", "max_temp_c": 80, "altitude_m": 300},
    "geometry": {"type": "LineString", "coordinates": [[-93.52, 41.5], [-93.48, 41.5]]},
}
RATED = """SELECT station, time, epoch(issued_time), air_temp_c, rating_a
    FROM thermal_forecast_ratings ORDER BY ALL"""


def grid(air_c, hours, age_h, step_deg, altitude_m):
    """The coarser it is, the further its nearest cell is from the lines."""
    offsets = step_deg * (np.arange(-3, 4) + 0.4)
    air, terrain = ("air_temperature", "degC", air_c), ("surface_altitude", "m", altitude_m)
    data = dataset(hours, 41.5 + offsets, offsets - 93.5, t=air, h=terrain)
    issued = NOW - age_h * HOUR
    return data.assign_coords(time=NOW + HOUR * np.arange(hours), forecast_reference_time=issued)


def rated(feed):
    compute(feed.root, ["thermal"])
    assert feed.rows("FROM run_failures") == []
    return pd.DataFrame(feed.rows(RATED), columns=["line", "time", "issued", "air_c", "rating_a"])


def test_a_new_run_is_continued_by_the_last_one_and_then_by_a_coarser_grid(tmp_path):
    (tmp_path / "register").mkdir()
    (tmp_path / "register/routes.geojson").write_text(json.dumps(ROUTE))
    feed = GridFeed(tmp_path, "[thermal]\nforecast_margin_c = 0\n" + station("Elm", 41.5, -93.5))
    feed.send(grid(5, 6, 1, 0.03, 300), "new.nc")
    feed.send(grid(1, 240, 0, 0.25, 1300), "coarse.nc")
    feed.send(grid(3, 48, 7, 0.03, 300), "last.nc")
    table = rated(feed)
    assert set(table["line"]) == {"Elm", "Oak"}
    for _, hours in table.groupby("line"):
        assert list(hours["air_c"]) == pytest.approx([5] * 6 + [3] * 42 + [1 + 9.8] * 192)
        assert list((NOW.timestamp() - hours["issued"]) / 3600) == [1] * 6 + [7] * 42 + [0] * 192

    feed.rebuild("forecasts")
    pd.testing.assert_frame_equal(rated(feed), table)
    forget(feed.project, "coarse.nc")
    assert rated(feed).groupby("line").size().tolist() == [48, 48]
