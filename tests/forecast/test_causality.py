"""Nothing later than the time of issue reaches a forecast, and no storm its own backtest."""

import numpy as np
import pandas as pd
import pytest

from forecast.winters import HOUR, STORM, chain, fleet, fleet_raws, model, trained, weather
from spanwatch.forecast.archive import build
from spanwatch.forecast.backtest.folds import storm_folds
from spanwatch.forecast.cases import KNOTS
from spanwatch.forecast.issue import forecast
from spanwatch.forecast.models.model import fit_model
from spanwatch.forecast.models.shipped import Shipped
from spanwatch.icing.cleaning.loads import Span
from spanwatch.icing.frames import HOUR_US
from spanwatch.settings.icing import TerminalSettings

SITE = TerminalSettings(conductor="Drake", weight_span_m=300)


def raw_and_issue(source):
    """A terminal's raw readings, and a whole hour in the growth of its second large event."""
    raw = fleet_raws()["T0001"]
    event = fleet()["events"].query("terminal == 'T0001' and status == 'accepted'").iloc[1]
    issued = (event["start_time"] + (event["peak_time"] - event["start_time"]) * 0.7).floor("h")
    if source == "tension_n":
        span = Span.of("T0001", SITE)
        ice = span.ice_load_n(raw["thickness_mm"].clip(lower=0))
        drift = np.linspace(0, 40, len(raw))
        raw = raw.assign(tension_n=span.bare_load_n + ice + drift).drop(columns="thickness_mm")
    return raw, issued


def with_another_future(raw, source, issued):
    """Noise, a fall and a thaw after the time of issue."""
    changed, later = raw.copy(), raw["time"] > issued
    noise = np.random.default_rng(0).normal(0, 0.02, later.sum())
    changed.loc[later, source] = raw[source].median() * 0.9 * (1 + noise)
    changed.loc[later, "air_temp_c"] += 15
    return changed


@pytest.mark.parametrize("source", ["thickness_mm", "tension_n"])
def test_later_readings_do_not_change_a_live_forecast(source):
    raw, issued = raw_and_issue(source)
    results = []
    for version in (raw, with_another_future(raw, source, issued), raw[raw["time"] <= issued]):
        readings = chain({"T0001": version}, site=SITE)["readings"]
        known = readings[readings["time"] <= issued]
        results.append(forecast("T0001", known, model(), weather(STORM, start=issued), SITE).tables)
    assert results[0]["icing_outlook"]["now_mm"].item() > 2
    assert len(results[0]["icing_forecasts"]) == 48
    for other in results[1:]:
        for name, table in results[0].items():
            pd.testing.assert_frame_equal(other[name], table, check_exact=True)


@pytest.mark.parametrize("source", ["thickness_mm", "tension_n"])
def test_later_readings_do_not_change_the_backtests_forecasts(source):
    """Here the whole record is laid out, later rows and all."""
    raw, issued = raw_and_issue(source)
    fitted = Shipped.from_artifact(model()).model
    before, after = [], []
    for version in (raw, with_another_future(raw, source, issued)):
        cases = build(**chain({"T0001": version}, site=SITE)).cases
        mm = fitted.predict(cases, False, KNOTS).mm
        early = cases.issued <= issued.value // 1000
        before.append(mm[..., early])
        after.append(mm[..., ~early][..., :5])
    np.testing.assert_allclose(*before, rtol=0, atol=1e-9)
    assert np.abs(after[0] - after[1]).max() > 1


def test_no_fold_trains_on_its_own_storms_at_any_terminal():
    archive = build(**fleet())
    events, issued = archive.events, archive.cases.issued

    def touched(rows):
        found = np.zeros(len(events["start"]), dtype=bool)
        for k in range(len(found)):
            own = issued[rows[archive.terminal[rows] == events["terminal"][k]]]
            found[k] = (
                (own + 48 * HOUR_US >= events["start"][k]) & (own <= events["end"][k])
            ).any()
        return found

    folds = storm_folds(archive, 6)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(issued)))
    for fold in folds:
        tested, learned = touched(fold.test), touched(fold.train)
        assert tested.any() and learned.any()
        apart = events["start"][tested, None] > events["end"][learned]
        apart |= events["end"][tested, None] < events["start"][learned]
        assert apart.all()


def test_a_folds_own_outcomes_do_not_reach_its_models():
    archive = build(**fleet())
    fold = storm_folds(archive, 6)[2]
    archive.measured[:, fold.test] *= 3
    archive.type[fold.test] = 1
    cases = archive.cases.take(fold.test)
    mm = fit_model(archive, fold.train).predict(cases, True, KNOTS).mm
    again = pd.DataFrame(
        {
            "terminal": np.array(archive.terminals)[archive.terminal[fold.test]],
            "issued_time": pd.Timestamp(0, tz="UTC") + cases.issued // HOUR_US * HOUR,
            "again_mm": mm[KNOTS.tolist().index(24)],
        }
    )
    backtest = trained().tables["icing_backtest"].query("hours_ahead == 24 and weather != 'none'")
    both = backtest.merge(again)
    assert (both["forecast_mm"] > 1).sum() > 100
    np.testing.assert_allclose(both["forecast_mm"], both["again_mm"], atol=1e-5)
