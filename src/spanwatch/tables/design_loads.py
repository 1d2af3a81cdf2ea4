"""Tables of the loads that lines have carried, and of those to design for."""

from spanwatch.tables.base import BOOL, INT, REAL, TERMINAL, TEXT, TIME, Column, Table

_SITE = (
    Column("terminal", TEXT, "The terminal's name; NULL in the rows of a whole line"),
    Column("line", TEXT, "The line, where the settings give one"),
)

OUTAGES = Table(
    "icing_outages",
    "Each stretch of a terminal's record in which the thickness is not known",
    (
        TERMINAL,
        Column("start_time", TIME, "The last known thickness before it"),
        Column("end_time", TIME, "The first known thickness after it"),
        Column("edge_mm", REAL, "The larger of those two thicknesses, mm"),
    ),
)

SEASON_PEAKS = Table(
    "icing_season_peaks",
    "The thickest ice of each season in a terminal's or a line's record",
    (
        *_SITE,
        Column("season", TEXT, "The season"),
        Column("peak_mm", REAL, "The thickest ice seen, mm; 0 if there was none over 1 mm"),
        Column("at_least", BOOL, "The peak is a lower bound"),
        Column("reason", TEXT, "Why it is: deiced, outage or partly_seen"),
        Column("seen_share", REAL, "Share of the site's usual icing weeks that was seen, 0..1"),
        Column("most_mm", REAL, "The most that the peak can have been, mm; NULL if not known"),
    ),
)

DESIGN_LOADS = Table(
    "icing_design_loads",
    "The 10, 30, 50 and 100-year ice thickness of each terminal and line",
    (
        *_SITE,
        Column("seasons", INT, "Seasons used: those seen in full, and lower bounds with ice"),
        Column("return_years", INT, "The return period: a season has 1 chance in this of more"),
        Column("thickness_mm", REAL, "The return level, mm; NULL if the record is too short"),
        Column("low_mm", REAL, "Lower end of its 90 % interval, mm"),
        Column("high_mm", REAL, "Its upper end, mm; NULL where the level is only a lower bound"),
        Column("design_thickness_mm", REAL, "From the settings, mm; for a line, its lowest"),
        Column("lower_bounds", INT, "Seasons whose peak is a lower bound"),
        Column("bare_seasons", INT, "Seasons seen in full with no ice"),
        Column("note", TEXT, "Why there is no number, or what weakens it"),
    ),
)

IMBALANCE = Table(
    "icing_imbalance",
    "Each spell in which one terminal's phases carried very unequal ice",
    (
        Column("terminal", TEXT, "The terminal's name, without a phase"),
        Column("season", TEXT, "The season of the largest difference"),
        Column("start_time", TIME, "The first hour of the spell"),
        Column("end_time", TIME, "The end of its last hour"),
        Column("time", TIME, "The hour of the largest difference"),
        Column("heavy", TEXT, "The phase with most ice then, as TERMINAL/PHASE"),
        Column("heavy_mm", REAL, "Its mean thickness in that hour, mm"),
        Column("light", TEXT, "The phase with least"),
        Column("light_mm", REAL, "Its mean thickness in that hour, mm"),
        Column("difference_mm", REAL, "heavy_mm less light_mm, mm"),
    ),
)

TABLES = (OUTAGES, SEASON_PEAKS, DESIGN_LOADS, IMBALANCE)
