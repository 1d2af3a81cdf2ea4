"""A wrong setting fails its own site, by name, and no other."""

import pytest

from pipeline.projects import (
    add_station,
    cli,
    compute,
    export,
    follow_sensor,
    make,
    put,
    refresh,
    rows,
    station_settings,
)
from spanwatch.errors import SettingsError
from spanwatch.register.load import load_settings
from spanwatch.resources.instance import open_instance
from spanwatch.resources.project import Project


def settings_of(tmp_path, text):
    return load_settings(make(tmp_path, [], text) / "spanwatch.toml")


@pytest.mark.parametrize("line", ['conductor = "Drak"', "bundel = 2", "bundle = 0"])
def test_a_site_and_its_phases_are_marked_wrong(tmp_path, line):
    settings = settings_of(tmp_path, f'[terminals.A]\n{line}\n[terminals."A/3"]\nbundle = 2')
    assert f"terminals.A.{line.split()[0]}" in settings.wrong("terminal", "A/1")
    assert [settings.wrong("terminal", name) for name in ("A/3", "B")] == [None, None]
    assert settings.wrong("station", "A") is None


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[stations.a]\nconductor = "Drak"', "Drake"),
        ("[stations.a]\nemissivity = nan", "stations.a.emissivity"),
        ("[stations.a.conductor]\nresistance_25c_ohm_m = 0.0728", "Ω/km"),
    ],
)
def test_the_cause_says_what_would_be_right(tmp_path, text, told):
    assert told in settings_of(tmp_path, text).wrong("station", "a")


def test_a_station_stays_in_its_circuit_even_if_that_key_is_misspelt(tmp_path):
    assert settings_of(tmp_path, '[stations.S]\ncircut = "C"').station("S").circuit == "C"


@pytest.mark.parametrize(
    "text",
    [
        '[alerts]\nwebhook_url = "example.com/hush"',
        '[alerts]\nwebhook_url = ["https://example.com/hush"]',
        '[alerts]\nchannels = "slack://hush"',
        'alerts = "https://example.com/hush"',
    ],
)
def test_an_error_in_the_alerts_does_not_repeat_the_address(tmp_path, text):
    with pytest.raises(SettingsError, match="alerts") as error:
        settings_of(tmp_path, text)
    assert "hush" not in str(error.value)


def test_under_the_daemon_the_rest_warn_and_its_own_warning_stands(project, monkeypatch, capsys):
    def configure(extra):
        sound = "[terminals.B]\ndesign_thickness_mm = 10\n[terminals.A]\ndesign_thickness_mm = 10\n"
        (project / "spanwatch.toml").write_text(f"[run]\nsettle_s = 0\n{sound}{extra}")

    def standing():
        return rows(project, "SELECT terminal, level FROM icing_incidents ORDER BY ALL")

    monkeypatch.setenv("SPANWATCH_PROJECT", str(project))
    configure("")
    put(project, "icing/0.csv", export("A", [(2, 3, 12), (12, 3, 40)], days=14))
    put(project, "icing/1.csv", export("B", [(2, 4, 13)], days=14, seed=1))
    refresh(project)
    configure('conductor = "Drak"')
    put(project, "icing/1.csv", export("B", [(2, 4, 13), (12, 3, 40)], days=14, seed=1))
    with open_instance(Project(project)) as instance:
        runs, cursor = follow_sensor(instance)
        assert sorted(job for job, success in runs if not success) == [
            "analyse_terminals",
            "reprocess_season",
        ]
        assert follow_sensor(instance, cursor)[0] == []
    assert standing() == [("A", "danger"), ("A", "fault"), ("B", "danger")]
    ((key, error),) = rows(project, "SELECT key, error FROM run_failures")
    assert (key, "'Drak' is not in the catalogue" in error) == ("A", True)
    assert rows(project, "SELECT terminal FROM icing_outlook") == [("B",)]
    assert cli("status", project) == 1
    for shown in (capsys.readouterr().out, (project / "reports/index.html").read_text("utf-8")):
        assert "terminals.A.conductor" in shown

    configure("")
    assert cli("run", project) == 0
    assert standing() == [("A", "danger"), ("B", "danger")]
    assert rows(project, "SELECT count(*) FROM icing_warnings WHERE level = 'danger'") == [(2,)]


def test_neither_a_station_nor_its_circuit_keeps_its_old_rating(tmp_path):
    sound = station_settings("north", circuit="C") + station_settings("south", circuit="C")
    root = make(tmp_path, [], sound)
    for name in ("north", "south"):
        add_station(root, name, days=1, sensor_days=0)
    compute(root)
    assert rows(root, "SELECT count(rating_a) > 0 FROM thermal_circuit_ratings") == [(True,)]
    (root / "spanwatch.toml").write_text(sound + "max_temp = 60")
    assert cli("run", root) == 1
    assert rows(root, "SELECT key FROM run_failures") == [("south",)]
    assert rows(root, "SELECT DISTINCT station FROM thermal_ratings") == [("north",)]
    assert rows(root, "SELECT count(rating_a) FROM thermal_circuit_ratings") == [(0,)]
    assert ("south", "fault") in rows(root, "SELECT station, level FROM thermal_warnings")
