"""An event's page offers lines that the operator's log takes, and then shows their effect."""

from icing.records import SITE
from icing.test_review import RAW
from reports.conftest import browser  # noqa: F401
from reports.tabs import go, open_tab, out_of_place
from spanwatch.icing.terminal import analyse
from spanwatch.register.load import load_settings
from spanwatch.reports import paths
from spanwatch.reports.events import write_terminal
from spanwatch.reports.files import write_data
from spanwatch.reports.pages import write_page

NAME = 'North "7", east'


def test_the_lines_that_a_page_offers_correct_its_events(browser, tmp_path):  # noqa: F811
    (tmp_path / "spanwatch.toml").write_text('timezone = "Asia/Shanghai"')
    (tmp_path / "register").mkdir()
    folder = tmp_path / "reports"
    # The log's own rows are written in another way than the page's.
    lines = ["site,from,to,action,note", "Other,25/01/2024 09:00,,bare,"]

    def run():
        (tmp_path / "register/log.csv").write_text("\n".join([*lines, ""]))
        settings = load_settings(tmp_path / "spanwatch.toml")
        assert settings.remarks == []
        log = settings.log("terminal", NAME) + settings.reviews(NAME)
        tables = analyse(NAME, RAW, settings.icing, SITE, log=log).tables
        events = tables["icing_events"].merge(tables["icing_features"], how="left")
        shown = tables | {"icing_events": events.merge(tables["icing_event_curves"], how="left")}
        write_terminal(folder, NAME, shown, settings)
        write_data(folder, "data/types.js", {"types": {}, "names": {}})
        write_page(folder, paths.EVENT_PAGE, "event.html", settings, plots=True)
        return tables["icing_events"]

    def paste(tab, event_id, action, at=None):
        go(tab, folder, f"{paths.EVENT_PAGE}#{paths.slug(NAME)}/{event_id}")
        tab.select_option("[name=action]", action)
        if at:
            tab.fill("[name=at]", at)
        lines.append(tab.input_value("[name=line]") + "<b>By eye</b>")

    events = run()
    with open_tab(browser, 390, folder) as tab:
        paste(tab, events.event_id[0], "split", at="2024-01-08T08:00")
        paste(tab, events.event_id[1], "join")
        paste(tab, events.event_id[1], "type VI")
        events = run()
        assert events.review.tolist() == ["split", "split", "join, type"]
        assert f"{events.end_time[0]:%d %H:%M %Z}" == "08 00:00 UTC"
        paste(tab, events.event_id[0], "reject")
        assert out_of_place(tab) == []
        summary = tab.inner_text("[data-part=summary]")
        assert "A reviewer's decision: split from a longer event. (<b>By eye</b>)" in summary
        paste(tab, events.event_id[2], "exclude")
    assert run().status.tolist() == ["rejected", "accepted"]
