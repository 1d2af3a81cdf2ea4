"""The rows of the conductor catalogue, and the properties that follow from a stranding."""

import math
import tomllib
from importlib.resources import files
from typing import Any, NamedTuple

ALUMINIUM_KG_M3, STEEL_KG_M3 = 2703.0, 7780.0
ALUMINIUM_LAY, STEEL_LAY = 1.023, 1.004  # how much longer than the conductor its wires are
RESISTANCE_PER_C = 0.00403  # of hard-drawn aluminium, from 20 °C
FREQUENCY_HZ = 60.0  # the skin effect is smaller at 50 Hz
# An odd number of aluminium layers magnetises the core. These cover the losses at full load.
CORE_LOSS = {1: 1.20, 3: 1.03}
# With one layer on a heavier core those losses are not known, so there is no AC resistance.
HEAVIEST_CORE_SHARE = 0.2

_PUBLISHED = (
    *("diameter_mm", "resistance_25c_ohm_m", "resistance_75c_ohm_m"),
    *("aluminium_kg_m", "steel_kg_m"),
)
_FILE = tomllib.loads(files("spanwatch").joinpath("stranding.toml").read_text("utf-8"))


class Stranding(NamedTuple):
    """One row of the catalogue."""

    names: list[str]
    source: str
    aluminium_wires: int
    aluminium_wire_mm: float
    steel_wires: int
    steel_wire_mm: float
    diameter_mm: float
    kg_km: float
    dc_20c_ohm_km: float

    @property
    def aluminium_mm2(self) -> float:
        return self.aluminium_wires * math.pi / 4 * self.aluminium_wire_mm**2

    @property
    def steel_mm2(self) -> float:
        return self.steel_wires * math.pi / 4 * self.steel_wire_mm**2

    @property
    def layers(self) -> int:
        """Of aluminium."""
        core_mm = self.steel_wire_mm * {1: 1, 7: 3, 19: 5}[self.steel_wires]
        return self.aluminium_wires and round(
            (self.diameter_mm - core_mm) / (2 * self.aluminium_wire_mm)
        )

    @property
    def is_earth_wire(self) -> bool:
        return self.layers < 2 and self.steel_mm2 > HEAVIEST_CORE_SHARE * self.aluminium_mm2

    def ac_ohm_m(self, temp_c: float) -> float:
        """The DC resistance, raised by the skin effect of a solid rod and by losses in the core.

        A stranded conductor is a tube, whose skin effect is smaller, so this errs high.
        """
        dc_ohm_m = self.dc_20c_ohm_km / 1000 * (1 + RESISTANCE_PER_C * (temp_c - 20))
        # The first terms of the series for a rod, at 25 °C. The ohms that it adds are kept
        # when hot, where they are in truth fewer.
        cool_ohm_m = self.dc_20c_ohm_km / 1000 * (1 + RESISTANCE_PER_C * 5)
        x4 = (8e-7 * math.pi * FREQUENCY_HZ / cool_ohm_m) ** 2
        skin = x4 / (192 + 0.8 * x4) * (cool_ohm_m / dc_ohm_m)
        return dc_ohm_m * (1 + skin) * CORE_LOSS.get(self.layers, 1.0)

    def resistances(self) -> dict[str, float]:
        return {f"resistance_{c}c_ohm_m": round(self.ac_ohm_m(c), 9) for c in (25, 75)}

    def properties(self) -> dict[str, Any]:
        """The keys of a conductor's table in the settings."""
        if published := _FILE["published"].get(self.names[0]):
            return dict(zip(_PUBLISHED, published, strict=True))
        kg_m = self.kg_km / 1000
        steel = self.steel_mm2 * 1e-6 * STEEL_KG_M3 * STEEL_LAY if self.layers else kg_m
        wire = {
            "diameter_mm": self.diameter_mm,
            "aluminium_kg_m": round(kg_m - steel, 4),
            "steel_kg_m": round(steel, 4),
        }
        if self.is_earth_wire:
            return wire
        return wire | self.resistances()


ROWS = [Stranding(**dict(zip(_FILE["columns"], row, strict=True))) for row in _FILE["rows"]]
SOURCES: dict[str, str] = _FILE["sources"]
