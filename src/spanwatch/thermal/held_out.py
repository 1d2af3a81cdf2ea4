"""The models' estimates on blocked folds, as arrays that an artifact can keep.

Margins and verdicts take their evidence from here and not from thermal_predictions, which
holds optimistic shuffled folds under `protocol = "paper"`.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.tables.thermal import PREDICTIONS
from spanwatch.thermal import metrics

_PREFIX = "held_out/"


def record(predictions: pd.DataFrame, model: str) -> dict[str, np.ndarray]:
    """The arrays that a model's artifact keeps of the blocked predictions."""
    if model not in metrics.errors(predictions):
        return {}
    columns = {"time": predictions["time"].to_numpy("datetime64[us]")}
    for name in ("fold", "measured_c", "ieee738_c", f"{model}_c"):
        columns[name] = predictions[name].to_numpy(int if name == "fold" else float)
    return {_PREFIX + name: values for name, values in columns.items()}


def blocked(models: Mapping[str, Artifact]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """thermal_predictions and thermal_metrics on blocked folds, for models trained together."""
    columns = {}
    station = None
    for artifact in models.values():
        station = artifact.meta.get("station", station)
        for name, values in artifact.arrays.items():
            if name.startswith(_PREFIX):
                columns[name.removeprefix(_PREFIX)] = values
    predictions = pd.DataFrame(columns).assign(station=station).reindex(columns=PREDICTIONS.names)
    predictions["time"] = pd.to_datetime(predictions["time"], utc=True).dt.as_unit("us")
    return predictions, metrics.tabulate(predictions, "blocked")
