"""What the manual points to exists."""

import re

import pytest

from manual.pages import PAGES, ROOT, prose, text
from spanwatch.checks import CHECKS
from spanwatch.tables.catalogue import TABLES


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r'(?:\]\(|<img src=")(?!https?:)([^)#"]*)#?([^)"]*)', prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page_and_no_picture_is_unused():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()
    shown = {target for page in PAGES for target, _ in links(page)}
    assert set((ROOT / "docs/images").iterdir()) - shown == set()


def test_the_scripts_and_tests_that_the_manual_names_exist():
    pattern = r"\b(?:benchmarks|tests|examples)/[\w/]+\.\w+"
    named = {path for page in PAGES for path in re.findall(pattern, text(page))}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_each_part_of_the_papers_has_its_module_table_and_plot():
    """The modules are links, which the test above follows."""
    rows = re.findall(r"^\| \d.*", text("docs/papers.md"), re.MULTILINE)
    templates = (ROOT / "src/spanwatch/reports/templates").iterdir()
    titles = "".join(map(text, templates))
    assert len(rows) > 20
    for row in rows:
        _, modules, tables, plots = row.strip("|").split("|")
        assert "](../src/spanwatch/" in modules, row
        assert {name.strip(" `") for name in tables.split(",")} <= set(TABLES), row
        assert [title for title in re.findall(r'"(.*?)"', plots) if title not in titles] == []


def test_the_settings_columns_and_jobs_that_the_manual_names_are_in_the_code():
    folders = "src", "assets", "pipelines", "resources"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    words = set(re.findall(r"\w+", "".join(map(text, [*files, *ROOT.glob("src/**/*.toml")]))))
    words |= {name for table in TABLES.values() for name in (table.name, *table.names)}
    words |= {check.name for check in CHECKS}
    unknown = {
        (page.name, name)
        for page in PAGES[2:]
        for name in re.findall(r"`([a-z]+(?:_[a-z0-9]+)+)`", prose(page))
        if name not in words
    }
    assert unknown == set()
