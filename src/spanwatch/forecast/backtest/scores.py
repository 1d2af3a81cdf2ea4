"""The backtest as tables: its rows, its errors by horizon, and what they show in words."""

from typing import Any

import numpy as np
import pandas as pd

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.backtest import REPORTED, Backtest
from spanwatch.forecast.backtest.storms import ALARM_MM, CAME_TRUE_MM, GROWTH_MM, growth_scores
from spanwatch.forecast.cases import KNOTS, NO_SEGMENT
from spanwatch.forecast.causal import ICED_MM, timestamps
from spanwatch.tables.forecast import BACKTEST_METRICS, TYPES
from spanwatch.wording import percent

_WEATHER = {True: "observed", False: "none"}
_SITUATIONS = {True: "With the coming weather known", False: "From the readings alone"}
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
            "issued_time": timestamps(archive.cases.issued[rows]),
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
            caveat = (
                "The weather that was later observed was used in place of a weather forecast. "
                "Expect larger errors with a real one."
            )
            verdicts.append(("observed weather", caveat))
    with_weather = True in backtests
    test = backtests[with_weather]
    verdicts += [
        ("type probabilities", _type_skill(archive, test, with_weather)),
        ("present segment", _segment_skill(archive)),
    ]
    rows = [(topic, verdict) for topic, verdict in verdicts if verdict]
    table = pd.DataFrame(rows, columns=["topic", "verdict"])
    table.insert(0, "position", np.arange(1, len(table) + 1))
    return table


def _skill(with_weather: bool, metrics: pd.DataFrame) -> list[tuple[str, str]]:
    """Growth comes first, and a forecast that misses it gets no praise for its mean error."""
    own = metrics[(metrics["weather"] == _WEATHER[with_weather]) & (metrics["model"] == "forecast")]
    row = own.loc[(own["hours_ahead"] - 24).abs().idxmin()]
    sees_storms = row["growth_forecast_pct"] >= _ENOUGH_PCT and row["hits"] >= row["misses"]
    change = row["mae_ratio"] - 1
    comparison = f"{100 * abs(change):.0f} % {'less' if change < 0 else 'more'}"
    comparison = f"which is {comparison} than assuming that the ice stays as it is"
    if change < 0 and not sees_storms:
        comparison = "but that is no sign of skill in a storm: most hours have no growth"
    error = (
        f"Its mean absolute error {row['hours_ahead']} hours ahead was {row['mae_mm']:.2f} mm, "
        f"{comparison}. The 80 % band contained {percent(row['coverage_pct'])} % of the "
        "measurements."
    )
    return [
        ("growth", f"{_SITUATIONS[with_weather]}, {_growth(row, sees_storms)}"),
        ("skill", error),
    ]


def _growth(row: pd.Series, sees_storms: bool) -> str:
    size = f"{GROWTH_MM:g} mm or more in {row['hours_ahead']} hours"
    if not row["hits"] + row["misses"]:
        return f"the forecast is untested on growth: the ice never grew by {size}."
    if not sees_storms:
        finding = "misses too much of the storms' growth to be relied on"
    elif row["came_true_pct"] < _ENOUGH_PCT:
        finding = "sees storms coming, but most of its alarms are false"
    else:
        finding = "sees most storms coming"
    notice = f", with a median notice of {row['notice_hours']:.0f} hours" if row["hits"] else ""
    text = (
        f"the forecast {finding}. Of the storms with {size}, it foresaw {row['hits']}{notice}, "
        f"and missed {row['misses']}. It forecast {percent(row['growth_forecast_pct'])} % of "
        f"their growth. Its false alarms numbered {row['false_alarms']}."
    )
    if pd.isna(row["came_true_pct"]):
        return text
    return (
        f"{text} Of its hourly forecasts of {ALARM_MM:g} mm or more, "
        f"{percent(row['came_true_pct'])} % saw at least {CAME_TRUE_MM:g} mm."
    )


def _type_skill(archive: Archive, test: Backtest, with_weather: bool) -> str:
    told, shares = brier_scores(archive, test, with_weather)
    if np.isnan(told):
        return "Too few events have a type yet to test the type probabilities."
    scores = f"(Brier score {told:.2f} against {shares:.2f}; lower is better)"
    if told < shares:
        return f"The type probabilities beat each type's share of the archive {scores}."
    return (
        f"An event's type could not be told before its end {scores}, so the probabilities given "
        "are only the archive's shares of each type."
    )


def _segment_skill(archive: Archive) -> str:
    told = archive.cases.segment()
    both = (told != NO_SEGMENT) & (archive.segment != NO_SEGMENT)
    if not both.any():
        return ""
    return (
        "The present segment, judged from the last 6 hours, was the right one in "
        f"{percent(100 * (told == archive.segment)[both].mean())} % of iced hours."
    )
