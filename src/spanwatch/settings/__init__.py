"""The settings of a project, one module for each part of `spanwatch.toml`."""
