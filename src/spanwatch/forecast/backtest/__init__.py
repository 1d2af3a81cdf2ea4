"""Forecasts for the past by models that never saw its storms."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.backtest.folds import Fold
from spanwatch.forecast.cases import KNOTS
from spanwatch.forecast.causal import ICED_MM
from spanwatch.forecast.models.band import ceiling_mm, fit_band, half_widths
from spanwatch.forecast.models.event_types import type_shares
from spanwatch.forecast.models.model import Prediction, fit_model
from spanwatch.outcome import Mapper

REPORTED = np.isin(KNOTS, (6, 12, 24, 48))
MIN_FOLDS = 3


@dataclass(frozen=True)
class Backtest:
    """One situation's held-out forecasts. Arrays end in the axes (knot, case), or (case,)."""

    rows: np.ndarray
    fold: np.ndarray
    now: np.ndarray
    measured: np.ndarray
    physics: np.ndarray
    forecast: np.ndarray
    low: np.ndarray
    high: np.ndarray
    types: np.ndarray
    type_shares: np.ndarray
    band: np.ndarray  # from the errors of all folds

    @property
    def scored(self) -> np.ndarray:
        return np.maximum(self.measured, self.now) > ICED_MM


def run_backtest(archive: Archive, folds: list[Fold], mapper: Mapper) -> dict[bool, Backtest]:
    """A backtest with the observed weather (True) and one without, where each can be made."""
    results = list(mapper(partial(_predict_fold, archive), folds))
    parts = {key: [result[key] for result in results if key in result] for key in (False, True)}
    enough = {key: ours for key, ours in parts.items() if len(ours) >= MIN_FOLDS}
    judged = mapper(partial(_judge, archive), enough.values())
    return {key: backtest for key, backtest in zip(enough, judged, strict=True) if backtest}


def _predict_fold(archive: Archive, fold: Fold) -> dict[bool, tuple[Fold, Prediction]]:
    """In each situation, the fold with only the cases that can be tested, and their forecasts."""
    model, parts = fit_model(archive, fold.train), {}
    if model is None:
        return {}
    for with_weather in model.corrections:
        rows = fold.test[archive.cases.has_weather()[fold.test]] if with_weather else fold.test
        if len(rows):
            prediction = model.predict(archive.cases.take(rows), with_weather, KNOTS)
            parts[with_weather] = fold._replace(test=rows), prediction
    return parts


def _judge(archive: Archive, parts: list[tuple[Fold, Prediction]]) -> Backtest | None:
    """Give each fold a band from the errors of the others."""
    folds, predictions = zip(*parts, strict=True)
    mm, physics_mm, own_signs, types = zip(*predictions, strict=True)
    rows, sizes = np.concatenate([each.test for each in folds]), [len(each.test) for each in folds]
    fold = np.repeat([each.number for each in folds], sizes)
    now, measured = archive.cases.now[rows], archive.measured[:, rows]
    most = ceiling_mm(now, KNOTS, np.inf, archive.thickest_mm)
    forecast, signs = np.minimum(np.hstack(mm), most), np.hstack(own_signs)

    def band(hidden: np.ndarray) -> np.ndarray:
        events = int(np.count_nonzero(np.bincount(archive.event[rows[~hidden]] + 1)[1:]))
        return fit_band(signs, now, forecast, np.where(hidden, np.nan, measured), events)

    bands = [band(hidden=fold == each.number) for each in folds]
    if np.isnan(bands)[:, :, -1].any():  # too few errors at the furthest horizon
        return None
    reaches = [half_widths(*each, KNOTS) for each in zip(bands, own_signs, strict=True)]
    below, above = np.concatenate(reaches, axis=-1)
    shares = [type_shares(archive.type[each.train], archive.event[each.train]) for each in folds]
    return Backtest(
        rows=rows,
        fold=fold,
        now=now,
        measured=measured,
        physics=np.minimum(np.hstack(physics_mm), most),
        forecast=forecast,
        low=np.maximum(forecast - below, 0.0),
        high=np.minimum(forecast + above, most),
        types=np.concatenate(types),
        type_shares=np.repeat(shares, sizes, axis=0),
        band=band(hidden=np.zeros(len(rows), dtype=bool)),
    )
