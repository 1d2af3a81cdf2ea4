"""The open incidents, kept in the history beside the record of messages.

The messages alone do not say when a trouble was last seen, so a rebuild from them would miss ice
that melted and grew again in the meantime.
"""

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from spanwatch.alerts.lifecycle import Incident
from spanwatch.disk import write_whole
from spanwatch.folder import Folder

_INCIDENTS = TypeAdapter(list[Incident])


def keep_incidents(
    project: Folder, chain: str, sequence: int, standing: Iterable[Incident]
) -> None:
    """Store what stands after message number `sequence`, before that message is recorded."""
    write_whole(_path(project, chain, sequence), _INCIDENTS.dump_json(list(standing), indent=1))


def kept_incidents(project: Folder, chain: str, sequence: int) -> list[Incident] | None:
    """What stood after that message, if it was kept."""
    try:
        return _INCIDENTS.validate_json(_path(project, chain, sequence).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def drop_incidents(project: Folder, chain: str, before: int) -> None:
    """Delete the lists that a recorded message has outdated."""
    for path in _path(project, chain, before).parent.glob("*.json"):
        if path.stem.isdigit() and int(path.stem) < before:
            path.unlink()


def _path(project: Folder, chain: str, sequence: int) -> Path:
    return project.history / "records" / f"{chain}_incidents" / f"{sequence}.json"
