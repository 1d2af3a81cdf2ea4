"""The register gives the settings that spanwatch.toml would, or says what is wrong and where."""

import math
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from register.folders import at, load
from spanwatch.conductors import CATALOGUE
from spanwatch.register.files import EXAMPLES, write_examples
from spanwatch.settings.icing import TerminalSettings
from spanwatch.settings.periods import Logged
from spanwatch.settings.thermal import StationSettings

HEADER = "terminal,from,conductor,bundle,weight_span_m\n"
T1 = TerminalSettings(conductor="Drake", bundle=2, weight_span_m=1350.5, latitude=-27.125)
OWN = (
    "name,diameter_mm,resistance_25c_ohm_m,Resistance 90 °C (Ω/km),aluminium_kg_m\n"
    "Old Faithful,20,1.2e-4,0.15,0.7\n"
)


def said(loaded):
    return [str(remark) for remark in loaded.remarks]


@pytest.mark.parametrize(
    "text",
    [
        "terminal,conductor,bundle,weight_span_m,latitude\nT1,Drake,2,1350.5,-27.125",
        "Terminal;Conductor;Bundle;Weight span (m);Lat\n T1 ;DRAKE;2,0;1.350,5;−27,125\n;;;;\n",
        "Our towers\n\nTower\tLatitude (°)\tConductor\tBundle\tWeight span [km]\n"
        "T1\t-27.125°\tdrake\t2\t1.3505\nTotal\t-27\t\t2\t1\nExported by GIS\n",
        'terminal,conductor,bundle,weight span,latitude\n,,,m,°\nT1,Drake,2,"1,350.5 m",-27.125\n',
        "终端编号,导线型号,分裂数,垂直档距（米）,纬度\nT1,Drake,2,1350.5,-27.125\n",
    ],
)
def test_a_row_reads_alike_however_it_was_saved(tmp_path, text):
    loaded = load(tmp_path, terminals=text)
    assert loaded.terminals == {"T1": T1}
    assert not loaded.wrong_sites and not any(remark.refused for remark in loaded.remarks)


def test_a_workbook_is_read_beside_the_examples_with_all_its_sheets(tmp_path):
    write_examples(tmp_path)
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, terminal in (("North", 101), ("South", "#12")):
        sheet = book.create_sheet(name)
        sheet.append(["Terminal", "From", "Bundle", "Latitude"])
        sheet.append([terminal, None, 1, 27.125])
        sheet.append([terminal, date(2024, 2, 1), 2, None])
        sheet.append([terminal, datetime(2024, 3, 1, 8, 30), 4, None])
    book.save(tmp_path / "register/terminals.xlsx")
    loaded = load(tmp_path, 'timezone = "Asia/Shanghai"')
    for name in ("101", "#12"):
        assert [(start, s.bundle, s.latitude) for start, s in loaded.terminal_periods(name)] == [
            (-math.inf, 1, 27.125),
            (at("2024-02-01T00:00+08:00"), 2, 27.125),
            (at("2024-03-01T08:30+08:00"), 4, 27.125),
        ]


def test_the_examples_change_nothing_until_their_marks_are_taken_off(tmp_path):
    write_examples(tmp_path)
    loaded = load(tmp_path)
    assert (loaded.terminals, loaded.stations, loaded.remarks) == ({}, {}, [])
    loaded = load(tmp_path, **{n[:-4]: text.replace("# ", "") for n, text in EXAMPLES.items()})
    assert (loaded.terminal("T001").bundle, loaded.station("north-span").max_temp_c) == (2, 80)
    assert (len(loaded.log("terminal", "T001")), loaded.remarks) == (2, [])


@pytest.mark.parametrize("model", [TerminalSettings, StationSettings])
def test_every_key_is_a_column(tmp_path, model):
    kind = model.__name__.removesuffix("Settings").lower()
    keys = model.model_fields.keys() - {"equipment"}  # which has a file of its own
    text = f"{kind},{','.join(keys)}\nA{',default' * len(keys)}\n"
    loaded = load(tmp_path, **{f"{kind}s": text})
    assert (getattr(loaded, f"{kind}s"), loaded.remarks) == ({"A": model()}, [])


def test_units_are_converted_or_refused_but_never_passed_over(tmp_path):
    text = "station,Altitude (ft),Max temp (°F),Equipment limit (kA),Standard\nA,1000,212,1.2,"
    site = load(tmp_path, stations=text + "CIGRE 601").station("A")
    assert (site.altitude_m, site.max_temp_c, site.equipment_limit_a) == (304.8, 100, 1200)
    assert site.standard == "cigre601"
    loaded = load(tmp_path, stations="station,Equipment limit (MVA)\nA,500\n")
    assert "'MVA' in the header" in loaded.wrong("station", "A")


def test_unknown_columns_are_listed_once(tmp_path):
    loaded = load(tmp_path, terminals="terminal,Owner,bundel,line\nA,Ann,2,L\nB,Bo,2,L\n")
    assert said(loaded) == [
        "register/terminals.csv, line 1: these columns are not used: 'Owner', "
        "'bundel' (is it bundle?)"
    ]
    assert loaded.terminal("B") == TerminalSettings(line="L")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,,Drak,1,300", "Drak"),
        ("B,,Drake,two,300", "bundle = 'two' is not a number"),
        ("B,,Drake,#N/A,300", "not a number"),
        ("B,,Drake,0,300", "bundle = 0"),
        ("B,,Drake,1.5,300", "bundle = 1.5"),
        ('B,,Drake,1,"1,300"', "may be 1.3 or 1300"),
        ("B,,Drake,1,300,5", "6 cells"),
        ("B,,Drake,2", "4 cells"),
        ("B,last spring,Drake,1,300", "not a date"),
        ("B,01/02/2024,Drake,1,300", "date_order"),
    ],
)
def test_a_bad_row_fails_its_site_and_no_other(tmp_path, row, cause):
    loaded = load(tmp_path, terminals=f"{HEADER}A,,Drake,2,300\n{row}\nC,,Ibis,1,200\n")
    assert loaded.wrong("terminal", "B/1").startswith("register/terminals.csv, line 3: ")
    assert cause in loaded.wrong("terminal", "B")
    assert said(loaded) == loaded.wrong_sites == [loaded.wrong("terminal", "B")]
    assert (loaded.terminal("A").bundle, loaded.wrong("terminal", "C")) == (2, None)


def test_a_site_may_be_in_both_places_but_a_key_may_not(tmp_path):
    toml = "[terminals.A]\ndesign_thickness_mm = 15\n[terminals.B]\nbundle = 2"
    loaded = load(tmp_path, toml, terminals=f"{HEADER}A,,Drake,2,300\nB,,Drake,2,300\n")
    assert (loaded.terminal("A").design_mm, loaded.terminal("A").bundle) == (15, 2)
    assert "line 3: terminals.B: bundle is set here and in spanwatch.toml" in loaded.wrong_sites[0]


def test_two_rows_for_one_time_must_agree(tmp_path):
    loaded = load(tmp_path, terminals="terminal,bundle\nA,2\nA,2\nB,1\nB,2\n")
    assert loaded.wrong("terminal", "A") is None
    assert "line 5: terminals.B: bundle differs" in loaded.wrong("terminal", "B")


@pytest.mark.parametrize("row", ["B,x,C1", "B,80,5,C1", ",80,C1"])
def test_a_refused_station_still_counts_in_its_circuit(tmp_path, row):
    loaded = load(tmp_path, stations=f"station,max_temp_c,circuit\nA,80,C1\n{row}\n")
    assert [(s.circuit, s.max_temp_c) for s in loaded.stations.values()] == [
        ("C1", 80),
        ("C1", None),
    ]
    assert len(loaded.wrong_sites) == 1


def test_no_site_runs_on_defaults_while_its_file_cannot_be_read(tmp_path):
    loaded = load(tmp_path, terminals="what,is\nthis,then\n", termnials="terminal,bundle\n")
    assert "register/terminals.csv: has no header" in loaded.wrong("terminal", "any")
    assert loaded.wrong("station", "any") is None
    assert "termnials.csv: was not read" in said(loaded)[1]


def test_the_registers_conductors_serve_both_places(tmp_path):
    loaded = load(
        tmp_path,
        '[stations.S]\nconductor = "old faithful"',
        conductors=OWN + "Drake,28,0.07,0.09,1.1\n",
        terminals="terminal,conductor\nA,OLD FAITHFUL\nB,Drake\nC,Old Faithfull\nD,Ibis\n",
    )
    assert loaded.station("S").conductor.diameter_mm == 20
    assert loaded.terminal("A").conductor == loaded.station("S").conductor
    assert "conductors.csv, line 3" in loaded.wrong("terminal", "B")
    assert "has 'Old Faithful'" in loaded.wrong("terminal", "C")
    assert loaded.terminal("D").conductor == CATALOGUE["Ibis"]


def test_a_dated_row_changes_only_what_it_gives_and_only_from_its_time(tmp_path):
    loaded = load(
        tmp_path,
        stations="station,from,max_temp_c,equipment_limit_a\n"
        "S,2190-01-01,50,\nS,13/02/2024,70,\nS,,80,900\nS,01/03/2024 06:00,,default\n",
    )
    times = ("2024-02-12T23:59", "2024-02-13T00:00", "2024-03-01T06:00", "2191-01-01T00:00")
    sites = [loaded.station("S", at(time)) for time in times]
    limits = [(site.max_temp_c, site.equipment_limit_a) for site in sites]
    assert limits == [(80, 900), (70, 900), (70, None), (50, None)]
    assert loaded.station("S") == loaded.stations["S"] == sites[2]


def test_the_log_reaches_a_lines_phases_but_melts_no_earth_wire(tmp_path):
    loaded = load(
        tmp_path,
        terminals="terminal,line\nA,North\nB,South\n",
        log="site,from,to,action,note\nNorth,2024-01-05 09:00,2024-01-05 11:00,De-iced,DC, 2 h\n"
        "A,2024-02-01,2024-02-02,exclude\nB,2024-02-01,,exclude,\n",
    )
    melted = Logged("deiced", at("2024-01-05T09:00"), at("2024-01-05T11:00"), "DC")
    aside = Logged("exclude", at("2024-02-01T00:00"), at("2024-02-03T00:00") - 0.001)
    assert loaded.log("terminal", "A/1") == [melted, aside]
    assert loaded.log("terminal", "A/OPGW") == [aside]
    assert loaded.log("station", "B") == [aside._replace(end=math.inf)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,2024-01-05,,painted", "'painted' is not deiced, bare or exclude"),
        ("A,,2024-01-05,exclude", "from is empty"),
        ("A,2024-01-05,2024-01-04,exclude", "to is before from"),
        ("A,2024-01-05,soon,exclude", "not a date"),
    ],
)
def test_a_bad_row_of_the_log_is_refused_and_stops_no_warning(tmp_path, row, cause):
    loaded = load(tmp_path, log=f"site,from,to,action\n{row}\n")
    ((file, line, problem, refused),) = loaded.remarks
    assert (file, line, cause in problem, refused) == ("register/log.csv", 2, True, True)
    assert (loaded.log("terminal", "A"), loaded.wrong("terminal", "A")) == ([], None)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('AB12,;." -/\n#', max_size=14), max_size=4))
def test_no_rows_crash_the_reader_or_change_another_site(tmp_path_factory, rows):
    text = f"{HEADER}T1,,Drake,2,300\nT2,,Drake,2,300\n" + "\n".join(rows)
    loaded = load(tmp_path_factory.mktemp("project"), terminals=text)
    assert (loaded.terminal("T1").bundle, loaded.wrong("terminal", "T1")) == (2, None)
