"""The thermal chain's tables, from aligned readings to the verdict on the models."""

from spanwatch.tables.base import INT, REAL, STATION, TEXT, TIME, WEATHER, Column, Table

MOMENT = Column("time", TIME, "The moment of the row")
MODEL = Column("model", TEXT, "ieee738, black_box, grey_box or twin")
PROTOCOL = Column("protocol", TEXT, "blocked, or paper: shuffled folds, which are optimistic")
FOLD = Column("fold", INT, "The fold, 1 to 10")
SCORES = (
    Column("rows", INT, "Held-out rows scored"),
    Column("mse", REAL, "Mean squared error, °C²"),
    Column("rmse", REAL, "Root mean squared error, °C"),
    Column("amse", REAL, "Mean squared error with under-estimates at 0.75 and others at 0.25, °C²"),
    Column("max_error", REAL, "Largest absolute error, °C"),
)

# The column that says what is wrong with each quantity.
FLAG_COLUMNS = {
    "current_a": "current_flag",
    "air_temp_c": "air_temp_flag",
    "humidity_pct": "humidity_flag",
    "wind_speed_ms": "wind_speed_flag",
    "wind_dir_deg": "wind_dir_flag",
    "irradiance_wm2": "irradiance_flag",
    "precipitation_mmh": "precipitation_flag",
    "pressure_hpa": "pressure_flag",
    "conductor_temp_c": "conductor_temp_flag",
}
# What such a column may say. A fault's code is its place here.
FAULTS = (None, "dropout", "stuck", "spike", "missing", "jump", "hot while idle", "excluded")

READINGS = Table(
    "thermal_readings",
    "A station's logs joined by time. Faulty values stay as they were read, and are flagged.",
    (
        STATION,
        MOMENT,
        Column("current_a", REAL, "Current per phase, A"),
        *WEATHER,
        Column("conductor_temp_c", REAL, "Measured conductor temperature, °C"),
        Column(
            "flag",
            TEXT,
            "What is wrong with the current, air temperature, wind, sun or conductor temperature; "
            "NULL when nothing is",
        ),
        *(
            Column(flag, TEXT, f"What is wrong with {quantity}, such as dropout, stuck, jump")
            for quantity, flag in FLAG_COLUMNS.items()
        ),
        Column("wind_source", TEXT, "The wind's header and logger, where its unit is only assumed"),
    ),
)

BASELINE = Table(
    "thermal_baseline",
    "The IEEE 738 transient with the station's settings. No measured temperature drives it.",
    (
        STATION,
        MOMENT,
        Column("ieee738_c", REAL, "Conductor temperature by IEEE 738, °C"),
        Column("sun_wm2", REAL, "Irradiance used: measured, or else a clear sky's, W/m²"),
        Column("sun_altitude_deg", REAL, "The sun's altitude, degrees; NULL if it is unknown"),
        Column("sun_azimuth_deg", REAL, "The sun's bearing, degrees from north"),
        Column("conductor_wind_ms", REAL, "Wind speed sheared to the conductor's height, m/s"),
        Column("attack_deg", REAL, "The wind's angle to the line, 0 to 90°"),
    ),
)

FOLDS = Table(
    "thermal_folds",
    "The ten folds on which the models are tested.",
    (
        STATION,
        FOLD,
        Column("start_time", TIME, "The fold's first row"),
        Column("end_time", TIME, "The fold's last row"),
        Column("rows", INT, "Rows tested"),
        Column("training_rows", INT, "Rows that the fold's models learned from"),
        Column("purge_hours", REAL, "Margin on each side that is kept out of training, hours"),
        PROTOCOL,
    ),
)

PREDICTIONS = Table(
    "thermal_predictions",
    "Each valid measurement beside the estimates of models that never saw its fold.",
    (
        STATION,
        MOMENT,
        FOLD,
        Column("measured_c", REAL, "Measured conductor temperature, °C"),
        Column("ieee738_c", REAL, "IEEE 738's estimate, °C"),
        Column("black_box_c", REAL, "The estimate of a forest on the inputs alone, °C"),
        Column("grey_box_c", REAL, "IEEE 738 less a forest's estimate of its error, °C"),
        Column("twin_c", REAL, "Fitted physics with a learned correction, °C"),
    ),
)

METRICS = Table(
    "thermal_metrics",
    "Out-of-fold errors. All of a station's models are scored on the same rows.",
    (
        STATION,
        MODEL,
        Column("fold", INT, "The fold; NULL for all folds pooled"),
        *SCORES,
        Column("bias_c", REAL, "Mean of estimate less measurement, °C"),
        PROTOCOL,
    ),
)

VERDICTS = Table(
    "thermal_verdicts",
    "Whether learning beats IEEE 738 at a station, always judged on blocked folds.",
    (
        STATION,
        Column("model", TEXT, "The learned model with the lowest error"),
        Column("outcome", TEXT, "better, worse, unclear, or untested when there is no comparison"),
        Column("rmse", REAL, "That model's root mean squared error, °C"),
        Column("ieee738_rmse", REAL, "IEEE 738's on the same rows, °C"),
        Column("reduction_pct", REAL, "How much lower the model's error is, %"),
        Column("low_pct", REAL, "Lower end of the reduction's 95 % interval, %"),
        Column("high_pct", REAL, "Upper end of the reduction's 95 % interval, %"),
        Column("days", INT, "Days behind the interval"),
        Column("verdict", TEXT, "The verdict in one sentence"),
    ),
)

TABLES: tuple[Table, ...] = (READINGS, BASELINE, FOLDS, PREDICTIONS, METRICS, VERDICTS)
