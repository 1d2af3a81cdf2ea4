"""What several files hold of one terminal or station, before it is merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd


class Part(NamedTuple):
    """One series as one version of one file holds it."""

    file: str
    frame: pd.DataFrame
    named_by_file: bool


@dataclass(frozen=True)
class Stack(Sequence[Part]):
    """Parts end to end in one frame, oldest file first, so that thousands of them stay cheap.

    `revised` counts the rows that were read too, but that their own file has replaced since.
    """

    frame: pd.DataFrame
    files: Sequence[str]
    named_by_file: Sequence[bool]
    counts: np.ndarray
    revised: int = 0

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        if isinstance(parts, cls):
            return parts
        frames = [part.frame for part in parts]
        return cls(
            pd.concat(frames, ignore_index=True).drop(columns="series", errors="ignore"),
            [part.file for part in parts],
            [part.named_by_file for part in parts],
            np.array([len(frame) for frame in frames]),
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        return Part(self.files[index], self.frame.iloc[self.rows(index)], self.named_by_file[index])

    @cached_property
    def ends(self) -> np.ndarray:
        return np.cumsum(self.counts)

    def rows(self, index: int) -> slice:
        return slice(self.ends[index] - self.counts[index], self.ends[index])

    def owners(self, rows: Any) -> Any:
        """The index of the part that each of these rows belongs to."""
        return np.searchsorted(self.ends, rows, "right")

    def without(self, aside: np.ndarray) -> Self:
        """Less the rows that are marked."""
        if not aside.any():
            return self
        lost = np.bincount(self.owners(np.flatnonzero(aside)), minlength=len(self))
        frame = self.frame[~aside].reset_index(drop=True)
        return replace(self, frame=frame, counts=self.counts - lost)
