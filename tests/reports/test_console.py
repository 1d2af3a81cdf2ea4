"""The console in a simulated storm, in a real browser."""

import re
from itertools import combinations

import pandas as pd
import pytest
from playwright.sync_api import expect

from reports.pages import visit
from reports.storm import simulate
from reports.tabs import download, read_csv
from spanwatch.reports import alarms, paths
from spanwatch.reports.files import write_data
from spanwatch.reports.index import write_index
from spanwatch.reports.present import Present
from spanwatch.settings.project import Settings

BOXES = "all => all.map(one => one.getBoundingClientRect().toJSON())"
RECORDS = "data/types.js", "data/design-loads.js"
BANNER = "INSERT INTO run_failures (step, key, error) VALUES ('icing_deliveries', '', 'Refused.')"


@pytest.fixture
def console(desktop, empty_query, tmp_path):
    """Write the pages from the tables as they are, and open one at 1440 by 900."""
    desktop.set_viewport_size({"width": 1440, "height": 900})
    desktop.clock.install(time=pd.Timestamp.now("UTC").to_pydatetime())

    def show(settings, address="index.html"):
        write_index(tmp_path, empty_query, settings)
        # No record is written here, and a request for a missing file would count as a fault.
        for name in (*map(paths.terminal_data, list(settings.terminals)[:2]), *RECORDS):
            write_data(tmp_path, name, None)
        visit(desktop, f"{tmp_path.as_uri()}/{address}")
        return desktop

    return show


def shown(locator):
    return " ".join(locator.inner_text().split())


def on_the_first_screen(locator):
    boxes = locator.evaluate_all(BOXES)
    return [box["height"] > 0 and box["top"] >= 0 and box["bottom"] <= 900 for box in boxes]


def test_twelve_alarms_on_three_lines_fit_the_screen(console, empty_query):
    settings = simulate(empty_query, lines=20, terminals=12, iced_lines=3, alarms=12)
    empty_query(BANNER)
    empty_query(  # Lines that are only watched take no room from warnings.
        """INSERT INTO icing_lines (line, level, basis, reason, rank, design_thickness_mm)
        SELECT line, 'watch', 'modelled', 'It may ice.', n + 1, 20 FROM line WHERE n >= 3"""
    )
    page = console(settings)
    rows = page.locator('.alarm:visible:not([data-level="watch"])')
    assert on_the_first_screen(rows) == [True] * 12
    links = rows.locator(".site a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert sorted(links) == sorted(map(paths.terminal_page, settings.terminals))
    first = page.locator(".line").first
    assert first.locator(".alarm > summary").all_inner_texts()[0].split() == (
        ["danger", "T0001", "28.0", "/", "20", "mm", "Reached", "2", "min"]
    )
    silent = shown(first.locator('.alarm[data-level="silent"] > summary'))
    assert "Ice unknown" in silent and "mm" not in silent and "Stale 9 hr" in silent
    assert first.locator(".alarm path").nth(1).get_attribute("d").count(" ") == 2 * 25 - 1


def test_the_ten_worst_of_forty_lines_fit_the_screen(console, empty_query):
    settings = simulate(empty_query, lines=40, terminals=200, iced_lines=40, alarms=200)
    empty_query(BANNER)
    page = console(settings)
    worst = empty_query("SELECT line FROM icing_lines ORDER BY rank LIMIT 10")["line"].tolist()
    assert page.locator(".line h3").all_inner_texts()[:10] == worst
    assert on_the_first_screen(page.locator(".line"))[:10] == [True] * 10
    page.clock.fast_forward("03:00:00")  # This adds banners, and cautions to each instruction.
    expect(page.locator(".instruction").first).to_contain_text("Check first", use_inner_text=True)
    assert on_the_first_screen(page.locator(".line"))[:10] == [True] * 10
    assert page.locator(".alarm").count() == 200
    first = page.locator(".line").first
    expect(first.locator(".alarm:visible")).to_have_count(1)
    first.get_by_text("4 more").click()
    page.wait_for_function("history.state?.unfolded?.length")
    page.reload()
    expect(first.locator(".alarm:visible")).to_have_count(5)

    names = page.locator("#map text, #map .zoom").evaluate_all(BOXES)
    assert page.locator(".names text").count() >= 5
    for a, b in combinations(names, 2):
        apart_x = a["left"] >= b["right"] or b["left"] >= a["right"]
        assert apart_x or a["top"] >= b["bottom"] or b["top"] >= a["bottom"]


def test_the_phases_of_a_tower_are_one_row_under_the_worst(console, empty_query):
    settings = simulate(empty_query, lines=1, terminals=3, iced_lines=1, alarms=3)
    for table in ("icing_outlook", "icing_watch_list"):
        empty_query(f"UPDATE {table} SET terminal = 'T0001/' || chr(68 - terminal[-1]::INT)")
    page = console(settings)
    row = page.locator(".alarm")
    assert shown(row.locator("summary")).startswith("danger T0001 A B C 28.0 / 20 mm")
    assert [link.get_attribute("href") for link in row.locator(".phase").all()] == [
        paths.terminal_page(f"T0001/{phase}") for phase in "ABC"
    ]


def test_no_line_is_dropped_for_another_lines_lesser_rows(empty_query, monkeypatch):
    settings = simulate(empty_query, lines=4, terminals=40, iced_lines=4, alarms=40)
    empty_query("UPDATE icing_watch_list SET level = 'warning'")
    monkeypatch.setattr(alarms, "MOST_SITES", 6)
    lines = alarms.read_lines(empty_query, Present(empty_query, settings, {}))
    kept, dropped = alarms.most_urgent(lines)
    assert ([len(line.rows) for line in kept], dropped) == ([2, 2, 1, 1], 34)


def test_modelled_ice_has_a_row_with_its_course(empty_query):
    empty_query(
        """INSERT INTO icing_lines
            (line, level, basis, rank, now_mm, design_thickness_mm, past_mm, ahead_mm)
        VALUES ('Pass', 'warning', 'modelled', 1, 5, 10, [1, NULL, 3, 4], [6, 7, 8, 9, 10, 11])"""
    )
    (line,) = alarms.read_lines(empty_query, Present(empty_query, Settings(), {}))
    assert line.name == "Pass"
    drawn = {"past": "M-4 37M-2 30 -1 27 0 23", "ahead": "M0 23 3 14 6 4", "design": 7}
    assert line.rows[0][0].plot == drawn


def test_unknown_ice_is_never_shown_as_none(console, empty_query):
    settings = simulate(empty_query, lines=1, terminals=3, iced_lines=1, alarms=0)
    empty_query("UPDATE icing_outlook SET state = 'silent' WHERE terminal = 'T0001'")
    empty_query("UPDATE icing_outlook SET state = 'fault' WHERE terminal = 'T0002'")
    page = console(settings)
    expect(page.get_by_text("Ice unknown at 2 terminals")).to_be_visible()
    expect(page.locator(".callout.good")).to_have_count(0)
    expect(page.locator('.marks .terminal[data-level="unknown"]')).to_have_count(2)
    page.get_by_text("Ice unknown at 2 terminals").click()
    expect(page.locator('td[data-label="Ice then, mm"]')).to_have_text(["–", "–", "0.0"])
    page.get_by_role("link", name="T0001").click()
    expect(page.locator("#present")).to_contain_text("Its ice is unknown")
    assert "mm" not in shown(page.locator("#present"))


def currents(page):
    """The melting currents and the ratings that a page gives for the present."""
    text = shown(page.locator("main"))
    ratings = re.findall(r"(?:at or below|the fallback,) ([\d,]+) A", text)
    ratings += page.locator(".rating .tile:first-child b").all_inner_texts()
    table = page.locator("[data-source=thermal_circuit_ratings]:visible:has([data-label=Line])")
    ratings += table.locator('td[data-label="Rating, A"]').all_inner_texts()
    melting = re.findall(r"apply ([\d,]+) A", text)
    assert not (melting and "at or below" in text) or amounts(melting) <= amounts(ratings)
    return amounts(melting), amounts(ratings)


def amounts(texts):
    return sorted({int(re.sub(r"\D", "", text)) for text in texts})


def test_every_page_gives_a_line_one_current_and_one_rating(console, empty_query):
    settings = simulate(empty_query, lines=1, terminals=4, iced_lines=1, alarms=4, logged=1)
    empty_query(
        """UPDATE thermal_circuit_ratings SET rating_a = 1000.9, fallback_a = 345.6;
        INSERT INTO icing_deicing (terminal, melt_current_a, max_current_a, anti_icing_a)
        VALUES ('T0001', 1200, 1200, 1450), ('T0002', 700, 700, 650);
        INSERT INTO thermal_conditions VALUES ('Span 0001', 'wind', 'fault', now(), 'No wind.')"""
    )
    page = console(settings)
    folder = page.url.rpartition("/")[0]
    sites = "terminal.html#T0002", "station.html#Span%200001", "circuits.html#Line%200001"
    for later, rating in ("00:01", 1000), ("20:00", 345):
        page.clock.fast_forward(later)
        for address in ("index.html", *sites):
            visit(page, f"{folder}/{address}")
            melting, ratings = currents(page)
            # A terminal's page gives a rating only in the instruction, and never a lower one.
            is_left_out = rating < 981 and address.startswith("terminal")
            assert (melting, ratings) == ([981], [] if is_left_out else [rating]), address
            assert ("Check first" in shown(page.locator(".instruction"))) == (rating < 981)
    visit(page, f"{folder}/circuits.html")
    assert currents(page) == ([], [345])

    empty_query("UPDATE thermal_conditions SET level = 'danger'")
    console(settings)
    assert currents(page) == ([], [345])
    expect(page.get_by_text("Do not melt").locator("visible=true")).to_have_count(1)

    empty_query("DELETE FROM thermal_conditions")
    empty_query("INSERT INTO run_failures (step, key, error) VALUES ('icing_lines', '', 'Full.')")
    console(settings)
    assert currents(page) == ([], [345])
    assert "No melting current can be given" in shown(page.locator(".instruction"))


def test_ratings_show_their_load_and_days_ahead_and_lapse_while_open(console, empty_query):
    page = console(simulate(empty_query, lines=2, terminals=2, iced_lines=2, alarms=1, logged=1))
    row = page.locator("[data-source=thermal_circuit_ratings] tbody tr").first
    cells = [cell for cell in row.locator("td").all_inner_texts() if "20" not in cell[:2]]
    assert cells[:8] == ["Line 0001", "1,100", "valid", "twin", "span", "Span 0001", "1,040", "95"]
    ahead = empty_query(
        """SELECT min(rating_a) AS least FROM thermal_circuit_ratings
        WHERE forecast AND time > now() AND circuit = 'Line 0001'
        GROUP BY floor((epoch(time) / 3600 - ceil(epoch(now()) / 3600)) / 3)"""
    )["least"]
    assert row.locator(".strip i").count() == 24
    assert row.locator(".strip .short").count() == (ahead < 1040).sum() > 0
    assert cells[-1] == f"{int(ahead.min()):,}"
    page.get_by_role("button", name="Loading").click()
    route = page.locator('.routes [href$="0001"]')
    expect(route).to_have_attribute("data-level", "warning")
    page.clock.fast_forward("20:00")
    expect(row).to_contain_text("400expired")
    expect(row.locator('[data-label="Load, %"]')).to_have_text("–")
    expect(route).to_have_attribute("data-level", "unknown")


@pytest.mark.parametrize("east", [10.0, 179.9])
def test_the_map_is_true_to_scale_and_keeps_its_view(console, empty_query, east):
    settings = simulate(empty_query, lines=1, terminals=3, iced_lines=1, alarms=3)
    empty_query("DELETE FROM register_routes")
    # At 60°, a degree of longitude is half a degree of latitude long.
    places = (59.95, east), (60.05, east), (59.95, (east + 0.2 + 180) % 360 - 180)
    terminals = {
        name: site.model_copy(update={"latitude": place[0], "longitude": place[1]})
        for (name, site), place in zip(settings.terminals.items(), places, strict=True)
    }
    page = console(settings.model_copy(update={"terminals": terminals, "stations": {}}))

    def marks():
        paths = [page.locator(f'.marks [href$="{name}"] path') for name in terminals]
        moves = [path.get_attribute("transform") for path in paths if path.count()]
        return [tuple(map(float, re.findall(r"[\d.]+", move))) for move in moves]

    corner, north, right = whole = marks()
    assert right[0] - corner[0] == pytest.approx(corner[1] - north[1], rel=1e-3)
    assert corner[0] == north[0] and corner[1] > north[1]
    page.get_by_label("Zoom in").click()
    page.locator("#map .view").focus()
    for key in ("ArrowLeft", "ArrowDown") * 4:
        page.keyboard.press(key)
    closer = marks()
    assert closer and closer != whole
    page.reload()
    assert marks() == closer


def test_a_download_names_its_terminal(console, empty_query):
    settings = simulate(empty_query, lines=1, terminals=1, iced_lines=1, alarms=1)
    page = console(settings, "terminal.html#T0001")
    page.get_by_text("Hour by hour").click()
    rows = read_csv(download(page, page.locator("[data-source=icing_forecasts]")))
    assert [row["Terminal"] for row in rows] == ["T0001"] * 48
