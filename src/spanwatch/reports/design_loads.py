"""The return levels that the archive's report and a terminal's page show."""

import json
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.icing.design.loads import fit
from spanwatch.language import tr, translate
from spanwatch.reports import charts, paths
from spanwatch.reports.charts import BLUE, INK, ORANGE, VERMILION, Figure, axis
from spanwatch.reports.files import Query

MOST_PLOTS = 24
_YEARS = np.geomspace(1.5, 100, 25)
_TICKS = {"tickvals": [1, 2, 5, 10, 30, 50, 100], "tickformat": "d", "hoverformat": ".1f"}
_LEVELS = ", ".join(
    f"max(thickness_mm) FILTER (return_years = {years}) AS mm_{years}"
    for years in (10, 30, 50, 100)
)
_SITES = f"""
    SELECT terminal, line, coalesce(terminal, format($1, line)) AS site, seasons, lower_bounds,
        design_thickness_mm, {_LEVELS}, 100 * mm_50 / design_thickness_mm AS design_pct,
        max(COLUMNS('low_mm|high_mm|note')) FILTER (return_years = 50),
        to_json({{
            line: line, seasons: seasons, design: design_thickness_mm,
            levels: list([return_years, round(thickness_mm, 1), round(low_mm, 1), round(high_mm, 1)]
                ORDER BY return_years) FILTER (thickness_mm IS NOT NULL),
            peaks: (SELECT list(json_array(season, round(peak_mm, 1), at_least) ORDER BY season)
                FROM icing_season_peaks p WHERE p.terminal IS NOT DISTINCT FROM d.terminal
                    AND p.line IS NOT DISTINCT FROM d.line)}}) AS in_full
    FROM icing_design_loads d GROUP BY terminal, line, seasons, lower_bounds, design_thickness_mm
    ORDER BY terminal IS NOT NULL, design_pct DESC NULLS LAST, mm_50 DESC NULLS LAST, site"""


def read(query: Query, language: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the archive's report shows, and each site's levels and peaks for a terminal's page.

    The report has a row for each site, lines first and then those furthest over their design.
    """
    sites = query(_SITES, [translate(tr("Line {line}", line="{}"), language)])
    sites["interval"] = list(map(_interval, sites["low_mm"], sites["high_mm"]))
    sites["address"] = sites["terminal"].map(paths.terminal_page, na_action="ignore")
    fitted = sites[sites["mm_50"].notna()]
    peaks, figures = query("FROM icing_season_peaks"), []
    # Half the plots go to each kind, so that many lines do not crowd out the worst terminals.
    for site in fitted.groupby(fitted["terminal"].isna()).head(MOST_PLOTS // 2).itertuples():
        of_line = peaks["terminal"].isna() & (peaks["line"] == site.line)
        own = peaks[of_line if pd.isna(site.terminal) else peaks["terminal"] == site.terminal]
        figures.append((site, return_levels(own, site.design_thickness_mm)))
    by_site: dict[str, list[Any]] = {"terminals": [], "lines": []}
    for site in sites.sort_values(["terminal", "line"]).itertuples():
        in_full = json.loads(site.in_full) | {"note": translate(site.note, language)}
        if pd.isna(site.terminal):
            by_site["lines"].append(in_full)
        else:
            by_site["terminals"].append((site.terminal, in_full))
    return {"fitted": fitted, "unfitted": sites[sites["mm_50"].isna()], "figures": figures}, by_site


def _interval(low: float, high: float) -> str | None:
    words = tr("{low:.1f} to {high:.1f}") if pd.notna(high) else tr("{low:.1f} or more")
    return words.format(low=low, high=high) if pd.notna(low) else None


def return_levels(peaks: pd.DataFrame, design_mm: float) -> Figure | None:
    """The fitted law and its interval, with each season at Gringorten's plotting position."""
    used = peaks[(peaks["peak_mm"] > 0) | ~peaks["at_least"]]
    used = used.sort_values(["peak_mm", "at_least"], ascending=False)
    mm, at_least = used["peak_mm"].to_numpy(float), used["at_least"].to_numpy(bool)
    levels = fit(mm, np.where(at_least, used["most_mm"].fillna(np.inf), mm), _YEARS)
    if isinstance(levels, str):
        return None
    years = (len(mm) + 0.12) / (np.arange(1, len(mm) + 1) - 0.44)
    if np.isfinite(levels.high_mm).all():
        band = charts.band(_YEARS, levels.low_mm, levels.high_mm, tr("90 % interval"), BLUE)
        traces = [band, charts.line(_YEARS, levels.thickness_mm, tr("Return level"), BLUE)]
    else:
        traces = [charts.line(_YEARS, levels.thickness_mm, tr("At least"), BLUE)]
    for own, name, colour, symbol, size in (
        (~at_least, tr("Season's peak"), INK, "circle", 7),
        (at_least, tr("Lower bound"), ORANGE, "triangle-up", 10),
    ):
        marker = {"color": colour, "symbol": symbol, "size": size}
        traces.append(charts.line(years[own], mm[own], name, colour, mode="markers", marker=marker))
    if pd.notna(design_mm):
        traces.append(charts.line([1, 100], [design_mm] * 2, tr("Design"), VERMILION, dash="dash"))
    x = axis(tr("Return period, years"), type="log", range=[-0.02, 2.03], **_TICKS)
    y = axis(tr("Ice thickness, mm"), rangemode="tozero", hoverformat=".1f")
    return charts.figure(traces, x, y)
