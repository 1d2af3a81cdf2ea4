"""The five candidate forecasts, fitted together on one set of cases."""

from dataclasses import dataclass

import numpy as np

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.cases import KNOTS, Cases, between_knots
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import INERT, Course, Physics, fit_physics
from spanwatch.forecast.models.autoregression import fit_autoregression
from spanwatch.forecast.models.correction import fit_correction, plain_inputs, typed_inputs
from spanwatch.forecast.models.event_types import (
    fit_types,
    probabilities,
    shape_so_far,
    type_shares,
)

# The simplest first: a tie goes to it.
CANDIDATES = ("persistence", "time_series", "physics", "plain", "typed")
MIN_ICED_CASES = 48  # hours: one whole horizon of ice

_PHYSICS_CASES = 400
_CORRECTION_CASES = 2000
_RECENT_HOURS = 12


@dataclass(frozen=True)
class Learned:
    """Coefficients for one situation: with a weather forecast, or from the readings alone."""

    types: np.ndarray
    plain: np.ndarray
    typed: np.ndarray


@dataclass(frozen=True)
class Prediction:
    candidates: np.ndarray  # per candidate, hour ahead and case, mm
    course: Course
    types: np.ndarray


@dataclass(frozen=True)
class Model:
    physics: Physics
    autoregression: np.ndarray
    type_shares: np.ndarray
    learned: dict[bool, Learned]  # by whether the coming weather is known

    def predict(self, cases: Cases, with_weather: bool, ahead: np.ndarray) -> Prediction:
        """Each candidate's thickness, mm, at the hours `ahead`, and each type's probability."""
        learned = self.learned[with_weather]
        whole, surprise = _run_physics(self.physics, cases, with_weather)
        types = probabilities(shape_so_far(cases, whole), learned.types)
        course = whole.at(ahead)
        plain = plain_inputs(cases, course, surprise)
        typed = typed_inputs(cases, course, plain, types)
        base = _base(cases, course, with_weather)
        candidates = [
            np.broadcast_to(cases.now, base.shape),
            cases.now + self.autoregression[ahead - 1] @ cases.change.T,
            course.mm,
            base + np.einsum("hcf,hf->hc", plain, between_knots(learned.plain, ahead)),
            base + np.einsum("hcf,hf->hc", typed, between_knots(learned.typed, ahead)),
        ]
        return Prediction(np.maximum(candidates, 0.0), course, types)


def fit_model(archive: Archive, rows: np.ndarray) -> Model | None:
    """Fit on those of the archive's cases. None where they hold too little ice."""
    iced = archive.iced
    if iced[rows].sum() < MIN_ICED_CASES:
        return None
    situations = {False: rows}
    physics = INERT
    weathered = rows[archive.cases.has_weather()[rows]]
    if iced[weathered].sum() >= MIN_ICED_CASES:
        situations[True] = weathered
        chosen, weights = thin(weathered, iced, _PHYSICS_CASES)
        physics = fit_physics(archive.cases.take(chosen), archive.measured[:, chosen], weights)
    return Model(
        physics,
        fit_autoregression(archive.cases.take(rows), archive.step_hours),
        type_shares(archive.type[rows], archive.event[rows]),
        {
            with_weather: _learn(
                archive, *thin(own, iced, _CORRECTION_CASES), physics, with_weather
            )
            for with_weather, own in situations.items()
        },
    )


def thin(rows: np.ndarray, iced: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rows, mostly iced ones, with weights that give the quiet ones their due."""
    chosen, weights = [], []
    for group, limit in ((rows[iced[rows]], most), (rows[~iced[rows]], most // 3)):
        count = min(len(group), limit)
        chosen.append(group[np.linspace(0, len(group) - 1, count).astype(int)])
        weights.append(np.full(count, len(group) / max(count, 1)))
    return np.concatenate(chosen), np.concatenate(weights)


def _learn(
    archive: Archive, rows: np.ndarray, weights: np.ndarray, physics: Physics, with_weather: bool
) -> Learned:
    cases = archive.cases.take(rows).compact()
    whole, surprise = _run_physics(physics, cases, with_weather)
    shape = shape_so_far(cases, whole)
    # With no weather forecast, nothing is known of an event until it has begun.
    labels = np.where(with_weather | (cases.now > ICED_MM), archive.type[rows], -1)
    types = fit_types(shape, labels, archive.event[rows])
    course = whole.at(KNOTS)
    errors = archive.measured[:, rows] - _base(cases, course, with_weather)
    plain = plain_inputs(cases, course, surprise)
    typed = typed_inputs(cases, course, plain, probabilities(shape, types))
    return Learned(
        types, fit_correction(plain, errors, weights), fit_correction(typed, errors, weights)
    )


def _run_physics(physics: Physics, cases: Cases, with_weather: bool) -> tuple[Course, np.ndarray]:
    """The course ahead, and by how much the ice outgrew the same physics in the last hours."""
    rates = physics.rates(cases.weather)
    recent = cases.at + np.arange(1 - _RECENT_HOURS, 1)[:, None]
    replayed = physics.course(cases.now - cases.gained(_RECENT_HOURS), rates, recent)
    return physics.course(cases.now, rates, cases.hours(with_weather)), cases.now - replayed.mm[-1]


def _base(cases: Cases, course: Course, with_weather: bool) -> np.ndarray:
    """What the correction is added to, and falls back on where the archive shows nothing."""
    return course.mm if with_weather else np.broadcast_to(cases.now, course.mm.shape)
