"""The tables of the thermal paper's studies."""

from spanwatch.tables.base import BOOL, INT, REAL, STATION, TEXT, TIME, Column, Table
from spanwatch.tables.thermal import MODEL, PROTOCOL, SCORES

INPUT = Column("input", TEXT, "The input, named as in thermal_readings")
DAY = Column("day", TEXT, "The date in the project's time zone, as YYYY-MM-DD")

IMPORTANCE = Table(
    "thermal_importance",
    "How much each forest relies on each input.",
    (
        STATION,
        MODEL,
        INPUT,
        Column("rank", INT, "1 for the input with the largest share of impurity"),
        Column("impurity", REAL, "Share of the reduction in squared error during training"),
        Column("permutation_c", REAL, "Rise in held-out RMSE when the input is shuffled, °C"),
        Column("permutation_sd_c", REAL, "Standard deviation of that rise over the folds, °C"),
    ),
)

INPUT_CURVE = Table(
    "thermal_input_curve",
    "Held-out error as inputs are added in order of importance. IEEE 738 is the row to beat.",
    (
        STATION,
        MODEL,
        Column("inputs", INT, "How many inputs the forest has; NULL for IEEE 738"),
        Column("added", TEXT, "The input added at this step"),
        *SCORES,
    ),
)

LEARNING_CURVE = Table(
    "thermal_learning_curve",
    "Held-out error against the length of the training record, in steps of 5 %.",
    (
        STATION,
        MODEL,
        Column("share_pct", INT, "Share of the available training rows that was used, %"),
        Column("days", REAL, "Days of measurements in that share"),
        *SCORES,
    ),
)

SENSOR_DAYS = Table(
    "thermal_sensor_days",
    "How many days the temperature sensor must stay on the line, for each model.",
    (
        STATION,
        MODEL,
        Column("days", REAL, "Days after which the error stays within 10 % of its final value"),
        Column("rmse", REAL, "Held-out RMSE after that many days, °C"),
        Column("final_rmse", REAL, "Held-out RMSE with the longest training record, °C"),
        Column("ieee738_rmse", REAL, "IEEE 738's RMSE on the same rows, °C"),
        Column("settled", BOOL, "False if the error was still falling, or the record is too short"),
        Column("best", BOOL, "True for the model with the lowest final error"),
        Column("answer", TEXT, "The answer in one sentence"),
    ),
)

CRITICAL_DAYS = Table(
    "thermal_critical_days",
    "Days on which IEEE 738 was more than 5 °C out for more than 40 minutes.",
    (
        STATION,
        DAY,
        Column("minutes", REAL, "Time with an error over 5 °C, minutes"),
        Column("peak_time", TIME, "The moment of the day's largest error"),
        Column("peak_error_c", REAL, "IEEE 738 less the measurement at that moment, °C"),
        Column("window_start", TIME, "Ten hours before the hour of that error"),
        Column("window_end", TIME, "Ten hours after that hour's end"),
    ),
)

CRITICAL_CORRELATIONS = Table(
    "thermal_critical_correlations",
    "Pearson correlation of IEEE 738's error with each input, over a critical day's 21 hours.",
    (
        STATION,
        DAY,
        INPUT,
        Column("pearson", REAL, "The coefficient; NULL where the input did not vary"),
        Column("rows", INT, "Rows in the window"),
    ),
)

LEARNERS = Table(
    "thermal_learners",
    "The forest beside other learners, on the same held-out rows.",
    (
        STATION,
        MODEL,
        Column("learner", TEXT, "forest, linear, knn or svm; physics for IEEE 738"),
        *SCORES,
    ),
)

LEAKAGE = Table(
    "thermal_leakage",
    "Errors on shuffled folds beside those on blocked folds. The difference is the leak.",
    (STATION, MODEL, PROTOCOL, *SCORES),
)

TABLES: tuple[Table, ...] = (
    IMPORTANCE,
    INPUT_CURVE,
    LEARNING_CURVE,
    SENSOR_DAYS,
    CRITICAL_DAYS,
    CRITICAL_CORRELATIONS,
    LEARNERS,
    LEAKAGE,
)
