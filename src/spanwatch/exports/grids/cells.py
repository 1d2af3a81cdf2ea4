"""Which cells of a grid are wanted."""

from typing import Any, NamedTuple

import numpy as np

from spanwatch.errors import Refused
from spanwatch.exports import limits
from spanwatch.exports.grids.sphere import EARTH_KM, km_between, on_sphere
from spanwatch.language import tr

FEW = 25  # So few cells are forecasts for single places, and all of them count.
SMALL = 2500  # Such a grid may be stored whole, for the sites that are yet to come.

_LARGE = 200_000  # Such a grid is finer than a degree, so only its part near the sites is searched.
# A place is in the grid if it is nearer to a cell than this many other cells are. That allows for
# cells five times as long as wide, which a grid of whole degrees has at 80° north.
_NEIGHBOURS = 6
_OUTSIDE_KM = 100  # A site so near the grid gets its border cell, and `within_km` decides the rest.
_CLIPPED_KM = 0.1  # A route may clip the corner of a cell between two of its points.


class Cells(NamedTuple):
    """`flat` counts through the flattened grid. A cell is for places within its `reach_km`."""

    of: int  # how many the grid has
    flat: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    reach_km: np.ndarray

    def serving(self, positions: np.ndarray) -> np.ndarray:
        """The numbers of the cells that are the nearest to a position within their reach."""
        from scipy.spatial import KDTree

        if self.of <= FEW or not len(self.flat):
            return np.arange(len(self.flat))
        at, km = _nearest(KDTree(on_sphere(self.latitude, self.longitude)), positions)
        return np.unique(at[km <= self.reach_km[at]])

    def take(self, numbers: np.ndarray) -> "Cells":
        return Cells(self.of, *(values[numbers] for values in self[1:]))


def check_size(count: int) -> None:
    if count > limits.GRID_CELLS:
        text = tr("has {count:,} cells, past the limit of {limit:,}; cut it to your region")
        raise Refused(text.format(count=count, limit=limits.GRID_CELLS))


def wanted(latitude: np.ndarray, longitude: np.ndarray, positions: np.ndarray) -> Cells:
    """The cells to read for some rows of latitude and longitude: all, if the grid is small."""
    from scipy.spatial import KDTree

    north, east = latitude.ravel(), longitude.ravel()
    is_placed = (np.abs(north) <= 90) & (np.abs(east) <= 720)
    if not is_placed.any() or np.any(np.abs(north[np.isfinite(north)]) > 90.001):
        raise Refused(tr("has latitudes that are not degrees from -90 to 90"))
    index = np.flatnonzero(is_placed)
    if len(index) > _LARGE:
        index = index[_are_near(north[index], east[index], positions)]
    # As a series' name has them.
    north = north[index].astype(float).round(4)
    east = ((east[index].astype(float) + 180) % 360 - 180).round(4)
    cells = Cells(latitude.size, index, north, east, np.full(len(index), np.inf))
    if cells.of <= FEW or not len(index):
        return cells
    tree = KDTree(on_sphere(north, east), balanced_tree=False)
    at, km = _nearest(tree, positions)
    outside_km = np.zeros(len(index))
    np.maximum.at(outside_km, at, np.where(km <= _OUTSIDE_KM, km + _CLIPPED_KM, 0))
    kept = np.unique(at) if cells.of > SMALL else np.arange(len(index))
    own = tree.data[kept]
    _, neighbours = tree.query(own, [min(_NEIGHBOURS + 1, tree.n)])
    reach_km = np.maximum(km_between(own, tree.data[neighbours[:, 0]]), outside_km[kept])
    cells = cells.take(kept)._replace(reach_km=reach_km)
    cells = cells.take(cells.serving(positions)) if cells.of > SMALL else cells
    if len(cells.flat) > limits.SERIES:
        cause = tr("serves the sites from more than the limit of {limit:,} cells")
        raise Refused(cause.format(limit=limits.SERIES))
    return cells


def _nearest(tree: Any, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell nearest to each position, and any that is hardly further; and their distances."""
    chords, at = tree.query(on_sphere(*positions.T), 4)
    km = EARTH_KM * chords
    is_near = km <= km[:, :1] + _CLIPPED_KM
    return at[is_near], km[is_near]


def _are_near(latitude: np.ndarray, longitude: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Whether each lies within a few degrees of a position."""
    from scipy.ndimage import maximum_filter

    def squares(north: np.ndarray, east: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (north + 90).astype(np.int16), np.floor(east).astype(np.int16) % 360

    marked = np.zeros((181, 360), bool)
    marked[squares(*positions.T)] = True
    return maximum_filter(marked, (3, 7), mode=("constant", "wrap"))[squares(latitude, longitude)]


def turn_deg(latitude: np.ndarray, longitude: np.ndarray, index: np.ndarray) -> np.ndarray:
    """How far anticlockwise of east the rows of a grid run, at some of its cells."""
    row, column = np.unravel_index(index, latitude.shape)
    before = row, np.maximum(column - 1, 0)
    after = row, np.minimum(column + 1, latitude.shape[1] - 1)
    east = (longitude[after] - longitude[before] + 180) % 360 - 180
    north = latitude[after] - latitude[before]
    return np.degrees(np.arctan2(north, east * np.cos(np.radians(latitude[row, column]))))
