"""Hand the results of formats 1 and 2 to today's assets, as results that are stale.

Their rows stand until they are made again. With a fingerprint, they are replaced or removed like
any others, and a station is rated with its old twin until it has been trained again.
"""

_SAME = (
    *("register", "icing_readings", "icing_clusters", "icing_backtest", "icing_forecasts"),
    *("icing_warnings", "icing_seasons", "icing_event_plots", "season_report", "icing_report"),
    *("thermal_readings", "thermal_models", "thermal_studies", "thermal_conditions"),
    *("thermal_warnings", "thermal_capacity", "station_report", "circuit_report", "report_index"),
)
# The assets whose results have the same keys as an earlier step's.
_HEIRS = {
    "icing_clusters": ["icing_centroid_curves", "icing_weather_effects", "icing_design_loads"],
    "thermal_readings": ["thermal_latest_ratings", "thermal_ratings"],
    "thermal_models": ["thermal_priors", "thermal_folds", "thermal_predictions", "thermal_metrics"],
}
_PAIRS = [(step, step) for step in _SAME] + [(old, new) for old in _HEIRS for new in _HEIRS[old]]

STATEMENTS = [
    f"""CREATE TEMP TABLE inherited AS
        SELECT new AS step, key,
            left(sha256('["' || (facts->>'trained_for') || '"]'), 20) AS settings,
            if(new = step, from_json(facts->'files', '["VARCHAR"]'), NULL) AS files
        FROM fingerprints JOIN (VALUES {", ".join(map(str, _PAIRS))}) heirs(step, new) USING (step)
        UNION ALL BY NAME SELECT 'thermal_forecast_ratings' AS step, station AS key FROM (
            SELECT station FROM thermal_forecast_ratings UNION SELECT station FROM thermal_network)
        UNION ALL BY NAME
        SELECT DISTINCT 'thermal_rating_tables' AS step, station AS key FROM thermal_rating_tables
        UNION ALL BY NAME
        SELECT DISTINCT 'thermal_circuit_ratings' AS step, circuit AS key FROM thermal_circuit_ratings""",
    """CREATE OR REPLACE TABLE fingerprints AS
       SELECT step, key, '' AS inputs, coalesce(settings, '') AS settings, '' AS code, '' AS hourly,
              coalesce(files, []) AS files, 0::DOUBLE AS made FROM inherited""",
    "DELETE FROM run_failures",
    "DELETE FROM run_notes WHERE (step, key) NOT IN (SELECT (step, key) FROM inherited)",
    """DELETE FROM input_problems
       WHERE step != 'exports' AND (step, key) NOT IN (SELECT (step, key) FROM inherited)""",
    "DROP TABLE inherited",
]
