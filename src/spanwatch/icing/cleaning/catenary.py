"""The change-of-state equation: the tension at a dead-end string, its load and its temperature.

A span holds a fixed length of conductor. Stretched by its tension and warmed from 0 °C, that
length is the catenary's:

    unstretched length · (1 + mean tension / EA + α · temperature) = catenary length

Tensions are those of one subconductor at the string, in N. Loads are in N/m.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Limits of the catenary parameter: a sag of a sixth of the span, and no sag to speak of.
_SLACKEST_SPANS, _TAUTEST_M = 0.8, 1e6


@dataclass(frozen=True)
class Catenary:
    """The span at the string, and the ruling span if it shares its tension with others.

    weight_n_m: of the bare subconductor.
    stiffness_n: EA, its modulus of elasticity times its cross-section.
    expansion_per_c: α, its coefficient of thermal expansion.
    """

    span_m: float
    weight_n_m: float
    stiffness_n: float
    expansion_per_c: float
    rise_m: float = 0.0  # how much higher the far end is
    ruling_span_m: float | None = None

    def unstretched_m(self, tension_n: np.ndarray, temp_c: np.ndarray | float) -> np.ndarray:
        """The conductor's length, m, with no tension at 0 °C, if this tension is that of no ice."""
        parameter = self._solve(lambda p, tension: self._bare_n(p) - tension, tension_n)
        return self._unstretched_m(parameter, self.weight_n_m * parameter, temp_c)

    def bare_tension_n(self, unstretched_m: np.ndarray, temp_c: np.ndarray | float) -> np.ndarray:
        """The tension, N, of that length of conductor with no ice."""
        parameter = self._solve(
            lambda p, length, temp: self._unstretched_m(p, self.weight_n_m * p, temp) - length,
            unstretched_m,
            temp_c,
        )
        return self._bare_n(parameter)

    def load_n_m(
        self, tension_n: np.ndarray, temp_c: np.ndarray | float, unstretched_m: np.ndarray
    ) -> np.ndarray:
        """The load, N/m with its own weight, that gives that length of conductor this tension."""
        parameter = self._solve(
            lambda p, tension, temp, length: (
                self._unstretched_m(p, tension / self._secant(p), temp) - length
            ),
            tension_n,
            temp_c,
            unstretched_m,
        )
        return tension_n / self._secant(parameter) / parameter

    def _bare_n(self, parameter: np.ndarray) -> np.ndarray:
        return self.weight_n_m * parameter * self._secant(parameter)

    def _secant(self, parameter: np.ndarray) -> np.ndarray:
        """The tension at the string, over its horizontal part."""
        half = self.span_m / (2 * parameter)
        return np.cosh(half - np.arcsinh(self.rise_m / (2 * parameter * np.sinh(half))))

    def _unstretched_m(
        self, parameter: np.ndarray, horizontal_n: np.ndarray, temp_c: np.ndarray | float
    ) -> np.ndarray:
        span, rise = (self.ruling_span_m, 0) if self.ruling_span_m else (self.span_m, self.rise_m)
        length = np.hypot(2 * parameter * np.sinh(span / (2 * parameter)), rise)
        strain = horizontal_n * length / span / self.stiffness_n
        return length / (1 + strain + self.expansion_per_c * temp_c)

    def _solve(self, misfit: Callable[..., np.ndarray], *args: np.ndarray | float) -> np.ndarray:
        """The catenary parameter, horizontal tension over load, in m. NaN where there is none."""
        from scipy.optimize.elementwise import find_root  # slow to import, and seldom needed

        slackest = _SLACKEST_SPANS * max(self.span_m, self.ruling_span_m or 0)
        root = find_root(
            lambda log, *rest: misfit(np.exp(log), *rest),
            (np.log(slackest), np.log(_TAUTEST_M)),
            args=args,
            tolerances={"xatol": 1e-7},
        )
        return np.where(root.success, np.exp(root.x), np.nan)
