"""Deleting files that have fallen out of use, while runs that began earlier may still read them."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Under a steady feed a lock may never be seen free, but no one run holds it for this long.
LONGEST_RUN_S = 6 * 3600


def sweep(unused: Iterable[Path], busy: set[str], ledger: Path) -> None:
    """Delete each file, in order, once every run that was under way at its retirement has ended.

    `busy` names the locks that others hold now. `ledger` remembers, for each file that has to
    wait, since when and for which locks. Losing it only makes the files wait longer.
    """
    before: dict[str, tuple[float, list[str]]] = {}
    with suppress(FileNotFoundError, ValueError):
        before = json.loads(ledger.read_bytes())
    now, waiting = time.time(), {}
    for path in unused:
        with suppress(FileNotFoundError):
            # A file that was written again belongs to a later run.
            key = f"{path.name} {path.stat().st_mtime_ns}"
            since, locks = before.get(key, (now, sorted(busy)))
            if (locks := sorted(busy.intersection(locks))) and now - since < LONGEST_RUN_S:
                waiting[key] = since, locks
            else:
                path.unlink()
    if waiting:
        ledger.write_text(json.dumps(waiting), "utf-8")
    else:
        ledger.unlink(missing_ok=True)
