"""A project's folder: its settings, the files in it, and what their paths say about them."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from spanwatch.errors import SettingsError
from spanwatch.exports.files import is_export, stem
from spanwatch.exports.options import Kind
from spanwatch.register.load import load_settings
from spanwatch.settings.project import Settings

SETTINGS_FILE = "spanwatch.toml"
# Each input folder, and the table that lists what its files hold.
CONTENTS = {"icing": "icing_exports", "thermal": "thermal_logs", "forecasts": "weather_forecasts"}
KINDS: dict[str, Kind] = {"icing": "icing", "thermal": "thermal", "forecasts": "forecast"}


class Folder:
    def __init__(self, root: Path) -> None:
        """Open a project's folder and check its settings."""
        self.root = root.resolve()
        self.settings = _settings_in(self.root)
        self.reports = self.root / "reports"
        self.state = self.root / ".spanwatch"
        self.history = self.state / "history"

    def has(self, file: str) -> bool:
        return os.path.exists(f"{self.root}/{file}")  # noqa: PTH110 - asked of every file of a fleet

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _settings_in(root: Path) -> Settings:
    folders = "icing", "thermal", "register", ".spanwatch/history"
    if (root / SETTINGS_FILE).exists() or any((root / folder).is_dir() for folder in folders):
        return load_settings(root / SETTINGS_FILE, missing_ok=True)
    raise SettingsError(
        f"{root} is not a spanwatch project: it has no {SETTINGS_FILE}, icing/ or thermal/. "
        "Make one with `spanwatch init DIR`."
    )


def list_files(root: Path, folders_read: Iterable[str] = CONTENTS) -> dict[str, str]:
    """The stamp of each export, by its path in the project."""
    stamps: dict[str, str] = {}
    visited: set[str] = set()
    base = len(str(root)) + 1

    def note(path: str) -> None:
        # A name that is not valid text is listed in a form that is, and then refused by that name.
        file = path[base:].replace(os.sep, "/").encode(errors="backslashreplace").decode()
        if is_export(file):
            stamps[file] = stamp(path)

    for top in folders_read:
        if not (root / top).is_dir():
            continue
        walk = os.walk(root / top, onerror=lambda error: note(error.filename), followlinks=True)
        for folder, folders, files in walk:
            real = os.path.realpath(folder)
            folders[:] = [] if real in visited else sorted(f for f in folders if f[0] != ".")
            if real not in visited:
                visited.add(real)
                for name in files:
                    note(folder + os.sep + name)
    return stamps


def stamp(path: str | Path) -> str:
    """Changes whenever the file does; except on Windows, even if its time is put back."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called for every file of a fleet
    except OSError:
        return "unreadable"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def top_folder(file: str) -> str:
    return file.partition("/")[0]


def input_folder(file: str) -> str:
    """The folder that a file is delivered to: its station's, or else the top one."""
    top, *below = file.split("/")
    return f"{top}/{below[0]}" if top == "thermal" and len(below) > 1 else top


def default_series(file: str) -> str:
    """The name of a file's series where no column gives one: its folder's, or else its own."""
    _, name, *below = PurePosixPath(file).parts
    return name if below else stem(name)
