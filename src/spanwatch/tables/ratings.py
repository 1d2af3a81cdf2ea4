"""The twin's parameters, the temperature estimates and the ratings."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from spanwatch.tables.base import BOOL, INT, REAL, REALS, STATION, TEXT, TIME, Column, Table

# Emergency ratings have a column for each of these durations. The usual ones are always filled.
RATED_MINUTES = (5, 10, 15, 20, 30, 60, 120, 240, 720, 1440)
USUAL_MINUTES = (5, 15, 30)


def emergency_column(minutes: int) -> str:
    """The column for a duration: its own, or else the next longer one's, which is safe for it."""
    return f"emergency_{_rated_as(minutes)}min_a"


def rated_minutes(wanted: Iterable[int]) -> list[int]:
    """The durations whose columns are filled when the settings ask for these, shortest first."""
    return sorted({*USUAL_MINUTES, *map(_rated_as, wanted)})


def _rated_as(minutes: int) -> int:
    return next(each for each in RATED_MINUTES if each >= minutes)


_TIME = Column("time", TIME, "The moment of the readings")
_PARAMETER = Column("parameter", TEXT, "The parameter's name")
_IN_TRAINING = Column(
    "in_training", BOOL, "Whether the row is no later than the end of the training period"
)
_RATING = Column("rating_a", REAL, "The continuous rating, A per phase")
_VALID_UNTIL = Column("valid_until", TIME, "When the rating expires")
_FALLBACK = Column("fallback_a", REAL, "The rating to use after valid_until, A")
_MVA = Column("rating_mva", REAL, "The rating to use, MVA; NULL where no voltage is set")
_BASIS = Column(
    "basis",
    TEXT,
    "What rating_a rests on: twin (fitted physics less a margin), assumed (the utility's own "
    "method, with assumed_wind_ms), forecast (the station's method in this hour's forecast air, "
    "where none was measured), cautious (no usable sensor history, so still air) or fallback "
    "(an input is missing or faulty)",
)
_FLAG = Column("flag", TEXT, "What was missing, faulty or out of the ordinary; NULL when nothing")
_TEXTBOOK = Column("ieee738_a", REAL, "IEEE 738 with the wind as measured, A. For comparison only")
_AMBIENT = Column(
    "ambient_adjusted_a",
    REAL,
    "The air and sun of the moment, with a cross wind of assumed_wind_ms or else 0.61 m/s, A. "
    "For comparison only",
)
_STATIC = Column(
    "static_a", REAL, "static_rating_a, or else 40 °C, 0.61 m/s cross wind and 1,000 W/m², A"
)
EMERGENCY = tuple(
    Column(
        emergency_column(minutes),
        REAL,
        f"Current that is safe for {minutes} minutes, A"
        + ("" if minutes in USUAL_MINUTES else "; NULL unless emergency_minutes asks for it"),
    )
    for minutes in RATED_MINUTES
)
# Columns stand in the order in which they were added to a table.
_USUAL = tuple(EMERGENCY[RATED_MINUTES.index(minutes)] for minutes in USUAL_MINUTES)
_FURTHER = tuple(column for column in EMERGENCY if column not in _USUAL)
_DAYLIGHT = Column("daylight", BOOL, "Whether the rating allows for sun")
_AIR = Column("air_temp_c", REAL, "The rating holds while the air is no warmer than this, °C")
_SUN = Column("irradiance_wm2", REAL, "Irradiance that the rating assumed, W/m²")
_CREDITED = Column("credited_wind_ms", REAL, "The cross wind that the rating counts on, m/s")
ELEMENTS = (
    Column("limiting_element", TEXT, "What sets rating_a: a span, or equipment by its name"),
    Column("next_element", TEXT, "What would set it without that element; NULL if nothing"),
    Column("next_limit_a", REAL, "The continuous rating of next_element, A"),
)
_INPUTS = (
    Column("air_temp_c", REAL, "Air temperature that the rating assumed, °C"),
    Column("wind_speed_ms", REAL, "Wind speed that the rating was given, m/s"),
    Column("wind_dir_deg", REAL, "Wind direction that the rating was given, degrees from north"),
    _SUN,
    _CREDITED,
)

PARAMETERS = Table(
    "thermal_parameters",
    "The twin's fitted physics, and the margins drawn from its held-out errors",
    (
        STATION,
        _PARAMETER,
        Column("description", TEXT, "What it means"),
        Column("unit", TEXT, "Its unit"),
        Column("value", REAL, "Fitted on all measurements"),
        Column("assumed", REAL, "What the fit started from"),
        Column("fold_low", REAL, "The lowest value in any fold"),
        Column("fold_high", REAL, "The highest value in any fold"),
    ),
)
PRIORS = Table(
    "thermal_lessons",
    "Priors from stations with two weeks of measurements, for stations that have only days",
    (STATION, _PARAMETER, Column("value", REAL, "Its shift from the textbook, in prior spreads")),
)
ESTIMATES = Table(
    "thermal_estimates",
    "Conductor temperature for every row with inputs, measured or not",
    (
        STATION,
        _TIME,
        Column("ieee738_c", REAL, "IEEE 738's estimate, °C"),
        Column("estimate_c", REAL, "The estimate of the model that won out of fold, °C"),
        Column("upper_c", REAL, "A 99 % upper bound, °C"),
        Column("model", TEXT, "The model behind estimate_c"),
        _IN_TRAINING,
    ),
)
RATINGS = Table(
    "thermal_ratings",
    "A span's ratings, each from the readings up to its own time",
    (
        STATION,
        _TIME,
        _RATING,
        _MVA,
        _BASIS,
        _FLAG,
        _TEXTBOOK,
        Column("cigre601_a", REAL, "CIGRE TB 601 likewise, A; only where that standard is set"),
        _AMBIENT,
        _STATIC,
        *_USUAL,
        _IN_TRAINING,
        *_INPUTS,
        Column("start_temp_c", REAL, "Where the emergency ratings start from, °C"),
        _VALID_UNTIL,
        _FALLBACK,
        *_FURTHER,
        *ELEMENTS,
    ),
)
FORECAST_RATINGS = Table(
    "thermal_forecast_ratings",
    "Hourly ratings from the newest weather forecast, less a margin for its error",
    (
        STATION,
        Column("issued_time", TIME, "When the weather forecast was issued"),
        Column("time", TIME, "The start of the hour that the rating holds for"),
        Column("hours_ahead", REAL, "Hours from issue"),
        _RATING,
        _MVA,
        _BASIS,
        _FLAG,
        _TEXTBOOK,
        _AMBIENT,
        _STATIC,
        *_INPUTS,
        _VALID_UNTIL,
        _FALLBACK,
        _DAYLIGHT,
        *EMERGENCY,
        *ELEMENTS,
        Column("latitude", REAL, "Of a route's limiting stretch in this hour; NULL with no route"),
        Column("longitude", REAL, "Of that stretch, degrees east"),
        Column("altitude_m", REAL, "Of that stretch, m"),
        Column("route_km", REAL, "How far along the route that is, by its sections in their order"),
    ),
)
_BY_AIR = (_AIR, _DAYLIGHT, _RATING, _MVA, *EMERGENCY, _BASIS, _FLAG, _SUN, _CREDITED, _AMBIENT)
RATING_TABLES = Table(
    "thermal_rating_tables",
    "Each station's day and night ratings by air temperature",
    (STATION, *_BY_AIR, *ELEMENTS),
)
SEASONAL_RATINGS = Table(
    "thermal_seasonal_ratings",
    "Each station's day and night ratings at the air temperature that is set for each season",
    (
        STATION,
        Column("season", TEXT, "A key of season_starts or season_air_c"),
        *_BY_AIR,
        *ELEMENTS,
        Column("starts", TEXT, "The season's first day, like 12-01; NULL if it has no dates"),
        Column("ends", TEXT, "The first day of the next season"),
    ),
)
NETWORK = Table(
    "thermal_network",
    "The stations and routes that have no logs, and the weather forecast that each is rated from",
    (
        STATION,
        Column(
            "forecast",
            TEXT,
            "The series of weather_forecasts that serves it, or the nearest; a route's furthest",
        ),
        Column("distance_km", REAL, "How far away that is; NULL unless it was chosen by position"),
        Column("warmer_c", REAL, "The allowance for a forecast that is for a higher place, °C"),
        Column(
            "trouble",
            TEXT,
            "Why it, or a part of it, is not rated from a forecast; NULL when it is",
        ),
    ),
)
CAPACITY = Table(
    "thermal_capacity",
    "What the ratings gain over the static rating: one row per station",
    (
        STATION,
        Column("rows", INT, "Rated rows"),
        Column("hours", REAL, "Rated hours"),
        _STATIC,
        Column("mean_rating_a", REAL, "Mean of rating_a, A"),
        Column("mean_ieee738_a", REAL, "Mean of ieee738_a, A"),
        Column("mean_ambient_adjusted_a", REAL, "Mean of ambient_adjusted_a, A"),
        Column("gain_pct", REAL, "Mean rating over the static rating, %"),
        Column("hours_above_static", REAL, "Hours with rating_a above the static rating"),
        Column("hours_below_static", REAL, "Hours with rating_a, margin and all, below it"),
        Column(
            "static_unsafe_hours",
            REAL,
            "Hours in which the static rating, held steady, would have overheated the span by the "
            "best estimate of its physics, with no margin; NULL without a twin",
        ),
        Column("twin_pct", REAL, "Share of the time rated on the twin basis, %"),
        Column("fallback_pct", REAL, "Share of the time rated on the fallback basis, %"),
        Column("explanation", TEXT, "A sentence on what the ratings rest on"),
        Column("assumed_wind_ms", REAL, "The cross wind behind ambient_adjusted_a, m/s"),
        Column(
            "assumed_unsafe_hours",
            REAL,
            "Like static_unsafe_hours, for ambient_adjusted_a held to the equipment's limit",
        ),
        Column("assumed_unsafe_pct", REAL, "The same as a share of the hours on the twin basis, %"),
        Column("gain_over_assumed_pct", REAL, "Mean rating_a over that rating in those hours, %"),
    ),
)
CAPABILITY = Table(
    "thermal_capability",
    "The load capability curve: the current that was available for each share of the time",
    (
        STATION,
        Column("time_pct", REAL, "Share of the time in which the rating was at least this, %"),
        _RATING,
        _TEXTBOOK,
        _AMBIENT,
        _STATIC,
    ),
)
CIRCUIT_RATINGS = Table(
    "thermal_circuit_ratings",
    "The lowest of the ratings and equipment limits of the stations that share a circuit",
    (
        Column("circuit", TEXT, "The circuit's name"),
        Column("time", TIME, "The moment, or the start of the forecast hour"),
        Column("forecast", BOOL, "Whether it comes from forecast ratings"),
        _RATING,
        _MVA,
        Column("limited_by", TEXT, "The station whose span or equipment sets the rating"),
        Column("limit_kind", TEXT, "span, equipment, or silent (a span with no recent rating)"),
        *_USUAL,
        _VALID_UNTIL,
        _FALLBACK,
        *_FURTHER,
        *ELEMENTS,
    ),
)
THERMAL_MODELS = Table(
    "thermal_models",
    "The saved models of each station",
    (
        Column("station", TEXT, "The station's name"),
        Column("model", TEXT, "black_box, grey_box or twin"),
        Column("path", TEXT, "The artifact, relative to the project folder"),
        Column("trained_from", TIME, "The first row that it learned from"),
        Column("trained_to", TIME, "The last row that it learned from"),
        Column("rows", INT, "How many rows it learned from"),
        Column("inputs", TEXT, "Its inputs, as JSON"),
        Column("versions", TEXT, "The versions of the libraries that trained it, as JSON"),
    ),
)
THERMAL_RATING_RECORD = Table(
    "thermal_rating_record",
    "The latest and the forecast ratings as they were issued; rows are never changed or removed",
    (
        Column("issued_time", TIME, "When the run issued the rating, by the clock"),
        Column("station", TEXT, "The station rated; NULL for a circuit"),
        Column("circuit", TEXT, "The circuit rated; NULL for a station"),
        Column("kind", TEXT, "latest, forecast, or fallback once the latest has expired"),
        Column("time", TIME, "The time that the rating is for"),
        Column("rating_a", REAL, "The rating, A"),
        Column("inputs", TEXT, "JSON: the rating's whole row, with its inputs and basis"),
        Column("settings", TEXT, "JSON: the settings in force"),
        Column("model_version", TEXT, "The twin's artifact; NULL where there was none"),
        Column("model", TEXT, "JSON: the twin's fitted physics and margins"),
        Column("code_version", TEXT, "spanwatch's version and the fingerprint of its code"),
        Column("valid_until", TIME, "When the rating expires; NULL for a fallback, which does not"),
    ),
    record=True,
)
CONDITIONS = Table(
    "thermal_conditions",
    "What is wrong at each station now; `thermal_warnings` is raised from it",
    (
        STATION,
        Column("kind", TEXT, "Which trouble it is; a station has at most one row of each kind"),
        Column("level", TEXT, "danger, warning, silent or fault"),
        Column("time", TIME, "The latest reading that shows it, or when the feed's rating expired"),
        Column("reason", TEXT, "What is wrong, and what to do"),
    ),
)


class RatingStatus(NamedTuple):
    """A station's ratings from readings, as its last update left them. Times are seconds."""

    station: str
    since: float = -math.inf  # where the open part of its record starts
    rewinds: int = 0  # how often that has moved back, and so taken over rows of the closed days
    past: str = ""  # a hash of all that its checkpoints are made from
    twin: str | None = None  # the path of the twin in hand
    damaged: bool = False  # whether its models could not be loaded
    distrust: str | None = None  # why that twin may be of another conductor
    valid_until: float | None = None  # of its newest rating; None if that is withheld
    fallback_a: float | None = None
    disproved: bool = False  # whether it was measured hotter than the assumed wind allows
    unexplained: float = 0.0  # these two as in `thermal.ratings.basis.Basis`
    inertia: float = 1.0
    wrong_night: bool = False
    weather: str = ""  # a hash of the open part's weather, up to its last whole hour


RATING_STATUS = Table.of("rating_status", "Each station's ratings in brief", RatingStatus)
CURVES = ("rating_a", "ieee738_a", "ambient_adjusted_a")
SUMS = (
    *("hours", "above", "below", "expected", "static_unsafe", "assumed_unsafe", "twin", "fallback"),
    *("compared", "compared_rating", "compared_assumed"),
    *CURVES,
    *(f"{name}_hours" for name in CURVES),
)
RATING_TOTALS = Table(
    "rating_totals",
    "The sums over each part of a station's ratings, from which `thermal_capacity` is made",
    (
        STATION,
        Column("time", TIME, "The part's first rating"),
        Column("period_start", REAL, "When its settings came into force, in seconds since 1970"),
        *(c for c in CAPACITY.columns if c.name in ("rows", "explanation", "assumed_wind_ms")),
        _STATIC,
        *(Column(name, REAL, "Hours, or ampere-hours") for name in SUMS),
        *(Column(f"{name}_curve", REALS, "By share of the time, A") for name in CURVES),
    ),
    bookkeeping=True,
)
RATED = (RATINGS.name, ESTIMATES.name, RATING_TOTALS.name)  # by each part of a station's record
RECORD = THERMAL_RATING_RECORD.name

TABLES: tuple[Table, ...] = (
    PARAMETERS,
    PRIORS,
    ESTIMATES,
    RATINGS,
    RATING_STATUS,
    RATING_TOTALS,
    FORECAST_RATINGS,
    NETWORK,
    RATING_TABLES,
    SEASONAL_RATINGS,
    CAPACITY,
    CAPABILITY,
    CIRCUIT_RATINGS,
    THERMAL_MODELS,
    THERMAL_RATING_RECORD,
    CONDITIONS,
)
