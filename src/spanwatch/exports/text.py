"""Bytes to UTF-8, in blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
from charset_normalizer import from_bytes

from spanwatch.errors import Refused
from spanwatch.exports import limits

BLOCK_BYTES = 4 * limits.MB
_SAMPLE_BYTES = 4096
_HIGH = re.compile(rb"[\x80-\xff]+")


class Lines:
    """Iterates over blocks that end in a line feed, but for a last line that has none."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.encoding = "ascii"
        self._stream = stream
        self._decoder: codecs.IncrementalDecoder | None = None

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each block with the number of its first line."""
        line, rest = 1, b""
        while block := self._stream.read(BLOCK_BYTES):
            block = rest + self._utf8(block + self._stream.readline(_SAMPLE_BYTES), line == 1)
            held = b"\r" if block.endswith(b"\r") else b""  # its line feed may follow
            if b"\r" in block:
                block = block.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            _refuse_long_lines(block, line)
            end = block.rfind(b"\n") + 1
            block, rest = block[:end], block[end:] + held
            if block:
                yield line, block
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if rest:
            yield line, rest.replace(b"\r", b"\n")

    def _utf8(self, block: bytes, first: bool) -> bytes:
        # Many files are plain ASCII up to the first name with an accent, so that is where to look.
        if self.encoding == "ascii" and (not block.isascii() or (first and _is_wide(block))):
            self.encoding = _encoding(block)
            if self.encoding != "utf_8":
                self._decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        if self._decoder:
            block = self._decoder.decode(block).encode()
        return block.removeprefix(codecs.BOM_UTF8) if first else block


def _encoding(block: bytes) -> str:
    """Ask charset-normalizer. A table has too few words for it to choose among all code pages."""
    if _is_wide(block):
        sample = block[: min(len(block) // 2 * 2, _SAMPLE_BYTES)]
        candidates = ["utf_16", "utf_16_le", "utf_16_be"]
    else:
        high = _HIGH.search(block)
        start = max(0, high.start() - 200) if high else 0
        sample = block[start : start + _SAMPLE_BYTES]
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"), 200) + 1]
        # Accents and degree signs stand alone among ASCII; Chinese and Cyrillic come in runs.
        runs = _HIGH.findall(sample)
        alone = 2 * sum(len(run) == 1 for run in runs) > len(runs)
        candidates = ["cp1252"] if alone else ["utf_8", "gb18030", "cp1251", "cp1252"]
    matches = from_bytes(sample, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise Refused("is not text in a known encoding; save it as UTF-8 CSV", 1)
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def _is_wide(block: bytes) -> bool:
    """UTF-16 gives every digit and separator a zero byte."""
    start = block[:400]
    return (
        start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) or start.count(0) > len(start) / 6
    )


def _refuse_long_lines(block: bytes, first_line: int) -> None:
    start = 0
    while len(block) - start > limits.LINE_BYTES:
        end = block.rfind(b"\n", start, start + limits.LINE_BYTES + 1)
        if end < 0:
            raise Refused(
                f"the line is longer than the limit of {limits.LINE_BYTES // limits.MB} MB",
                first_line + block.count(b"\n", 0, start),
            )
        start = end + 1
