"""Rows for thermal_rating_record: ratings, with all that they were made from."""

import json
from typing import Any

import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.settings.thermal import StationSettings
from spanwatch.tables.ratings import RatingStatus


def issue(kind: str, ratings: pd.DataFrame, **made_with: str | None) -> list[dict[str, Any]]:
    """For some "latest" or "forecast" ratings. The run adds their owner, its time and its code."""
    inputs = ratings.to_json(
        orient="records", lines=True, date_format="iso", double_precision=15, force_ascii=False
    )
    rows = zip(
        ratings["time"],
        ratings["rating_a"],
        ratings["valid_until"],
        inputs.split("\n"),
        strict=False,
    )
    names = "time", "rating_a", "valid_until", "inputs"
    return [dict(zip(names, row, strict=True), kind=kind, **made_with) for row in rows]


def station_issue(
    kind: str,
    ratings: pd.DataFrame,
    status: RatingStatus,
    site: StationSettings,
    twin: Artifact | None,
) -> list[dict[str, Any]]:
    settings, model = site.model_dump_json(), json.dumps(twin.meta) if twin else None
    return issue(kind, ratings, settings=settings, model=model, model_version=status.twin)
