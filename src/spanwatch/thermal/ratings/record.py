"""Rows for thermal_rating_record: ratings, with all that they were made from."""

import json
from typing import Any

import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import RatingStatus


def issue(kind: str, ratings: pd.DataFrame, **shared: str | None) -> list[dict[str, Any]]:
    """For some "latest" or "forecast" ratings. The run adds their owner, its time and its code."""
    inputs = ratings.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, force_ascii=False
    )
    names = "time", "rating_a", "valid_until"
    rows = zip(*(ratings[name] for name in names), inputs.split("\n"), strict=False)
    return [dict(zip((*names, "inputs"), row, strict=True), kind=kind, **shared) for row in rows]


def made_with(status: RatingStatus, site: StationSettings, twin: Artifact | None) -> dict[str, Any]:
    """The columns that say what a station was rated with."""
    model = json.dumps(twin.meta) if twin else None
    return {"settings": site.model_dump_json(), "model": model, "model_version": status.twin}
