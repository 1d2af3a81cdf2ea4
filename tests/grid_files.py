"""Simulated weather, written as NetCDF with xarray and as GRIB2 with ecCodes."""

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

from history.feeds import Feed
from spanwatch.tables.weather import GRID_VALUES
from spanwatch.weather import Forecasts

ISSUED = pd.Timestamp("2027-01-14")
HOUR = pd.Timedelta(hours=1)
LATITUDES, LONGITUDES = np.arange(42.5, 40.4, -0.25), np.arange(265.5, 267.6, 0.25)
SHAPE = len(LATITUDES), len(LONGITUDES)
CELL = 4, 4  # 41.5, -93.5
REGULAR = {
    "Nj": SHAPE[0],
    "Ni": SHAPE[1],
    "latitudeOfFirstGridPointInDegrees": LATITUDES[0],
    "latitudeOfLastGridPointInDegrees": LATITUDES[-1],
    "longitudeOfFirstGridPointInDegrees": LONGITUDES[0],
    "longitudeOfLastGridPointInDegrees": LONGITUDES[-1],
    "iDirectionIncrementInDegrees": 0.25,
    "jDirectionIncrementInDegrees": 0.25,
}
# HRRR's projection, in which the rows run 14° off east at the Pacific coast.
LAMBERT = {
    "gridDefinitionTemplateNumber": 30,
    "shapeOfTheEarth": 6,
    "Ny": SHAPE[0],
    "Nx": SHAPE[1],
    "latitudeOfFirstGridPointInDegrees": 44.9,
    "longitudeOfFirstGridPointInDegrees": 239.9,
    "LaDInDegrees": 38.5,
    "LoVInDegrees": 262.5,
    "Latin1InDegrees": 38.5,
    "Latin2InDegrees": 38.5,
    "DxInMetres": 3000,
    "DyInMetres": 3000,
    "jScansPositively": 1,
    "resolutionAndComponentFlags": 8,
}
# Discipline 0's category and number, and the height above the ground.
PARAMETERS = {
    "air": (0, 0, 2),
    "dew": (0, 6, 2),
    "u": (2, 2, 10),
    "v": (2, 3, 10),
    "rain": (1, 8, None),
    "sun": (4, 7, None),
    "terrain": (3, 5, None),
    "freezing rain": (1, 34, None),
}


def message(name, values, step=0, since=None, member=None, grid=REGULAR, issued=ISSUED, **keys):
    """`since` is the step from which it is summed."""
    category, number, height = PARAMETERS[name]
    settings = {"centre": "kwbc", **grid}
    settings["productDefinitionTemplateNumber"] = {
        (False, False): 0, (False, True): 1, (True, False): 8, (True, True): 11
    }[since is not None, member is not None]  # fmt: skip
    settings |= {"dataDate": int(f"{issued:%Y%m%d}"), "dataTime": 100 * issued.hour}
    settings |= {"discipline": 0, "parameterCategory": category, "parameterNumber": number}
    settings |= {"typeOfLevel": "heightAboveGround", "level": height} if height else {}
    if since is not None:
        settings["typeOfStatisticalProcessing"] = keys.pop("process", 1)
    settings["stepRange"] = str(step) if since is None else f"{since}-{step}"
    if member is not None:
        settings |= {"number": member, "numberOfForecastsInEnsemble": 3}
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, value in (settings | keys | {"bitsPerValue": 24}).items():
        eccodes.codes_set(handle, key, value)
    shape = grid.get("Nj") or grid["Ny"], grid.get("Ni") or grid["Nx"]
    eccodes.codes_set_values(handle, np.broadcast_to(values, shape).astype(float).ravel())
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


def dataset(hours=3, latitudes=LATITUDES, longitudes=LONGITUDES, **variables):
    """Each variable is its standard name, its unit, and its values by hour or by hour and cell."""
    shape, dims = (hours, len(latitudes), len(longitudes)), ("time", "latitude", "longitude")
    arrays = {}
    for name, (standard, unit, values) in variables.items():
        values = np.reshape(values, (-1, 1, 1)) if np.ndim(values) < 2 else values
        attributes = {"standard_name": standard, "units": unit}
        arrays[name] = dims, np.broadcast_to(values, shape).astype("f4"), attributes
    times = ISSUED + HOUR * np.arange(hours)
    coords = {"time": times, "latitude": latitudes, "longitude": longitudes}
    return xr.Dataset(arrays, coords | {"forecast_reference_time": ISSUED})


def netcdf(data, folder, **options):
    data.to_netcdf(path := folder / "scratch.nc", **options)
    content = path.read_bytes()
    path.unlink()
    return content


def rows_of(forecasts, session, site, **options):
    """A site's forecast with the columns that it fills, or None if it has no rows."""
    series = forecasts.serving(site)
    if series and len(rows := forecasts.table(session, [series], **options)):
        return rows.drop(columns=["source", *GRID_VALUES], errors="ignore").dropna(
            axis=1, how="all"
        )
    return None


class GridFeed(Feed):
    def send(self, content, name="grid.nc"):
        if isinstance(content, xr.Dataset):
            content = netcdf(content, self.root)
        self.deliver(content, f"forecasts/{name}")

    def served(self, site="Elm", **options):
        with self.project.warehouse.read() as session:
            forecasts = Forecasts(session, self.project.settings)
            return forecasts.sources.get(site), rows_of(forecasts, session, site, **options)

    def refusals(self):
        return dict(self.rows("SELECT file, problem FROM input_problems WHERE refused"))
