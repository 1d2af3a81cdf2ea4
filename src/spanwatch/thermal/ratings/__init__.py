"""A span's ratings: fitted physics less a margin where its record allows, or else its method.

Every rating takes the same five steps, each in a module of its own:

1. `screening` checks the inputs, against the `reference` weather too.
2. `basis` chooses how far up the ladder of bases the span's measurements allow it to go.
3. `margins` takes the margins off the twin's cooling.
4. `budget` solves the heat balance for the current.
5. `columns` caps that current.

`live` takes these steps for readings, with the budgets of `lasting`. `steady` takes them for
tables, the fallback and forecasts. For the last, `forecasts` chooses what to rate, `stretches`
divides a route, and `hourly` rates the hours.
"""

from collections.abc import Sequence

import pandas as pd

from spanwatch.artifacts import Artifact
from spanwatch.outcome import Outcome
from spanwatch.settings.periods import ALWAYS, as_periods
from spanwatch.settings.thermal import StationSettings, ThermalSettings
from spanwatch.tables.ratings import RATING_STATUS, RATING_TOTALS, RatingStatus
from spanwatch.thermal.ratings import capacity
from spanwatch.thermal.ratings.forecast_hours import Forecast
from spanwatch.thermal.ratings.forecasts import Line, Logs, rate_forecasts
from spanwatch.thermal.ratings.live import rate_readings
from spanwatch.thermal.ratings.periods import Periods, with_disproof
from spanwatch.thermal.ratings.reference import ReferenceWeather
from spanwatch.thermal.readings import record_start
from spanwatch.thermal.readings.faults import Rows
from spanwatch.weather import Source


def rate(
    station: str,
    frame: pd.DataFrame,
    estimates: pd.DataFrame,
    site: StationSettings | Periods,
    twin: Artifact | None = None,
    forecast: pd.DataFrame | None = None,
    zone_known: bool = True,
    neighbours: Sequence[pd.DataFrame] = (),
    past_forecasts: pd.DataFrame | None = None,
    emergency_minutes: Sequence[int] = (),
    zone: str = "UTC",
    thermal: ThermalSettings = ThermalSettings(),  # noqa: B008
) -> Outcome:
    """thermal_ratings and thermal_forecast_ratings, in A per phase, and what they gain.

    frame: thermal_readings joined with thermal_baseline, in order of time.
    estimates: the same rows of thermal_estimates, from which emergency ratings start.
    site: the station's settings, or their periods.
    twin: the fitted heat balance of the last row's hardware. With none, the station's own
        method serves.
    forecast: a weather forecast, which is rated for each whole hour of the time zone `zone`.
    zone_known: whether the times' zone is known, and so where the sun stands.
    neighbours, past_forecasts: other stations' readings, and what was forecast. The readings are
        checked against them, or against `forecast` if there are no past ones.
    emergency_minutes: durations to rate for besides 5, 15 and 30 minutes.
    thermal: the project's settings, for the seasons' air and the margin on a forecast's.
    """
    periods, source = as_periods(site), Source(("forecast",))
    thermal = thermal.model_copy(update={"emergency_minutes": tuple(emergency_minutes)})
    rows = with_disproof(Rows.of(frame), periods)
    past = forecast if past_forecasts is None else past_forecasts
    others = [Rows.of(each) for each in neighbours]
    reference = ReferenceWeather(None if past is None else Forecast.of(past), others)
    estimated = Rows.of(estimates) if len(estimates) else rows[:0]
    status = RatingStatus(station)
    outcome = rate_readings(status, rows, estimated, periods, twin, reference, thermal)
    (status,) = outcome.tables.pop(RATING_STATUS.name)
    if totals := outcome.tables.get(RATING_TOTALS.name):
        outcome.tables |= capacity.tables(totals)
    if forecast is not None and len(forecast):
        put_up = record_start(periods, rows.time[-1]) if len(rows) else ALWAYS
        issues = Forecast.of(forecast)
        line = Line(periods, source, Logs(rows, status, issues, put_up, twin, zone_known))
        ahead, notes = rate_forecasts({station: line}, {source.series: issues}, zone, thermal)
        outcome.tables |= ahead
        outcome.notes += [note for note in notes[station] if note not in outcome.notes]
    return outcome
