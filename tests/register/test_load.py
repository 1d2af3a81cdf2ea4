"""The units and zones of a `columns` table are checked as the settings are loaded."""

import pytest

from spanwatch.errors import SettingsError
from spanwatch.register.load import load_settings


def load(folder, section, entry):
    (folder / "spanwatch.toml").write_text(f"[{section}.columns]\n{entry}\n")
    return load_settings(folder / "spanwatch.toml")


@pytest.mark.parametrize("section", ["icing", "thermal", "forecasts"])
@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ('air_temp = { name = "x", unit = "kg" }', "air_temp: 'kg' is not one of its units"),
        ('tag = { name = "x", unit = "mm" }', "tag takes no unit"),
        ('time = { name = "t", timezone = "Mars" }', "time.timezone: 'Mars' is not a time zone"),
    ],
)
def test_an_unknown_unit_or_zone_is_refused_by_its_key(tmp_path, section, entry, said):
    with pytest.raises(SettingsError, match=f"wrong settings:\n  {section}.columns.{said}"):
        load(tmp_path, section, entry)


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "UTC+09:30"])
def test_known_ones_are_taken(tmp_path, zone):
    entries = (
        f'time = {{ name = "t", timezone = "{zone}" }}\nair_temp = {{ name = "x", unit = "K" }}'
    )
    columns = load(tmp_path, "icing", entries).icing.columns
    assert (columns.time.timezone, columns.air_temp.unit) == (zone, "K")
