"""Spells in which the phases at one tower carry very unequal ice, which twists the tower."""

from spanwatch.settings.icing import is_earth_wire

LARGE_MM = 5.0  # the least difference that counts: well beyond the error of two sensors
LIGHT_SHARE = 0.5  # the lightest phase has at most this share of the heaviest's thickness
BRIDGE_HOURS = 6  # as for events: a shorter lull does not end a spell

# The rows of `icing_imbalance` in a season, given the phases and the tower of each.
SPELLS = f"""
    WITH hourly AS (
        SELECT tower, phase, epoch_us(time) // 3600000000 AS hour, avg(thickness_mm) AS mm
        FROM (SELECT unnest($towers) AS tower, unnest($phases) AS phase)
        JOIN icing_readings ON phase = terminal
        WHERE time >= $start AND time < $end AND thickness_mm IS NOT NULL GROUP BY ALL
    ), uneven AS (
        SELECT tower, hour, arg_max(phase, (mm, phase)) AS heavy, max(mm) AS heavy_mm,
            arg_min(phase, (mm, phase)) AS light, min(mm) AS light_mm,
            hour - lag(hour) OVER (PARTITION BY tower ORDER BY hour) AS lull
        FROM hourly GROUP BY tower, hour
        HAVING light_mm <= {LIGHT_SHARE} * heavy_mm AND heavy_mm - light_mm >= {LARGE_MM}
    ), numbered AS (
        SELECT *, count(*) FILTER (lull > {BRIDGE_HOURS})
            OVER (PARTITION BY tower ORDER BY hour) AS spell
        FROM uneven)
    SELECT $season AS season, tower AS terminal, to_timestamp(3600 * hour) AS time,
        min(time) OVER hours AS start_time, max(time) OVER hours + INTERVAL 1 HOUR AS end_time,
        heavy, heavy_mm, light, light_mm, heavy_mm - light_mm AS difference_mm
    FROM numbered WINDOW hours AS (PARTITION BY tower, spell)
    QUALIFY row_number() OVER (hours ORDER BY difference_mm DESC, hour) = 1"""


def tower_of(terminal: str) -> str | None:
    """None for a terminal that is no phase. Earth wires ice differently anyway."""
    return terminal.rpartition("/")[0] if "/" in terminal and not is_earth_wire(terminal) else None
