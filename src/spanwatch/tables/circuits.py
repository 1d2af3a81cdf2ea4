"""The one query for a circuit's rating: the lowest over the frame `members` of its stations."""

from collections.abc import Iterable

from spanwatch.tables.latest import late
from spanwatch.tables.ratings import ELEMENTS, EMERGENCY, emergency_column

_CURRENTS = ("rating_a", "rating_mva", "fallback_a", *(column.name for column in EMERGENCY))
_ELEMENTS = tuple(column.name for column in ELEMENTS)
_RATING = f"station, time, valid_until, {', '.join((*_CURRENTS, *_ELEMENTS))}"
_LISTED = "station IN (SELECT unnest($1::VARCHAR[]))"
# A station with logs may bear a route's name. Among `members`, this suffix stands for the route.
ALONG_ROUTE = " (route)"

# For a list of stations: what each counts at in an hour that it has no rating for.
FALLBACKS = f"""
    SELECT station, min(fallback_a) FROM (
        SELECT station, fallback_a FROM thermal_forecast_ratings WHERE {_LISTED}
        UNION ALL SELECT station, fallback_a FROM rating_status WHERE {_LISTED})
    WHERE fallback_a IS NOT NULL GROUP BY station"""
# For a list of stations: the last rating of each from one time until before another.
LAST_RATINGS = f"""
    SELECT {_RATING} FROM thermal_ratings SEMI JOIN (
        SELECT station, max(time) AS time FROM thermal_ratings
        WHERE {_LISTED} AND time >= $2 AND time < $3 GROUP BY station) USING (station, time)
    WHERE time >= $2 AND time < $3"""
# For a list of stations: when each one's forecast ratings begin.
FIRST_HOURS = f"""
    SELECT station, epoch(min(time)) FROM thermal_forecast_ratings WHERE {_LISTED} GROUP BY 1"""
# For a list of stations, from a time on: the first time and a hash of each hour's ratings. The
# newest rating is listed too, since taking back later ones makes it the latest again.
HASHED_HOURS = f"""
    SELECT station, list((first, hashed) ORDER BY first) || [(max(last), 0)] FROM (
        SELECT station, epoch(min(time)) AS first, epoch(max(time)) AS last,
            sum(hash({_RATING})) AS hashed
        FROM thermal_ratings WHERE {_LISTED} AND time >= $2
        GROUP BY station, epoch_ms(time) // 3600000) GROUP BY station"""
# For a list of circuits: the newest of their rows from readings, from a time on.
LAST_READ = """
    SELECT epoch(max(time)) FROM thermal_circuit_ratings
    WHERE circuit IN (SELECT unnest($1::VARCHAR[])) AND time >= $2 AND NOT forecast"""


def lowest(times: str, ratings: str, minutes: Iterable[int], hourly: bool = False) -> str:
    """A row of thermal_circuit_ratings for each `circuit` and `time` of the query `times`.

    Each station counts at its latest row of the query `ratings`, by the settings of that time.
    With none that is valid it is `silent`, and counts at its fallback, lest its loss raise the
    circuit's rating. An `hourly` row holds for an hour, and so under all the settings in it.
    """
    names = dict.fromkeys(["rating_a", "fallback_a", *map(emergency_column, minutes)])
    offered = ", ".join(
        f"""least(if(valid, coalesce(r.{name}, r.rating_a), least(r.fallback_a, lowest_a)),
                  equipment_a) AS span_{name}"""
        for name in names
    )
    join, matches, begun = "ASOF LEFT JOIN", ">=", "epoch(t.time) >= start_s"
    # With every span silent the row is born expired, and its fallback is its rating.
    expires = "if(min(until) IS NULL, time, least(min(until), min(ends)))"
    if hourly:
        join, matches, begun = "LEFT JOIN", "=", "epoch(t.time) + 3600 > start_s"
        expires = "time + to_hours(1)"
    return f"""
        WITH offers AS MATERIALIZED (
            SELECT t.circuit, t.time, t.station, position, voltage_kv, ends,
                (t.time < r.valid_until) IS TRUE AS valid, if(valid, r.valid_until, NULL) AS until,
                {offered},
                valid AND r.limiting_element <> 'span' AS capped,
                CASE WHEN span_rating_a = equipment_a OR capped THEN 'equipment'
                     WHEN valid THEN 'span' ELSE 'silent' END AS kind,
                if(capped, r.limiting_element, t.station) AS element,
                if(r.next_element = 'span', t.station, r.next_element) AS its_next,
                if(valid, r.next_limit_a, NULL) AS its_next_a,
                -- In a tie, equipment is named before the spans that it caps, and then by name.
                span_rating_a + if(span_rating_a = equipment_a, 0, 1e-5) + 1e-9 * position AS rank
            FROM (SELECT *, if(isinf(end_s), NULL, to_timestamp(end_s)) AS ends
                  FROM ({times}) t JOIN members USING (circuit)
                  WHERE {begun} AND epoch(t.time) < end_s) t
            {join} ({ratings}) r ON r.station = t.station AND t.time {matches} r.time)
        SELECT circuit, time, {hourly} AS forecast, {expires} AS valid_until,
            {", ".join(f"min(span_{name}) AS {name}" for name in names)},
            sqrt(3) * min(voltage_kv) * min(span_rating_a) / 1000 AS rating_mva,
            arg_min(station, rank) AS limited_by, arg_min(kind, rank) AS limit_kind,
            bool_or(kind = 'silent') AS any_silent, any_value(weakest) AS limiting_element,
            -- Each station offers its own limit or, if that is the circuit's, its next.
            arg_min(if(element = weakest, its_next, element),
                    if(element = weakest, its_next_a + 1e-9 * position, rank)) AS next_element,
            min(if(element = weakest, its_next_a, span_rating_a)) AS next_limit_a
        FROM offers JOIN (SELECT circuit, time, arg_min(element, rank) AS weakest
                          FROM offers GROUP BY circuit, time) USING (circuit, time)
        GROUP BY circuit, time"""


def from_forecasts(minutes: Iterable[int], hours: str | None = None) -> str:
    """`lowest` for the query `hours`, or else each rated hour from `$since` before `$until`."""
    rated = """SELECT DISTINCT circuit, time FROM members JOIN thermal_forecast_ratings
        USING (station) WHERE time >= $since AND time < $until"""
    return lowest(hours or rated, "FROM thermal_forecast_ratings", minutes, hourly=True)


def from_readings(minutes: Iterable[int]) -> str:
    """`lowest` from the time `$since`, at each rating from readings and as feeds run out by `$now`.

    The frame `earlier` has the `LAST_RATINGS` before that. A span with no logs, or `late` ones,
    counts at the lower of this hour's ratings and the next's, lest they expire on the hour.
    """
    ours = "station IN (SELECT station FROM members)"
    expired = """SELECT DISTINCT ON (station) r.* FROM (FROM read UNION ALL FROM earlier) r
        JOIN rating_status s USING (station) WHERE s.valid_until <= $now AND epoch(time) >= s.since
        ORDER BY station, time DESC"""
    times = """
        SELECT DISTINCT circuit, time FROM members JOIN (
            SELECT station, time FROM read UNION ALL
            SELECT station, time FROM late WHERE epoch(time) <= $now UNION ALL
            SELECT station, to_timestamp(valid_until) FROM rating_status WHERE valid_until <= $now
        ) USING (station) WHERE time >= $since"""
    route = f"station || '{ALONG_ROUTE}'"
    lower = (f"if(b.rating_a < a.rating_a, b.{name}, a.{name}) AS {name}" for name in _ELEMENTS)
    rated = lowest(times, "FROM read UNION ALL FROM earlier UNION ALL FROM unlogged", minutes)
    return f"""
        WITH read AS (SELECT {_RATING} FROM thermal_ratings WHERE {ours} AND time >= $since),
        late AS (SELECT {_RATING} FROM ({late(expired)})),
        ahead AS NOT MATERIALIZED (SELECT {_RATING} FROM thermal_forecast_ratings),
        hours AS (FROM ahead WHERE {ours} AND station NOT IN (SELECT station FROM rating_status)
            UNION ALL SELECT * REPLACE ({route} AS station) FROM ahead
            WHERE {route} IN (SELECT station FROM members) UNION ALL FROM late),
        unlogged AS (
            SELECT a.station, a.time, coalesce(b.valid_until, a.valid_until) AS valid_until,
                {", ".join(f"least(a.{name}, b.{name}) AS {name}" for name in _CURRENTS)},
                {", ".join(lower)}
            FROM hours a LEFT JOIN hours b ON b.station = a.station AND b.time = a.valid_until)
        FROM ({rated})"""


def stored(query: str) -> str:
    """A query by `lowest`, with the columns and the order of thermal_circuit_ratings."""
    return f"""SELECT * EXCLUDE (any_silent) REPLACE (circuit::VARCHAR AS circuit)
        FROM ({query}) rated ORDER BY rated.circuit, time"""
