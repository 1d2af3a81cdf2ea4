"""What is said of a version of a file, beside its row in `tables.files.Version`."""

import re
from typing import NamedTuple

import tzdata

from spanwatch.fingerprints import code_digest, digest
from spanwatch.settings.project import Settings

LOST = "lost"  # in place of a recipe: its rows are gone, and could not be made again

_ROTATED = re.compile(r"(?i)(.*\.(csv|tsv|txt|dat|log))[-._]\d[-_.\dT]*?(\.gz|\.zip)?")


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


def unrotated(file: str) -> str:
    """The log that a rotated file came from: `T1.csv.1` and `T1.csv-20250120.gz` give `T1.csv`."""
    found = _ROTATED.fullmatch(file)
    return found[1] if found else file
