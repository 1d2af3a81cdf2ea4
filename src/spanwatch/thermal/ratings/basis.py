"""Step 2, choose the basis: what a rating may count on, and why it may not count on more."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spanwatch.artifacts import Artifact
from spanwatch.language import tr
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.ratings.budget import HeatBudget, Sky
from spanwatch.thermal.twin import fitted_under
from spanwatch.thermal.twin.margins import ANOTHER_LINE, Margins

# The ladder. Each row is rated on the highest step that its inputs reach. The station's method is
# `assumed_wind_ms` across the line, or still air if that is not set or a sensor has disproved it.
BASES = (
    "twin",  # the fitted heat balance less its margins, while every input is sound
    "assumed",  # the station's method, in measured air or for a forecast's hour
    "forecast",  # that method in this hour's forecast air, since none was measured
    "fallback",  # that method when an input has failed, in air that warms to the season's
    "cautious",  # still air
)
NO_TWIN = tr("no twin has been fitted to a measured conductor temperature")
ANNEALS_FROM_C = 100.0
COATING_FROM_C = 200.0

Mask = np.ndarray | bool  # some rows, or all or none


@dataclass(frozen=True)
class Basis:
    """What the measurements of a span say of it. The defaults are for a span that has none."""

    twin: Artifact | None = None
    reason: str | None = NO_TWIN
    withheld: bool = False  # whether `reason` forbids any rating, and not only credit for wind
    unexplained: float = 0.0  # the heat that still air cannot explain, as a logarithm
    inertia: float = 1.0  # its heat capacity as a share of the data sheet's, if that is less

    @cached_property
    def wind_margins(self) -> Margins | None:
        """The margins of a twin whose record supports credit for wind."""
        return Margins.from_meta(self.twin.meta) if self.twin and not self.reason else None

    @property
    def capacity_share(self) -> float:
        """Of the data sheet's heat capacity, on the scale of `still_air`."""
        return float(np.exp(-self.unexplained) * self.inertia)

    def may_assume_wind(self, site: StationSettings) -> bool:
        """Whether `assumed_wind_ms` applies, for as long as no reading disproves it."""
        return site.assumed_wind_ms is not None and not self.unexplained

    def still_air(self, site: StationSettings, sky: Sky) -> HeatBudget:
        """The budget at the foot of the ladder."""
        return HeatBudget.still_air(site, sky).less(self.unexplained)


def choose_basis(
    station: str, site: StationSettings, twin: Artifact | None, distrust: str | None = None
) -> Basis:
    """What ratings may take from a twin. `distrust` is the caller's reason not to rate with it."""
    if not site.can_be_rated:
        unset = [key for key in ("conductor", "max_temp_c") if getattr(site, key) is None]
        keys = tr("conductor and max_temp_c") if unset[1:] else unset[0]
        reason = tr("set {keys} under [stations.{station}]", keys=keys, station=station)
        return Basis(reason=reason, withheld=True)
    if twin is None:
        return Basis()
    if not fitted_under(twin, site):
        return Basis(reason=tr("the twin was fitted under other settings"))
    margins = Margins.from_meta(twin.meta)
    withheld = margins.unexplained > ANOTHER_LINE
    basis = Basis(twin, margins.shortfall, withheld, margins.unexplained, min(margins.inertia, 1))
    if distrust and not basis.reason:
        return replace(basis, twin=None, reason=distrust)
    return basis


def ladder(by_twin: Mask, assumed: Mask, failed: Mask, by_forecast: Mask = False) -> np.ndarray:
    """Each row's place in `BASES`."""
    steps = np.broadcast_arrays(by_twin, assumed, by_forecast, failed, True)
    return np.argmax(steps, axis=0).astype(np.int8)


def question_limit(station: str, site: StationSettings) -> list[str]:
    """A note if `max_temp_c` is more than this kind of conductor can stand for long."""
    annealed = site.conductor is not None and site.conductor.high_temperature
    if (site.max_temp_c or 0) <= (COATING_FROM_C if annealed else ANNEALS_FROM_C):
        return []
    if annealed:
        why = tr(
            "Above {limit:g} °C, ACSS needs the right coating on its core.", limit=COATING_FROM_C
        )
    else:
        why = tr(
            "The hard-drawn aluminium of ACSR anneals above about {limit:g} °C. If the conductor "
            'is made for this temperature, name it so, like "Drake/ACSS", or set '
            "high_temperature = true.",
            limit=ANNEALS_FROM_C,
        )
    asked = tr(
        "Is max_temp_c = {limit:g} under [stations.{station}] right?",
        limit=site.max_temp_c,
        station=station,
    )
    return [f"{asked} {why}"]
