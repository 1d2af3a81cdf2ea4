"""From the tension in an insulator string to a vertical load, and from that to radial ice."""

from dataclasses import dataclass

import numpy as np

from spanwatch.errors import Refused
from spanwatch.settings.icing import TerminalSettings

GRAVITY = 9.80665
ICE_KG_M3 = 900.0
ANGLE_HOLD_HOURS = 1.0


@dataclass(frozen=True)
class Span:
    """What the load cell carries: so many metres of subconductor, of this diameter."""

    diameter_mm: float
    length_m: float
    kg_m: float

    @classmethod
    def of(cls, terminal: str, site: TerminalSettings) -> "Span":
        if site.conductor is None or site.weight_span_m is None:
            unset = [key for key in ("conductor", "weight_span_m") if getattr(site, key) is None]
            raise Refused(
                f"terminal {terminal} reports a load, which cannot become a thickness without "
                f'{" and ".join(unset)} under [terminals."{terminal}"] in spanwatch.toml'
            )
        kg_m = site.conductor.aluminium_kg_m + site.conductor.steel_kg_m
        return cls(site.conductor.diameter_mm, site.bundle * site.weight_span_m, kg_m)

    @property
    def bare_load_n(self) -> float:
        return GRAVITY * self.length_m * self.kg_m

    @property
    def _newtons_per_mm2(self) -> float:
        return GRAVITY * self.length_m * ICE_KG_M3 * np.pi * 1e-6

    def ice_load_n(self, thickness_mm: float) -> float:
        return self._newtons_per_mm2 * thickness_mm * (self.diameter_mm + thickness_mm)

    def thickness_mm(self, ice_load_n: np.ndarray) -> np.ndarray:
        """b = √(D²/4 + m/πρ) − D/2, mirrored for a load below the tare."""
        radius = self.diameter_mm / 2
        size = np.sqrt(radius**2 + np.abs(ice_load_n) / self._newtons_per_mm2) - radius
        return np.sign(ice_load_n) * size


def vertical_load(
    hours: np.ndarray, tension_n: np.ndarray, swing_deg: np.ndarray, tilt_deg: np.ndarray
) -> np.ndarray:
    """The vertical part of the tension.

    Wind swings the plane that holds the string and the line's direction by `swing_deg` from the
    vertical. The string tilts along the line, within that plane, by `tilt_deg`. Its direction is
    then (sin tilt, cos tilt · sin swing, cos tilt · cos swing) along, across and down.
    """
    return tension_n * _cosine(hours, swing_deg) * _cosine(hours, tilt_deg)


def _cosine(hours: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """A missing angle is held for an hour and then taken as 0, which never understates the ice."""
    known = np.abs((degrees + 180) % 360 - 180) < 80
    if not known.any():
        return np.ones(len(hours))
    latest = np.maximum.accumulate(np.where(known, np.arange(len(hours)), 0))
    usable = known[latest] & (hours - hours[latest] <= ANGLE_HOLD_HOURS)
    return np.where(usable, np.cos(np.radians(degrees[latest])), 1.0)
