"""What a step of the library hands back, and how it spreads its work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanwatch.artifacts import Artifact
    from spanwatch.checkpoints import Checkpoint

# Applies a picklable function to each item and yields the results in order, like `map`.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass
class Outcome:
    """The result for one site, one season or a whole project.

    tables: by name, each a frame, an Arrow table or a list of rows.
    models: by name.
    notes: plain sentences on what was left undone.
    problems, refused: the file, the line and the text of each row for `input_problems`.
    files: the pages and stored models that belong to it, by their paths in the project.
    replaced: by table, the ranges of time whose rows these take the place of, in seconds since
        1970. In any other table they take the place of all of the site's rows.
    checkpoints: all of the site's, if its record has any.
    """

    tables: dict[str, Any] = field(default_factory=dict)
    models: dict[str, Artifact] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: Sequence[tuple[str, int | None, str]] = ()
    refused: Sequence[tuple[str, int | None, str]] = ()
    files: list[str] = field(default_factory=list)
    replaced: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    checkpoints: list[Checkpoint] | None = None
