"""The tables of icing forecasts, their backtest, the watch list and de-icing."""

from collections.abc import Container

from spanwatch.tables.base import BOOL, INT, REAL, REALS, TERMINAL, TEXT, TIME, Column, Table

TYPES = ("I", "II", "III", "IV", "V", "VI")
TYPE_COLUMNS = tuple(f"p_{name.lower()}" for name in TYPES)

_ISSUED = Column("issued_time", TIME, "When the forecast was issued; it uses no later reading")
_AHEAD = Column("hours_ahead", INT, "Hours from the time of issue")
_NOW = Column("now_mm", REAL, "Thickness at the time of issue, cleaned with no later reading, mm")
_BAND = (
    Column("forecast_mm", REAL, "Forecast thickness, mm"),
    Column("low_mm", REAL, "Lower edge of the 80 % band, mm"),
    Column("high_mm", REAL, "Upper edge of the 80 % band, mm"),
)
_BASIS = Column(
    "basis",
    TEXT,
    "What the forecast rests on: `weather forecast`, `partial weather forecast`, `readings alone`, "
    "`fallback` (its band is not calibrated) or `none` (no forecast was issued)",
)
_WEATHER = Column(
    "weather",
    TEXT,
    "`observed`: the weather that was later observed was used in place of a forecast, so the "
    "errors are optimistic. `none`: the readings alone",
)
_HIGHEST = (
    Column("max_forecast_mm", REAL, "Greatest forecast thickness in the next 48 hours, mm"),
    Column("max_high_mm", REAL, "Greatest upper edge of the band in the next 48 hours, mm"),
)
_DESIGN_MM = Column(
    "design_thickness_mm", REAL, "The design thickness from the settings, or else 10 mm"
)
_AGAINST_DESIGN = (
    Column("design_assumed", BOOL, "Whether no design thickness is set, so that 10 mm is assumed"),
    Column(
        "design_time",
        TIME,
        "When the design thickness was reached, or is forecast to be; for a silent terminal, at "
        "its last rate of growth. NULL if not within 48 hours",
    ),
    Column("growth_mmh", REAL, "The present rate of growth, mm/h; 0 if the ice is not growing"),
)

BACKTEST = Table(
    "icing_backtest",
    "Forecasts issued hourly through the past, by models that never saw the storm in question",
    (
        TERMINAL,
        _ISSUED,
        _AHEAD,
        _NOW,
        Column("measured_mm", REAL, "Cleaned thickness at the horizon, mm"),
        *_BAND,
        _WEATHER,
        Column("fold", INT, "The block of time that was held out"),
        Column("physics_mm", REAL, "The fitted accretion and shedding model's forecast, mm"),
    ),
)

BACKTEST_METRICS = Table(
    "icing_backtest_metrics",
    "Backtest errors by horizon, over rows with more than 1 mm at issue or at the horizon, and "
    "how well growth was foreseen, over all rows",
    (
        _WEATHER,
        Column(
            "model",
            TEXT,
            "`persistence` (no change), `physics`, or `forecast`: physics with its correction",
        ),
        _AHEAD,
        Column("rows", INT, "Forecasts scored"),
        Column("mae_mm", REAL, "Mean absolute error, mm"),
        Column("bias_mm", REAL, "Mean of forecast less measured, mm"),
        Column("mae_ratio", REAL, "Mean absolute error as a share of that of assuming no change"),
        Column("coverage_pct", REAL, "Measurements inside the 80 % band, %; for `forecast` only"),
        Column("band_mm", REAL, "Mean width of the band, mm; for `forecast` only"),
        Column("growth_forecast_pct", REAL, "Where 2 mm or more grew: how much was forecast, %"),
        Column(
            "growth_in_band_pct",
            REAL,
            "Where 2 mm or more grew: how often the band's top held it, %; for `forecast` only",
        ),
        Column("came_true_pct", REAL, "Forecasts of 1 mm of growth or more that saw 0.5 mm, %"),
        Column("hits", INT, "Storms of 2 mm or more for which 1 mm was forecast beforehand"),
        Column("misses", INT, "The other storms of 2 mm or more"),
        Column("false_alarms", INT, "Runs of forecasts of 1 mm or more of which none came true"),
        Column("notice_hours", REAL, "Median time from a hit's first forecast to its 2 mm, hours"),
    ),
)

BACKTEST_VERDICTS = Table(
    "icing_backtest_verdicts",
    "What the backtest shows, in plain sentences",
    (
        Column("position", INT, "The order in which to read them"),
        Column("topic", TEXT, "What the sentence is about"),
        Column("verdict", TEXT, "The finding"),
    ),
)

FORECASTS = Table(
    "icing_forecasts",
    "Each terminal's thickness for the 48 hours after its last reading",
    (TERMINAL, _ISSUED, _AHEAD, Column("time", TIME, "The time forecast"), *_BAND, _BASIS),
)

OUTLOOK = Table(
    "icing_outlook",
    "One row per terminal: its ice now, and what is expected of the event",
    (
        TERMINAL,
        _ISSUED,
        Column("step_minutes", REAL, "The usual time between the terminal's readings, minutes"),
        _NOW,
        Column(
            "state", TEXT, "`iced`, `ice expected`, `clear`, `silent`, `fault` or `no readings`"
        ),
        Column("segment", TEXT, "The present segment: `growing`, `saturated` or `shedding`"),
        Column(
            "start_time",
            TIME,
            "When the ice passed 1 mm, or is forecast to; NULL if that was over 30 days ago",
        ),
        Column("likely_type", TEXT, "The most probable type of the event, `I` to `VI`"),
        *(
            Column(column, REAL, f"Probability that the event is of type {name}, 0 to 1")
            for column, name in zip(TYPE_COLUMNS, TYPES, strict=True)
        ),
        Column("peak_mm", REAL, "The event's expected peak, mm"),
        Column("peak_time", TIME, "When the peak is expected, or was reached"),
        Column(
            "peak_status",
            TEXT,
            "`passed`, `ahead`, or `at least` where the ice is not seen to stop growing",
        ),
        *_HIGHEST,
        _BASIS,
        Column("reason", TEXT, "The basis in words, with whatever limits trust in the forecast"),
        _DESIGN_MM,
        *_AGAINST_DESIGN,
        Column(
            "design_likely",
            BOOL,
            "Whether the forecast reaches the design thickness with a margin for the weather "
            "forecast's error, or within 12 hours where there is none",
        ),
        Column(
            "uncertainty", TEXT, "Why the thickness is uncertain or unknown; NULL if it is neither"
        ),
        Column(
            "without_log_mm",
            REAL,
            "The present thickness but for the operator's log, if that excludes or lowers it, mm",
        ),
        Column("warmest_air_c", REAL, "The warmest air now or in the next 48 hours, °C"),
        Column("melt_air_c", REAL, "The coldest air in the 12 hours that a melt may take, °C"),
        Column("melt_wind_ms", REAL, "The strongest wind in those hours, m/s"),
        Column("melt_wind_assumed", BOOL, "Whether that wind is assumed, for lack of a reading"),
    ),
)

DEICING = Table(
    "icing_deicing",
    "Planning figures for each span by itself, per phase, where there is ice now or ahead. They "
    "ignore the rest of the line: the current to apply is in `icing_lines`",
    (
        TERMINAL,
        _ISSUED,
        Column("air_temp_c", REAL, "Air temperature in the hour that needs the most current, °C"),
        Column("wind_speed_ms", REAL, "Wind speed in that hour, taken as across the line, m/s"),
        Column("anti_icing_a", REAL, "Current that keeps the bare, wet conductor at 2 °C, A"),
        Column("max_current_a", REAL, "Current that takes an ice-free span to its limit, A"),
        Column("ice_mm", REAL, "The thickness to melt: the greater of present and forecast, mm"),
        Column("melt_current_a", REAL, "The current for which the times are given, A"),
        Column("shed_minutes", REAL, "Time to melt through the top of the sleeve of ice, minutes"),
        Column("melt_minutes", REAL, "Time to melt the whole sleeve, should it not fall, minutes"),
        Column("note", TEXT, "What was assumed, and why a figure is missing"),
    ),
)

WATCH_LIST = Table(
    "icing_watch_list",
    "Terminals with ice now or ahead, or with a fault that hides it, the most urgent first",
    (
        Column("rank", INT, "1 is the most urgent"),
        TERMINAL,
        Column(
            "level",
            TEXT,
            "`silent` (no readings since it was iced), `danger` (at its design thickness), "
            "`warning` (forecast to reach it), `fault` (it reports, but its ice cannot be known), "
            "`watch` (it may reach it) or `ice`",
        ),
        Column("reason", TEXT, "Why the terminal is listed"),
        _ISSUED,
        _NOW,
        *_HIGHEST,
        _DESIGN_MM,
        Column("design_pct", REAL, "The greater of present and forecast thickness, % of design"),
        _BASIS,
        Column("warning_id", TEXT, "The latest warning of the terminal's open incident, if any"),
        *_AGAINST_DESIGN,
    ),
)

MEASURED, MODELLED = "measured", "modelled"
LINE_LEVELS = ("danger", "silent", "warning", "fault", "watch", "ice", "unknown", "clear")

LINES = Table(
    "icing_lines",
    "One row per line: its worst ice, measured or modelled, and the one current that melts it",
    (
        Column("line", TEXT, "A terminal's `line` or else its tower, or a route's circuit"),
        Column(
            "level",
            TEXT,
            "As in `icing_watch_list`, or `clear`, or `unknown` where ice can be neither shown nor "
            "ruled out. Modelled ice is never `danger`",
        ),
        Column("now_mm", REAL, "The ice at the worst place when last known, mm; NULL if none is"),
        _HIGHEST[0],
        _DESIGN_MM,
        Column("basis", TEXT, "`measured` at a terminal, or `modelled` along the route"),
        Column(
            "melt_current_a",
            REAL,
            "The one current per phase that clears the worst span and overheats nothing in the "
            "circuit, A; NULL if there is none, or nothing to melt",
        ),
        Column("rank", INT, "1 is the most urgent"),
        Column("reason", TEXT, "The level in words, as in messages"),
        Column("terminal", TEXT, "The worst terminal; NULL for modelled ice"),
        Column("latitude", REAL, "Where the worst place lies, degrees north"),
        Column("longitude", REAL, "Where the worst place lies, degrees east"),
        Column("issued_time", TIME, "The time of `now_mm`: the last reading, or the model's hour"),
        _HIGHEST[1],
        *_AGAINST_DESIGN,
        Column("past_mm", REALS, "Modelled ice in each of the 24 hours before `issued_time`, mm"),
        Column("ahead_mm", REALS, "Modelled ice in each forecast hour after `issued_time`, mm"),
        Column("terminals", INT, "How many terminals the line has"),
        Column("terminals_unknown", INT, "How many of them cannot say what ice there is now"),
        Column("why_unknown", TEXT, "Why some of its ice cannot be known; NULL if all of it can"),
        Column(
            "melt_status",
            TEXT,
            "`melt` (there is ice, and a current), `ahead` (a current, for ice that is only "
            "forecast or modelled), `impossible` (no safe current clears it), `unknown` (data "
            "are missing) or `not needed`",
        ),
        Column("melt_minutes", REAL, "Time until the slowest span sheds its ice, minutes"),
        Column("melt_mm", REAL, "The thickness that this time is for, mm"),
        Column("melt_order", INT, "1 is the line to melt first; NULL unless the status is `melt`"),
        Column("melt_limited_by", TEXT, "The span, equipment or setting that allows no more"),
        Column("instruction", TEXT, "What to do, or why no current is given, as in messages"),
        Column("melt_note", TEXT, "What was assumed, and which ice the current does not reach"),
    ),
)

_OF_A_ROUTE = """latitude longitude issued_time now_mm growth_mmh max_forecast_mm max_high_mm
    past_mm ahead_mm design_thickness_mm design_assumed design_time design_likely uncertainty
    warmest_air_c melt_air_c melt_wind_ms melt_wind_assumed"""
_COLUMNS = {column.name: column for column in (*LINES.columns, *OUTLOOK.columns)}

ROUTES = Table(
    "icing_routes",
    "The outlook of each route's worst stretch",
    (
        Column("route", TEXT, "The route, or a station whose air bears on a terminal's line"),
        Column("unknown", TEXT, "Why ice cannot be ruled out; NULL if it can"),
        Column("trouble", TEXT, "The kind of fault that this raises, if any"),
        *(_COLUMNS[name] for name in _OF_A_ROUTE.split()),
    ),
    bookkeeping=True,
)

TABLES: tuple[Table, ...] = (
    BACKTEST,
    BACKTEST_METRICS,
    BACKTEST_VERDICTS,
    FORECASTS,
    OUTLOOK,
    DEICING,
    WATCH_LIST,
    LINES,
    ROUTES,
)


def lines_outdated(failed_steps: Container[str]) -> bool:
    """Whether `icing_lines` could not be brought up to date, so that its currents may be unsafe."""
    return LINES.name in failed_steps or ROUTES.name in failed_steps
