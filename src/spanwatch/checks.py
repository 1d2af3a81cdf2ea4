"""What an operator wants to be told. Each check is a query for the cases that fail it."""

from collections.abc import Callable
from dataclasses import dataclass
from string import Formatter
from typing import Any

from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.folder import CONTENTS
from spanwatch.forecast.sample import SILENT_AFTER, SILENT_AFTER_STEPS
from spanwatch.icing.clustering import drift
from spanwatch.language import tr
from spanwatch.settings.alerts import WEBHOOK
from spanwatch.tables.pipeline import UPDATE_WITHIN_S
from spanwatch.tables.warnings import SITE

_MOST_REPAIRED = 0.05  # a healthy terminal has far fewer, so this one needs a visit
_RUN_OUT = tr("it has run out")
_NONE_SENT = tr("none was sent in 15 minutes; is `spanwatch ui` running?")


@dataclass(frozen=True)
class Check:
    name: str
    asset: str
    description: str
    sql: str  # gives one sentence for each case that fails, or rows from which `judge` does
    judge: Callable[[list[Any]], list[str]] = lambda rows: [sentence for (sentence,) in rows]


def _each(words: str) -> Callable[[list[Any]], list[str]]:
    """A sentence for each row, whose columns are the fields in their order."""
    fields = [name for _, name, _, _ in Formatter().parse(words) if name]
    return lambda rows: [words.format(**dict(zip(fields, row, strict=True))) for row in rows]


OPEN_WARNINGS = tuple(
    Check(
        f"no_{chain}_warning_is_open",
        f"{chain}_warnings",
        f"Every {chain} warning has been cleared",
        f"""SELECT {site}, level, strftime(since, '%Y-%m-%d %H:%M %Z'), reason
            FROM {chain}_incidents ORDER BY list_position({list(LEVELS)}, level), {site}, kind""",
        _each(tr("{site}, {level}, raised {time}: {reason}")),
    )
    for chain, site in SITE.items()
)


def undelivered(chain: str) -> str:
    """A query for each warning that one of `$channels` still has to take.

    That is all that were queued for it, and the latest of each open incident, which tells a new
    channel how things stand. A warning of format 1 has no incident, and only `sent` to go by.
    """
    return f"""
        SELECT w.* REPLACE (coalesce(w.incident_id, i.incident_id, warning_id) AS incident_id,
                            coalesce(event, 'raised') AS event), channel, error
        FROM {chain}_warnings w CROSS JOIN (SELECT unnest($channels::VARCHAR[]) AS channel)
        LEFT JOIN {chain}_incidents i USING (warning_id)
        LEFT JOIN (SELECT warning_id, channel, arg_max(error, time) AS error,
                          bool_or(status IN ('sent', 'superseded')) AS done
                   FROM {chain}_deliveries GROUP BY ALL) USING (warning_id, channel)
        WHERE coalesce(NOT done, if(event IS NULL AND channel = '{WEBHOOK}', NOT sent, NULL),
                       i.incident_id IS NOT NULL)"""


_DELIVERED = tuple(
    Check(
        f"{chain}_warnings_are_delivered",
        f"{chain}_deliveries",
        f"Every {chain} warning has been delivered to every channel",
        f"""SELECT '{chain.capitalize()}', channel, count(*),
                    array_to_string(list_sort(list(DISTINCT {site}))[:9], ', ')
                FROM ({undelivered(chain)}) GROUP BY channel ORDER BY channel""",
        _each(tr("{chain} warnings not delivered to {channel}: {count}, for {sites}")),
    )
    for chain, site in SITE.items()
)

NOTHING_REFUSED = tuple(
    Check(
        "no_file_is_refused",
        asset,
        f"Every file in {folder}/ could be read",
        f"""SELECT DISTINCT concat(file, ', line ' || line, ': ', problem) FROM input_problems
            WHERE refused AND step = 'exports' AND starts_with(file, '{folder}/') ORDER BY 1""",
    )
    for folder, asset in CONTENTS.items()
)

NO_ROW_REFUSED = Check(
    "no_register_row_is_refused",
    "register",
    "Every row of the register and of the operator's log could be used",
    """SELECT concat(file, ', line ' || line, ': ', problem) FROM input_problems
       WHERE refused AND step = 'register' ORDER BY file, line""",
)

CHECKS = (
    *NOTHING_REFUSED,
    NO_ROW_REFUSED,
    Check(
        "forecasts_are_downloaded",
        "weather_downloads",
        "The weather service gave a forecast for every position",
        """SELECT concat(file, ': ', problem) FROM input_problems
           WHERE step = 'weather_downloads' ORDER BY 1""",
    ),
    *OPEN_WARNINGS,
    *_DELIVERED,
    *(
        Check(
            f"{site}_clocks_are_right",
            f"{chain}_warnings",
            f"No {site}'s clock runs ahead or behind",
            f"SELECT 'T' || wrong[2:] FROM unnest(${chain}_clocks::VARCHAR[]) t(wrong)",
        )
        for chain, site in SITE.items()
    ),
    Check(
        "no_terminal_is_silent",
        "icing_warnings",
        "No terminal has been silent for over 6 hours and 3 of its reporting intervals",
        f"""SELECT terminal, strftime(last, '%Y-%m-%d %H:%M')
            FROM (SELECT *, coalesce(last_valid_time, first_time) AS last FROM icing_terminals)
            WHERE $as_of::DOUBLE - epoch(last)
                > greatest({SILENT_AFTER.total_seconds()}, {SILENT_AFTER_STEPS} * 60 * step_minutes)
              AND terminal NOT IN (SELECT terminal FROM icing_watch_list WHERE level = 'fault')
            ORDER BY last DESC, terminal""",
        _each(tr("{terminal} has been silent since {time}")),
    ),
    Check(
        "few_readings_are_repaired",
        "terminal_status",
        f"No terminal has more than {_MOST_REPAIRED:.0%} of its readings repaired or faulty",
        f"""SELECT terminal, 100 * share
            FROM (SELECT terminal, out_of_range + spikes + dropouts + stuck AS faulty,
                         greatest(repaired, faulty) / readings AS share
                  FROM icing_terminals)
            WHERE share > {_MOST_REPAIRED} ORDER BY share DESC, terminal""",
        _each(tr("{terminal} has {percent:.0f} % of its readings repaired or faulty")),
    ),
    Check(
        "types_have_not_drifted",
        "icing_clusters",
        "No type's share of the latest season's events differs from the season before's by more "
        f"than {100 * drift.LEAST_CHANGE:.0f} points and {drift.STANDARD_ERRORS} standard errors, "
        f"given {drift.LEAST_EVENTS} events in each",
        """SELECT season, type, count(*) FROM icing_clusters JOIN icing_events USING (event_id)
           GROUP BY ALL""",
        drift.drifted,
    ),
    Check(
        "the_network_has_forecasts",
        "thermal_forecast_ratings",
        "Every station that is rated from a weather forecast still has a usable one",
        f"""SELECT coalesce(trouble, '{_RUN_OUT}'), count(*), min(station)
           FROM thermal_network
           LEFT JOIN (SELECT station, epoch(max(valid_until)) AS until
                      FROM thermal_forecast_ratings GROUP BY station) USING (station)
           WHERE forecast IS NOT NULL AND (trouble IS NOT NULL OR until <= $now)
           GROUP BY trouble ORDER BY trouble""",
        _each(tr("No ratings from a forecast, since {why}: {count} stations, first {first}")),
    ),
    Check(
        "trolie_has_the_ratings",
        "trolie_submissions",
        "The TROLIE server accepted all ratings that were due, within the last 15 minutes",
        f"""SELECT kind, trouble FROM (
               SELECT kind, if(epoch(time) > $now - 900, problem, '{_NONE_SENT}') AS trouble
               FROM unnest($submits::VARCHAR[]) t(kind) LEFT JOIN trolie_status USING (kind))
           WHERE trouble IS NOT NULL GROUP BY ALL ORDER BY ALL""",
        _each(tr("The {kind} proposal to TROLIE: {trouble}")),
    ),
    *(
        Check(
            f"{chain}_updates_are_on_time",
            f"{chain}_update_times",
            f"The last update of live readings was out within {UPDATE_WITHIN_S // 60} minutes",
            f"""SELECT '{chain}', seconds, {UPDATE_WITHIN_S // 60}
                FROM (FROM {chain}_update_times WHERE live ORDER BY arrival_time DESC LIMIT 1)
                WHERE seconds > {UPDATE_WITHIN_S}""",
            _each(
                tr(
                    "The last {chain} update took {seconds:,.0f} s from the arrival of its files, "
                    "and results should be out within {minutes} minutes"
                )
            ),
        )
        for chain in SITE
    ),
    Check(
        "models_beat_ieee738",
        "thermal_metrics",
        "The twin and the grey box have a lower out-of-fold RMSE than IEEE 738 at every station",
        """SELECT station, m.model, m.rmse, b.rmse
           FROM thermal_metrics m JOIN thermal_metrics b USING (station)
           WHERE m.fold IS NULL AND b.fold IS NULL AND b.model = 'ieee738'
             AND m.model IN ('twin', 'grey_box') AND m.rmse >= b.rmse
           ORDER BY station, m.model""",
        _each(
            tr("At {station}, {model} (RMSE {rmse:.2f} °C) has lost to IEEE 738 ({other:.2f} °C)")
        ),
    ),
)
