"""The register's rows as the warehouse's tables."""

import json
import math
from datetime import datetime
from typing import Any

from spanwatch.clocks.zones import utc
from spanwatch.conductors import Wire, name_key
from spanwatch.settings.project import Settings
from spanwatch.settings.sites import Entry


def listing(kind: str, settings: Settings) -> list[dict[str, Any]]:
    """The rows in use of `terminals`, `stations`, `conductors` or `log`."""
    return [
        {"file": row.file, "file_line": row.line, "from_time": _moment(row.start), **own}
        for row in settings.registered.rows.get(kind, ())
        if (own := _own_columns(kind, row, settings))
    ]


def _own_columns(kind: str, row: Entry, settings: Settings) -> dict[str, Any] | None:
    if kind == "log":
        return row.values | {"site": row.name, "to_time": _moment(row.values["end"])}
    given = {"settings": json.dumps(row.values, ensure_ascii=False)}
    if kind == "conductors":
        sound = isinstance(settings.registered.conductors[name_key(row.name)], Wire)
        return given | {"name": row.name} if sound else None
    key = kind.removesuffix("s")
    if settings.wrong(key, row.name):
        return None
    site = (settings.terminal if key == "terminal" else settings.station)(row.name, row.start)
    return vars(site) | given | {key: row.name}


def _moment(seconds: float) -> datetime | None:
    return utc(seconds) if math.isfinite(seconds) else None
