"""Warnings as JSON for a program, and as plain text for a person."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from spanwatch.alerts.lifecycle import urgency

Json = Mapping[str, Any]

# Kept free in a message that covers several warnings, for its title and its time.
HEADING_BYTES = 250

# How Slack, WeCom, Feishu and Teams start a mention, even in plain text.
_MENTION = re.compile(r"<(?=[@!#]|at\b)|@(?=all\b|here\b|channel\b|everyone\b)", re.IGNORECASE)
_NAME_BYTES = 200
_REASON_BYTES = 700  # Teams through Apprise takes 1,000 characters in all
_BRIEF_REASON_BYTES = 60


def as_json(row: Mapping[str, Any], zone: str, simulated: bool) -> dict[str, Any]:
    """A row of a warnings table, with its times in RFC 3339."""
    return {
        name: value.astimezone(ZoneInfo(zone)).isoformat(timespec="seconds")
        if isinstance(value, datetime)
        else value
        for name, value in row.items()
        if name not in ("sent", "channel", "error")
    } | {"simulated": simulated}


def site_of(warning: Json) -> str:
    return warning["terminal"] if "terminal" in warning else warning["station"]


def as_text(warnings: Sequence[Json], most_bytes: int) -> tuple[str, str]:
    """The title and the body of one message. Several warnings get a line each."""
    first = warnings[0]
    sender = "[simulated] spanwatch" if first["simulated"] else "spanwatch"
    if "terminal" in first and "station" in first:
        sender += " itself"
    else:
        sender += " icing" if "terminal" in first else " thermal"
    if len(warnings) == 1:
        title = _plain(f"{sender} {_status(first)}: {site_of(first)}", _NAME_BYTES)
        trail = f"{first['time']}, incident {first['incident_id']}"
        return title, f"{_plain(first['reason'], _REASON_BYTES)}\n{trail}"

    level = min((warning["level"] for warning in warnings), key=urgency).upper()
    lines = list(dict.fromkeys(warning.get("line") for warning in warnings))
    place = f" on {lines[0]}" if len(lines) == 1 and lines[0] else ""
    title = _plain(f"{sender} {level}: {len(warnings)} messages{place}", _NAME_BYTES)
    body = "\n".join(_entry(warning, warning["reason"], _REASON_BYTES) for warning in warnings)
    if len(body.encode()) > most_bytes - HEADING_BYTES:
        body = "\n".join(map(brief_entry, warnings))
    return title, f"{body}\n{max(warning['time'] for warning in warnings)}"


def brief_entry(warning: Json) -> str:
    """A warning's line in a crowded message, with only the first clause of its reason."""
    clause = re.split(r"[;.] ", warning["reason"], maxsplit=1)[0]
    return _entry(warning, clause, _BRIEF_REASON_BYTES)


def _entry(warning: Json, reason: str, most_bytes: int) -> str:
    name = _plain(site_of(warning), _NAME_BYTES)
    return f"{name}, {_status(warning)}: {_plain(reason, most_bytes)}"


def _status(warning: Json) -> str:
    if warning["event"] != "cleared":
        return f"{warning['level'].upper()} ({warning['event']})"
    # The end of one trouble must not read as the end of all of a site's.
    kind = warning.get("kind") or "ice"
    return "ALL CLEAR" if kind == "ice" else f"ALL CLEAR ({kind.replace('_', ' ')} only)"


def _plain(text: str, most_bytes: int) -> str:
    """One line of limited length that mentions nobody."""
    line = _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", " ".join(text.split())).encode()
    if len(line) <= most_bytes:
        return line.decode()
    return line[:most_bytes].decode(errors="ignore") + "…"
