"""Whether the history has the present format, and the steps that give it that format."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spanwatch.fingerprints import digest
from spanwatch.folder import Folder
from spanwatch.history.layout import ABOUT, LAYOUT, read_json, write_json
from spanwatch.migrations.warehouse import NewerFormat
from spanwatch.tables.schema import FORMAT_VERSION


def is_current(history: Path) -> bool:
    about = read_json(history / ABOUT) or {}
    if about.get("format", 0) > FORMAT_VERSION:
        raise NewerFormat(history, about["format"])
    return about.get("format") == FORMAT_VERSION and "replaced" not in about


def forget(history: Path, file: str) -> None:
    """Delete the old values that format 2 kept of the rows which a file had revised."""
    shutil.rmtree(history / "revised" / digest(file), ignore_errors=True)


def upgrade(project: Folder, session: Any, tell: Callable[[str], None]) -> None:
    """Write the logs from the earlier files, and only then delete those. A kill loses nothing."""
    history, present = project.history, {"format": FORMAT_VERSION, "layout": LAYOUT}
    about = read_json(history / ABOUT) or {}
    if about.get("format") != FORMAT_VERSION and any(history.glob("*")):
        from spanwatch.migrations.copies import to_logs

        about = present | {"replaced": to_logs(project, session, tell)}
        write_json(history / ABOUT, about)
    for name in about.get("replaced", ()):
        (history / name).unlink(missing_ok=True)
    write_json(history / ABOUT, present)
