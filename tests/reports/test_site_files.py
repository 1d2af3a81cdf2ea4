import json

from reports.storm import simulate
from spanwatch.reports import paths, site_files
from spanwatch.reports.index import write_index


def hours_ahead(folder):
    """The rows of each file's table of forecast ratings."""
    found = {}
    for file in (folder / paths.PRESENT_FOLDER).glob("[sc]*.js"):
        _, data = json.loads(f"[{file.read_text('utf-8').removeprefix('spanwatch.loaded(')[:-3]}]")
        found[file.name] = sorted(zip(*data["tables"]["forecast"].values(), strict=True), key=str)
    return found


def test_a_network_that_is_read_in_parts_has_the_same_files(empty_query, tmp_path, monkeypatch):
    settings = simulate(empty_query, lines=40, terminals=2, iced_lines=1, alarms=0)
    empty_query("BEGIN")  # so that both are written at one now()
    write_index(tmp_path / "whole", empty_query, settings)
    monkeypatch.setattr(site_files, "HOURS_AT_ONCE", 2000)
    write_index(tmp_path / "parts", empty_query, settings)
    whole = hours_ahead(tmp_path / "whole")
    assert hours_ahead(tmp_path / "parts") == whole
    sites = {(name[0], row[0]) for name, rows in whole.items() for row in rows}
    assert len(sites) == 80
