"""The page of icing forecasts: the watch list, the next 48 hours and the backtest."""

from pathlib import Path
from typing import Any

from spanwatch.language import tr
from spanwatch.reports import charts, paths
from spanwatch.reports.charts import BLUE, axis
from spanwatch.reports.files import Query
from spanwatch.reports.pages import write_page
from spanwatch.reports.present import UNSEEN, Present
from spanwatch.tables.forecast import TYPE_COLUMNS, TYPES

MOST_WARNINGS = 1000
_MODELS = {
    "persistence": (tr("Persistence"), charts.GREY),
    "physics": (tr("Physics"), charts.ORANGE),
    "forecast": (tr("As issued"), BLUE),
}


def write_forecasts(folder: Path, present: Present, query: Query) -> Path:
    outlook = query(
        """SELECT o.*, peak_status = 'at least' AS open
        FROM icing_outlook o JOIN icing_watch_list USING (terminal) ORDER BY rank"""
    )
    outlook[list(TYPE_COLUMNS)] = 100 * outlook[list(TYPE_COLUMNS)]
    backtests, heard = _backtests(query), present.watch_list["level"] != "silent"
    warnings = query(
        """SELECT *, CASE sent WHEN true THEN 'sent' WHEN false THEN 'not yet' END AS delivery
            FROM icing_warnings ORDER BY sequence DESC NULLS LAST, time DESC, warning_id LIMIT ?""",
        [MOST_WARNINGS],
    )
    lines, known = present.icing_lines, present.sites["terminal"]
    return write_page(
        folder,
        paths.FORECAST_PAGE,
        "forecast.html",
        present.settings,
        plots=bool(backtests),
        present=present,
        lines=lines.assign(now_mm=lines["now_mm"].mask(lines["level"].isin(UNSEEN))),
        listed=present.watch_list.assign(
            silent_since=present.watch_list["issued_time"].where(~heard),
            now_mm=present.watch_list["now_mm"].where(present.watch_list["level"] != "fault"),
        ),
        outlook=outlook,
        type_columns=dict(zip(TYPE_COLUMNS, TYPES, strict=True)),
        verdicts=query("SELECT verdict FROM icing_backtest_verdicts ORDER BY position")["verdict"],
        backtests=backtests,
        warnings=warnings,
        known_page=lambda name: paths.terminal_page(name) if name in known else "",
        most_warnings=MOST_WARNINGS,
    )


def _backtests(query: Query) -> list[dict[str, Any]]:
    metrics = query("SELECT * FROM icing_backtest_metrics ORDER BY weather DESC, hours_ahead")
    backtests = []
    for weather, rows in metrics.groupby("weather", sort=False):
        errors = rows.pivot(index="hours_ahead", columns="model", values="mae_mm")
        issued = rows[rows["model"] == "forecast"].set_index("hours_ahead")
        models = {model: style for model, style in _MODELS.items() if model in errors}
        horizons = [str(hours) for hours in errors.index]
        bars = [charts.bars(horizons, errors[model], *style) for model, style in models.items()]
        x, y = axis(tr("Horizon, h"), type="category"), axis(tr("Mean absolute error, mm"))
        backtests.append(
            {
                "observed": weather == "observed",
                "figure": charts.figure(bars, x, y, 300, bargap=0.3, bargroupgap=0.08),
                "table": errors.join(issued).reset_index(),
                "models": {model: name for model, (name, _) in models.items()},
            }
        )
    return backtests
