"""Keep within a service's rate limit and its `Retry-After`, from one run to the next.

The limit belongs to the address, which both chains, the watchdog and other projects may share. So
its record lies in the account's own temporary folder, under a hash of the address.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from filelock import FileLock

from spanwatch.fingerprints import digest
from spanwatch.scratch import private_folder

_MINUTE_S = 61  # with a second to spare, since the service counts by its own clock
_LONGEST_WAIT_S = 3600  # a wrong `Retry-After` must not silence a channel for good
_LOCK_WAIT_S = 30


class Limit(NamedTuple):
    """How fast a service takes messages."""

    per_minute: int
    gap_s: float = 0.0


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Take turns with other processes. If that cannot be done, a message still has to go out."""
    with ExitStack() as stack:
        with suppress(OSError):  # of which a timeout is one
            stack.enter_context(FileLock(private_folder() / f"{name}.lock", _LOCK_WAIT_S))
        yield


class Pace:
    """When an address was last sent messages. On a full disk, only this run knows."""

    def __init__(self, url: str, limit: Limit | None) -> None:
        self.name = f"channel-{digest(url)}"
        self._limit = limit
        self._sent: list[float] = []
        self._busy_until = 0.0

    def room(self) -> int:
        """How many more messages the limit allows in this minute."""
        assert self._limit
        self._load()
        return self._limit.per_minute - len(self._sent)

    def wait_s(self) -> float:
        """How long the next message has to wait."""
        self._load()
        ready = self._busy_until
        if self._limit and self._sent:
            ready = max(ready, self._sent[-1] + self._limit.gap_s)
            if len(self._sent) >= self._limit.per_minute:
                ready = max(ready, self._sent[-self._limit.per_minute] + _MINUTE_S)
        return max(0.0, ready - time.time())

    def count(self, busy_s: float) -> None:
        """Record a message, after which the service asked for `busy_s` of rest."""
        if not (self._limit or busy_s):
            return
        self._sent.append(time.time())
        self._busy_until = time.time() + min(busy_s, _LONGEST_WAIT_S)
        with suppress(OSError):
            (private_folder() / self.name).write_text(json.dumps([self._busy_until, *self._sent]))

    def _load(self) -> None:
        with suppress(OSError, ValueError):
            busy_until, *sent = json.loads((private_folder() / self.name).read_text())
            # Ours is the newer if the file could not be written.
            self._sent = max(sent, self._sent, key=lambda times: times[-1:])
            # A later time was written before the machine's clock was put back.
            if busy_until <= time.time() + _LONGEST_WAIT_S:
                self._busy_until = max(self._busy_until, busy_until)
        now = time.time()
        self._sent = [sent for sent in self._sent if now - _MINUTE_S < sent <= now]
