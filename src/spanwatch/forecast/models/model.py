"""The forecast model: fitted physics, and a correction that is learned from its errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.cases import KNOTS, Cases, between_knots
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import INERT, Course, Physics, fit_physics
from spanwatch.forecast.models.band import error_signs
from spanwatch.forecast.models.correction import correction_inputs, fit_correction
from spanwatch.forecast.models.event_types import fit_types, probabilities, shape_so_far
from spanwatch.forecast.weather import unstated

MIN_ICED_CASES = 48  # hours: one whole horizon of ice
# Where the coming weather is known, an error counts so many times if the ice grew. A plain median
# forecasts no growth where it is rare; this forecasts it once its chance is 29 %.
GROWTH_WEIGHT = 2.5

_PHYSICS_CASES = 800
_CORRECTION_CASES = 3000
_SORT_SHARES = (0.3, 0.2, 0.4, 0.1)  # of those cases, for each sort in `thin`
_RECENT_HOURS = 12


class Prediction(NamedTuple):
    """The first three are per hour ahead and case."""

    mm: np.ndarray
    physics_mm: np.ndarray
    signs: np.ndarray  # of a large error, for the band
    types: np.ndarray


@dataclass(frozen=True)
class Model:
    """The dicts have coefficients by whether the coming weather is known."""

    physics: Physics
    types: dict[bool, np.ndarray]
    corrections: dict[bool, np.ndarray]

    def predict(self, cases: Cases, with_weather: bool, ahead: np.ndarray) -> Prediction:
        """The thickness, mm, at the hours `ahead`, and each type's probability."""
        whole, surprise = _run_physics(self.physics, cases, with_weather)
        types = probabilities(shape_so_far(cases, whole), self.types[with_weather])
        course = whole.at(ahead)
        inputs = correction_inputs(cases, course, surprise, types)
        correction = between_knots(self.corrections[with_weather], ahead)
        mm = _base(cases, course, with_weather) + np.einsum("hcf,hf->hc", inputs, correction)
        mm = np.maximum(mm, 0.0)
        return Prediction(mm, course.mm, error_signs(cases, course, mm), types)


def fit_model(archive: Archive, rows: np.ndarray) -> Model | None:
    """Fit on those of the archive's cases. None where they hold too little ice."""
    if archive.iced[rows].sum() < MIN_ICED_CASES:
        return None
    weathered = rows[archive.cases.has_weather()[rows]]
    with_weather = archive.iced[weathered].sum() >= MIN_ICED_CASES
    model = Model(_fit_physics(archive, weathered) if with_weather else INERT, {}, {})
    _learn(model, archive, rows, with_weather=False)
    if with_weather:
        _learn(model, archive, weathered, with_weather=True)
    return model


def thin(
    archive: Archive, rows: np.ndarray, most: int, growth_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced cases of growth, of other ice, and of a bare line in foul and in fair weather.

    Also gives a weight for each knot and case, so that each sort counts as often as it occurs.
    """
    sorts = np.select([archive.grew.any(axis=0), archive.iced, archive.threatened], range(3), 3)
    chosen, hours = [], []
    for sort, share in enumerate(_SORT_SHARES):
        group = rows[sorts[rows] == sort]
        count = min(len(group), int(share * most))
        chosen.append(group[np.linspace(0, len(group) - 1, count).astype(int)])
        hours.append(np.full(count, len(group) / max(count, 1)))
    rows = np.concatenate(chosen)
    return rows, np.concatenate(hours) * np.where(archive.grew[:, rows], growth_weight, 1)


def _fit_physics(archive: Archive, rows: np.ndarray) -> Physics:
    rows, weights = thin(archive, rows, _PHYSICS_CASES, GROWTH_WEIGHT)
    cases = archive.cases.take(rows)
    if archive.states_kinds:
        # Some cases come again with the kind hidden, to learn for forecasts that state none.
        again = np.arange(0, len(rows), 3)
        cases = Cases.join([cases, replace(cases, weather=unstated(cases.weather)).take(again)])
        rows, weights = np.append(rows, rows[again]), np.hstack([weights, weights[:, again] / 2])
    return fit_physics(cases, archive.measured[:, rows], weights)


def _learn(model: Model, archive: Archive, rows: np.ndarray, with_weather: bool) -> None:
    rows, weights = thin(archive, rows, _CORRECTION_CASES, GROWTH_WEIGHT if with_weather else 1)
    cases = archive.cases.take(rows)
    whole, surprise = _run_physics(model.physics, cases, with_weather)
    shape = shape_so_far(cases, whole)
    # With no weather forecast, nothing is known of an event until it has begun.
    labels = np.where(with_weather | (cases.now > ICED_MM), archive.type[rows], -1)
    model.types[with_weather] = fit_types(shape, labels, archive.event[rows])
    course = whole.at(KNOTS)
    errors = archive.measured[:, rows] - _base(cases, course, with_weather)
    types = probabilities(shape, model.types[with_weather])
    inputs = correction_inputs(cases, course, surprise, types)
    model.corrections[with_weather] = fit_correction(inputs, errors, weights)


def _run_physics(physics: Physics, cases: Cases, with_weather: bool) -> tuple[Course, np.ndarray]:
    """The course ahead, and by how much the ice outgrew the same physics in the last hours."""
    rates = physics.rates(cases.weather)
    recent = cases.at + np.arange(1 - _RECENT_HOURS, 1)[:, None]
    replayed = physics.course(cases.now - cases.gained(_RECENT_HOURS), rates, recent)
    return physics.course(cases.now, rates, cases.hours(with_weather)), cases.now - replayed.mm[-1]


def _base(cases: Cases, course: Course, with_weather: bool) -> np.ndarray:
    """What the correction is added to, and falls back on where the archive shows nothing."""
    return course.mm if with_weather else np.broadcast_to(cases.now, course.mm.shape)
