"""Exports as one frame, for use outside the pipeline."""

import os
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from spanwatch.clocks.readings import screen
from spanwatch.errors import Refused, SpanwatchError
from spanwatch.exports.columns.precipitation import as_words
from spanwatch.exports.columns.quantities import COLUMNS
from spanwatch.exports.files import unrotated
from spanwatch.exports.merge import stamped
from spanwatch.exports.options import options_for
from spanwatch.exports.reader import Reader
from spanwatch.exports.series_rows import SeriesRows
from spanwatch.folder import SETTINGS_FILE, Folder, default_series, list_files
from spanwatch.settings.project import Settings
from spanwatch.user_frames import checked

Chain = Literal["icing", "thermal"]
_SITE: dict[Chain, str] = {"icing": "terminal", "thermal": "station"}
_NO_ZONE = 'its times have no zone. Say which, as in timezone="Asia/Shanghai".'
_UTC_ASSUMED = "assumed: UTC, as the project sets no timezone"


def read(
    path: Path | str,
    timezone: str | None = None,
    *,
    kind: Chain | None = None,
    columns: dict[str, Any] | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read exports in any format that spanwatch knows, and merge them as `spanwatch run` does.

    path: a file, a folder of files, or a project. Within a project its settings apply, unless an
        argument overrules them. Where no column names the site, its subfolder or its file does.
        A folder with a log of weather alone beside a log of current is one station.
    timezone: the zone of times that state none, such as "Asia/Shanghai".
    kind: "icing" or "thermal". By default the folder's name or the files' columns say which.
    columns: headers that are not recognised, as in the settings, such as
        `{"thickness": {"name": "Ice", "unit": "cm"}}`.
    date_order, encoding: as in the settings, for files that leave them open.

    Returns a row for each site and time, in that order: `terminal` or `station`, `time` in the
    zone (else UTC), and each quantity, such as `thickness_mm` or `current_a`, in the unit that ends
    its name. Faulty readings are still there. `attrs["problems"]` has a line for each thing that
    was dropped or assumed.

    Raises ValueError for a file that cannot be read without guessing, as when its times have no
    zone, and FileNotFoundError if there is no such path.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 - a link keeps its name
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if kind not in (None, *_SITE):
        raise ValueError(f'kind must be "icing" or "thermal", not {kind!r}.')
    given = {"timezone": timezone and str(timezone), "date_order": date_order, "encoding": encoding}
    values = {key: value for key, value in given.items() if value}
    path, top = _in_project(path, kind)
    faults: dict[Chain, str] = {}
    for chain in (each for each in _SITE if each == (top.name if top else kind or each)):
        try:
            changed = checked(Settings, values | {chain: {"columns": columns or {}}})
        except ValueError as error:
            faults[chain] = str(error)
            continue
        keys = [*values, *([chain] if columns else [])]
        try:
            project = Folder(top.parent).settings if top else Settings()
            settings = project.model_copy(update={key: getattr(changed, key) for key in keys})
            return _merged(path, top, chain, settings)
        except SpanwatchError as error:
            faults[chain] = str(error)
    if len(set(faults.values())) == 1:
        raise ValueError(faults.popitem()[1])
    raise ValueError("\n".join(f"As {chain} data: {fault}" for chain, fault in faults.items()))


def _in_project(path: Path, kind: Chain | None) -> tuple[Path, Path | None]:
    """What to read, and the project's `icing` or `thermal` folder if that holds it."""
    chains = [kind] if kind else list(_SITE)
    held = [chain for chain in chains if list_files(path, [chain])]
    if len(held) > 1:
        raise ValueError(f'{path} holds both kinds of data. Pass kind="icing" or kind="thermal".')
    path = path / held[0] if held else path
    tops = (each for each in (path, *path.parents) if each.name in chains)
    return path, next((top for top in tops if (top.parent / SETTINGS_FILE).exists()), None)


def _merged(path: Path, top: Path | None, kind: Chain, settings: Settings) -> pd.DataFrame:
    files = [path] if path.is_file() else [path / file for file in list_files(path, ["."])]
    folder = top or (path.parent if path.is_file() else path)
    files.sort(key=lambda file: (file.stat().st_mtime_ns, str(file)))
    now_ns, problems = int(time.time() * 1e9), list[Refused]()
    stated: list[SeriesRows] = []
    for number, file in enumerate(files):
        site = default_series(unrotated(f"{kind}/{file.relative_to(folder).as_posix()}"))
        reader = Reader(file, options_for(settings, kind, site))
        try:
            parts, summary = list(reader.rows()), reader.summary()
        except Refused as refusal:
            raise Refused(refusal.cause, refusal.line, str(file)) from None
        if summary.zone_assumed and not settings.timezone:
            if not top:
                raise ValueError(f"{file}: {_NO_ZONE}")
            problems.append(Refused(_UTC_ASSUMED, file=str(file)))
        problems += [Refused(text, line, str(file)) for line, text in summary.problems]
        stamps = number, number, now_ns
        for rows in parts:
            stated += stamped(rows, str(file), summary.named_by_file, stamps).each_run()
    # Outside a project, a log of weather alone shows that the folder is one station's.
    loose = {str(file) for file in files if kind == "thermal" and not top and file.parent == path}
    columns = [run.columns for run in stated if run.files[0] in loose]
    one_station = any(map({"current_a", "power_mva"}.isdisjoint, columns))
    sites = defaultdict(list)
    for run in stated:
        sites[path.name if one_station and run.files[0] in loose else run.names[0]].append(run)
    frames = []
    for name in sorted(sites):
        screened = screen(name, sites[name], settings.zone, kind == "icing")
        problems += [Refused(text, line, file) for file, line, text in screened.problems]
        frames.append(screened.frame.assign(site=name))
    if not frames:
        raise Refused("; ".join(map(str, problems[:3])) or f"{path} holds no readings")
    names = [name for name in COLUMNS if any(name in run.columns for run in stated)]
    frame = pd.concat(frames, ignore_index=True).reindex(columns=["site", "time", *names])
    frame["time"] = frame["time"].dt.tz_convert(settings.zone)
    if "precipitation_type" in frame:
        frame["precipitation_type"] = as_words(frame["precipitation_type"].to_numpy(float))
    frame = frame.rename(columns={"site": _SITE[kind]})
    frame.attrs["problems"] = "\n".join(map(str, problems))
    return frame
