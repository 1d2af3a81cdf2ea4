"""A station's rows as arrays, since a rating reads their columns hundreds of times."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from spanwatch.arrays import Columns, take


@dataclass(frozen=True, eq=False)
class Rows:
    """It is indexed like a frame. `time` is in seconds since 1970, and a flag is its fault code."""

    columns: Columns

    def __len__(self) -> int:
        return len(self.columns["time"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, key: str | slice | np.ndarray) -> Any:
        return self.columns[key] if isinstance(key, str) else Rows(take(self.columns, key))

    def since(self, time: float) -> Self:
        return self[self["time"].searchsorted(time) :]

    def assign(self, **columns: np.ndarray) -> Self:
        return type(self)(self.columns | columns)


Frame = pd.DataFrame | Rows
