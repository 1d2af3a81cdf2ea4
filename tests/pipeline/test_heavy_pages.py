"""The icing pages are redone no more often than is useful."""

import pandas as pd

from pipeline.projects import compute, export, make, put
from spanwatch.reports import paths
from spanwatch.resources import steps

PAST, PRESENT = paths.season_page("2022-23"), paths.season_page("2023-24")
RECORD = paths.terminal_data("A")
HEAVY = {PAST, PRESENT, RECORD, paths.ARCHIVE_PAGE}


def test_new_readings_wait_for_the_hour_and_leave_a_past_season_alone(tmp_path, monkeypatch):
    def rewritten(name, rows):
        def stamps():
            return {page: (tmp_path / "reports" / page).stat().st_mtime_ns for page in HEAVY}

        before = stamps()
        put(tmp_path, f"icing/{name}.csv", rows)
        compute(tmp_path, ["icing"], draw=True)
        return {page for page, stamp in stamps().items() if stamp != before[page]}

    past, present = export("A", start="2023-01-01"), export("A", [(2, 3, 12), (13, 3, 9)], days=18)
    noon = 11 * 48 + 24
    put(make(tmp_path, terminals=()), "icing/a.csv", pd.concat([past, present[:noon]]))
    compute(tmp_path, ["icing"], draw=True)

    assert rewritten("b", present[noon : noon + 1]) == set()
    with monkeypatch.context() as patch:
        patch.setattr(steps, "HOURLY_S", 0)
        assert rewritten("c", present[noon + 1 : noon + 2]) == HEAVY - {PAST}
    assert rewritten("storm", present[noon + 2 :]) == HEAVY - {PAST}
    assert PAST in rewritten("corrected", past[100:200].assign(air_temp_c=-9))
