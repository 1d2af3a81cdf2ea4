"""Units as people spell them, and their conversion to the units of the tables."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    """`value * scale + shift` is in the table's unit."""

    name: str
    scale: float = 1.0
    shift: float = 0.0
    per_row: bool = False  # an amount since the row before, where the table holds a rate


def compact(text: str) -> str:
    """Text without what differs between spellings: case, width, spacing and punctuation."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°").replace("˚", "°")).casefold()
    text = re.sub(r"(?<=\d)[.,](?=\d)", "\0", text)
    return re.sub(r"[^\w%°\0]|_", "", text).replace("\0", ".")


def _spelled(*units: tuple[Unit, str]) -> dict[str, Unit]:
    return {compact(s): unit for unit, more in units for s in (unit.name, *more.split())}


def _degrees(*names: str) -> str:
    return " ".join(
        prefix + name for name in names for prefix in ("", "°", "o", "deg", "degree", "degrees")
    )


_G = 9.80665

# The first unit of each dimension is the one that the tables use.
UNITS: dict[str, dict[str, Unit]] = {
    "length": _spelled(
        (Unit("mm"), "millimeter millimeters millimetre millimetres 毫米 мм"),
        (Unit("cm", 10), "centimeter centimeters centimetre centimetres 厘米 см"),
        (Unit("in", 25.4), "inch inches ins 英寸"),
        (Unit("m", 1000), "meter meters metre metres 米"),
        (Unit("0.1 mm", 0.1), ""),
    ),
    "force": _spelled(
        (Unit("N"), "newton newtons 牛 牛顿"),
        (Unit("kN", 1000), "kilonewton kilonewtons 千牛"),
        (Unit("daN", 10), ""),
        (Unit("kg", _G), "kgf kgs kilogram kilograms 千克 公斤"),
        (Unit("t", 1000 * _G), "tf tonne tonnes 吨"),
        (Unit("lbf", 0.45359237 * _G), "lb lbs pounds"),
    ),
    "angle": _spelled(
        (Unit("°"), "deg degs degree degrees degN °N degTrue degreesTrue degreesFromNorth 度"),
        (Unit("rad", 57.29577951308232), "radian radians"),
    ),
    "current": _spelled(
        (Unit("A"), "amp amps ampere amperes Arms 安 安培"),
        (Unit("kA", 1000), "kiloamp kiloamps kiloamperes 千安"),
    ),
    "temperature": _spelled(
        (Unit("°C"), _degrees("C", "celsius", "celcius", "centigrade") + " 摄氏度 度 °С"),
        (Unit("K", 1, -273.15), _degrees("K", "kelvin") + " 开尔文"),
        (Unit("°F", 5 / 9, -160 / 9), _degrees("F", "fahrenheit") + " 华氏度"),
        (Unit("0.1 °C", 0.1), ""),
    ),
    "humidity": _spelled(
        (Unit("%"), "pct percent percentage perc %RH RH% RH"),
        (Unit("fraction", 100), "frac 0-1"),
    ),
    "speed": _spelled(
        (
            Unit("m/s"),
            "mps m/sec ms-1 米/秒 米每秒 м/с "
            + " ".join(
                metre + per + second
                for metre in ("meter", "meters", "metre", "metres")
                for per in ("", "per")
                for second in ("sec", "second")
            ),
        ),
        (Unit("km/h", 1 / 3.6), "kph kmph km/hr km/hour kmh-1 kilometers/hour 公里/小时 千米/小时"),
        (Unit("mph", 0.44704), "mi/h mi/hr miles/hour miles/hr milesperhour"),
        (Unit("knots", 1852 / 3600), "knot kn kt kts 节"),
        (Unit("ft/s", 0.3048), "fps ft/sec feet/second"),
    ),
    "irradiance": _spelled(
        (Unit("W/m²"), "Wm-2 W/sqm Wperm2 watts/m2 watt/m2 watts/meter2 W/meter2 瓦/平方米"),
        (Unit("kW/m²", 1000), "kWm-2"),
        (Unit("W/ft²", 10.763910417), "W/sqft"),
    ),
    "precipitation": _spelled(
        (Unit("mm/h"), "mm/hr mm/hour mmph mmperhour mmh-1 毫米/小时"),
        (Unit("mm/min", 60), ""),
        (Unit("mm/day", 1 / 24), "mm/d"),
        (Unit("in/h", 25.4), "in/hr inch/h inch/hr inches/hour"),
        (Unit("mm", per_row=True), "millimeters millimetres kg/m2 毫米"),
        (Unit("cm", 10, per_row=True), ""),
        (Unit("in", 25.4, per_row=True), "inch inches"),
    ),
    "pressure": _spelled(
        (Unit("hPa"), "mbar mb millibar millibars hectopascal hectopascals 百帕"),
        (Unit("kPa", 10), "千帕"),
        (Unit("Pa", 0.01), "pascal pascals 帕"),
        (Unit("inHg", 33.8638866667), "inchesHg"),
        (Unit("mmHg", 1.33322387415), "torr"),
        (Unit("bar", 1000), ""),
        (Unit("psi", 68.9475729318), ""),
    ),
}


def find_unit(text: str, dimension: str) -> Unit | None:
    inch_mark = text.strip() in ('"', "″", "”")
    return UNITS[dimension].get("in" if inch_mark else compact(text))


def units_of(dimension: str) -> list[Unit]:
    return list(dict.fromkeys(UNITS[dimension].values()))
