"""Send warnings to each channel: the worst first, and no faster than its service takes them.

Channels take turns, so that one that fails or has to wait holds up no other.
"""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from spanwatch.alerts.channels import open_channel
from spanwatch.alerts.grouping import Warnings, by_line, trouble, worst_first
from spanwatch.alerts.lines import MODELLED_ICE
from spanwatch.alerts.pace import Limit, Pace, locked
from spanwatch.alerts.webhook import Undelivered
from spanwatch.alerts.wording import Json, as_json
from spanwatch.language import tr
from spanwatch.settings.project import Settings

# What a channel cannot take in these times is left for the next run.
_FAILING_S = 25
_WAITING_S = 30
_DANGER_WAITING_S = 65  # a minute's limit has ended by then
_MOST_MESSAGES = 10  # more than this at once are hard to read, so lines then share a message

Store = Callable[[list[tuple[Any, ...]]], None]


def deliver(due: list[dict[str, Any]], settings: Settings, store: Store) -> dict[str, str]:
    """Send rows of a warnings table, each to its `channel`, and `store` each attempt at once.

    `due` is in the order of issue, and a row's `error` is that of its last attempt.
    Returns a sentence for each channel that has not taken them all, by its name.
    """
    errors, outboxes = {}, {}
    for name in settings.alerts.addresses:
        ours = [row for row in due if row["channel"] == name]
        try:
            outboxes[name] = _Outbox(name, ours, settings, store)
        except Undelivered as error:
            errors[name] = tr("{name} takes no warnings: {error}", name=name, error=error)
    while waiting := [outbox for outbox in outboxes.values() if outbox.messages]:
        time.sleep(min([outbox.send_next() for outbox in waiting]))
    for name, outbox in outboxes.items():
        if causes := "; ".join(sorted({cause for _, cause in outbox.left.values()})):
            errors[name] = tr(
                "Some warnings could not be delivered to {name}: {causes}", name=name, causes=causes
            )
    return errors


class _Outbox:
    """One channel's messages. `left` has each warning that it did not take, and why, by id."""

    def __init__(
        self, name: str, due: list[dict[str, Any]], settings: Settings, store: Store
    ) -> None:
        self.left: dict[str, tuple[Json, str]] = {}
        self._name = name
        self._store = store
        self._errors = {row["warning_id"]: row["error"] for row in due if row["error"]}
        self._start = time.monotonic()
        self._failing_s = 0.0
        self._channel = open_channel(settings.alerts.addresses[name])
        limit = self._channel.limit
        if per_minute := settings.alerts.messages_per_minute.get(name):
            limit = Limit(per_minute, limit.gap_s if limit else 0.0)
        self._pace = Pace(self._channel.url, limit)
        warnings = [
            as_json(row, settings.zone, settings.simulated, settings.language)
            | {"line": _line(row, settings)}
            for row in due
        ]
        troubles = worst_first(warnings, self._errors)
        if limit:
            # Half of the minute's room is kept for the next run, which may have worse to tell.
            most = min(_MOST_MESSAGES, self._pace.room() // 2)
            self.messages = deque(by_line(troubles, most, self._channel.most_bytes))
        else:
            self.messages = deque([warning] for ours in troubles for warning in ours)

    def send_next(self) -> float:
        """Try the next message if its time has come. Otherwise, return the seconds until then."""
        message = self.messages[0]
        with locked(self._pace.name):
            wait_s = self._pace.wait_s()
            error = None if wait_s else self._attempt(message)
        if wait_s:
            danger = any(warning["level"] == "danger" for warning in message)
            patience_s = _DANGER_WAITING_S if danger else _WAITING_S
            if time.monotonic() + wait_s <= self._start + patience_s:
                return wait_s
            for warning in message:
                self.left.setdefault(
                    warning["warning_id"], (warning, tr("its rate limit is used up"))
                )
            self.messages.clear()
        elif error is None:
            self._sent(self.messages.popleft())
        else:
            self._failed(message, str(error))
            if self._failing_s > _FAILING_S:
                self.messages.clear()
            elif not error.wait_s:  # a service that is only busy gets the same message again
                self.messages.popleft()
        return 0.0

    def _attempt(self, message: Warnings) -> Undelivered | None:
        start = time.monotonic()
        try:
            self._channel(*message)
        except Undelivered as error:
            self._failing_s += time.monotonic() - start
            self._pace.count(error.wait_s)
            return error
        self._pace.count(0.0)
        return None

    def _sent(self, message: Warnings) -> None:
        for warning in message:
            self.left.pop(warning["warning_id"], None)
        # Sent after this one, an earlier message would undo it at the other end.
        told = set(map(trouble, message))
        outdated = [warning for warning, _ in self.left.values() if trouble(warning) in told]
        for warning in outdated:
            del self.left[warning["warning_id"]]
        self._store(self._records(message, "sent") + self._records(outdated, "superseded"))

    def _failed(self, message: Warnings, cause: str) -> None:
        news = [warning for warning in message if self._errors.get(warning["warning_id"]) != cause]
        for warning in message:
            self.left[warning["warning_id"]] = warning, cause
            self._errors[warning["warning_id"]] = cause
        if news:
            self._store(self._records(news, "failed", cause))

    def _records(self, warnings: Warnings, status: str, error: str | None = None) -> list[Any]:
        now = datetime.now(UTC)
        return [(warning["warning_id"], self._name, now, status, error) for warning in warnings]


def _line(row: dict[str, Any], settings: Settings) -> str | None:
    if row.get("kind") == MODELLED_ICE:
        return row["terminal"]
    if "terminal" in row:
        return settings.terminal(row["terminal"]).line and settings.line_of(row["terminal"])
    return settings.station(row["station"]).circuit
