"""How copies and readings lie on disk. Nothing here knows of Dagster or the warehouse."""
