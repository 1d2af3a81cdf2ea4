"""Saved models: plain arrays and JSON in one `.npz` file, so that loading one runs no code."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.disk import replacing
from spanwatch.errors import Refused
from spanwatch.language import tr

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30
_HEADER = "spanwatch.json"
_DAMAGE = OSError, EOFError, zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError
_version = cache(version)


@dataclass
class Artifact:
    """A trained model. `meta` holds only what JSON can."""

    meta: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


class NewerFormat(Refused):
    """A model that a later spanwatch wrote. Unlike a damaged one, it must not be overwritten."""


def library_versions() -> dict[str, str]:
    """The installed libraries that decide what training produces."""
    return {name: _version(name) for name in ("scikit-learn", "numpy")}


def save(artifact: Artifact, path: Path | str) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    meta = {"versions": library_versions(), **artifact.meta}
    header = json.dumps({"format": FORMAT_VERSION, "meta": meta}, sort_keys=True)
    # Members opened by name carry zip's fixed default date, not the clock's.
    # Nothing is compressed, since every update loads each model.
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        with archive.open(_HEADER, "w") as member:
            member.write(header.encode())
        for name, array in sorted(artifact.arrays.items()):
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load(path: Path | str) -> Artifact:
    """Read a model, or raise `Refused` if the file is missing, damaged or of a newer format."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(tr("it unpacks to more than 1 GB"))
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise NewerFormat(
                    tr(
                        "this model has format {found}, newer than the format {known} that this "
                        "spanwatch reads; upgrade spanwatch",
                        found=header["format"],
                        known=FORMAT_VERSION,
                    ),
                    file=str(path),
                )
            arrays = {}
            for name in archive.namelist():
                if name != _HEADER:
                    with archive.open(name) as member:
                        array = np.lib.format.read_array(member, allow_pickle=False)
                    arrays[name.removesuffix(".npy")] = array
            return Artifact(dict(header["meta"]), arrays)
    except _DAMAGE as error:
        raise Refused(
            tr("not a readable spanwatch model ({error})", error=error), file=str(path)
        ) from error
