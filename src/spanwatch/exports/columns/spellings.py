"""Whether the reader knows the units and time zones that a `columns` table names."""

from collections.abc import Iterator

from spanwatch.exports.columns.quantities import QUANTITIES
from spanwatch.exports.columns.units import find_unit, unit_names
from spanwatch.exports.times.timetext import parse_offset
from spanwatch.exports.times.zones import zone_names
from spanwatch.language import tr
from spanwatch.settings.columns import WeatherColumns


def unknown_spellings(columns: WeatherColumns) -> Iterator[str]:
    """What is wrong with each entry, after its key."""
    for key, entry in columns.entries().items():
        zone = entry.timezone
        if zone is not None and parse_offset(zone) is None and zone not in zone_names().values():
            text = tr(
                '{key}.timezone: {zone!r} is not a time zone; use "Asia/Shanghai" or "UTC+09:30"'
            )
            yield text.format(key=key, zone=zone)
        if entry.unit is None:
            continue
        if key not in QUANTITIES:
            yield tr("{key} takes no unit", key=key)
        elif find_unit(entry.unit, QUANTITIES[key].dimension) is None:
            text = tr("{key}: {unit!r} is not one of its units ({known})")
            yield text.format(key=key, unit=entry.unit, known=unit_names(QUANTITIES[key].dimension))
