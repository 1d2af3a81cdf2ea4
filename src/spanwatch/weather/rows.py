"""How the rows that several files and issues give for one time become one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from spanwatch.exports.grids.parts import ICING_AIR_C, join
from spanwatch.tables.weather import GRID_VALUES, VALUES

if TYPE_CHECKING:
    import pandas as pd

# One row for each source, stated issue and time: in each column, the later file's value. Undated
# forecasts may come in parts, so with the newest go those that began up to three days before it.
QUERY = """
    WITH wanted AS (
        SELECT unnest($sources) AS source, unnest($names) AS series,
            to_timestamp(unnest($newest::DOUBLE[])) AS newest
    ), issues AS (  -- The times before `$settled` for which the next issue says as much.
        SELECT series, issued_time, {filled} AS filled,
            lead(min(time)) OVER by_issue + INTERVAL 6 HOURS AS replaced_from,
            least(lead(max(time)) OVER by_issue - INTERVAL 6 HOURS, $settled) AS replaced_until,
            lead(filled) OVER by_issue AS next_filled
        FROM weather SEMI JOIN wanted USING (series)
        WHERE time BETWEEN $since AND $until AND $settled > $since AND NOT issue_inferred
        GROUP BY series, issued_time WINDOW by_issue AS (PARTITION BY series ORDER BY issued_time)
    ), stated AS (
        SELECT *, modified_ns + (hash(file) % 1000)::INT AS said  -- The file only breaks a tie.
        FROM weather JOIN wanted USING (series) LEFT JOIN issues USING (series, issued_time)
        WHERE (time > replaced_from AND time < replaced_until AND next_filled >= filled) IS NOT TRUE
            AND series BETWEEN list_min($names) AND list_max($names)  -- The rest is passed over.
            AND time BETWEEN $since AND $until AND (newest IS NULL
            OR issued_time >= newest - INTERVAL 24 HOURS
            OR issue_inferred AND issued_time >= newest - INTERVAL 72 HOURS
                AND time >= newest - INTERVAL 24 HOURS)
    )
    SELECT source, time, issue_inferred, bool_or(zone_assumed) AS zone_assumed,
        coalesce(max(newest) FILTER (issue_inferred), arg_max(issued_time, said)) AS issued_time,
        {values},
        arg_max_null(wind_source, said) FILTER (wind_speed_ms IS NOT NULL) AS wind_source
    FROM stated GROUP BY source, time, issue_inferred, if(issue_inferred, NULL, stated.issued_time)
    ORDER BY source, if(issue_inferred, NULL, stated.issued_time) NULLS FIRST, time"""
_WORST = dict.fromkeys(("air_temp_c", "humidity_pct", "irradiance_wm2", "precipitation_mmh"), "max")
_WORST |= {"wind_speed_ms": "min", "precipitation_mm": "max", "irradiation_whm2": "max"}


def columns_sql(
    quantities: Sequence[str], is_gridded: bool, several: bool, for_ice: bool
) -> dict[str, str]:
    """How each column is taken from the rows for one time: as a rule, from the later file."""
    names = [*VALUES, *GRID_VALUES] if is_gridded else quantities
    values = {name: f"arg_max({name}, said)" for name in names}
    if several:  # One table may have several series for a position, such as an ensemble's members.
        air, wind = ("-", "+") if for_ice else ("+", "-")
        signs = {"air_temp_c": air, "wind_speed_ms": wind, "precipitation_mmh": "+"}
        values |= {name: f"arg_max({name}, (said, {sign}{name}))" for name, sign in signs.items()}
    if is_gridded:  # Members may come in a file each, and then the worst counts.
        ensemble = "count(coalesce(icing_air_temp_c, icing_wind_speed_ms)) > 0"
        values |= {n: f"if({ensemble}, {worst}({n}), {values[n]})" for n, worst in _WORST.items()}
        values["icing_wind_speed_ms"] = "max(icing_wind_speed_ms)"
        values["icing_air_temp_c"] = f"""coalesce(max(icing_air_temp_c)
            FILTER (icing_air_temp_c <= {ICING_AIR_C}), min(icing_air_temp_c))"""
    elif "precipitation_type" in values:
        # A later table with an amount and no kind takes back the earlier kind. Grids come in parts.
        values["precipitation_type"] = """arg_max_null(precipitation_type, said)
            FILTER (coalesce(precipitation_type, precipitation_mmh) IS NOT NULL)"""
    return values


def joined(frame: pd.DataFrame, for_ice: bool) -> pd.DataFrame:
    """With what the files of a grid say between them."""
    columns = {n: frame[n].to_numpy(float, na_value=np.nan) for n in (*VALUES, *GRID_VALUES)}
    runs = frame.groupby(
        ["source", frame["issued_time"].mask(frame["issue_inferred"])], dropna=False
    )
    join(columns, runs.ngroup().to_numpy(), frame["time"].to_numpy("M8[s]").astype(float))
    for name in ("air_temp_c", "wind_speed_ms") if for_ice else ():
        icing = columns[f"icing_{name}"]
        columns[name] = np.where(np.isnan(icing), columns[name], icing)
    return frame.assign(**{name: columns[name] for name in VALUES})
