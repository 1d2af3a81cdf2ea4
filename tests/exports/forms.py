"""One table of readings, and the many ways in which it can be written."""

import csv
import gzip
import io
import zipfile
from dataclasses import dataclass

import numpy as np
import openpyxl
import pandas as pd
from hypothesis import strategies as st

ZONE = "Europe/Berlin"

# Each unit is written from the table's unit by its definition, not by the reader's factors.
UNITS = {
    "thickness_mm": {"mm": lambda v: v, "cm": lambda v: v / 10, "in": lambda v: v / 25.4},
    "tension_n": {"N": lambda v: v, "kN": lambda v: v / 1000, "kg": lambda v: v / 9.80665},
    "air_temp_c": {"°C": lambda v: v, "°F": lambda v: v * 1.8 + 32, "K": lambda v: v + 273.15},
    "wind_speed_ms": {
        "m/s": lambda v: v,
        "km/h": lambda v: v * 3.6,
        "mph": lambda v: v * 3600 / 1609.344,
        "knots": lambda v: v * 3600 / 1852,
    },
}
ENGLISH = {
    "series": "Terminal",
    "time": "Timestamp",
    "thickness_mm": "Ice thickness",
    "tension_n": "Tension",
    "air_temp_c": "Air temperature",
    "wind_speed_ms": "Wind speed",
}
CHINESE = dict(
    zip(
        ENGLISH,
        ["终端编号", "采集时间", "等值覆冰厚度", "综合悬挂载荷", "温度", "风速"],
        strict=True,
    )
)
MARKS = ["", "-9999", "-7999", "999999", "NAN", "-", "Bad Input", "Comm Fail", "I/O Timeout"]

TIMES = {
    "iso": lambda t: {"": f"{t:%Y-%m-%d %H:%M:%S}"},
    "offset": lambda t: {"": t.isoformat()},
    "utc": lambda t: {"": f"{t.tz_convert('UTC'):%Y-%m-%dT%H:%M:%S.000Z}"},
    "day-first": lambda t: {"": f"{t:%d/%m/%Y %H:%M}"},
    "dotted": lambda t: {"": f"{t:%d.%m.%y %H:%M:%S}"},
    "12-hour": lambda t: {"": f"{t.month}/{t.day}/{t.year} {t.hour % 12 or 12}:{t:%M:%S %p}"},
    "month name": lambda t: {"": f"{t:%d-%b-%Y %H:%M}"},
    "ctime": lambda t: {"": t.ctime()},
    "chinese": lambda t: {"": f"{t.year}年{t.month}月{t.day}日 {t.hour}时{t.minute}分"},
    "run together": lambda t: {"": f"{t:%Y%m%d%H%M%S}"},
    "excel": lambda t: {
        "": round((t.tz_localize(None) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), 8)
    },
    "unix": lambda t: {"": int(t.timestamp())},
    "two columns": lambda t: {"Date": f"{t:%d/%m/%Y}", "Time": f"{t:%H:%M}"},
    "five columns": lambda t: dict(
        zip(["Year", "Month", "Day", "Hour", "Minute"], t.timetuple(), strict=False)
    ),
}


def readings(start, names, seed):
    """Two days of half-hours for each terminal, with a few values missing."""
    random = np.random.default_rng(seed)
    times = pd.date_range(start, periods=96, freq="30min", tz="UTC", unit="us")
    table = pd.DataFrame([(n, t) for n in sorted(names) for t in times], columns=["series", "time"])
    spans = {
        "thickness_mm": (0, 30),
        "tension_n": (9000, 30000),
        "air_temp_c": (-15, 5),
        "wind_speed_ms": (0, 15),
    }
    for column, span in spans.items():
        values = random.uniform(*span, len(table)).round(1)
        table[column] = np.where(random.random(len(table)) < 0.05, np.nan, values)
    return table


@dataclass
class Form:
    container: str
    separator: str
    decimal: str
    encoding: str
    newline: str
    quote_all: bool
    chinese: bool
    case: str
    units: dict
    unit_row: bool
    long: bool
    time: str
    order: str
    mark: str
    clutter: set


forms = st.builds(
    Form,
    container=st.sampled_from(["text", "text", "gzip", "zip", "xlsx", "parquet"]),
    separator=st.sampled_from([",", ";", "\t", "|"]),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "legacy"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quote_all=st.booleans(),
    chinese=st.booleans(),
    case=st.sampled_from(["strip", "upper", "lower"]),
    units=st.fixed_dictionaries({c: st.sampled_from(list(u)) for c, u in UNITS.items()}),
    unit_row=st.booleans(),
    long=st.booleans(),
    time=st.sampled_from(list(TIMES)),
    order=st.sampled_from(["by terminal", "by time", "newest first"]),
    mark=st.sampled_from(MARKS),
    clutter=st.sets(
        st.sampled_from(["title", "empty rows", "footer", "header again", "spaces", "no newline"])
    ),
)


def write(table, form):
    """The bytes of a file that holds `table` in this form."""
    if form.order != "by terminal":
        table = table.sort_values("time", ascending=form.order == "by time", kind="stable")
    heading, rows = _cells(table, form)
    if form.container == "parquet":
        return pd.DataFrame(rows, columns=heading[0]).astype(str).to_parquet()
    if "header again" in form.clutter:
        rows[50:50] = heading
    if "empty rows" in form.clutter:
        rows[20:20] = [[], [""] * len(heading[0])]
    title = [["Icing export"], ["Made", "2024-11-05 10:00"], []] if "title" in form.clutter else []
    rows = title + heading + rows + ([[], ["End of export"]] if "footer" in form.clutter else [])
    if form.container == "xlsx":
        return workbook({"Data": rows})
    data = _text(rows, form)
    if form.container == "zip":
        return archive({"export/data.csv": data, "__MACOSX/._data.csv": b"\0\5", "logo.png": b""})
    return gzip.compress(data) if form.container == "gzip" else data


def _cells(table, form):
    names = CHINESE if form.chinese else ENGLISH
    unit_row = form.unit_row and form.container != "parquet" and not form.long
    times = [TIMES[form.time](time.tz_convert(ZONE)) for time in table.time]
    keys = [names["series"], *(header or names["time"] for header in times[0])]
    brackets = "{}（{}）" if form.chinese else "{} [{}]"
    headers = [names[c] if unit_row else brackets.format(names[c], form.units[c]) for c in UNITS]
    columns = [UNITS[c][form.units[c]](table[c]).round(9).tolist() for c in UNITS]
    values = [[form.mark if np.isnan(v) else v for v in row] for row in zip(*columns, strict=True)]
    starts = [[name, *time.values()] for name, time in zip(table.series, times, strict=True)]
    pairs = list(zip(starts, values, strict=True))
    if form.long:
        rows = [
            [f"{start[0]}.{names[column]}", *start[1:], value, form.units[column]]
            for start, row in pairs
            for column, value in zip(UNITS, row, strict=True)
        ]
        heading = [["Tag", *keys[1:], "Value", "Unit"]]
    else:
        rows = [start + row for start, row in pairs]
        heading = [keys + headers] + [[""] * len(keys) + [form.units[c] for c in UNITS]] * unit_row
    return [[getattr(cell, form.case)() for cell in row] for row in heading], rows


def _text(rows, form):
    def cell(value):
        text = str(value).replace(".", form.decimal) if isinstance(value, float) else str(value)
        return f" {text} " if "spaces" in form.clutter else text

    out = io.StringIO()
    quoting = csv.QUOTE_ALL if form.quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(out, delimiter=form.separator, lineterminator=form.newline, quoting=quoting)
    writer.writerows([cell(value) for value in row] for row in rows)
    text = out.getvalue().rstrip("\r\n") if "no newline" in form.clutter else out.getvalue()
    legacy = "gbk" if form.chinese or form.time == "chinese" else "cp1252"
    return text.encode(legacy if form.encoding == "legacy" else form.encoding)


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def archive(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in members.items():
            packed.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()
