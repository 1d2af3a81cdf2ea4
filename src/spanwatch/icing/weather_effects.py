"""Which weather goes with each type, and with the end of each kind of segment."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import fdrcorrection

from spanwatch.icing.frames import from_rows
from spanwatch.language import tr
from spanwatch.outcome import Outcome
from spanwatch.tables.icing import WEATHER_EFFECTS

VARIABLES = {
    "air_temp_c": (tr("air temperature"), "°C"),
    "humidity_pct": (tr("humidity"), "%"),
    "wind_speed_ms": (tr("wind speed"), "m/s"),
    "precipitation_mmh": (tr("precipitation"), "mm/h"),
}
# For each question: when the weather is taken, and what it is compared with.
QUESTIONS = {
    "type": (tr("While type {subject} first grows"), tr("for the other types")),
    "type_shedding": (tr("While type {subject} last sheds"), tr("for the other types")),
    "segment_end": (tr("At the end of a {subject} segment"), tr("during it")),
}
KINDS = (tr("growing"), tr("saturated"), tr("shedding"))
FEWEST_STORMS = 5  # a standard error that is clustered on fewer means little
# Events that start within two days share their weather. A long icy spell is still several storms.
STORM_LULL_HOURS = 48.0
STORM_LONGEST_HOURS = 7 * 24.0


def relate(events: pd.DataFrame, clusters: pd.DataFrame, segments: pd.DataFrame) -> Outcome:
    """icing_weather_effects, from icing_events, icing_clusters and icing_segments.

    Each effect is a difference of means, in its variable's unit. Its 95 % interval comes from a
    regression with errors clustered by storm, since the events of one storm are not independent.
    """
    typed = events[["event_id", "start_time"]].merge(clusters[["event_id", "type"]], on="event_id")
    typed = typed.sort_values(["start_time", "event_id"])
    typed["storm"] = storms(typed["start_time"].to_numpy("datetime64[us]"))
    typed["event"] = np.arange(len(typed))
    weather = [prefix + variable for variable in VARIABLES for prefix in ("", "end_")]
    parts = segments[["event_id", "segment", "kind", *weather]].merge(typed, on="event_id")
    # Numbers and categories are much quicker than text to filter and compare.
    parts = parts.drop(columns="event_id").astype({"kind": "category", "type": "category"})
    parts = parts.sort_values(["event", "segment"])
    # Every type has a first growth and a last shedding, so these can be compared among types.
    phases = {
        "type": parts.drop_duplicates("event"),
        "type_shedding": parts.drop_duplicates("event", keep="last"),
    }

    rows = []
    for variable in VARIABLES:
        for question, phase in phases.items():
            known = phase[["type", "storm", variable]].dropna()
            rows += [_type_effect(question, k, variable, known) for k in sorted(set(known["type"]))]
        known = parts[["event", "kind", "storm", variable, f"end_{variable}"]].dropna()
        for kind in KINDS:
            if not (own := known[known["kind"] == kind]).empty:
                rows.append(_end_effect(kind, variable, own))

    tested = [row for row in rows if "p_value" in row]
    # Benjamini and Yekutieli's p-values bound false discoveries under any dependence.
    _, adjusted = fdrcorrection([row["p_value"] for row in tested], method="negcorr")
    for row, p_value in zip(tested, adjusted, strict=True):
        row["p_value"] = p_value
    for row in rows:
        _conclude(row)
    rows.sort(key=lambda row: (list(QUESTIONS).index(row["question"]), row["subject"]))
    table = from_rows(WEATHER_EFFECTS, rows)
    return Outcome({WEATHER_EFFECTS.name: table}, notes=_notes(typed, table))


def storms(start_times: np.ndarray) -> np.ndarray:
    """Number the storms of sorted start times. One ends with a lull in starts, or after a week."""
    hours = (start_times - start_times[:1]) / np.timedelta64(1, "h")
    first, began, latest = np.zeros(len(hours), bool), 0.0, 0.0
    for row, now in enumerate(hours.tolist()):
        if now - latest > STORM_LULL_HOURS or now - began > STORM_LONGEST_HOURS:
            first[row], began = True, now
        latest = now
    return np.cumsum(first)


def _type_effect(question: str, kind: str, variable: str, phase: pd.DataFrame) -> dict[str, Any]:
    values, storm = phase[variable].to_numpy(float), phase["storm"].to_numpy()
    member = (phase["type"] == kind).to_numpy(bool)
    row = _row(question, kind, variable, values[member], storm[member])
    if member.all():
        return row
    row["reference"] = values[~member].mean()
    spread = np.where(member, values - row["mean"], values - row["reference"]).std(ddof=1)
    fewest = min(row["storms"], len(np.unique(storm[~member])))
    design = np.column_stack((np.ones(len(values)), member))
    return row | _estimate(values, design, storm, fewest, spread)


def _end_effect(kind: str, variable: str, parts: pd.DataFrame) -> dict[str, Any]:
    at_end, storm = parts[f"end_{variable}"].to_numpy(float), parts["storm"].to_numpy()
    change = at_end - parts[variable].to_numpy(float)
    row = _row("segment_end", kind, variable, at_end, storm)
    row["events"] = parts["event"].nunique()
    row["reference"] = parts[variable].mean()
    spread = change.std(ddof=1) if len(change) > 1 else 0.0
    return row | _estimate(change, np.ones((len(change), 1)), storm, row["storms"], spread)


def _row(
    question: str, subject: str, variable: str, values: np.ndarray, storm: np.ndarray
) -> dict[str, Any]:
    return {
        "question": question,
        "subject": subject,
        "variable": variable,
        "unit": VARIABLES[variable][1],
        "events": len(values),
        "storms": len(np.unique(storm)),
        "mean": values.mean(),
    }


def _estimate(
    values: np.ndarray, design: np.ndarray, storm: np.ndarray, fewest: int, spread: float
) -> dict[str, Any]:
    """The last coefficient of a regression, with its error clustered by storm."""
    if fewest < FEWEST_STORMS:
        return {"verdict": "too_few"}
    if spread < 1e-9:
        return {"verdict": "unclear"}
    fit = OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": storm})
    effect, error = fit.params[-1], np.nan_to_num(fit.bse[-1])
    # The usual degrees of freedom count every storm, and are too bold for a type seen in few.
    low, high = effect + error * stdtrit(fewest - 1, [0.025, 0.975])
    p_value = 2 * stdtr(fewest - 1, -abs(effect) / error) if error else float(effect == 0)
    return {"low": low, "high": high, "effect_size": effect / spread, "p_value": p_value}


def _conclude(row: dict[str, Any]) -> None:
    label, unit = VARIABLES[row["variable"]]
    row["effect"] = effect = row["mean"] - row.get("reference", np.nan)
    where, against = QUESTIONS[row["question"]]
    clear = row.get("p_value", 1) < 0.05
    row.setdefault("verdict", "too_few" if np.isnan(effect) else "unclear")
    words = {"when": where.format(subject=row["subject"]), "weather": label, "against": against}
    if clear:
        row["verdict"] = tr("higher") if effect > 0 else tr("lower")
        words |= {"amount": f"{abs(effect):.2f} {unit}", "way": row["verdict"]}
        finding = tr("{when}, {weather} is {amount} {way} than {against}", **words)
    elif row["verdict"] == "too_few":
        finding = tr(
            "{when}, {weather} cannot be judged: the comparison has fewer than {storms} storms",
            storms=FEWEST_STORMS,
            **words,
        )
    else:
        finding = tr("{when}, {weather} is not clearly different from that {against}", **words)
        if row.get("low", 0) * row.get("high", 0) > 0:
            finding = tr("{finding}, given the number of comparisons made", finding=finding)
    if "low" in row:
        row["sentence"] = tr(
            "{finding} (95 % interval {low:+.2f} to {high:+.2f} {unit}).",
            finding=finding,
            low=row["low"],
            high=row["high"],
            unit=unit,
        )
    else:
        row["sentence"] = tr("{finding}.", finding=finding)


def _notes(typed: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    if typed.empty:
        return []
    if table.empty:
        return [tr("The icing events come with no weather, so types cannot be related to it.")]
    if (table["verdict"] == "too_few").all():
        return [
            tr(
                "The archive is too small to relate types to weather: that needs {needed} "
                "separate storms with weather readings, and it has {storms}.",
                needed=FEWEST_STORMS,
                storms=table["storms"].max(),
            )
        ]
    return []
