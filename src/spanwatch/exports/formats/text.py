"""Bytes to UTF-8, in blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np
from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from spanwatch.exports import limits

BLOCK_BYTES = 4 * limits.MB
_SAMPLE_BYTES = 4096
_SAMPLE_LINES = 20
_MOST_DAMAGED_LINES = 3
_HIGH = re.compile(rb"[\x80-\xff]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_LONE_ZERO = re.compile(rb"[^\0]\0(?!\0\0)")  # UTF-16 has one in every other byte
# A table has too few words to tell all code pages apart. Of those that fit alike, the first wins.
_CODE_PAGES = ["gb2312", "cp1252", "cp1250", "cp1251", "gb18030"]
_LONG_LINE = rb"(?m)^[^\n]{%d,}"
_IN_ITS_PLACE = b"(a line longer than the limit of %d MB)"


class Decoding:
    """How the text of one file is read. `encoding` is the setting, for what is not Unicode."""

    def __init__(self, encoding: str | None) -> None:
        self._code_pages = [iana_name(encoding, strict=False)] if encoding else _CODE_PAGES
        self.found = "ascii"

    @property
    def label(self) -> str:
        return self.found.upper().replace("_", "-").replace("CP125", "Windows-125")

    def lines(self, stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
        """Blocks that end in a line feed, but for a last line with none, and their first lines."""
        line, rest, decoder = 1, b"", None
        while block := stream.read(BLOCK_BYTES):
            block += stream.readline(_SAMPLE_BYTES)
            start = block[:400] if line == 1 else b""
            wide = len(_LONE_ZERO.findall(start)) > len(start) / 6
            # Many files are plain ASCII up to the first name with an accent.
            if decoder is None and (wide or not block.isascii()):
                self.found = self._detect(block, wide)
                decoder = codecs.getincrementaldecoder(self.found)("replace")
            block = rest + (decoder.decode(block).encode() if decoder else block)
            block = block.removeprefix(codecs.BOM_UTF8) if line == 1 else block
            held = b"\r" if block.endswith(b"\r") else b""  # its line feed may follow
            if b"\r" in block:
                block = block.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            end = block.rfind(b"\n") + 1
            block, rest = block[:end], block[end : end + limits.LINE_BYTES + 1] + held
            if block:
                yield line, _without_long_lines(block)
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if rest:
            yield line, _without_long_lines(rest.replace(b"\r", b"\n"))

    def _detect(self, block: bytes, wide: bool) -> str:
        if wide:
            names = ["utf_16", "utf_16_le", "utf_16_be"]
            sample = block[: min(len(block) // 2 * 2, _SAMPLE_BYTES)]
        else:
            names = ["utf_8", *self._code_pages]
            sample = b"\n".join(_sound_lines(block, names))
        matches = from_bytes(sample, cp_isolation=names, threshold=10, preemptive_behaviour=False)
        chaos = {name: round(m.chaos, 1) for m in matches for name in m.could_be_from_charset}
        fits = [name for name in names if name in chaos]
        if not fits or "utf_8" in fits:
            return "utf_8"
        return min(fits, key=chaos.__getitem__).replace("gb2312", "gb18030")


def _sound_lines(block: bytes, encodings: list[str]) -> list[bytes]:
    """The first lines that are not ASCII, less damaged ones, which must not decide how all is read.

    Those hold control characters, or are the few that break an encoding that fits the first.
    """
    accented = (line for line in block.splitlines() if _HIGH.search(line))
    lines = list(islice((line for line in accented if not _CONTROL.search(line)), _SAMPLE_LINES))
    for encoding in encodings:
        sound = [line for line in lines if "\ufffd" not in line.decode(encoding, "replace")]
        if sound[:1] == lines[:1] and len(lines) - len(sound) <= _MOST_DAMAGED_LINES:
            return sound
    return lines


def _without_long_lines(block: bytes) -> bytes:
    """A line past the limit becomes words that say so, and is then dropped like any bad row."""
    half = limits.LINE_BYTES // 2
    if all(block.find(b"\n", at, at + half) >= 0 for at in range(0, len(block) - half, half)):
        return block
    words = _IN_ITS_PLACE % (limits.LINE_BYTES // limits.MB)
    return re.sub(_LONG_LINE % (limits.LINE_BYTES + 1), words, block)
