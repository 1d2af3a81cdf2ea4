"""What a step of the library hands back, and how it spreads its work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.artifacts import Artifact

# Applies a picklable function to each item and yields the results in order, like `map`.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass
class Outcome:
    """Frames by table name, models by model name, and plain sentences on what was left undone."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    models: dict[str, Artifact] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
