"""The icing pages of a warehouse, written without running the pipeline."""

from spanwatch.reports.events import QUERIES, by_terminal, write_terminal
from spanwatch.reports.icing import write_archive, write_season
from spanwatch.reports.index import write_index

EARLIER = "2022-23"


def add_a_season(query):
    """Repeat the record a year earlier, with half the ice and only the events before February."""
    back = "- INTERVAL 365 DAY"
    query(
        f"""INSERT INTO icing_readings SELECT * REPLACE (time {back} AS time,
            raw_mm / 2 AS raw_mm, thickness_mm / 2 AS thickness_mm)
        FROM icing_readings WHERE time < '2024-02-01'"""
    )
    query("CREATE TEMP TABLE early AS FROM icing_events WHERE end_time < '2024-02-01'")
    renamed = "reverse(event_id) AS event_id"
    query(
        f"""INSERT INTO icing_events SELECT * REPLACE ({renamed}, '{EARLIER}' AS season,
            start_time {back} AS start_time, end_time {back} AS end_time,
            peak_time {back} AS peak_time, peak_mm / 2 AS peak_mm) FROM early"""
    )
    for table in ("icing_features", "icing_event_curves", "icing_clusters"):
        query(
            f"""INSERT INTO {table} SELECT * REPLACE ({renamed}) FROM {table}
            WHERE event_id IN (SELECT event_id FROM early)"""
        )


def add_design_loads(query, terminal):
    """Give a terminal nine seasons' peaks, and 20 mm plus a tenth of the years as return levels."""
    query("DELETE FROM icing_season_peaks WHERE terminal = ?", [terminal])
    query(
        """INSERT INTO icing_season_peaks BY NAME SELECT ? AS terminal,
            printf('20%d-%d', y, y + 1) AS season, 5 + y * 7 % 13 AS peak_mm, y = 17 AS at_least
        FROM range(15, 24) years(y)""",
        [terminal],
    )
    query(
        """UPDATE icing_design_loads SET thickness_mm = 20 + return_years / 10, low_mm = 15,
            high_mm = 40, seasons = 9, note = NULL WHERE terminal = ?""",
        [terminal],
    )


def write_pages(folder, query, settings):
    names = query("SELECT terminal FROM icing_terminals")["terminal"].tolist()
    tables = {table: query(sql, [names]) for table, sql in QUERIES.items()}
    for name, own in by_terminal(names, tables):
        write_terminal(folder, name, own, settings)
    for season in query("SELECT DISTINCT season FROM icing_events")["season"]:
        write_season(folder, season, query, settings)
    write_archive(folder, query, settings)
    write_index(folder, query, settings)
