"""Queries for circuits' hourly ratings: the lowest over the frame `members` of their stations."""

from collections.abc import Iterable

from spanwatch.tables.ratings import emergency_column

FORECAST_HOURS = """
    SELECT DISTINCT circuit, time FROM members JOIN thermal_forecast_ratings USING (station)"""
# For a list of stations: what each counts at in an hour that it has no rating for.
FORECAST_FALLBACKS = """
    SELECT station, min(fallback_a) AS fallback_a FROM thermal_forecast_ratings
    WHERE station IN (SELECT unnest($1::VARCHAR[])) AND fallback_a IS NOT NULL GROUP BY station"""
FALLBACKS = f"""
    SELECT station, min(fallback_a) FROM (
        {FORECAST_FALLBACKS}
        UNION ALL SELECT station, arg_max(fallback_a, time) FROM thermal_ratings
        WHERE station IN (SELECT unnest($1::VARCHAR[])) GROUP BY station)
    WHERE fallback_a IS NOT NULL GROUP BY station"""


def lowest(hours: str, minutes: Iterable[int]) -> str:
    """A row of thermal_circuit_ratings for each `circuit` and `time` of the query `hours`.

    A span with no rating for an hour counts at its fallback, lest its loss raise the circuit's.
    """
    names = dict.fromkeys(["rating_a", *map(emergency_column, minutes)])
    offered = ", ".join(
        f"least(coalesce(f.{name}, f.rating_a, lowest_a), equipment_a) AS {name}" for name in names
    )
    return f"""
        SELECT * EXCLUDE (voltage_kv), true AS forecast, time + to_hours(1) AS valid_until,
            sqrt(3) * voltage_kv * rating_a / 1000 AS rating_mva
        FROM (
            SELECT circuit, time, {", ".join(f"min({name}) AS {name}" for name in names)},
                min(fallback_a) AS fallback_a, min(voltage_kv) AS voltage_kv,
                arg_min(station, rank) AS limited_by, arg_min(kind, rank) AS limit_kind
            FROM (
                SELECT h.circuit, h.time, m.station, voltage_kv, {offered},
                    least(coalesce(f.fallback_a, lowest_a), equipment_a) AS fallback_a,
                    least(coalesce(f.rating_a, lowest_a), equipment_a) AS amperes,
                    CASE WHEN amperes = equipment_a THEN 'equipment'
                         WHEN f.rating_a IS NULL THEN 'silent' ELSE 'span' END AS kind,
                    -- Of stations that tie, the first by name is the one that is named.
                    amperes + 1e-9 * position AS rank
                FROM ({hours}) h JOIN members m USING (circuit)
                LEFT JOIN thermal_forecast_ratings f ON f.station = m.station AND f.time = h.time
                WHERE epoch(h.time) + 3600 > start_s AND epoch(h.time) < end_s)
            GROUP BY circuit, time)"""
