"""The model that live forecasts use, and its form as an artifact."""

from dataclasses import dataclass

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.forecast.models.accretion import PRIOR, Physics
from spanwatch.forecast.models.model import Model

# Raise this when stored coefficients change their meaning, so that older models are passed over.
VERSION = 2
_NAMES = {False: "readings", True: "weather"}


@dataclass(frozen=True)
class Shipped:
    """Each dict is by whether the coming weather is known."""

    model: Model
    bands: dict[bool, np.ndarray]
    types_told: dict[bool, bool]  # whether the type probabilities beat `type_shares`
    type_shares: np.ndarray
    quantities: np.ndarray  # which of `weather.QUANTITIES` the archive had
    states_kinds: bool  # whether it had the kind of precipitation
    thickest_mm: float

    def to_artifact(self) -> Artifact:
        physics = self.model.physics
        arrays = {"physics": physics.coefficients, "typical": physics.typical}
        arrays |= {"type_shares": self.type_shares, "quantities": self.quantities}
        for key, band in self.bands.items():
            arrays[f"{_NAMES[key]}_types"] = self.model.types[key]
            arrays[f"{_NAMES[key]}_correction"] = self.model.corrections[key]
            arrays[f"{_NAMES[key]}_band"] = band
        meta = {
            "version": VERSION,
            "types_told": {_NAMES[key]: told for key, told in self.types_told.items()},
            "physics_terms": list(PRIOR),
            "states_kinds": self.states_kinds,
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
        types, corrections, bands = (
            {key: arrays[f"{name}_{part}"] for key, name in names.items()}
            for part in ("types", "correction", "band")
        )
        model = Model(Physics(arrays["physics"], arrays["typical"]), types, corrections)
        told = {key: meta["types_told"][name] for key, name in names.items()}
        shares, had = arrays["type_shares"], arrays["quantities"]
        return cls(model, bands, told, shares, had, meta["states_kinds"], meta["thickest_mm"])
