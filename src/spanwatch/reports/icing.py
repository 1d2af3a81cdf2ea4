"""The icing report, for the whole archive and for each season."""

from pathlib import Path
from typing import Any

import pandas as pd

from spanwatch.icing import paper
from spanwatch.icing.centroids import describe_types
from spanwatch.language import tr, translate
from spanwatch.reports import (
    charts,
    design_loads,
    icing_data,
    icing_figures,
    paths,
    published,
    season_figures,
)
from spanwatch.reports.files import Query, write_data
from spanwatch.reports.icing_data import IN_SEASON, TYPED_EVENTS
from spanwatch.reports.pages import existing, write_page
from spanwatch.settings.project import Settings

# What the pages of terminals and events need from the whole archive.
TYPES_DATA, DESIGN_DATA = "data/types.js", "data/design-loads.js"
_IMBALANCE = f"FROM icing_imbalance WHERE {IN_SEASON} ORDER BY difference_mm DESC, terminal, time"
_SEGMENTS = f"""
    SELECT kind, count(*) AS segments, median(s.hours) AS hours,
        median(COLUMNS(['rate_mmh', 'air_temp_c', 'humidity_pct', 'wind_speed_ms']))
    FROM icing_segments s JOIN icing_events USING (event_id)
    WHERE status = 'accepted' AND {IN_SEASON} GROUP BY kind ORDER BY kind"""
_MOST_DRAWN = {"waterfall": icing_figures.WATERFALL_EVENTS, "tree": icing_figures.TREE_CURVES}
_SUBJECTS = {
    "type": tr("Type {subject} growing"),
    "type_shedding": tr("Type {subject} shedding"),
    "segment_end": tr("End of {subject}"),
}


def write_archive(folder: Path, query: Query, settings: Settings) -> list[Path]:
    """Write the report on every season together, and the types and design loads of terminals."""
    design, loads = design_loads.read(query, settings.language)
    data = _write_types(folder, query, settings.language), write_data(folder, DESIGN_DATA, loads)
    shown, typed = _read(folder, None, query, settings)
    events, figures = shown["events"], shown["figures"]
    by_season = icing_data.types_by(events, "season").sort_values("season", ascending=False)
    figures["stability"] = icing_figures.stability(events)
    if len(by_season) > 1:
        figures["season_types"] = season_figures.types(by_season)
        figures["season_peaks"] = season_figures.peaks(events)
        figures["season_curves"] = season_figures.curves(typed)
    pages = [existing(folder, paths.season_page(season)) for season in by_season["season"]]
    page = write_page(
        folder,
        paths.ARCHIVE_PAGE,
        "icing.html",
        settings,
        by_season=by_season.assign(address=pages),
        design=design,
        layers=icing_data.read_layers(query),
        weather=_weather(query),
        **shown,
    )
    return [page, *data]


def write_season(folder: Path, season: str, query: Query, settings: Settings) -> list[Path]:
    """Write one season's report. It rests on no other season, but for its events' types."""
    if not existing(folder, TYPES_DATA):
        _write_types(folder, query, settings.language)
    shown, _ = _read(folder, season, query, settings)
    return [write_page(folder, paths.season_page(season), "icing.html", settings, **shown)]


def _write_types(folder: Path, query: Query, language: str) -> Path:
    typed = query("SELECT event_id, type FROM icing_clusters ORDER BY event_id")
    data = {
        "types": dict(zip(typed["event_id"].tolist(), typed["type"].tolist(), strict=True)),
        "names": {kind: translate(name, language) for kind, name in paper.TYPE_NAMES.items()},
    }
    return write_data(folder, TYPES_DATA, data)


def _read(
    folder: Path, season: str | None, query: Query, settings: Settings
) -> tuple[dict[str, Any], pd.DataFrame]:
    """What both kinds of report show, and the events that have a type with their curves."""
    events = icing_data.read_events(folder, query, season, settings)
    typed = query(f"FROM {TYPED_EVENTS} WHERE {IN_SEASON} ORDER BY event_id", [season])
    if season:
        own = describe_types(typed)
        centroids, nodes = own["icing_centroids"], own["icing_centroid_curves"]
    else:
        centroids, nodes = query("FROM icing_centroids"), query("FROM icing_centroid_curves")
    example = events["address"][events["type"].notna()].dropna().head(1).tolist()
    changes = query(f"SELECT * FROM icing_type_changes WHERE {IN_SEASON}", [season])
    quality = icing_data.read_quality(query, season, settings)
    source = tr("season {season}", season=season) if season else tr("all seasons")
    shown = {
        "season": season,
        "plots": len(events) > 0,
        "summary": icing_data.summarise(events),
        "events": events,
        "example": example[0].partition("#")[2] if example else None,
        "figures": {
            "waterfall": icing_figures.waterfall(typed),
            "tree": icing_figures.cluster_tree(typed),
            "centroids": icing_figures.centroid_curves(typed, nodes),
        },
        "most_drawn": _MOST_DRAWN,
        "centroids": published.beside(centroids, source),
        "differences": published.differences(centroids),
        "large": published.LARGE,
        "fit": query("SELECT * FROM icing_type_fit").to_dict("records"),
        "changes": events.merge(changes[["event_id", "old_type", "new_type"]].astype(str)),
        "by_terminal": icing_data.types_by(events, "terminal"),
        "imbalance": query(_IMBALANCE, [season]),
        "segments": query(_SEGMENTS, [season]),
        "quality": quality,
        "newest": quality["last_time"].max(),
    }
    return shown, typed


def _weather(query: Query) -> dict[str, Any]:
    effects = query(
        """SELECT *, replace(verdict, '_', ' ') AS finding FROM icing_weather_effects
        ORDER BY question = 'segment_end', question, subject, variable"""
    )
    effects["label"] = [
        _SUBJECTS[question].format(subject=subject)
        for question, subject in zip(effects["question"], effects["subject"], strict=True)
    ]
    effects["quantity"] = [", ".join(charts.quantity(name)) for name in effects["variable"]]
    of_types = effects["question"] != "segment_end"
    findings = effects[effects["verdict"].isin(["higher", "lower"])]
    strongest = findings.sort_values("effect_size", key=abs, ascending=False, kind="stable")
    return {
        "effects": effects,
        "findings": len(findings),
        "strongest": strongest.groupby("question").head(3).sort_index()["sentence"],
        "too_few": int((effects["verdict"] == "too_few").sum()),
        "types": icing_figures.weather_effects(effects[of_types]),
        "ends": icing_figures.weather_effects(effects[~of_types]),
    }
