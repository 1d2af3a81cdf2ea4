"""Queries for the rows that ratings are made from. Most take the parameters of `between`."""

import math

from spanwatch.clocks.zones import utc
from spanwatch.tables.ratings import EMERGENCY
from spanwatch.tables.thermal import FLAG_COLUMNS

_BETWEEN = "station = $name AND time >= $since AND time < $until"
_SOUND = ", ".join(
    f"if({FLAG_COLUMNS[name]} IS NULL, {name}, NULL) AS {name}"
    for name in ("air_temp_c", "wind_speed_ms", "wind_dir_deg")
)

READINGS = f"""
    SELECT * EXCLUDE (flag) FROM (SELECT * EXCLUDE (station) FROM thermal_readings WHERE {_BETWEEN})
    LEFT JOIN (SELECT * EXCLUDE (station) FROM thermal_baseline WHERE {_BETWEEN}) USING (time)
    ORDER BY time"""
SOUND_WEATHER = f"SELECT time, {_SOUND} FROM thermal_readings WHERE {_BETWEEN} ORDER BY time"
FORETOLD = f"FROM thermal_past_forecasts WHERE {_BETWEEN} ORDER BY time"
RATINGS = f"""
    SELECT station, time, valid_until, rating_a, fallback_a, {", ".join(c.name for c in EMERGENCY)}
    FROM thermal_ratings WHERE {_BETWEEN} ORDER BY time"""
CLEAR_CIRCUIT = """
    DELETE FROM thermal_circuit_ratings
    WHERE circuit = $name AND NOT forecast AND time >= $since AND time < $until"""

# These take a list of stations.
WINDOWS = """
    SELECT station, stretch FROM thermal_rating_memory
    WHERE station IN (SELECT unnest(?::VARCHAR[])) ORDER BY station, number"""
_RECENT = "station IN (SELECT unnest($1::VARCHAR[])) AND time >= $2"
RECENT = f"""
    SELECT r.*, estimate_c, rating_a, g.flag AS rating_flag
    FROM (FROM thermal_readings WHERE {_RECENT}) r
    LEFT JOIN (FROM thermal_estimates WHERE {_RECENT}) USING (station, time)
    LEFT JOIN (FROM thermal_ratings WHERE {_RECENT}) g USING (station, time)
    ORDER BY station, time"""

# For one station: the settings of each twin that it has been rated with, and its record's end.
TWINS = """
    SELECT model->>'site', max(epoch((model->>'trained_to')::TIMESTAMPTZ))
    FROM thermal_rating_record
    WHERE station = ? AND kind = 'latest' AND model IS NOT NULL GROUP BY 1"""


def between(name: str, since: float, until: float = math.inf) -> dict[str, object]:
    """Parameters for a station's or circuit's rows from `since` until before `until`, seconds."""
    return {"name": name, "since": utc(since), "until": utc(until)}
