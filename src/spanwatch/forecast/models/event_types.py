"""The probability of each type, from the event so far and the course that physics expects."""

import numpy as np

from spanwatch.forecast.cases import Cases
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.accretion import Course
from spanwatch.icing.frames import HOUR_US
from spanwatch.tables.forecast import TYPES

MIN_TYPED_EVENTS = 5
_CASES_PER_EVENT = 4  # the hours of one event are near copies, and count as this many
_UNSEEN_TYPE = 0.5  # and each type gets this many more, so that none is ever ruled out


def shape_so_far(cases: Cases, course: Course) -> np.ndarray:
    """A constant, then one column for each sign of the type. `course` covers every hour ahead."""
    peak = np.maximum(cases.peak, ICED_MM)
    age = (cases.issued - cases.start) / HOUR_US
    top = np.maximum(course.mm.max(axis=0), peak)
    valley = np.minimum.accumulate(course.mm, axis=0)
    return np.column_stack(
        [
            np.ones(len(cases)),
            np.log1p(age),
            np.log(peak),
            cases.now / peak,
            cases.dip,
            np.maximum(cases.dip - (1 - cases.now / peak), 0.0),
            (cases.issued - cases.peak_time) / HOUR_US / (age + 6),
            *(np.clip(cases.gained(hours) / peak, -1, 1) for hours in (6, 24, 48)),
            np.log(top / peak),
            course.mm[23] / top,
            course.mm[-1] / top,
            (course.mm - valley).max(axis=0) / top * (cases.now > ICED_MM),
        ]
    )


def probabilities(shape: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The probability of each of TYPES for each row of `shape_so_far`: a softmax."""
    scores = shape @ coefficients
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def type_shares(types: np.ndarray, events: np.ndarray) -> np.ndarray:
    """How common each type is: what to say where the signs tell nothing. NaN with few events."""
    known = types >= 0
    count = len(np.unique(events[known]))
    if count < MIN_TYPED_EVENTS:
        return np.full(len(TYPES), np.nan)
    weight = _CASES_PER_EVENT * count / known.sum()
    counts = np.bincount(types[known], minlength=len(TYPES)) * weight + _UNSEEN_TYPE
    return counts / counts.sum()


def fit_types(shape: np.ndarray, types: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Multinomial logistic coefficients; all zero, for equal odds, with too few typed events."""
    from sklearn.linear_model import LogisticRegression

    known = types >= 0
    count = len(np.unique(events[known]))
    if count < MIN_TYPED_EVENTS:
        return np.zeros((shape.shape[1], len(TYPES)))
    signs = shape[known, 1:]
    mean, spread = signs.mean(axis=0), signs.std(axis=0) + 0.05
    weight = _CASES_PER_EVENT * count / len(signs)
    # Scaling the weights sets the penalty, whose own parameter scikit-learn is renaming.
    fitted = LogisticRegression(solver="newton-cholesky", tol=1e-3).fit(
        np.vstack([(signs - mean) / spread, np.zeros((len(TYPES), len(mean)))]),
        np.r_[types[known], np.arange(len(TYPES))],
        sample_weight=0.3 * np.r_[np.full(len(signs), weight), np.full(len(TYPES), _UNSEEN_TYPE)],
    )
    slopes = fitted.coef_.T / spread[:, None]
    return np.vstack([fitted.intercept_ - mean @ slopes, slopes])
