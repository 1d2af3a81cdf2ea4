"""Queries for the rows that ratings are made from."""

from collections.abc import Collection

from spanwatch.tables.thermal import BASELINE, FAULTS, FLAG_COLUMNS

_BETWEEN = "time >= $2 AND time < $3"
_OURS = f"station IN (SELECT unnest($1::VARCHAR[])) AND {_BETWEEN}"


def _rows(source: str, quantities: Collection[str], *others: str) -> str:
    """The columns of `Rows` for a list of stations, from one time until before another.

    `number` is the station's place in that list. The rows are in no order.
    """
    flagged = (
        f"{name}, coalesce(list_position({list(FAULTS[1:])}, {flag}), 0)::TINYINT AS {flag}"
        for name, flag in FLAG_COLUMNS.items()
        if name in quantities
    )
    return f"""
        SELECT number, epoch_us(time) / 1e6 AS time, {", ".join([*flagged, *others])} FROM {source}
        JOIN unnest($1::VARCHAR[]) WITH ORDINALITY AS listed(station, number) USING (station)
        WHERE {_BETWEEN}"""


# Every reading has a row of the baseline.
READINGS = (
    _rows("thermal_readings", FLAG_COLUMNS.keys() - {"pressure_hpa"}, "wind_source"),
    _rows("thermal_baseline", (), *BASELINE.names[2:]),
)
SOUND_WEATHER = (_rows("thermal_readings", ("air_temp_c", "wind_speed_ms", "wind_dir_deg")),)
_RATED = f"""thermal_readings
    LEFT JOIN (FROM thermal_estimates WHERE {_OURS}) USING (station, time)
    LEFT JOIN (SELECT station, time, rating_a, flag AS rating_flag
               FROM thermal_ratings WHERE {_OURS}) USING (station, time)"""
RECENT = (
    _rows(_RATED, ("current_a", "conductor_temp_c"), "estimate_c", "rating_a", "rating_flag"),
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
