"""Opening a file by what its bytes are, whatever its name says, within the limits of size."""

import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.files import is_export
from spanwatch.exports.formats.blocks import main_block
from spanwatch.exports.formats.delimited import DelimitedGrid, Opener
from spanwatch.exports.formats.grid import Grid, Scorer
from spanwatch.exports.formats.parquet import ParquetGrid
from spanwatch.exports.formats.text import Decoding
from spanwatch.exports.formats.workbooks import counts_from_1904, refuse_oversized, sheets
from spanwatch.exports.grids import grid_format
from spanwatch.exports.problems import ProblemLog, quote
from spanwatch.exports.providers import lies_beside
from spanwatch.exports.services import from_json
from spanwatch.language import tr

_NESTING = 3
_UNSUPPORTED = {
    b"BZh": tr("a bzip2 file"),
    b"\xfd7zXZ": tr("an xz file"),
    b"7z\xbc\xaf": tr("a 7-Zip archive"),
    b"Rar!": tr("a RAR archive"),
    b"\x28\xb5\x2f\xfd": tr("a Zstandard file"),
    b"%PDF": tr("a PDF document"),
    b"\x89PNG": tr("a picture"),
    b"\xff\xd8\xff": tr("a picture"),
    b'"TOB': tr("a binary Campbell file"),
}

# What the libraries raise for a file that is cut short or corrupt.
DAMAGE = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    pa.ArrowException,
    UnicodeDecodeError,
    NotImplementedError,
)


class Source:
    """One file, or its bytes, and all the tables in it."""

    def __init__(
        self,
        file: Path | bytes,
        score: Scorer,
        decoding: Decoding,
        log: ProblemLog,
        scratch: Path | None,
    ) -> None:
        self._decoding = decoding
        self._file = file
        self._score = score
        self._log = log
        self._scratch = scratch
        self._size = file.stat().st_size if isinstance(file, Path) else len(file)
        self._unpacked = 0
        self._members = 0

    def grids(self) -> Iterator[Grid]:
        """Each table in turn. One is usable only until the next is asked for."""
        limits.check_file_size(self._size)
        return (main_block(grid, self._log) for grid in self._open("", self._opener, 0))

    def _opener(self) -> IO[bytes]:
        if isinstance(self._file, Path):
            return self._file.open("rb")
        return io.BufferedReader(pa.BufferReader(self._file))  # BytesIO would copy a mapped file.

    def _open(self, name: str, opener: Opener, depth: int) -> Iterator[Grid]:
        if depth > _NESTING:
            cause = tr("has archives within archives past the limit of {n} levels")
            raise Refused(cause.format(n=_NESTING))
        with opener() as stream:
            magic = stream.read(262)
        if magic.startswith(b"\x1f\x8b"):
            yield from self._open(name, self._gunzipped(opener), depth + 1)
        elif magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with self._seekable(opener, depth) as stream:
                yield from self._zip(name, stream, depth)
        elif magic.startswith(b"\xd0\xcf\x11\xe0"):
            with self._seekable(opener, depth) as stream:
                mac = counts_from_1904(stream.read(limits.MB))
                stream.seek(0)
                yield from sheets(stream, name and f"{name}/", mac, self._log)
        elif re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{", magic):
            with opener() as stream:
                yield from_json(name, stream.read(limits.JSON_BYTES + 1))
        elif form := grid_format(magic):
            cause = tr("is {form}, which is read only as a forecast: put it unpacked in forecasts/")
            raise Refused(within(name, cause.format(form=form)))
        elif magic.startswith(b"PAR1"):
            with self._seekable(opener, depth) as stream:
                yield ParquetGrid(name, stream)
        else:
            forms = [form for start, form in _UNSUPPORTED.items() if magic.startswith(start)]
            if forms or magic.endswith(b"ustar"):
                what = (forms or [tr("a tar archive")])[0]
                cause = tr("is {form}; use CSV, gzip, zip, Excel or Parquet", form=what)
                raise Refused(within(name, cause))
            yield DelimitedGrid(name, opener, self._score, self._decoding)

    def _zip(self, name: str, stream: IO[bytes], depth: int) -> Iterator[Grid]:
        with zipfile.ZipFile(stream) as archive:
            members = sorted(archive.infolist(), key=lambda m: (m.date_time, m.filename))
            self._admit(members)
            names = {member.filename for member in members}
            if "xl/workbook.xml" in names:
                refuse_oversized(archive)
                mac = counts_from_1904(archive.read("xl/workbook.xml"))
                stream.seek(0)
                yield from sheets(stream, name and f"{name}/", mac, self._log)
                return
            if names & {"[Content_Types].xml", "META-INF/manifest.xml"}:
                raise Refused(tr("is an office document of another kind; save it as .xlsx or CSV"))
            for member in members:
                path = member.filename
                if is_export(path) and not (member.is_dir() or lies_beside(path)):
                    inner = f"{name}/{path}" if name else path
                    yield from self._open(inner, partial(archive.open, member), depth + 1)

    def _admit(self, members: list[zipfile.ZipInfo]) -> None:
        """Judge an archive by its directory; zipfile reads no more than that declares."""
        self._members += len(members)
        if self._members > limits.ARCHIVE_MEMBERS:
            raise Refused(tr("holds more than the limit of {n:,} files", n=limits.ARCHIVE_MEMBERS))
        for member in members:
            name = quote(member.filename)
            if member.flag_bits & 1:
                raise Refused(tr("{name} is protected by a password", name=name))
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Refused(tr("{name} is not packed by plain zip (deflate)", name=name))
        self._unpacked += sum(member.file_size for member in members)
        _refuse_bomb(self._unpacked, self._size)

    def _gunzipped(self, opener: Opener) -> Opener:
        """A gzip file does not say how large it is, so it is counted as it unpacks."""
        counted = 0

        def count(unpacked: int, packed: int) -> None:
            nonlocal counted
            self._unpacked += max(0, unpacked - counted)
            counted = max(counted, unpacked)
            _refuse_bomb(unpacked, packed)
            _refuse_bomb(self._unpacked, self._size)

        @contextmanager
        def open_counted() -> Iterator[Any]:
            with opener() as packed, _Gunzip(packed, count) as stream:
                yield stream

        return open_counted

    @contextmanager
    def _seekable(self, opener: Opener, depth: int) -> Iterator[IO[bytes]]:
        with opener() as stream:
            if depth == 0:
                yield stream
                return
            with tempfile.TemporaryFile(dir=self._scratch) as copy:
                shutil.copyfileobj(stream, copy, limits.MB)
                copy.seek(0)
                yield copy


class _Gunzip(gzip.GzipFile):
    def __init__(self, packed: IO[bytes], count: Any) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._packed = packed
        self._count = count

    def read(self, size: int | None = -1) -> bytes:
        block = super().read(-1 if size is None else size)
        self._count(self.seek(0, io.SEEK_CUR), self._packed.tell())
        return block


def within(member: str, cause: str) -> str:
    return tr("in {part}: {cause}", part=quote(member), cause=cause) if member else cause


def _refuse_bomb(unpacked: int, packed: int) -> None:
    limits.check_unpacked(unpacked)
    if unpacked > max(limits.PACKING_RATIO_FROM_BYTES, limits.PACKING_RATIO * packed):
        cause = tr(
            "unpacks to more than the limit of {n} times its size, which no log of readings does"
        )
        raise Refused(cause.format(n=limits.PACKING_RATIO))
