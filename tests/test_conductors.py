import re

import pytest
from pydantic import ValidationError
from pytest import approx

from spanwatch.conductors import CATALOGUE, Conductor, Wire, look_up, name_key
from spanwatch.settings.thermal import StationSettings
from spanwatch.stranding import ROWS, SOURCES

DRAKE = CATALOGUE["Drake"]


def test_every_row_fits_its_stranding():
    for row in ROWS:
        assert SOURCES[row.source]
        core_mm = row.steel_wire_mm * {1: 1, 7: 3, 19: 5}[row.steel_wires]
        across = core_mm + 2 * row.layers * row.aluminium_wire_mm
        assert row.diameter_mm == approx(across, abs=0.051), row
        # Stranding lengthens aluminium wires by 1.5 to 3.5 %, and steel wires by about 0.5 %.
        kg_km = 2.703 * 1.025 * row.aluminium_mm2 + 7.78 * 1.005 * row.steel_mm2
        assert row.kg_km == approx(kg_km, rel=0.012), row
        straight = 28.264 / row.aluminium_mm2 if row.layers else 191.57 / row.steel_mm2
        assert 1.008 < row.dc_20c_ohm_km / straight < 1.035, row
        wire = look_up(row.names[0])
        assert wire.kg_m == approx(row.kg_km / 1000, rel=0.005), row
        if isinstance(wire, Conductor):
            assert 1.22 < 1000 * wire.resistance_75c_ohm_m / straight < 1.52, row
        if areas := re.fullmatch(r"(\d+)-AL1/(\d+)-ST1A", row.names[0]):
            assert (round(row.aluminium_mm2), round(row.steel_mm2)) == tuple(
                map(int, areas.groups())
            )
        if areas := re.fullmatch(r"JL/G1A-(\d+)/(\d+)", row.names[0]):
            assert row.aluminium_mm2 == approx(int(areas[1]), rel=0.04), row
            assert row.steel_mm2 == approx(int(areas[2]), rel=0.14), row


def test_no_two_names_read_alike():
    names = [name for row in ROWS for name in row.names]
    assert len({name_key(name) for name in names}) == len(names)


# Southwire's AC resistances at 75 °C, in Ω per 1,000 ft, as quoted in TemporalInstanton.jl.
SOUTHWIRE = {
    **{"Turkey": 0.806, "Swan": 0.515, "Sparrow": 0.332, "Robin": 0.268, "Raven": 0.217},
    **{"Quail": 0.176, "Pigeon": 0.144, "Penguin": 0.119, "Waxwing": 0.0787, "Merlin": 0.0625},
    **{"Partridge": 0.0779, "Oriole": 0.0613, "Pelican": 0.0442, "Hen": 0.0433, "Rook": 0.0330},
    **{"Osprey": 0.0379, "Starling": 0.0292, "Mallard": 0.0261, "Canary": 0.0241},
    **{"Curlew": 0.0211, "Finch": 0.0197, "Bunting": 0.0182, "Lapwing": 0.0139},
    **{"Chukar": 0.0125, "Kiwi": 0.0106},
}


def test_derived_ac_resistance_is_never_under_a_makers():
    for name, ohm_kft in SOUTHWIRE.items():
        highest = 1.2 if CATALOGUE[name].diameter_mm < 15 else 1.1
        assert 1 <= CATALOGUE[name].resistance_75c_ohm_m / (ohm_kft / 304.8) < highest, name


@pytest.mark.parametrize(
    ("name", "gpa", "per_c", "mm2"),
    [
        ("48-AL1/8-ST1A", 81, 19.2e-6, 56.3),
        ("97-AL1/56-ST1A", 107, 15.3e-6, 152.8),
        ("212-AL1/49-ST1A", 82, 17.8e-6, 261.5),
        ("243-AL1/39-ST1A", 77, 18.9e-6, 282.5),
        ("449-AL1/39-ST1A", 62, 20.5e-6, 488.2),
        ("490-AL1/64-ST1A", 70, 19.3e-6, 553.8),
    ],
)
def test_elasticity_agrees_with_en_50182(name, gpa, per_c, mm2):
    stiffness_n, expansion = look_up(name).elasticity
    assert stiffness_n == approx(1000 * gpa * mm2, rel=0.09)
    assert expansion == approx(per_c, rel=0.025)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("Drake", ["DRAKE ", "ACSR Drake", "drake/acsr", "795 kcmil 26/7 ACSR (Drake)"]),
        ("Drake/ACSS", ["ACSS Drake", "drake acss", "795 Drake ACSS"]),
        ("Wood Duck", ["woodduck"]),
        ("429-AL1/56-ST1A", ["Zebra", "ACSR ZEBRA", "429 AL1/56 ST1A"]),
        ("243-AL1/39-ST1A", ["243-al1/39-st1a", "243AL1/39ST1A", "Al/St 240/40", "240/40 Al/St"]),
        ("JL/G1A-400/35", ["LGJ-400/35", "lgj400/35", "ＬＧＪ－４００／３５", "JL/G1A 400/35"]),
    ],
)
def test_names_as_users_spell_them(name, spellings):
    assert [StationSettings(conductor=s).conductor for s in spellings] == [CATALOGUE[name]] * len(
        spellings
    )


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("Drak", "mean Drake"),
        ("Zebar", "mean Zebra"),
        ("LGJ-400/36", "LGJ-400/35"),
        ("954 Drake", "mean Drake"),
        ("Drake/TW", "mean Drake"),
        ("240/40", "LGJ-240/40"),
        ("4×LGJ-400/35", "as bundle"),
        ("", "Give a table"),
        ("GJ-50", "earth wire"),
    ],
)
def test_a_wrong_name_gets_a_suggestion_and_no_conductor(name, hint):
    with pytest.raises(ValidationError, match=hint):
        StationSettings(conductor=name)


def test_acss_is_known_for_what_it_is():
    assert look_up("Hawk/ACSS").high_temperature and not look_up("Hawk").high_temperature
    assert type(look_up("GJ-50")) is Wire


@pytest.mark.parametrize("name", ["Linnet", "Ibis", "Drake", "Cardinal", "Bittern", "Bluebird"])
@pytest.mark.parametrize("temp_c", [25, 75, 200])
def test_acss_does_not_borrow_the_lower_published_resistance_of_acsr(name, temp_c):
    def ohm_m(wire):
        per_c = (wire.resistance_75c_ohm_m - wire.resistance_25c_ohm_m) / 50
        return wire.resistance_25c_ohm_m + per_c * (temp_c - 25)

    assert 1.02 < ohm_m(look_up(f"{name}/ACSS")) / ohm_m(look_up(name)) < 1.08


def sheet(**resistances):
    return Conductor(diameter_mm=28.14, aluminium_kg_m=1.116, steel_kg_m=0.512, **resistances)


def test_resistance_at_any_two_temperatures():
    given = sheet(resistance_200c_ohm_km=0.122005, resistance_20c_ohm_m=7.1425e-5)
    assert given.model_dump() == approx(DRAKE.model_dump())


@pytest.mark.parametrize(
    ("resistances", "cause"),
    [
        ({"resistance_20c_ohm_m": 7e-5}, "two temperatures"),
        ({"resistance_20c_ohm_m": 0.07, "resistance_80c_ohm_m": 0.087}, "Ω/km"),
        ({"resistance_20c_ohm_m": 9e-5, "resistance_80c_ohm_m": 7e-5}, "per °C"),
        ({"resistance_20c_ohm_m": 7e-5, "resistance_80c_ohm_m": "high"}, "not a resistance"),
    ],
)
def test_wrong_resistances_are_refused(resistances, cause):
    with pytest.raises(ValidationError, match=cause):
        sheet(**resistances)
