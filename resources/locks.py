"""One writer at a time for each asset. The system frees a lock when its process dies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spanwatch.errors import SpanwatchError


class Busy(SpanwatchError):
    """Another process held what we need for longer than we may wait."""


class Locks:
    def __init__(self, folder: Path, wait_s: float, tell: Callable[[str], None]) -> None:
        self._folder = folder
        self._wait_s = wait_s
        self._tell = tell
        self._locks: dict[str, FileLock] = {}

    @contextmanager
    def hold(self, name: str, wait: bool = True) -> Iterator[None]:
        """Hold a lock, which its holder may take again."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = self._locks.setdefault(name, FileLock(self._folder / f"{name}.lock"))
        wait_s = self._wait_s if wait else 0
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if wait_s:
                self._tell(f"Waiting for another run, which is working on {name}.")
            try:
                lock.acquire(timeout=wait_s)
            except Timeout:
                raise Busy(
                    f"Another run is still working on {name} after {wait_s:g} s. Try again when "
                    "it has finished, or raise run.lock_wait_s; nothing was lost."
                ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def alive(self, run_id: str) -> Iterator[None]:
        """Show other processes that a run is under way, for as long as its own process lives."""
        path = self._folder / f"run-{run_id}.lock"
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path):
                yield
        finally:
            path.unlink(missing_ok=True)

    def is_alive(self, run_id: str) -> bool | None:
        """None if the run has not begun, or has ended by itself."""
        if not (path := self._folder / f"run-{run_id}.lock").exists():
            return None
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return True
        path.unlink(missing_ok=True)
        return False
