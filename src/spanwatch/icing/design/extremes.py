"""Return levels from the seasons' peaks.

A season has ice with some chance, and its peak then follows Gumbel's law. A peak that is only a
lower bound counts by the chance of exceeding it, up to the most that it can have been.
"""

from typing import NamedTuple

import numpy as np

INTERVAL = 0.90
# No record of a few decades fixes the law's tail, so the interval allows for these shapes of the
# generalised extreme value law, with these prior weights. They lean to heavy tails, for safety.
SHAPES = {-0.1: 0.1, 0.0: 0.8, 0.15: 0.1}
_SIDE = 24  # nodes for the location, and for the scale
_SHARES = (np.arange(5) + 0.5) / 5  # quantiles of the chance of ice
_BINS = 1000
_NO_ICE = -1e6
_UNBOUNDED_MM = 1e9


class Levels(NamedTuple):
    """Thicknesses in mm, one for each return period."""

    thickness_mm: np.ndarray
    low_mm: np.ndarray
    high_mm: np.ndarray


def return_levels(
    peaks_mm: np.ndarray, most_mm: np.ndarray, bare_seasons: int, years: np.ndarray
) -> Levels:
    """The thickness, mm, that a season exceeds with a chance of 1 / `years`, and its interval.

    For a chance p of ice, it is μ − σ ln(−ln(1 − 1 / (p · years))), with Gumbel's location μ and
    scale σ by maximum likelihood. The interval is that of the posterior, with flat priors on μ and
    on ln σ. For any one shape those give exact coverage, however short the record.

    peaks_mm: those of the seasons with ice. Those that are not lower bounds must differ.
    most_mm: the most that each can have been: itself if it is exact, and infinite if unknown.
    bare_seasons: the number of seasons with no ice.
    """
    from scipy.special import betaincinv, exprel  # slow to import, and few records are long enough

    seen, icy = most_mm <= peaks_mm, len(peaks_mm)
    most_mm = np.minimum(most_mm[~seen], _UNBOUNDED_MM)
    location, scale = _fit(peaks_mm, most_mm, seen)
    level = location + scale * _variate(icy / (icy + bare_seasons), years)

    # The nodes reach about 5 standard errors, and further towards large scales, as the tail does.
    reach = 1 / np.sqrt(seen.sum())
    scales = scale * np.exp(reach * np.linspace(-3.5, 6.5, _SIDE))[:, None]
    locations = location + scales * reach * np.linspace(-6, 6, _SIDE)
    z, z_most = ((mm - locations[..., None]) / scales[..., None] for mm in (peaks_mm, most_mm))
    shapes = np.array(list(SHAPES))[:, None, None]
    # The nodes' spacing grows with the scale, hence the 1.
    log_weight = np.array([_log_likelihood(z, z_most, seen, shape) for shape in SHAPES])
    log_weight += (1 - seen.sum()) * np.log(scales)
    weight = np.exp(log_weight - log_weight.max()) * np.array(list(SHAPES.values()))[:, None, None]

    chances = betaincinv(icy + 0.5, bare_seasons + 0.5, _SHARES) if bare_seasons else np.ones(1)
    weights = np.tile(weight.ravel(), len(chances))
    variates = _variate(chances, years[:, None])[..., None, None, None]
    variates = np.where(variates > _NO_ICE, variates * exprel(shapes * variates.clip(-5)), _NO_ICE)
    low, high = np.transpose(
        [
            _ends(locations + scales * variate, weights, middle, scale)
            for variate, middle in zip(variates, level, strict=True)
        ]
    )
    return Levels(*np.maximum([level, np.minimum(low, level), np.maximum(high, level)], 0))


def _variate(chance_of_ice: np.ndarray | float, years: np.ndarray) -> np.ndarray:
    """Gumbel's reduced variate. Where ice itself is rarer than the period, it is far below 0."""
    exceeded = 1 / (years * chance_of_ice)
    return np.where(exceeded < 1, -np.log(-np.log1p(-np.minimum(exceeded, 1 - 1e-9))), _NO_ICE)


def _log_likelihood(
    z: np.ndarray, z_most: np.ndarray, seen: np.ndarray, shape: float
) -> np.ndarray:
    """Of peaks less the location, over the scale, but for the scale's own term."""
    reduced, reduced_most = (
        np.clip(np.log(np.maximum(1 + shape * x, 1e-12)) / shape if shape else x, -30, 300)
        for x in (z, z_most)
    )
    tail, beyond = np.exp(-reduced), np.exp(-reduced_most)
    densities = (-(1 + shape) * reduced - tail) @ seen
    between = np.maximum(tail[..., ~seen] - beyond, 1e-300)
    return densities + (np.log(-np.expm1(-between)) - beyond).sum(axis=-1)


def _fit(peaks_mm: np.ndarray, most_mm: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The location and scale at which the likelihood's slopes vanish. It has one maximum."""
    from scipy.optimize import root

    centre, spread = peaks_mm.mean(), peaks_mm.std()
    whole = seen.sum()
    x = (np.r_[peaks_mm[seen], peaks_mm[~seen], most_mm] - centre) / spread

    def slopes(guess: np.ndarray) -> list[float]:
        rate = np.exp(guess[1])
        tails = np.exp(-np.clip(rate * x - guess[0], -6, 300))
        exact, least, most = tails[:whole], tails[whole : len(seen)], tails[len(seen) :]
        between = np.maximum(least - most, 1e-300)
        by_z = np.concatenate((exact - 1, -least / np.expm1(between), -most / np.expm1(-between)))
        return [by_z.sum(), rate * by_z @ x + whole]

    shift, log_rate = root(slopes, [-0.58, 0.0], method="lm").x
    scale = spread / np.exp(log_rate)
    return centre + shift * scale, scale


def _ends(levels: np.ndarray, weights: np.ndarray, middle: float, scale: float) -> np.ndarray:
    """Weighted quantiles, from bins that are finest near the middle."""
    middle = max(middle, 0)
    squeezed = np.arctan((np.maximum(levels.ravel(), 0) - middle) / (2 * scale)) / np.pi + 0.5
    shares = np.bincount((squeezed * _BINS).astype(int), weights, _BINS).cumsum()
    bins = np.searchsorted(shares, shares[-1] * (1 + np.array([-INTERVAL, INTERVAL])) / 2)
    return middle + 2 * scale * np.tan(((bins + 0.5) / _BINS - 0.5) * np.pi)
