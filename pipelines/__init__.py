"""The steps as Dagster assets, with their partitions, jobs, schedules and sensor."""
