"""Every table of the warehouse."""

from spanwatch.tables import (
    design_loads,
    files,
    forecast,
    icing,
    pipeline,
    ratings,
    register,
    studies,
    thermal,
    trolie,
    warnings,
    weather,
)

GROUPS = {
    "Icing": icing.TABLES,
    "Design loads": design_loads.TABLES,
    "Icing forecasts": forecast.TABLES,
    "Conductor temperature": thermal.TABLES,
    "Twin and ratings": ratings.TABLES,
    "TROLIE": trolie.TABLES,
    "Studies": studies.TABLES,
    "Warnings": warnings.TABLES,
    "Register": register.TABLES,
    "Files and runs": (*files.TABLES, *weather.TABLES, *pipeline.TABLES),
}
TABLES = {table.name: table for group in GROUPS.values() for table in group}
