"""The model that live forecasts use, and its form as an artifact."""

from dataclasses import dataclass

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.forecast.causal import QUANTITIES
from spanwatch.forecast.models.accretion import PRIOR, Physics
from spanwatch.forecast.models.model import Learned, Model

# Raise this when stored coefficients change their meaning, so that older models are passed over.
VERSION = 2
_NAMES = {False: "readings", True: "weather"}


@dataclass(frozen=True)
class Shipped:
    """Each dict is by whether the coming weather is known."""

    model: Model
    bands: dict[bool, np.ndarray]
    types_told: dict[bool, bool]  # whether the type probabilities beat the archive's plain shares
    quantities: np.ndarray  # which of QUANTITIES the archive had
    states_kinds: bool  # whether it had the kind of precipitation
    typed_events: int
    thickest_mm: float

    def to_artifact(self) -> Artifact:
        model = self.model
        arrays = {
            "physics": model.physics.coefficients,
            "typical": model.physics.typical,
            "type_shares": model.type_shares,
        }
        for with_weather, band in self.bands.items():
            learned = vars(model.learned[with_weather]) | {"band": band}
            arrays |= {f"{_NAMES[with_weather]}_{key}": values for key, values in learned.items()}
        meta = {
            "version": VERSION,
            "types_told": {_NAMES[key]: told for key, told in self.types_told.items()},
            "physics_terms": list(PRIOR),
            "inputs": [name for name, had in zip(QUANTITIES, self.quantities, strict=True) if had],
            "states_kinds": self.states_kinds,
            "typed_events": self.typed_events,
            "thickest_mm": self.thickest_mm,
        }
        return Artifact(meta, arrays)

    @classmethod
    def from_artifact(cls, artifact: Artifact) -> "Shipped | None":
        """None for the model of another release."""
        meta, arrays = artifact.meta, artifact.arrays
        if meta.get("version") != VERSION:
            return None
        names = {key: name for key, name in _NAMES.items() if name in meta["types_told"]}
        learned = {
            key: Learned(arrays[f"{name}_types"], arrays[f"{name}_correction"])
            for key, name in names.items()
        }
        return cls(
            Model(Physics(arrays["physics"], arrays["typical"]), arrays["type_shares"], learned),
            {key: arrays[f"{name}_band"] for key, name in names.items()},
            {key: meta["types_told"][name] for key, name in names.items()},
            np.isin(QUANTITIES, meta["inputs"]),
            meta["states_kinds"],
            meta["typed_events"],
            meta["thickest_mm"],
        )
