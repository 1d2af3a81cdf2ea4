"""Send each warning to each channel by itself, so that one that fails holds up no other."""

import random
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from spanwatch.alerts.channels import Undelivered, open_channel
from spanwatch.alerts.lifecycle import LEVELS
from spanwatch.alerts.wording import as_json
from spanwatch.settings.project import Settings

# How long failures may keep one channel busy in a run. What is left waits for the next.
_PATIENCE_S = 25

Store = Callable[[list[tuple[Any, ...]]], None]


def deliver(due: list[dict[str, Any]], settings: Settings, store: Store) -> list[str]:
    """Send warnings, each to its `channel`, and `store` each attempt at once.

    Returns a sentence for each channel that has not taken them all.
    """
    errors = []
    for name, address in settings.alerts.addresses.items():
        try:
            send = open_channel(address)
        except Undelivered as error:
            errors.append(f"{name} takes no warnings: {error}")
            continue
        ours = [row for row in due if row["channel"] == name]
        if causes := _send_all(send, ours, settings, store):
            errors.append(
                f"Some warnings could not be delivered to {name}: {'; '.join(sorted(causes))}"
            )
    return errors


def _send_all(send: Any, due: list[dict[str, Any]], settings: Settings, store: Store) -> set[str]:
    """Send one channel's warnings. Returns why those that are left have failed."""

    def record(row: dict[str, Any], status: str, error: str | None = None) -> tuple[Any, ...]:
        return row["warning_id"], row["channel"], datetime.now(UTC), status, error

    causes: set[str] = set()
    wasted_s = 0.0
    for incident in _by_incident(due):
        failed: list[tuple[dict[str, Any], str]] = []
        for row in incident:
            warning = {name: row[name] for name in row if name not in ("channel", "error")}
            start = time.monotonic()
            try:
                send(as_json(warning, settings.zone, settings.simulated))
            except Undelivered as error:
                wasted_s += time.monotonic() - start
                failed.append((row, str(error)))
                rows = [record(row, "failed", str(error))] * (str(error) != row["error"])
            else:
                # Sent after this one, an earlier message would undo it at the other end.
                rows = [record(row, "sent"), *(record(old, "superseded") for old, _ in failed)]
                failed = []
            if rows:
                store(rows)
            if failed and wasted_s > _PATIENCE_S:
                return causes | {cause for _, cause in failed}
        causes |= {cause for _, cause in failed}
    return causes


def _by_incident(due: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The untried come first, the most urgent of them first. The others take turns by chance."""
    incidents: dict[str, list[dict[str, Any]]] = {}
    for row in due:
        incidents.setdefault(row["incident_id"], []).append(row)

    def turn(rows: list[dict[str, Any]]) -> float:
        order = (*LEVELS, "clear")
        return len(order) + random.random() if rows[-1]["error"] else order.index(rows[-1]["level"])

    return sorted(incidents.values(), key=turn)
