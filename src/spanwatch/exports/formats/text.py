"""Bytes to UTF-8, in blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from spanwatch.exports import limits
from spanwatch.exports.problems import ProblemLog
from spanwatch.language import tr

BLOCK_BYTES = 4 * limits.MB
_NOT_ASCII = re.compile(rb"(?m)\A.*\0.*|^.*[\x80-\xff].*")
_UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]
# A table has too few words to tell more code pages apart. The others need the setting.
_CODE_PAGES = ["gb2312", "cp1252", "cp1251"]
_ANY_TEXT = 10  # a header's signs and units look like noise to the library
_LONG_LINE = rb"(?m)^[^\n]{%d,}"
_IN_ITS_PLACE = b"(a line longer than the limit of %d MB)"


class Decoding:
    """How the text of one file is read. `encoding` is the setting, for what is not Unicode."""

    def __init__(self, encoding: str | None) -> None:
        self._setting = encoding
        self.found = "ascii"

    @property
    def label(self) -> str:
        return self.found.upper().replace("_", "-").replace("CP125", "Windows-125")

    @property
    def is_guess(self) -> bool:
        return not (self._setting or self.found.startswith(("ascii", "utf")))

    def note_guess(self, log: ProblemLog) -> None:
        """For a file whose names are not ASCII. One code page is easily taken for another."""
        if self.is_guess and self.found != "gb18030":
            text = tr("names are in {label}; if they look wrong, set encoding", label=self.label)
            log.assume(text)

    def advice(self) -> str:
        """What to add to the refusal of a file whose words may be garbled."""
        return tr(
            "its text was read as {label}. If that garbles it, set encoding at the top of "
            'spanwatch.toml, such as "cp932" for Japanese or "cp949" for Korean',
            label=self.label,
        )

    def lines(self, stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
        """Blocks that end in a line feed, but for a last line with none, and their first lines."""
        line, rest, decoder = 1, b"", None
        while block := stream.read(BLOCK_BYTES):
            block += stream.readline(limits.LINE_BYTES // 100)
            # The first line that is not ASCII decides, so a log that grows is always read alike.
            is_plain = decoder or (block.isascii() and b"\0" not in block)
            if not is_plain and (found := _NOT_ASCII.search(block)):
                self.found = self._encoding_of(found[0], line == 1 and not found.start())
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

    def _encoding_of(self, line: bytes, is_first: bool) -> str:
        from charset_normalizer import from_bytes

        allowed = ["utf_8", *([self._setting] if self._setting else _CODE_PAGES)]
        if is_first and (b"\0" in line or line.startswith((codecs.BOM_LE, codecs.BOM_BE))):
            allowed, line = _UTF_16, line + b"\n" * (len(line) % 2)
        matches = from_bytes(line, cp_isolation=allowed, threshold=_ANY_TEXT)
        # By its best guess alone, the library would read the minus of "−1,5" as three letters.
        match = max(matches, key=lambda each: each.encoding == "utf_8", default=None)
        return match.encoding.replace("gb2312", "gb18030") if match else self._setting or "utf_8"


def _without_long_lines(block: bytes) -> bytes:
    """A line past the limit becomes words that say so, and is then dropped like any bad row."""
    half = limits.LINE_BYTES // 2
    if all(block.find(b"\n", at, at + half) >= 0 for at in range(0, len(block) - half, half)):
        return block
    words = _IN_ITS_PLACE % (limits.LINE_BYTES // limits.MB)
    return re.sub(_LONG_LINE % (limits.LINE_BYTES + 1), words, block)
