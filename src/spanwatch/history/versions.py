"""A file as it was at one time, and the names under which that is stored."""

from typing import NamedTuple

from spanwatch.exports.files import suffixes

ADDED = ".added.lines"


class Version(NamedTuple):
    """A row of `file_versions`."""

    version: str
    file: str
    named_after: str
    sha256: str
    modified_ns: int
    recipe: str = ""
    tried: str = ""
    named_by_file: bool = False
    zone_assumed: bool = False
    matched: str = ""
    arrived_ns: int = 0
    delivered_ns: int = 0
    base: str = ""
    revised: int = 0
    inferred: str = ""

    @property
    def copy_name(self) -> str:
        return self.version + suffixes(self.file)

    @property
    def added_name(self) -> str:
        """A version with a base has this in place of its copy."""
        return self.version + ADDED

    @property
    def parquet_name(self) -> str:
        return f"{self.version}-{self.recipe}.parquet"

    @property
    def base_parquet_name(self) -> str:
        return f"{self.base}-{self.recipe}.parquet"


class Piece(NamedTuple):
    """One series within one version of a file. Times are seconds since 1970."""

    version: Version
    series: str
    rows: int
    first: float
    last: float


def rank(version: Version) -> tuple[int, str, str]:
    """Sorts versions oldest first. Where two disagree, the later is used."""
    return version.modified_ns, version.file, version.version
