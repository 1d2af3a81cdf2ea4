"""Which of the files in a data folder are exports, by name alone."""

# ruff: noqa: SIM905

import posixpath
import re
from pathlib import PurePath, PurePosixPath

# Anything else is read, so that an export with an odd suffix is refused aloud, not passed over.
_OTHER_SUFFIXES = frozenset(
    ".tmp .temp .part .partial .filepart .crdownload .download .swp .bak .lock .lck .lnk .url "
    ".md .rst .pdf .doc .docx .odt .rtf .ppt .pptx .msg .eml .ini .toml .yaml .yml .cfg "
    ".png .jpg .jpeg .gif .bmp .tif .tiff .svg .webp .heic .mp4 .mov .avi "
    ".py .ipynb .r .sh .bat .ps1 .md5 .sha256 .crc .idx .index .aria2".split()
)
_OTHER_NAMES = frozenset({"thumbs.db", "icon\r", "_success"})
_NOTES = frozenset({"readme", "read me", "read_me", "license", "licence", "notes", "note", "说明"})
_OTHER_FOLDERS = frozenset({"__macosx", "$recycle.bin", "@eadir", "system volume information"})
_DATA_SUFFIXES = frozenset(
    ".csv .tsv .tab .txt .dat .log .prn .gz .zip .xlsx .xlsm .xls .parquet .pq .json "
    ".nc .nc4 .grib .grib2 .grb .grb2".split()
)
_ROTATED = re.compile(r"(?i)(.*\.(csv|tsv|txt|dat|log))[-._]\d[-_.\dT]*?(\.gz|\.zip)?")
_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]{1,6})?(\.(gz|zip))?$", re.IGNORECASE)


def is_export(relative_path: str | PurePath) -> bool:
    """False for hidden, lock and temporary files, and for notes and pictures lying beside."""
    parts = posixpath.normpath(str(relative_path).replace("\\", "/").lower()).split("/")
    if any(part.startswith((".", "~")) or part in _OTHER_FOLDERS for part in parts):
        return False
    name, (title, suffix) = parts[-1], posixpath.splitext(parts[-1])
    return not (
        name.endswith(("~", "#", ":zone.identifier"))
        or name in _OTHER_NAMES
        or suffix in _OTHER_SUFFIXES
        or (title in _NOTES and suffix in ("", ".txt"))
    )


def suffixes(file: str) -> str:
    """The ending that gives a file's format, like `.csv.gz`; never a date in its name."""
    found = _SUFFIXES.search(file, max(len(file) - 12, 0))
    return found[0] if found else ""


def stem(path: str | PurePath) -> str:
    """A file's name without its data suffixes: `T1.2.csv.gz` gives `T1.2`."""
    name = PurePosixPath(str(path).replace("\\", "/"))
    while name.suffix.lower() in _DATA_SUFFIXES:
        name = name.with_suffix("")
    return name.name


def unrotated(file: str) -> str:
    """The log that a rotated file came from: `T1.csv.1` and `T1.csv-20250120.gz` give `T1.csv`."""
    found = _ROTATED.fullmatch(file)
    return found[1] if found else file
