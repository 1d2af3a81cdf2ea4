"""The backtest as tables: its rows, its errors by horizon, and what they show in words."""

import numpy as np
import pandas as pd

from spanwatch.forecast.archive import Archive
from spanwatch.forecast.backtest import REPORTED, Backtest
from spanwatch.forecast.cases import KNOTS, NO_SEGMENT
from spanwatch.forecast.causal import ICED_MM, timestamps
from spanwatch.forecast.models.candidates import CANDIDATES
from spanwatch.tables.forecast import BACKTEST_METRICS, TYPES
from spanwatch.wording import percent

_WEATHER = {True: "observed", False: "none"}
_SITUATIONS = {True: "With the coming weather known", False: "From the readings alone"}
_DESCRIPTIONS = {
    "persistence": "persistence (no change)",
    "time_series": "the time-series model",
    "physics": "fitted physics",
    "plain": "physics with a learned correction",
    "typed": "physics with a correction by type and segment",
}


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
            "model": pd.array(test.chosen, dtype="str").take(case),
            "fold": test.fold[case],
        }
        for name, values in zip(CANDIDATES[1:], test.candidates[1:], strict=True):
            columns[f"{name}_mm"] = values[knot, case]
        frames.append(pd.DataFrame(columns, index=rows * len(KNOTS) + knot))
    return pd.concat(frames).sort_index(kind="stable", ignore_index=True)


def metrics_table(backtests: dict[bool, Backtest]) -> pd.DataFrame:
    """icing_backtest_metrics: mean absolute error and bias, mm, by model and horizon."""
    records = []
    for with_weather, test in sorted(backtests.items(), reverse=True):
        forecasts = dict(zip(CANDIDATES, test.candidates, strict=True), forecast=test.forecast)
        for knot in np.flatnonzero(REPORTED & test.scored.any(axis=1)):
            rows = test.scored[knot]
            measured, low, high = (
                each[knot, rows] for each in (test.measured, test.low, test.high)
            )
            persistence = np.abs(test.now[rows] - measured).mean()
            for name, values in forecasts.items():
                error = values[knot, rows] - measured
                record = {
                    "weather": _WEATHER[with_weather],
                    "model": name,
                    "hours_ahead": KNOTS[knot],
                    "rows": rows.sum(),
                    "mae_mm": np.abs(error).mean(),
                    "bias_mm": error.mean(),
                    "mae_ratio": np.abs(error).mean() / persistence if persistence else np.nan,
                    "shipped": name == CANDIDATES[test.winner],
                }
                if name == "forecast":
                    record["coverage_pct"] = 100 * ((low <= measured) & (measured <= high)).mean()
                    record["band_mm"] = (high - low).mean()
                records.append(record)
    return pd.DataFrame(records, columns=BACKTEST_METRICS.names)


def brier_scores(archive: Archive, test: Backtest, with_weather: bool) -> tuple[float, float]:
    """Brier scores of the held-out type probabilities, and of each type's share of the archive.

    Each is the mean of Σ (probability − outcome)² over the types, from 0, the best, to 2.
    """
    types = archive.type[test.rows]
    known = (types >= 0) & (with_weather | (test.now > ICED_MM))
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
    for with_weather, test in sorted(backtests.items(), reverse=True):
        verdicts.append(("skill", _skill(test, with_weather, metrics)))
        if with_weather:
            caveat = (
                "The weather that was later observed was used in place of a weather forecast. "
                "Expect larger errors with a real one."
            )
            verdicts.append(("observed weather", caveat))
    with_weather = True in backtests
    test = backtests[with_weather]
    verdicts += [
        ("types and segments", _types_help(test)),
        ("type probabilities", _type_skill(archive, test, with_weather)),
        ("present segment", _segment_skill(archive)),
        ("false alarms", _false_alarms(test)),
    ]
    rows = [(topic, verdict) for topic, verdict in verdicts if verdict]
    table = pd.DataFrame(rows, columns=["topic", "verdict"])
    table.insert(0, "position", np.arange(1, len(table) + 1))
    return table


def _skill(test: Backtest, with_weather: bool, metrics: pd.DataFrame) -> str:
    own = metrics[(metrics["weather"] == _WEATHER[with_weather]) & (metrics["model"] == "forecast")]
    row = own.loc[(own["hours_ahead"] - 24).abs().idxmin()]
    change = row["mae_ratio"] - 1
    return (
        f"{_SITUATIONS[with_weather]}, the mean absolute error {row['hours_ahead']} hours ahead "
        f"was {row['mae_mm']:.2f} mm, which is {100 * abs(change):.0f} % "
        f"{'less' if change < 0 else 'more'} than assuming that the ice stays as it is. "
        f"The 80 % band contained {percent(row['coverage_pct'])} % of the measurements. "
        f"Live forecasts use {_DESCRIPTIONS[CANDIDATES[test.winner]]}."
    )


def _types_help(test: Backtest) -> str:
    scored = test.scored & REPORTED[:, None]
    plain, typed = (
        np.bincount(test.fold, np.where(scored, np.abs(values - test.measured), 0.0).sum(axis=0))
        for values in (test.candidates[CANDIDATES.index(name)] for name in ("plain", "typed"))
    )
    if not plain.sum():
        return ""
    change, wins, folds = typed.sum() / plain.sum() - 1, (typed < plain).sum(), (plain > 0).sum()
    if change >= 0:
        finding = "do not help here"
    elif change < -0.02 and wins >= 0.8 * folds:
        finding = "help here"
    else:
        finding = "make no clear difference here"
    return (
        f"Types and segments {finding}: with them the error over all horizons was "
        f"{abs(change) * 100:.1f} % {'lower' if change < 0 else 'higher'} than without, "
        f"and they won in {wins} of {folds} folds."
    )


def _type_skill(archive: Archive, test: Backtest, with_weather: bool) -> str:
    told, shares = brier_scores(archive, test, with_weather)
    if np.isnan(told):
        return "No event has a type yet, so no type probabilities are given."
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


def _false_alarms(test: Backtest) -> str:
    knot = KNOTS.tolist().index(24)
    quiet = np.isfinite(test.measured[knot]) & ~test.scored[knot]
    if not quiet.any():
        return ""
    return (
        "The errors leave out hours with no ice at issue or at the horizon. In "
        f"{percent(100 * (test.forecast[knot, quiet] > ICED_MM).mean(), 1)} % of those, more than "
        f"{ICED_MM:g} mm was forecast for 24 hours ahead."
    )
