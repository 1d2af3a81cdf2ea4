"""The settings that messages offer. One is spelled out only where all of its value is known."""

import json
import re
from typing import Any

from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.columns.units import unit_names
from spanwatch.exports.options import SECTIONS, ReadOptions
from spanwatch.language import tr

OFFER = re.compile(r'\bset ((\w+) = (?:false|"(?:[^"\\]|\\.)*"|\{ .*? \})) under \[')


def setting(options: ReadOptions, key: str, name: str | list[str] | None, **more: Any) -> str:
    """The words that offer an entry, or `false` for no name. They keep what it already says."""
    entry = options.columns.entries().get(key)
    kept = entry.model_dump(exclude_none=True) if entry and more else {}
    pairs = [f"{k} = {_toml(v)}" for k, v in ({"name": name} | kept | more).items()]
    value = f"{{ {', '.join(pairs)} }}" if more else _toml(False if name is None else name)
    text = tr("set {entry} under {section}")
    return text.format(entry=f"{key} = {value}", section=SECTIONS[options.kind])


def ask_for_unit(options: ReadOptions, key: str) -> str:
    text = tr("give its name and unit ({units}) as {key} under {section}")
    units = unit_names(QUANTITIES[key].dimension)
    return text.format(units=units, key=key, section=SECTIONS[options.kind])


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
