"""Numbers to readings in the tables' units, less the values that no sensor could have read."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from spanwatch.errors import Refused
from spanwatch.exports.fields import Field, setting
from spanwatch.exports.numbers import Numbers
from spanwatch.exports.options import ReadOptions
from spanwatch.exports.problems import Problem, ProblemLog, quote
from spanwatch.exports.quantities import QUANTITIES, WEATHER
from spanwatch.exports.units import Unit, units_of
from spanwatch.exports.vocabulary import MISSING_CODES

_SAMPLE_PER_BATCH = 1000
_TOO_SMALL = {"humidity": ("fraction", 1.1), "current": ("kA", 5.0)}


@dataclass
class Gauge:
    """Converts one column batch by batch, and at the end judges it as a whole."""

    source: Field
    options: ReadOptions
    log: ProblemLog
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
        large = np.flatnonzero(np.abs(raw) >= 999)
        if len(large):
            raw = raw.copy()
            raw[large[np.isin(raw[large], MISSING_CODES) | np.isinf(raw[large])]] = np.nan
        self._numbers += len(raw) - int(np.isnan(raw).sum())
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
            self._first_unreadable = int(lines[rows[0]]), cells[rows[0]].as_py()
        self._unreadable += len(rows)
        tail = f"under {quote(self.source.header)} is not a number, and counts as missing"
        problems = (Problem(int(lines[r]), f"{quote(cells[r].as_py())} {tail}") for r in rows)
        self.log.extend("unreadable cells", len(rows), problems)

    def _note_impossible(self, raw: np.ndarray, lines: np.ndarray) -> None:
        if not self._impossible:
            self._first_impossible = int(lines[0]), float(raw[0])
        self._impossible += len(raw)
        problems = (
            Problem(int(line), f"{self._cannot_be(value)}, and counts as missing")
            for value, line in zip(raw, lines, strict=True)
        )
        self.log.extend("impossible values", len(raw), problems)

    def _cannot_be(self, value: float) -> str:
        label, unit = QUANTITIES[self.source.key].label, self.source.unit.name
        return f"{label} of {value:g} {unit} under {quote(self.source.header)} cannot be right"

    def judge(self) -> None:
        """Refuse a column that is wrong as a whole, where single values would only be missing."""
        source = self.source
        line, text = self._first_unreadable
        mostly_text = self._unreadable > (max(self._numbers, 2) if self._numbers else 0)
        # A word in place of the weather is a dead sensor; with digits it is an unknown form.
        if mostly_text and (source.key not in WEATHER or any(map(str.isdigit, text))):
            self._refuse(
                f"{quote(source.header)} holds text such as {quote(text)}, not numbers", line
            )
        sample = np.concatenate([np.empty(0), *self._sample])
        sample = sample[~np.isnan(sample)]
        self._judge_scale(sample)
        if not self._impossible:
            return
        wrong = sample[self._outside(_converted(sample, source.unit))]
        varied = len(np.unique(wrong)) > min(3, max(1, self._numbers - 1))
        share = self._impossible / self._numbers
        line, value = self._first_impossible
        others = [u for u in units_of(QUANTITIES[source.key].dimension) if u != source.unit]
        likely = [u for u in others if np.mean(self._outside(_converted(sample, u))) <= 0.02]
        # One value over and over is a dead sensor's code, unless it is a temperature in K or °F.
        likely = likely if varied else [unit for unit in likely if unit.shift]
        if likely and (share > 0.5 or (share > 0.05 and varied and self._impossible >= 10)):
            fix = setting(self.options, source.key, source.header, likely[0].name)
            name = "kelvin (K)" if likely[0].name == "K" else likely[0].name
            name = "Fahrenheit (°F)" if name == "°F" else name
            cause = f"the column is probably in {name}. If so, set {fix}"
        elif varied and share > 0.2 and self._impossible >= min(10, self._numbers):
            cause = (
                f"nor can {share:.0%} of the column. It may hold another quantity, or change its "
                f"unit partway. To leave it out, set {source.key} = false"
            )
        else:
            return
        self._refuse(f"{self._cannot_be(value)}; {cause}", line)

    def _judge_scale(self, sample: np.ndarray) -> None:
        """Humidity as a fraction and current in kA are possible values, but far too small."""
        source = self.source
        unit, ceiling = _TOO_SMALL.get(source.key, (None, -np.inf))
        trusted = source.unit.scale != 1 or (source.key == "current" and source.unit_stated)
        if trusted or len(sample) < 3 or self._highest > ceiling or np.median(sample) <= 0.1:
            return
        self._refuse(
            f"{QUANTITIES[source.key].label} under {quote(source.header)} never passes "
            f"{self._highest:g} {source.unit.name}; its unit is probably {unit}. If so, set "
            + setting(self.options, source.key, source.header, unit),
            None,
        )

    def _refuse(self, cause: str, line: int | None) -> None:
        # Nothing needs the pressure, so one that was only guessed at does not cost the file.
        if self.source.key == "pressure" and not self.source.from_settings:
            self.log.add("columns", line, cause)
        else:
            raise Refused(cause, line)


def _converted(raw: np.ndarray, unit: Unit) -> np.ndarray:
    if unit.scale == 1 and unit.shift == 0:
        return raw
    # Rounded, so that 0.07 cm is the same number as 0.7 mm.
    with np.errstate(over="ignore"):
        return np.round(raw * unit.scale + unit.shift, 9)
