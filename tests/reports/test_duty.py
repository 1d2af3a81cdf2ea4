"""What someone on duty sees, at a desk and on a phone, of a simulated project made live."""

import math
import re
import shutil
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
from playwright.sync_api import expect

from reports import sample
from reports.pages import visit, write_station
from spanwatch.register.load import load_settings
from spanwatch.reports import paths
from spanwatch.reports.index import write_index
from spanwatch.tables.catalogue import TABLES

DANGER, SOON, SILENT, BARE = sample.CHINESE, "007", "../../up", sample.MARKUP
OFF_THE_LIST = "=1+1"
ADDRESSES = {
    sample.LINE: paths.about(paths.STATION_PAGE, sample.LINE),
    sample.STATION: paths.station_page(sample.STATION),
}
HOT = "Over its limit of 80 °C: the conductor measured 98 °C. Lower the current."


def bring_to_the_present(query):
    """Move each chain's times so that its newest reading is two minutes old."""
    query(
        """DELETE FROM thermal_circuit_ratings
        WHERE NOT forecast AND time > (SELECT max(time) FROM thermal_ratings)"""
    )
    for chain in ("icing", "thermal"):
        ago = query(f"SELECT epoch(now()) - epoch(max(time)) FROM {chain}_readings").iloc[0, 0]
        for table in (table for name, table in TABLES.items() if name.startswith(chain)):
            if times := [column.name for column in table.columns if "TIMESTAMP" in column.type]:
                moved = (f"{name} = {name} + to_seconds({int(ago) - 120})" for name in times)
                query(f"UPDATE {table.name} SET {', '.join(moved)}")


def stage(query):
    """One terminal or station in each kind of trouble."""
    for table in ("icing_watch_list", "icing_incidents", "icing_lines", "thermal_incidents"):
        query(f"DELETE FROM {table}")
    for rank, (terminal, level, now_mm, read, due) in enumerate(
        [
            (SILENT, "silent", 8, "-9 HOURS", None),
            (DANGER, "danger", 16, "-2 MINUTES", "-3 HOURS"),
            (SOON, "warning", 0, "-2 MINUTES", "330 MINUTES"),
            (BARE, "ice", 3, "-2 MINUTES", None),
        ]
    ):
        query(
            """INSERT INTO icing_watch_list
                (rank, terminal, level, now_mm, issued_time, design_time, reason)
            VALUES (?, ?, ?, ?, now() + ?::INTERVAL, now() + ?::INTERVAL, ?)""",
            [rank, terminal, level, now_mm, read, due, f"The reason for {level}."],
        )
    query(
        """UPDATE icing_outlook o SET now_mm = w.now_mm, issued_time = w.issued_time,
            design_time = w.design_time
        FROM icing_watch_list w WHERE o.terminal = w.terminal"""
    )
    query(
        """INSERT INTO icing_lines
            (line, terminal, level, rank, issued_time, melt_current_a, instruction)
        SELECT terminal, terminal, level, rank, issued_time, 977, 'To melt the ice, apply 977 A.'
        FROM icing_watch_list WHERE level = 'danger'"""
    )
    query("DELETE FROM thermal_conditions")
    query(
        "INSERT INTO thermal_conditions VALUES (?, 'over_limit', 'danger', now(), ?)",
        [sample.STATION, HOT],
    )
    query("UPDATE thermal_forecast_ratings SET fallback_a = 850")
    query("""UPDATE thermal_ratings SET rating_a = 900.9, fallback_a = 400,
            valid_until = time + INTERVAL 15 MINUTE""")
    query(
        """UPDATE thermal_circuit_ratings SET rating_a = 812.7, fallback_a = 345.6,
            valid_until = time + INTERVAL 15 MINUTE WHERE NOT forecast"""
    )
    query(
        """UPDATE thermal_readings SET conductor_temp_c = 98, conductor_temp_flag = NULL,
            current_a = 1234, current_flag = NULL
        WHERE time > (SELECT max(time) FROM thermal_readings) - INTERVAL 10 MINUTE"""
    )


@pytest.fixture(scope="module")
def live(project, tmp_path_factory):
    root = tmp_path_factory.mktemp("live")
    settings = load_settings(project / "spanwatch.toml")
    with duckdb.connect(shutil.copy(project / ".spanwatch" / "warehouse.duckdb", root)) as opened:
        opened.execute(f"SET TimeZone = '{sample.ZONE}'")

        def query(sql, params=None):
            return opened.execute(sql, params).df()

        bring_to_the_present(query)
        stage(query)
        folder = root / "reports"
        write_station(folder, sample.STATION, query, settings)
        write_index(folder, query, settings)
        yield SimpleNamespace(
            folder=folder, query=query, settings=settings, written=pd.Timestamp.now("UTC")
        )


def open_at(page, live, address, later="0s"):
    """Open a page by a reader's clock, which need not be that of a slow test."""
    page.clock.install(time=(live.written + pd.Timedelta(later)).to_pydatetime())
    visit(page, f"{live.folder.as_uri()}/{address}")


def clock(time):
    return f"{time.tz_convert(sample.ZONE):%Y-%m-%d %H:%M}"


def shown(locator):
    return " ".join(locator.inner_text().split())


def table(page, source):
    return page.locator(f".grid[data-source={source}]").first


def row_of(grid, name):
    return grid.locator("tbody tr", has_text=name).first


def test_the_console_opens_with_where_by_when_and_one_current(page, live):
    open_at(page, live, "index.html")
    rows = page.locator(".alarm")
    assert rows.locator(".site a").all_inner_texts() == [sample.STATION, DANGER, SILENT, SOON, BARE]
    assert page.locator(".amperes:visible").all_inner_texts() == ["812 A", "977 A"]
    expect(page.locator(".amperes:visible").first).to_be_in_viewport()
    expect(page.locator(".old")).to_be_hidden()
    station, danger, silent, soon, _ = rows.all()
    assert shown(station.locator(".words")) == HOT
    assert shown(page.locator(".line h3").first) == sample.CIRCUIT
    assert shown(danger.locator(".left")) == "Reached"
    assert shown(silent.locator(".age")) == "Stale 9 hr"
    assert shown(soon.locator(".left")) == "5 hr"
    expect(soon.locator(".why")).to_be_hidden()
    soon.locator(".figure").click()
    assert shown(soon.locator(".why")) == "The reason for warning."


def test_an_open_page_grows_old_loudly_and_its_ratings_expire(page, live):
    open_at(page, live, "index.html")
    station, danger = page.locator(".instruction").all()[:2]
    circuit = table(page, "thermal_circuit_ratings").locator("tbody tr")
    expect(circuit).to_contain_text("812valid")
    page.clock.fast_forward("20:00")
    expect(circuit).to_contain_text("345expired")
    assert station.locator(".amperes:visible").all_inner_texts() == ["345 A"]
    assert "expired" in shown(station)
    expect(page.locator(".old")).to_be_in_viewport()
    assert "station reading" in shown(page.locator(".old"))
    assert "icing reading" not in shown(page.locator(".old"))
    assert "Old readings" not in shown(danger)
    page.clock.fast_forward("03:00:00")
    assert re.search(r"icing reading is from .*? \(3 hours ago\)", shown(page.locator(".old")))
    assert "Old readings" in shown(danger)


@pytest.mark.parametrize("address", ["index.html", ADDRESSES[sample.STATION]])
def test_an_open_page_says_when_it_has_stopped_being_updated(page, live, address):
    open_at(page, live, address, later="15min")
    notice = page.get_by_text("This page has stopped being updated")
    expect(notice.locator("visible=true")).to_have_count(0)
    page.clock.fast_forward("15:00")
    expect(notice.locator("visible=true")).to_be_in_viewport()


def test_an_archive_is_old_even_to_a_reader_whose_clock_is_behind(desktop, project):
    desktop.clock.install(time="2020-01-01")
    visit(desktop, (project / "reports" / "index.html").as_uri())
    expect(desktop.locator(".old")).to_be_in_viewport()
    expect(desktop.get_by_text("This device's clock is behind")).to_be_visible()
    expect(desktop.locator(".stopped")).to_have_count(0)
    expect(desktop.locator('[data-tag="valid"]')).to_have_count(0)


def test_the_map_places_and_links_every_site(page, live):
    open_at(page, live, "index.html")
    assert page.locator(".marks a").count() == len(sample.TERMINALS) + 2
    station, line = (
        page.locator(f'.marks a[href="{ADDRESSES[name]}"]').bounding_box()
        for name in (sample.STATION, sample.LINE)
    )
    assert line["y"] < station["y"]
    worst = page.locator('.marks .terminal[data-level="danger"]')
    worst.click(trial=True)  # nothing covers it
    assert worst.get_attribute("href") == paths.terminal_page(DANGER)
    page.get_by_label("Go to a line or site").fill(sample.LINE)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"Station {sample.LINE}")


def test_the_watch_list_has_its_times_and_leads_to_terminals(page, live):
    open_at(page, live, "forecast.html")
    listed = live.query("FROM icing_watch_list").set_index("terminal")
    watch = table(page, "icing_watch_list")
    for name, label, column in (
        (SOON, "At design thickness", "design_time"),
        (SILENT, "Silent since", "issued_time"),
    ):
        row = watch.locator("tbody tr", has=page.get_by_role("link", name=name, exact=True))
        expect(row.locator(f'[data-label="{label}"]')).to_have_text(clock(listed[column][name]))
        assert row.locator("a").get_attribute("href") == paths.terminal_page(name)
    visit(page, f"{live.folder.as_uri()}/terminal.html")
    everyone = table(page, "icing_outlook")
    everyone.get_by_label("Search the rows").fill(OFF_THE_LIST)
    assert everyone.locator("tbody a").get_attribute("href") == paths.terminal_page(OFF_THE_LIST)
    site = page.evaluate(
        "name => spanwatch.present('terminal', name, document.createElement('div'))", OFF_THE_LIST
    )
    stored = live.query("FROM icing_forecasts WHERE terminal = ? ORDER BY time", [OFF_THE_LIST])
    assert site["rows"] is None and len(stored) == 48
    assert [hour["time"] for hour in site["forecast"]] == list(map(clock, stored["time"]))


def test_a_station_says_when_it_passed_its_limit_and_its_rating(page, live):
    open_at(page, live, paths.station_page(sample.STATION))
    last = clock(live.query("SELECT max(time) FROM thermal_readings").iloc[0, 0])
    assert shown(page.locator(".alarm .why")) == HOT
    assert page.locator(".amperes:visible").all_inner_texts() == ["812 A"]
    limit, rating = shown(page.locator("#over-limit")), shown(page.locator("#over-rating"))
    assert f"most recently at {last}" in limit and "measured 98.0 °C" in limit
    assert f"most recently at {last}" in rating and "1,234 A against" in rating
    for title in ("Conductor temperature against its limit", "Measured and estimated temperature"):
        plot = page.locator(f"section:has(> h3:text-is('{title}')) .plot > div")
        assert plot.evaluate("plot => plot.layout.shapes.map(shape => shape.y0)") == [80]
        assert plot.evaluate("plot => plot.layout.yaxis.range[1]") >= 80
    links = page.get_by_role("link", name=sample.CIRCUIT)
    assert links.first.get_attribute("href") == paths.about(paths.CIRCUITS_PAGE, sample.CIRCUIT)
    page.clock.fast_forward("20:00")
    assert page.locator(".amperes:visible").all_inner_texts() == ["345 A"]
    expect(page.get_by_text("This span alone would")).to_be_hidden()


def test_assumed_weather_is_not_shown_as_forecast(page, live):
    open_at(page, live, paths.about(paths.STATION_PAGE, sample.LINE))
    expect(page.locator("h1")).to_have_text(f"Station {sample.LINE}")
    hours = live.query(
        "FROM thermal_forecast_ratings WHERE station = ? ORDER BY time", [sample.LINE]
    )
    missing = hours[hours["flag"].eq("air temperature missing")]
    assert 0 < len(missing) < len(hours)
    expect(page.locator("[data-part=assumed]")).to_contain_text(f"{len(missing)} hours have no")
    grid = table(page, "thermal_forecast_ratings")
    grid.get_by_label("Search the rows").fill(clock(missing["time"].iloc[0]))
    expect(grid.locator('[data-label="Weather"]')).to_have_text("no forecast")
    expect(grid.locator('[data-label^="Forecast air"]')).to_have_text("–")
    expect(grid.locator('[data-label^="Assumed air"]')).to_have_text(
        f"{missing['air_temp_c'].iloc[0]:.1f}"
    )


def test_a_circuit_links_its_stations_and_tabulates_its_forecast(page, live):
    open_at(page, live, "circuits.html")
    page.get_by_role("link", name=sample.CIRCUIT).first.click()
    expect(page.locator("h1")).to_have_text(sample.CIRCUIT)
    links = page.locator(".members a")
    expect(links).to_have_text(sorted([sample.STATION, sample.LINE]))
    assert [link.get_attribute("href") for link in links.all()] == list(ADDRESSES.values())
    issued = live.query("SELECT min(issued_time) FROM thermal_forecast_ratings").iloc[0, 0]
    expect(page.locator("[data-part=issued]")).to_contain_text(f"issued at {clock(issued)}")
    hour = live.query("FROM thermal_circuit_ratings WHERE forecast ORDER BY time").iloc[2]
    row = row_of(page.locator("[data-part=forecast-table]"), clock(hour["time"]))
    expect(row.locator('[data-label="Rating, A"]')).to_have_text(
        f"{math.floor(hour['rating_a']):,}"
    )
    assert row.locator("a").get_attribute("href") == ADDRESSES[hour["limited_by"]]
    page.clock.fast_forward("05:00:00")
    expect(row).to_contain_text("expired")


def test_open_pages_follow_an_update_without_the_heavy_page_being_redone(desktop, live, tmp_path):
    folder = shutil.copytree(live.folder, tmp_path / "reports")
    desktop.clock.install(time=live.written.to_pydatetime())
    for address in (paths.station_page(sample.STATION), "index.html"):
        write_index(folder, live.query, live.settings)
        visit(desktop, f"{folder.as_uri()}/{address}")
        live.query("BEGIN")
        live.query("UPDATE thermal_conditions SET reason = 'Hotter still.'")
        write_index(folder, live.query, live.settings)
        live.query("ROLLBACK")
        desktop.clock.fast_forward("00:21")
        expect(desktop.locator(".alarm .why").first).to_have_text("Hotter still.")
