"""Short hashes of values and of code."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# The files that a module reads, by patterns in its folder, apart from a TOML file of its own name.
_DATA = {"spanwatch.reports.pages": ("templates/*", "static/*", "../locale/*.po")}
_IMPORT = re.compile(r"^ *(?:from (\S+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
# These decide when a result is made and how it is stored, and never what it is.
_PLUMBING = (
    "spanwatch.assets.declare",
    "spanwatch.assets.events",
    "spanwatch.history",
    "spanwatch.resources",
    "spanwatch.settings.project",
    "spanwatch.tables.catalogue",
)
_as_json = json.JSONEncoder(
    sort_keys=True, default=lambda model: model.model_dump(mode="json")
).encode


def digest(*values: Any) -> str:
    return hashlib.sha256(_as_json(values).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest(module: str) -> str:
    """Hash a module and the science that it imports, without importing any.

    If any of it uses scikit-learn, that version counts too, since its models differ by version.
    """
    seen: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen[name], imports = _read(name)
            waiting.extend(each for each in imports if not each.startswith(_PLUMBING))
    return digest(seen)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    if module == "sklearn":
        return version("scikit-learn"), []
    if (path := _path(module)) is None:
        raise ModuleNotFoundError(f"There is no module {module} to take a fingerprint of.")
    data = [file for pattern in _DATA.get(module, ()) for file in sorted(path.parent.glob(pattern))]
    files = filter(Path.is_file, (path, path.with_suffix(".toml"), *data))
    source, *others = (file.read_text("utf-8") for file in files)
    names = set(_imports(source))
    ours = {name for name in names if name.startswith("spanwatch.") and _path(name)}
    learners = {"sklearn" for name in names if name.partition(".")[0] == "sklearn"}
    return digest(source, others), [*ours, *learners]


@cache
def _path(module: str) -> Path | None:
    """`assets`, `pipelines` and `resources` may lie outside the package's own folder."""
    _, top, *below = module.split(".")
    if not (spec := find_spec(f"spanwatch.{top}")) or not spec.origin:
        return None
    origin = Path(spec.origin)
    if not below or not spec.submodule_search_locations:
        return None if below else origin
    base = origin.parent.joinpath(*below)
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


def _imports(source: str) -> Iterator[str]:
    """Every name that might be an imported module. Parsing all source would slow each start."""
    for module, names, plain in _IMPORT.findall(re.sub("#.*", "", source)):
        yield module or plain
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))
