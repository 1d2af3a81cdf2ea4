"""Numbers to readings in the tables' units, less the values that no sensor could have read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports.advice import ask_for_unit, setting
from spanwatch.exports.columns.fields import DISPENSABLE, Field
from spanwatch.exports.columns.quantities import FLOW, QUANTITIES, WEATHER
from spanwatch.exports.columns.units import Unit, compact, units_of
from spanwatch.exports.columns.vocabulary import DATA
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.rows.numbers import Numbers
from spanwatch.language import tr

_SAMPLE_PER_BATCH = 1000
_LEAST_WRONG_SHARE = 0.05  # fewer impossible values say nothing about the unit
_LEAST_HUMIDITY = 3
_FLAG_HEADERS = ("ice", "icing", "覆冰")
# The likely unit of a column that stays under a ceiling, with at least so many distinct values.
_TOO_SMALL = {
    "humidity": ("fraction", 1.1, 1),
    "current": ("kA", 5.0, 1),
    "wind_direction": ("10s deg", 36.0, 4),
}


@dataclass
class Gauge:
    """Converts one column batch by batch, and at the end judges it as a whole."""

    source: Field
    options: ReadOptions
    log: ProblemLog
    missing: Sequence[float]  # the provider's codes for no reading
    _numbers: int = 0
    _unreadable: int = 0
    _impossible: int = 0
    _highest: float = -np.inf
    _first_unreadable: tuple[int, str] = (0, "")
    _first_impossible: tuple[int, float] = (0, 0.0)
    _sample: list[np.ndarray] = field(default_factory=list)

    def convert(self, numbers: Numbers, cells: pa.Array, lines: np.ndarray) -> np.ndarray:
        self._note_unreadable(numbers.unreadable, cells, lines)
        raw = numbers.values
        # Codes for "no reading" are in the logger's own numbers, so they go before the unit does.
        if self.missing or np.any(np.abs(raw) >= 999):
            codes = [*DATA["missing_codes"], *self.missing, np.inf, -np.inf]
            codes += DATA["overflow_codes"] * (self.source.key not in ("tension", "pressure"))
            raw = np.where(np.isin(raw, codes), np.nan, raw)
        self._numbers += len(raw) - int(np.count_nonzero(np.isnan(raw)))
        self._highest = max(self._highest, np.fmax.reduce(raw, initial=-np.inf))
        self._sample.append(raw[:: len(raw) // _SAMPLE_PER_BATCH + 1].copy())
        values = _converted(raw, self.source.unit)
        wrong = np.flatnonzero(self._outside(values))
        if len(wrong):
            self._note_impossible(raw[wrong], lines[wrong])
            values = values.copy()
            values[wrong] = np.nan
        if self.source.key == "wind_direction":
            return np.where((values < 0) | (values > 360), values % 360, values)
        return np.maximum(values, 0) if self.source.key == "wind_speed" else values

    def _outside(self, values: np.ndarray) -> np.ndarray:
        quantity = QUANTITIES[self.source.key]
        return (values < quantity.low) | (values > quantity.high)

    def _note_unreadable(self, rows: np.ndarray, cells: pa.Array, lines: np.ndarray) -> None:
        if len(rows) and not self._unreadable:
            self._first_unreadable = int(lines[rows[0]]), str(cells[rows[0]])
        self._unreadable += len(rows)
        problems = (Problem(int(lines[row]), self._unread(quote(str(cells[row])))) for row in rows)
        self.log.extend("unreadable cells", len(rows), problems)

    def _unread(self, cell: str) -> str:
        text, fix = tr("{cell} under {header} is not a number, and counts as missing"), ""
        if self.source.key == "precipitation_type":
            fix = ask_for_unit(self.options, self.source.key)
            text = tr(
                "{cell} under {header} is not a known kind, and counts as missing; if it is a "
                "code, {fix}"
            )
        return text.format(cell=cell, header=quote(self.source.header), fix=fix)

    def _note_impossible(self, raw: np.ndarray, lines: np.ndarray) -> None:
        if not self._impossible:
            self._first_impossible = int(lines[0]), float(raw[0])
        self._impossible += len(raw)
        problems = (
            Problem(int(line), tr("{cause}, and counts as missing", cause=self._cannot_be(value)))
            for value, line in zip(raw, lines, strict=True)
        )
        self.log.extend("impossible values", len(raw), problems)

    def _cannot_be(self, value: float) -> str:
        label, unit = QUANTITIES[self.source.key].label, self.source.unit.name
        text = tr("{label} of {value:g} {unit} under {header} cannot be right")
        return text.format(label=label, value=value, unit=unit, header=quote(self.source.header))

    def judge(self, first_line: int) -> Refused | None:
        """Why the column is left out, if it is wrong as a whole. Raises that for a needed one."""
        source = self.source
        sample = np.concatenate([np.empty(0), *self._sample])
        sample = sample[~np.isnan(sample)]
        cause = self._text() or self._too_small(sample) or self._impossible_share(sample)
        if not cause:
            for assumed in self._assumed():
                self.log.assume(assumed)
            return None
        line = self._first_impossible[0] or self._first_unreadable[0] or first_line
        guessed = source.key in (*FLOW, *(DISPENSABLE if source.unit_stated else WEATHER))
        if source.from_settings or not guessed:
            raise Refused(cause, line)
        return Refused(cause, line)

    def _assumed(self) -> Iterator[str]:
        source, header = self.source, quote(self.source.header)
        if not source.unit_stated and source.key != "precipitation_type":
            unit = source.unit.name
            unit = tr("{unit} a row", unit=unit) if source.unit.per_row else unit
            label = QUANTITIES[source.key].label
            yield tr("{label} under {header} is in {unit}", label=label, header=header, unit=unit)
        if source.from_settings:
            return
        if source.key == "thickness" and "snow" in source.header.lower():
            yield tr("{header} stands for the thickness of ice", header=header)
        elif source.key == "voltage":
            yield tr("{header} is this line's voltage between phases", header=header)
        elif source.key in FLOW or source.form.startswith("phase"):
            yield tr("{header} flows in this line", header=header)

    def _text(self) -> str | None:
        if self.source.key == "precipitation_type":
            return None
        text = self._first_unreadable[1]
        mostly_text = self._unreadable > (max(self._numbers, 2) if self._numbers else 0)
        # A word in place of the weather is a dead sensor; with digits it is an unknown form.
        if mostly_text and (self.source.key not in WEATHER or any(map(str.isdigit, text))):
            cause = tr("{header} holds text such as {text}, not numbers")
            return cause.format(header=quote(self.source.header), text=quote(text))
        return None

    def _too_small(self, sample: np.ndarray) -> str | None:
        """Humidity as a fraction and current in kA are possible values, but far too small."""
        source = self.source
        unit, ceiling, fewest = _TOO_SMALL.get(source.key, ("", -np.inf, 0))
        # Humidity is often headed % where it is a fraction.
        is_stated = source.unit_stated and (source.key != "humidity" or source.unit.scale != 1)
        if is_stated or len(sample) < 3 * max(fewest, 1):
            return None
        label, header = QUANTITIES[source.key].label, quote(source.header)
        distinct = set(np.unique(sample)[:9])
        if self._highest <= ceiling and np.median(sample) > 0.1 and len(distinct) >= fewest:
            if source.key == "wind_direction" and np.any(sample % 1):
                unit = "rad" if self._highest < 6.3 else ""
            fix = setting(self.options, source.key, source.header, unit=unit)
            text = tr(
                "{label} under {header} never passes {highest:g}; its unit is probably {unit}. If "
                "so, {fix}"
            )
            text = text.format(
                label=label, header=header, highest=self._highest, unit=unit, fix=fix
            )
            return text if unit else None
        if source.unit_stated or source.from_settings:
            return None
        flag = compact(source.header) in _FLAG_HEADERS and distinct == {0, 1}
        small = source.key == "humidity" and np.median(sample) < _LEAST_HUMIDITY
        if flag or (small and len(distinct) > 1):
            return tr(
                "{label} under {header} is nearly always 0 or 1, so it is probably something else",
                label=label,
                header=header,
            )
        return None

    def _impossible_share(self, sample: np.ndarray) -> str | None:
        if not self._impossible:
            return None
        source, options = self.source, self.options
        wrong = sample[self._outside(_converted(sample, source.unit))]
        varied = len(np.unique(wrong)) > min(3, max(1, self._numbers - 1))
        share = self._impossible / self._numbers
        others = [u for u in units_of(QUANTITIES[source.key].dimension) if u != source.unit]
        likely = [u for u in others if np.mean(self._outside(_converted(sample, u))) <= 0.02]
        # One value over and over is a dead sensor's code, unless it is a temperature in K or °F.
        likely = likely if varied else [unit for unit in likely if unit.shift]
        many = share > _LEAST_WRONG_SHARE and varied and self._impossible >= 10
        if likely and (share > 0.5 or many):
            name = {"K": "kelvin (K)", "°F": "Fahrenheit (°F)"}.get(likely[0].name, likely[0].name)
            fix = setting(options, source.key, source.header, unit=likely[0].name)
            cause = tr("the column is probably in {name}. If so, {fix}", name=name, fix=fix)
            if len(likely) > 1 and not (source.unit.shift or likely[0].shift):
                fix = ask_for_unit(options, source.key)
                cause = tr("the column is in another unit, so {fix}", fix=fix)
        elif varied and share > 0.2 and self._impossible >= min(10, self._numbers):
            cause = tr(
                "nor can {share:.0%} of the column. It may hold another quantity, or change "
                "its unit partway. To leave it out, {fix}",
                share=share,
                fix=setting(options, source.key, None),
            )
        else:
            return None
        return f"{self._cannot_be(self._first_impossible[1])}; {cause}"


def _converted(raw: np.ndarray, unit: Unit) -> np.ndarray:
    if unit.scale == 1 and unit.shift == 0:
        return raw
    # Rounded, so that 0.07 cm is the same number as 0.7 mm.
    with np.errstate(over="ignore"):
        return np.round(raw * unit.scale + unit.shift, 9)
