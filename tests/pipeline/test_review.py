"""Reviews and a varied method, through the pipeline and through the library."""

import spanwatch
from pipeline.projects import compute, export, put, rows
from spanwatch.reports.icing_paper import paper_figures
from spanwatch.resources.project import Project

LOG = """site,from,to,action,note
A,2024-01-04 12:00,,type VI,Seen on the plot
B,2024-01-04,,reject,
C,2024-01-04 12:00,,split,
C,2024-01-12 12:00,,reject,
C,2023-06-01,,join,
"""
METHOD = """[icing]
model = "agglomerative"
clusters = 2
fit_until = 2024-07-01
layers.2-A.weights = { s = 1 }
"""
TYPES = """SELECT event_id, status, type FROM icing_events LEFT JOIN icing_clusters USING (event_id)
    ORDER BY terminal, start_time"""
WATCHED = "SELECT * EXCLUDE (warning_id) FROM icing_watch_list"


def test_reviews_reach_the_tables_and_the_library_and_leave_the_warnings(project):
    put(project, "icing/c.csv", export("C", [(2, 4, 9), (9, 5, 30)]))
    compute(project)
    watched = rows(project, WATCHED)
    assert "danger" in str(watched) or "warning" in str(watched)
    (project / "register").mkdir()
    (project / "register/log.csv").write_text(LOG)
    (project / "spanwatch.toml").write_text(METHOD)
    compute(project, draw=True)
    assert rows(project, WATCHED) == watched

    stored = rows(project, TYPES)
    statuses = ["accepted", "rejected", "accepted", "accepted", "in_progress"]
    assert [status for _, status, _ in stored] == statuses
    assert [kind for *_, kind in stored[:2]] == ["VI", None]
    assert rows(project, "FROM icing_type_changes WHERE new_type = 'VI'") == []
    assert "matches no event" in (project / "reports/problems.html").read_text("utf-8")
    assert "s decision" in (project / "reports/icing.html").read_text("utf-8")

    events = spanwatch.find_events(spanwatch.read(project), project)
    layers = {"2-A": {"weights": {"s": 1}}}
    types = spanwatch.IcingTypes("agglomerative", clusters=2, layers=layers).fit_predict(events)
    assert list(zip(events.event_id, events.status, types, strict=True)) == stored
    opened = Project(project)
    with opened.warehouse.read() as session:
        figures = paper_figures(session.query, opened.settings)
    assert len(figures) == 6 and len(figures["icing-dendrogram"].data) == 2
