"""Queries for the ratings in force, as they stand at the moment of asking."""

from spanwatch.tables.ratings import EMERGENCY

_CIRCUITS = "(FROM thermal_circuit_ratings WHERE {})"
READ = {"station": "thermal_ratings", "circuit": _CIRCUITS.format("NOT forecast")}
AHEAD = {"station": "thermal_forecast_ratings", "circuit": _CIRCUITS.format("forecast")}
OWNERS = tuple(READ)
_IN_FORCE = ", ".join(
    [
        "if(expired, fallback_a, rating_a) AS rating_a",
        "if(expired, rating_mva * fallback_a / nullif(rating_a, 0), rating_mva) AS rating_mva",
        *(f"if(expired, NULL, {column.name}) AS {column.name}" for column in EMERGENCY),
        "if(early, NULL, valid_until) AS valid_until",
    ]
)


def late(last: str) -> str:
    """Forecast ratings from when each station's row of the query `last`, from readings, expires.

    None is above that row, since the last reading may have been evidence against the forecast.
    """
    names = ["rating_a", "rating_mva", "fallback_a", *(column.name for column in EMERGENCY)]
    lower = ", ".join(f"least(f.{name}, r.{name}) AS {name}" for name in names)
    return f"""
        SELECT f.* REPLACE (greatest(f.time, r.valid_until) AS time, 'forecast' AS basis, {lower})
        FROM thermal_forecast_ratings f JOIN ({last}) r USING (station)
        WHERE f.valid_until > r.valid_until AND f.basis <> 'fallback'"""


def ratings(of: str, at: str = "now()", among: str = "true") -> str:
    """One row for each "station" or "circuit". Once `expired`, its `rating_a` is the fallback.

    It is the newest row from readings or, where there are no logs, the forecast's for this hour.
    A station whose readings are `late` takes that too, under the time of its last reading.
    `among` is a condition that keeps at least each newest row, and so saves a scan of older ones.
    """
    read, foretold = f"(FROM {READ[of]} WHERE {among})", AHEAD[of]
    expired = f"early OR (valid_until > {at}) IS NOT TRUE"
    basis = ", if(expired, 'fallback', basis) AS basis" * (of == "station")
    logged = "last"
    if of == "station":
        logged = f"""(
            WITH stand_in AS MATERIALIZED (
                SELECT l.* REPLACE (n.time AS time) FROM ({late("FROM last")}) l
                JOIN newest n USING (station) WHERE l.time <= {at} AND l.valid_until > {at})
            FROM last ANTI JOIN stand_in USING (station) UNION ALL BY NAME FROM stand_in)"""
    return f"""
        WITH newest AS (SELECT {of}, max(time) AS time FROM {read} GROUP BY {of}),
        last AS MATERIALIZED (FROM {read} SEMI JOIN newest USING ({of}, time)),
        hour AS (SELECT {of}, coalesce(max(time) FILTER (time <= {at}), min(time)) AS time
                 FROM {foretold} ANTI JOIN newest USING ({of}) GROUP BY {of})
        SELECT * EXCLUDE (early) REPLACE ({_IN_FORCE}{basis}),
            if(expired, 'expired', 'valid') AS state
        FROM (SELECT *, {expired} AS expired FROM (
            SELECT *, false AS early, true AS logged FROM {logged}
            UNION ALL BY NAME SELECT *, time > {at} AS early, false AS logged
            FROM {foretold} SEMI JOIN hour USING ({of}, time)))"""
