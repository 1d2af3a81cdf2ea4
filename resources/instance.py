"""The Dagster instance that the command line, the UI and the daemon share."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from dagster import DagsterInstance

from spanwatch.fingerprints import digest
from spanwatch.resources.project import Project
from spanwatch.scratch import private_folder

# Capturing a step's output costs four more processes, and takes the terminal from progress bars.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
_SETTINGS = {
    **_NO_CAPTURE,
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "run_monitoring": {"enabled": True},
    "run_queue": {"dequeue_interval_seconds": 1},
    "retention": {kind: {"purge_after_days": 2} for kind in ("sensor", "schedule")},
}


def dagster_home(project: Project) -> Path:
    """`DAGSTER_HOME` where it is set, as on a server, and else a folder in the project."""
    os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "500")  # Dagster has no setting for it
    if os.environ.get("DAGSTER_HOME"):
        return Path(os.environ["DAGSTER_HOME"]).expanduser().resolve()
    home = _plainly_named(project.state) / "dagster"
    with project.locks.hold("setup"):
        # Dagster takes a database that a kill left half made for a whole one, hence the marker.
        ready = home / "ready"
        if not ready.exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(parents=True)
        _configure(home)
        if not ready.exists():
            with DagsterInstance.from_config(str(home)) as instance:
                _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
            ready.touch()
    return home


def _plainly_named(folder: Path) -> Path:
    """Dagster takes its home's path for a URL and for a glob, so some folders need another name."""
    if not set("%*[").intersection(str(folder)):
        return folder
    link = private_folder() / f"project-{digest(str(folder))}"
    # It exists already; or links are not allowed, as on Windows, and it becomes a plain folder.
    with suppress(OSError):
        link.symlink_to(folder, target_is_directory=True)
    return link


def _configure(home: Path) -> None:
    # Written anew when the project has moved, since it holds a full path. JSON is valid YAML.
    log = {
        "module": "spanwatch.resources.event_log",
        "class": "EventLog",
        "config": {"base_dir": str(home / "history")},
    }
    text = json.dumps({**_SETTINGS, "event_log_storage": log}, indent=2, ensure_ascii=False)
    path = home / "dagster.yaml"
    if not path.exists() or path.read_text("utf-8") != text:
        draft = path.with_suffix(".draft")
        draft.write_text(text, "utf-8")
        draft.replace(path)


def open_instance(project: Project) -> DagsterInstance:
    return DagsterInstance.local_temp(str(dagster_home(project)), _NO_CAPTURE)
