"""What the black and grey boxes learn from, and their estimates once they have been saved.

A live update needs only this, and so is spared the import of scikit-learn.
"""

from collections.abc import Sequence

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.thermal.readings.alignment import previous_row
from spanwatch.thermal.readings.faults import Rows
from spanwatch.trees import Trees


def design(
    frame: Rows, inputs: Sequence[str], azimuth_deg: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs one step before each row, and the name of the input behind each column."""
    columns = []
    for name in inputs:
        value = frame.best_guess(name)
        if name == "wind_dir_deg":
            angle = np.radians(value - (azimuth_deg or 0))
            columns += [(name, np.sin(angle)), (name, np.cos(angle))]
            if azimuth_deg is not None:
                columns.append((name, np.abs(np.sin(angle))))  # the angle of attack
        else:
            columns.append((name, np.abs(value) if name == "current_a" else value))
    X = np.column_stack([column for _, column in columns]).astype(np.float32)
    before = X[previous_row(frame.time)]
    return np.where(np.isnan(before), X, before), np.array([name for name, _ in columns])


def predict(artifact: Artifact, frame: Rows) -> np.ndarray:
    """A saved box's temperature at each row, °C; NaN where an input is missing."""
    X, _ = design(frame, artifact.meta["inputs"], artifact.meta["azimuth_deg"])
    base_c = frame["ieee738_c"] if artifact.meta["model"] == "grey_box" else 0
    error_c = Trees.from_arrays(artifact.arrays, "forest/").predict(X)
    return np.where(np.isnan(X).any(axis=1), np.nan, base_c - error_c)
