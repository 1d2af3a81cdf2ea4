"""The manual's pages and their code blocks."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def text(name):
    return (ROOT / name).read_text("utf-8")


def prose(page):
    return _BLOCK.sub("", text(page))


def blocks(page, language):
    return blocks_in(text(page), language)


def blocks_in(markdown, language):
    return [textwrap.dedent(code) for kind, code in _BLOCK.findall(markdown) if kind == language]


def examples(language):
    """Each block in this language, by its page's name and its number there."""
    return {
        f"{page.stem}-{number}": code
        for page in PAGES
        for number, code in enumerate(blocks(page, language), 1)
    }


def transcript(page):
    """The commands that a page shows being typed, each with the output shown under it."""
    steps = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    return [step.partition("\n")[::2] for step in steps]


def matches(shown, printed):
    """Whether `printed` is as shown. `...` stands for part of a line or, alone, for any lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )
    return bool(re.fullmatch(pattern, printed))
