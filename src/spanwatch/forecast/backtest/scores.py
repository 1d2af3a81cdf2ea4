"""The backtest as tables: its rows, its errors by horizon, and what they show in words."""

from typing import Any

import numpy as np
import pandas as pd

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.backtest import REPORTED, Backtest
from spanwatch.forecast.backtest.storms import ALARM_MM, CAME_TRUE_MM, GROWTH_MM, growth_scores
from spanwatch.forecast.cases import KNOTS, NO_SEGMENT
from spanwatch.forecast.causal import ICED_MM
from spanwatch.language import tr
from spanwatch.tables.forecast import BACKTEST_METRICS, TYPES
from spanwatch.wording import percent

_WEATHER = {True: "observed", False: "none"}
_SITUATIONS = {True: tr("With the coming weather known"), False: tr("From the readings alone")}
_ENOUGH_PCT = 50  # of the growth forecast, and of the alarms come true, for a forecast to be of use


def backtest_table(archive: Archive, backtests: dict[bool, Backtest]) -> pd.DataFrame:
    """One row per time of issue and horizon: with observed weather wherever there was some."""
    frames = []
    taken = np.zeros(len(archive.cases), dtype=bool)
    for with_weather, test in sorted(backtests.items(), reverse=True):
        wanted = np.isfinite(test.measured) & REPORTED[:, None] & ~taken[test.rows]
        taken[test.rows] = True
        case, knot = np.nonzero(wanted.T)
        rows = test.rows[case]
        columns = {
            "terminal": pd.array(archive.terminals, dtype="str").take(archive.terminal[rows]),
            "issued_time": pd.DatetimeIndex(archive.cases.issued[rows].view("M8[us]"), tz="UTC"),
            "hours_ahead": KNOTS[knot],
            "now_mm": test.now[case],
            "measured_mm": test.measured[knot, case],
            "forecast_mm": test.forecast[knot, case],
            "low_mm": test.low[knot, case],
            "high_mm": test.high[knot, case],
            "weather": _WEATHER[with_weather],
            "fold": test.fold[case],
            "physics_mm": test.physics[knot, case],
        }
        frames.append(pd.DataFrame(columns, index=rows * len(KNOTS) + knot))
    return pd.concat(frames).sort_index(kind="stable", ignore_index=True)


def metrics_table(archive: Archive, backtests: dict[bool, Backtest]) -> pd.DataFrame:
    """icing_backtest_metrics: errors, mm, and the scores of growth, by model and horizon."""
    records = [
        {"weather": _WEATHER[with_weather], "hours_ahead": KNOTS[knot]} | record
        for with_weather, test in sorted(backtests.items(), reverse=True)
        for knot in np.flatnonzero(REPORTED & test.scored.any(axis=1)).tolist()
        for record in _metrics(archive, test, knot)
    ]
    return pd.DataFrame(records, columns=BACKTEST_METRICS.names)


def _metrics(archive: Archive, test: Backtest, knot: int) -> list[dict[str, Any]]:
    measured, low, high = test.measured[knot], test.low[knot], test.high[knot]
    scored, known, grew = test.scored[knot], np.isfinite(measured), measured - test.now
    terminal, issued = archive.terminal[test.rows[known]], archive.cases.issued[test.rows[known]]
    persistence = np.abs(grew[scored]).mean()
    models = {
        "persistence": test.now,
        "physics": test.physics[knot],
        "forecast": test.forecast[knot],
    }
    records = []
    for name, values in models.items():
        error = (values - measured)[scored]
        record = {
            "model": name,
            "rows": scored.sum(),
            "mae_mm": np.abs(error).mean(),
            "bias_mm": error.mean(),
            "mae_ratio": np.abs(error).mean() / persistence if persistence else np.nan,
        }
        expected = (values - test.now)[known]
        records.append(record | growth_scores(terminal, issued, grew[known], expected, KNOTS[knot]))
    records[-1]["coverage_pct"] = 100 * ((low <= measured) & (measured <= high))[scored].mean()
    records[-1]["band_mm"] = (high - low)[scored].mean()
    if (growth := grew >= GROWTH_MM).any():
        records[-1]["growth_in_band_pct"] = 100 * (measured <= high)[growth].mean()
    return records


def brier_scores(archive: Archive, test: Backtest, with_weather: bool) -> tuple[float, float]:
    """Brier scores of the held-out type probabilities, and of each type's share of the archive.

    Each is the mean of Σ (probability − outcome)² over the types, from 0, the best, to 2.
    """
    types = archive.type[test.rows]
    known = (types >= 0) & (with_weather | (test.now > ICED_MM)) & (test.type_shares[:, 0] > 0)
    if not known.any():
        return np.nan, np.nan
    truth = np.eye(len(TYPES))[types[known]]
    told, shares = (
        float(((each[known] - truth) ** 2).sum(axis=1).mean())
        for each in (test.types, test.type_shares)
    )
    return told, shares


def verdicts_table(
    archive: Archive, backtests: dict[bool, Backtest], metrics: pd.DataFrame
) -> pd.DataFrame:
    """icing_backtest_verdicts: what the backtests show, in a sentence for each topic."""
    verdicts = []
    for with_weather in sorted(backtests, reverse=True):
        verdicts += _skill(with_weather, metrics)
        if with_weather:
            caveat = tr(
                "The weather that was later observed was used in place of a weather forecast. "
                "Expect larger errors with a real one."
            )
            verdicts.append(("observed weather", caveat))
    verdicts.append(("type probabilities", _type_skill(archive, backtests)))
    verdicts.append(("present segment", _segment_skill(archive)))
    rows = [(topic, verdict) for topic, verdict in verdicts if verdict]
    table = pd.DataFrame(rows, columns=["topic", "verdict"])
    table.insert(0, "position", np.arange(1, len(table) + 1))
    return table


def _skill(with_weather: bool, metrics: pd.DataFrame) -> list[tuple[str, str]]:
    """Growth comes first, and a forecast that misses it gets no praise for its mean error."""
    own = metrics[(metrics["weather"] == _WEATHER[with_weather]) & (metrics["model"] == "forecast")]
    row = own.loc[(own["hours_ahead"] - 24).abs().idxmin()]
    sees_storms = row["growth_forecast_pct"] >= _ENOUGH_PCT and row["hits"] >= row["misses"]
    change_pct = 100 * (row["mae_ratio"] - 1)
    if change_pct >= 0:
        verdict = tr(
            "which is {pct:.0f} % more than assuming that the ice stays as it is", pct=change_pct
        )
    elif sees_storms:
        verdict = tr(
            "which is {pct:.0f} % less than assuming that the ice stays as it is", pct=-change_pct
        )
    else:
        verdict = tr("but that is no sign of skill in a storm: most hours have no growth")
    error = tr(
        "Its mean absolute error {hours} hours ahead was {mm:.2f} mm, {verdict}. The 80 % band "
        "contained {pct} % of the measurements.",
        hours=row["hours_ahead"],
        mm=row["mae_mm"],
        verdict=verdict,
        pct=percent(row["coverage_pct"]),
    )
    return [("growth", _growth(row, _SITUATIONS[with_weather], sees_storms)), ("skill", error)]


def _growth(row: pd.Series, situation: str, sees_storms: bool) -> str:
    size = tr("{mm:g} mm or more in {hours} hours", mm=GROWTH_MM, hours=row["hours_ahead"])
    if not row["hits"] + row["misses"]:
        untested = tr(
            "the forecast is untested on growth: the ice never grew by {size}.", size=size
        )
        return f"{situation}, {untested}"
    if not sees_storms:
        finding = tr("the forecast misses too much of the storms' growth to be relied on.")
    elif row["came_true_pct"] < _ENOUGH_PCT:
        finding = tr("the forecast sees storms coming, but most of its alarms are false.")
    else:
        finding = tr("the forecast sees most storms coming.")
    storms = [tr("Of the storms with {size}, it foresaw {hits}", size=size, hits=row["hits"])]
    if row["hits"]:
        storms.append(tr("with a median notice of {hours:.0f} hours", hours=row["notice_hours"]))
    storms.append(tr("and missed {misses}.", misses=row["misses"]))
    sentences = [
        f"{situation}, {finding}",
        ", ".join(storms),
        tr("It forecast {pct} % of their growth.", pct=percent(row["growth_forecast_pct"])),
        tr("Its false alarms numbered {count}.", count=row["false_alarms"]),
    ]
    if pd.notna(row["came_true_pct"]):
        sentences.append(
            tr(
                "Of its hourly forecasts of {mm:g} mm or more, {pct} % saw at least {least:g} mm.",
                mm=ALARM_MM,
                pct=percent(row["came_true_pct"]),
                least=CAME_TRUE_MM,
            )
        )
    return " ".join(sentences)


def _type_skill(archive: Archive, backtests: dict[bool, Backtest]) -> str:
    told, shares = brier_scores(archive, backtests[max(backtests)], with_weather=max(backtests))
    if np.isnan(told):
        return tr("Too few events have a type yet to test the type probabilities.")
    scores = tr(
        "(Brier score {told:.2f} against {shares:.2f}; lower is better)", told=told, shares=shares
    )
    if told < shares:
        return tr(
            "The type probabilities beat each type's share of the archive {scores}.", scores=scores
        )
    return tr(
        "An event's type could not be told before its end {scores}, so the probabilities given "
        "are only the archive's shares of each type.",
        scores=scores,
    )


def _segment_skill(archive: Archive) -> str:
    told = archive.cases.segment()
    both = (told != NO_SEGMENT) & (archive.segment != NO_SEGMENT)
    if not both.any():
        return ""
    return tr(
        "The present segment, judged from the last 6 hours, was the right one in {pct} % of iced "
        "hours.",
        pct=percent(100 * (told == archive.segment)[both].mean()),
    )
