"""What is said of a version of a file, beside its row in `tables.files.Version`."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import tzdata

from spanwatch.fingerprints import code_digest, digest
from spanwatch.settings.project import Settings

LOST = "lost"  # in place of a recipe: its rows are gone, and could not be made again


class Span(NamedTuple):
    """What a file has held of one series. Times are microseconds since 1970."""

    series: str
    rows: int
    first: int
    last: int
    version: int  # the last that changed them
    issued: int | None = None  # a forecast's newest issue


def recipe(settings: Settings, folder: str) -> str:
    """Fingerprint of the settings and code that decide how a folder's files are read."""
    code = code_digest("spanwatch.exports.convert"), tzdata.IANA_VERSION
    shared = settings.timezone, settings.date_order, settings.encoding
    return digest(code, shared, getattr(settings, folder).columns)


def grid_recipe(settings: Settings) -> str:
    """The same for a gridded forecast, whose rows also depend on where the sites are."""
    positions = hashlib.sha256(settings.positions().tobytes()).hexdigest()[:16]
    return f"{recipe(settings, 'forecasts')}-{positions}"


def recipes(settings: Settings, folder: str) -> Callable[[str], str]:
    """Gives the present recipe for a checksum, or for an earlier recipe.

    Those of a grid have two parts.
    """
    plain, of_grid = recipe(settings, folder), cache(partial(grid_recipe, settings))
    return lambda fingerprint: of_grid() if "-" in fingerprint else plain


def same_file(checksum: str, other: str) -> bool:
    """Whether two versions came from the same bytes, whichever cells were cut from them."""
    return checksum.partition("-")[0] == other.partition("-")[0]
