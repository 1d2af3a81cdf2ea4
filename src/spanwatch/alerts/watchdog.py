"""Tell every channel when spanwatch itself cannot work, and when it works again.

This needs neither the warehouse, Dagster, sound settings nor room on the disk. A source is any part
that can fail by itself, such as "icing" or "sensor". An outage lasts while any source has a fault,
and each channel is told of it once. Nothing here raises, and each call retries what was not sent.
"""

import json
import logging
import re
import time
import tomllib
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from spanwatch.alerts.failures import EVERYONE, FAILURE
from spanwatch.alerts.lifecycle import CLEAR
from spanwatch.alerts.pace import locked
from spanwatch.disk import write_whole
from spanwatch.fingerprints import digest
from spanwatch.folder import SETTINGS_FILE
from spanwatch.language import tr
from spanwatch.register.load import load_settings
from spanwatch.scratch import private_folder
from spanwatch.settings.project import Settings

# While another source works, a fault that is not repeated for this long is over. Otherwise one
# failed command, never run again, would hide every later fault of the daemon.
LAPSES_S = 15 * 60

_FAULT = tr("spanwatch cannot work, so silence does not mean that all is well.")
_RESUMED = tr("spanwatch works again. Warnings at sites stand until they have their own all-clear.")
_REMEMBERED = {"alerts", "timezone", "simulated", "language"}
_ALERTS_TABLE = re.compile(r"(?ms)^[ \t]*\[alerts[\].].*?(?=^[ \t]*\[|\Z)")

_log = logging.getLogger(__name__)
_unwritten: dict[Path, dict[str, str]] = defaultdict(dict)  # marks that no folder would take


def report(root: Path, source: str, cause: str) -> None:
    """Say that `source` cannot work. Each channel that has not heard of the outage gets a fault."""
    with _turn(root, source):
        settings = _last_good_settings(root)
        if settings.alerts.addresses or settings.alerts.heartbeat_url:
            marks = _Marks(root)
            faults = marks.find("fault")
            outage = min(faults.values(), default=uuid.uuid4().hex[:16])
            marks.add("fault", digest(source), outage, cause)
            _tell_channels(marks, settings, cause)


def all_well(root: Path, source: str) -> None:
    """Say that `source` works. If all do, any fault is cleared and the heartbeat is requested."""
    with _turn(root, source):
        settings, marks = _last_good_settings(root), _Marks(root)
        marks.remove("fault", digest(source))
        marks.remove_faults_before(time.time() - LAPSES_S)
        _tell_channels(marks, settings)
        if settings.alerts.heartbeat_url and not marks.find("fault"):
            _request_heartbeat(settings.alerts.heartbeat_url.get_secret_value())


def last_heard(root: Path, source: str) -> float:
    """When `source` last called either function, in seconds since 1970; 0 if it never did."""
    try:
        return _private(root, f"heard-{digest(source)}").stat().st_mtime
    except OSError:
        return 0.0


@contextmanager
def _turn(root: Path, source: str) -> Iterator[None]:
    with suppress(OSError):
        _private(root, f"heard-{digest(source)}").touch()
    try:
        with locked(f"watchdog-{digest(str(root.resolve()))}"):
            yield
    except Exception:
        _log.exception("The watchdog failed")


def _private(root: Path, name: str) -> Path:
    return private_folder() / f"watchdog-{digest(str(root.resolve()))}.{name}"


class _Marks:
    """What is known of an outage, in the names of files, which even a full disk has room for.

    `fault.SOURCE.OUTAGE` is a source at fault, and holds its cause if there was room for that.
    `told.CHANNEL.OUTAGE` is a channel that has had the fault and awaits the all-clear.
    """

    def __init__(self, root: Path) -> None:
        self._memory = _unwritten[root.resolve()]
        self._places = [root / ".spanwatch/watchdog"]
        with suppress(OSError):
            self._places.append(_private(root, "mark"))

    def find(self, kind: str) -> dict[str, str]:
        """The outage of each source or channel that has a mark."""
        names = [name for name in self._memory if name.startswith(kind)]
        names += [path.name for path in self._files(f"{kind}.*")]
        return {name.split(".")[-2]: name.split(".")[-1] for name in names}

    def causes(self) -> str:
        texts = [path.read_text("utf-8", "replace") for path in self._files("fault.*")]
        return " ".join(dict.fromkeys(filter(None, [*texts, *self._memory.values()])))

    def add(self, kind: str, key: str, outage: str, text: str = "") -> None:
        for place in self._places:
            path = place.with_name(f"{place.name}.{kind}.{key}.{outage}")
            with suppress(OSError):
                path.parent.mkdir(exist_ok=True)
                path.write_text(text, "utf-8", "replace")
            with suppress(OSError):
                path.touch()
                return
        self._memory[f"{kind}.{key}.{outage}"] = text

    def remove(self, kind: str, key: str) -> None:
        self._memory.pop(f"{kind}.{key}.{self.find(kind).get(key)}", None)
        for path in self._files(f"{kind}.{key}.*"):
            path.unlink()

    def remove_faults_before(self, time_s: float) -> None:
        for path in self._files("fault.*"):
            if path.stat().st_mtime < time_s:
                path.unlink()

    def _files(self, pattern: str) -> list[Path]:
        files: list[Path] = []
        for place in self._places:
            with suppress(OSError):
                files += place.parent.glob(f"{place.name}.{pattern}")
        return files


def _tell_channels(marks: _Marks, settings: Settings, cause: str = "") -> None:
    """Send the fault, or the all-clear, to each channel that has not had it."""
    outage = min(marks.find("fault").values(), default=None)
    told = marks.find("told")
    due = []
    for name in settings.alerts.addresses:
        if outage and digest(name) not in told:
            reason = f"{_FAULT} {cause or marks.causes()}"
            due.append(_warning(name, outage, "raised", "fault", reason))
        elif not outage and digest(name) in told:
            due.append(_warning(name, told[digest(name)], "cleared", CLEAR, _RESUMED))

    def store(attempts: list[tuple[Any, ...]]) -> None:
        for _, name, _, status, _ in attempts:
            if status == "sent" and outage:
                marks.add("told", digest(name), outage)
            elif status == "sent":
                marks.remove("told", digest(name))

    if due:
        from spanwatch.alerts.delivery import deliver  # slow to import

        for error in deliver(due, settings, store).values():
            _log.warning(error)


def _warning(channel: str, outage: str, event: str, level: str, reason: str) -> dict[str, Any]:
    return {
        "warning_id": outage if event == "raised" else digest(outage)[: len(outage)],
        "incident_id": outage,
        "sequence": None,
        "event": event,
        "kind": FAILURE,
        **EVERYONE,
        "level": level,
        "reason": reason.strip().encode(errors="replace").decode(),
        "time": datetime.fromtimestamp(int(time.time()), UTC),
        "channel": channel,
        "error": None,
    }


def _request_heartbeat(address: str) -> None:
    import requests  # slow to import

    from spanwatch.alerts.channels import with_secrets
    from spanwatch.alerts.webhook import TIMEOUT_S, Undelivered

    try:
        with requests.get(with_secrets(address), timeout=TIMEOUT_S, stream=True) as response:
            if not response.ok:
                _log.warning("heartbeat_url answered with status %s", response.status_code)
    except Undelivered as error:
        _log.warning("heartbeat_url cannot be used: %s", error)
    except (requests.RequestException, ValueError) as error:  # whose text holds the address
        _log.warning("heartbeat_url cannot be reached (%s)", type(error).__name__)


def _last_good_settings(root: Path) -> Settings:
    """The settings; if they are broken, the channels that they last had, or still plainly name."""
    path = root / SETTINGS_FILE
    with suppress(Exception):
        settings = load_settings(path)
        with suppress(OSError):
            _remember(settings, _private(root, "channels"))
        return settings
    with suppress(OSError, ValueError):
        return Settings.model_validate_json(_private(root, "channels").read_bytes())
    with suppress(OSError, ValueError):
        tables = _ALERTS_TABLE.findall(path.read_text("utf-8-sig", "replace"))
        return Settings.model_validate(tomllib.loads("\n".join(tables)))
    return Settings()


def _remember(settings: Settings, path: Path) -> None:
    """Keep the addresses as written, `${NAME}` and all, outside the project that others share."""
    if not settings.alerts.addresses and not settings.alerts.heartbeat_url:
        path.unlink(missing_ok=True)
        return
    values = settings.model_dump(include=_REMEMBERED, exclude_none=True)
    text = json.dumps(values, default=SecretStr.get_secret_value).encode()
    if not path.exists() or path.read_bytes() != text:
        write_whole(path, text)
