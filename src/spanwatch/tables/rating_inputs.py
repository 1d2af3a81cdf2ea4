"""Queries for the rows that ratings are made from."""

from spanwatch.tables.thermal import FLAG_COLUMNS

# These three are for a list of stations, from one time until before another, and are in no order.
# `number` is the station's place in the list. Every reading has a row of the baseline.
_BETWEEN = "station IN (SELECT unnest($1::VARCHAR[])) AND time >= $2 AND time < $3"
_LISTED = """
    JOIN unnest($1::VARCHAR[]) WITH ORDINALITY AS listed(station, number) USING (station)
    WHERE time >= $2 AND time < $3"""
_WEATHER = ", ".join(
    f"{name}, {FLAG_COLUMNS[name]}" for name in ("air_temp_c", "wind_speed_ms", "wind_dir_deg")
)
READINGS = (
    f"""SELECT * EXCLUDE (station, flag, pressure_hpa, pressure_flag)
        FROM thermal_readings {_LISTED}""",
    f"SELECT * EXCLUDE (station) FROM thermal_baseline {_LISTED}",
)
SOUND_WEATHER = (f"SELECT number, time, {_WEATHER} FROM thermal_readings {_LISTED}",)
RECENT = (
    f"""SELECT r.*, estimate_c, rating_a, g.flag AS rating_flag
    FROM (FROM thermal_readings {_LISTED}) r
    LEFT JOIN (FROM thermal_estimates WHERE {_BETWEEN}) USING (station, time)
    LEFT JOIN (FROM thermal_ratings WHERE {_BETWEEN}) g USING (station, time)""",
)

# For one station: the settings of each twin that it has been rated with, and its record's end.
TWINS = """
    SELECT model->>'site', max(epoch((model->>'trained_to')::TIMESTAMPTZ)) AS until
    FROM (SELECT DISTINCT model FROM thermal_rating_record
          WHERE station = ? AND kind = 'latest' AND model IS NOT NULL)
    GROUP BY 1 ORDER BY until"""
# The totals of the stations whose newest readings are rated.
TOTALS = """
    FROM rating_totals WHERE station IN (
        SELECT station FROM rating_totals JOIN rating_status USING (station)
        WHERE epoch(time) >= since)
    ORDER BY station, time"""

EVERY_FORECAST = """SELECT series, file, f.version, recipe
    FROM weather_forecasts f JOIN file_versions USING (file)"""
LAST_UNLOGGED_HOUR = """
    SELECT epoch(max(time)) FROM thermal_forecast_ratings
    SEMI JOIN thermal_network USING (station)"""
# Whether any rating was ever issued within so many seconds of its reading.
WAS_LIVE = """
    SELECT true FROM thermal_rating_record
    WHERE kind = 'latest' AND epoch(issued_time) - epoch(time) < ? LIMIT 1"""


def last_issues(owner: str) -> str:
    """The last issue of one kind for each of a list of stations or circuits, from a time on."""
    ours = f"""FROM thermal_rating_record
        WHERE {owner} IN (SELECT unnest($1::VARCHAR[])) AND kind = $2 AND time >= $3"""
    return f"""
        SELECT {owner}, list(inputs ORDER BY time), min(settings), min(model_version),
            min(code_version)
        {ours} AND ({owner}, issued_time) IN (SELECT {owner}, max(issued_time) {ours} GROUP BY 1)
        GROUP BY 1"""
