"""A project's folder with its warehouse and its locks."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from spanwatch.errors import SettingsError
from spanwatch.folder import Folder
from spanwatch.resources.locks import Locks
from spanwatch.resources.warehouse import Warehouse

PROJECT_VARIABLE = "SPANWATCH_PROJECT"

T = TypeVar("T")


class Observer:
    """Hears how a run is going. This one ignores it; the command line's draws progress bars."""

    def tell(self, message: str) -> None:
        """Something that the user should know now."""

    def progress(self, task: str, done: int, total: int) -> None:
        """`done` of a task's `total` parts are finished."""


class Project(Folder):
    def __init__(
        self,
        root: Path,
        observer: Observer | None = None,
        queue_s: float | None = None,
        lock_wait_s: float | None = None,
    ) -> None:
        """`queue_s` is how long to wait for another run, and `lock_wait_s` for the warehouse.

        Both default to the setting `run.lock_wait_s`.
        """
        super().__init__(root)
        if "?" in str(self.root).removeprefix("\\\\?"):
            raise SettingsError(
                f"DuckDB cannot write under {self.root}: take the ? out of its name."
            )
        self.observer = observer or Observer()
        wait_s = self.settings.run.lock_wait_s if lock_wait_s is None else lock_wait_s
        tell = self.observer.tell
        self.warehouse = Warehouse(
            self.state / "warehouse.duckdb", self.history, self.settings.zone, wait_s, tell
        )
        self.locks = Locks(self.state / "locks", wait_s if queue_s is None else queue_s, tell)
        self.redone: Counter[str] = Counter()  # how many keys each asset has redone or removed
        self._remembered: dict[str, tuple[Any, Any]] = {}

    def remember(self, name: str, checksum: Any, load: Callable[[], T]) -> T:
        """What `load` gave last time, if the rows that it reads still have this checksum."""
        if name not in self._remembered or self._remembered[name][0] != checksum:
            self._remembered[name] = checksum, load()
        return self._remembered[name][1]


def named_root() -> Path:
    """The project that the environment names, or else the working folder."""
    return Path(os.environ.get(PROJECT_VARIABLE, "."))
