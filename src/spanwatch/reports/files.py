"""Writing files whole, and data in the forms that a page opened from disk can load."""

import base64
from collections.abc import Callable, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from spanwatch.disk import replacing

# Runs SQL on the warehouse's tables: query(sql) or query(sql, parameters).
Query = Callable[..., pd.DataFrame]


def write_file(path: Path, content: bytes) -> Path:
    """Unlike `disk.write_whole`, it does not wait for the disk: a page can be written again."""
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path


def script_json(value: Any) -> str:
    """JSON that cannot end the script block that holds it."""
    return to_json(value, inf_nan_mode="null").decode().replace("<", "\\u003c")


def write_data(folder: Path, name: str, value: Any) -> Path:
    """Write data as a script: a page opened from disk may load scripts, but may not fetch."""
    arguments = to_json(name), to_json(value, inf_nan_mode="null")
    return write_file(folder / name, b"spanwatch.loaded(%b,%b);\n" % arguments)


def write_parts(folder: Path, name_of: Callable[[int], str], parts: Sequence[Any]) -> list[Path]:
    """Write numbered data files, and remove any beyond them.

    Both go from the last to the first, since the first part names the others.
    """
    files = [write_data(folder, name_of(n), parts[n]) for n in reversed(range(len(parts)))]
    beyond = takewhile(Path.exists, (folder / name_of(n) for n in count(len(parts))))
    for file in reversed(list(beyond)):
        file.unlink(missing_ok=True)
    return files


def pack_series(seconds: np.ndarray, columns: dict[str, np.ndarray]) -> dict[str, Any]:
    """Columns over time as base64 of 32-bit numbers. `spanwatch.unpack` reads them back."""
    start = int(seconds[0]) if len(seconds) else 0
    return {
        "start": start,
        "seconds": _base64(seconds - start, "<i4"),
        "columns": {name: _base64(values, "<f4") for name, values in columns.items()},
    }


def _base64(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
