"""Which pieces of the weather forecasts serve each terminal and station."""

from collections.abc import Iterable
from functools import cached_property

from spanwatch.exports.columns.positions import split
from spanwatch.folder import default_series
from spanwatch.history.index import History
from spanwatch.history.versions import Piece, Version, rank
from spanwatch.settings.project import Settings
from spanwatch.settings.thermal import StationSettings
from spanwatch.thermal.forecast_sources import Source, sources

_NEWEST = 3  # files of a series: enough for an issue that comes in parts


class ForecastIndex:
    def __init__(self, history: History, settings: Settings) -> None:
        self._history, self._settings = history, settings
        self._pieces = history.pieces["forecasts"]

    def pieces(self, site: str) -> list[Piece]:
        """Oldest file first."""
        series = source.series if (source := self.sources.get(site)) and not source.too_far else ()
        return _in_order(piece for name in series for piece in self._pieces[name])

    def newest_pieces(self, station: str) -> list[Piece]:
        """Those that may hold the newest issue, even of a forecast that is too far away."""
        series = source.series if (source := self.sources.get(station)) else ()
        pieces = _in_order(piece for name in series for piece in self._pieces[name])
        if len(pieces) <= _NEWEST:
            return pieces
        by_start = sorted(pieces, key=lambda piece: piece.first)[-_NEWEST:]
        by_end = sorted(pieces, key=lambda piece: piece.last)[-_NEWEST:]
        return _in_order({*by_start, *by_end})

    @cached_property
    def sources(self) -> dict[str, Source]:
        read, settings = self._history.pieces, self._settings
        terminals = {*read["icing"], *settings.terminals}
        sites = dict.fromkeys({*terminals, *read["thermal"]}, StationSettings()) | settings.stations
        parents = {name: name.rpartition("/")[0] for name in sites if "/" in name}
        sites = dict.fromkeys(parents.values(), StationSettings()) | sites
        series = self._in_use()
        general = [n for n in series if split(n)[0] not in sites and self._names_no_site(n)]
        found = sources(sites, series, general, settings.forecasts.within_km)
        named = {split(name)[0] for name in series}
        for phase, parent in parents.items():
            if phase not in named and parent in named and parent in found:
                found[phase] = found[parent]
        return found

    def _names_no_site(self, series: str) -> bool:
        """Whether it is named after a file that lies directly in forecasts/."""
        name, position = split(series)
        return any(
            version.file.count("/") == 1
            and (name == default_series(version.named_after) if position else version.named_by_file)
            for version in (piece.version for piece in self._pieces[series])
        )

    def _in_use(self) -> list[str]:
        """Every series but the positions that no forecast gives any more."""
        placed = {name: ours for name, ours in self._pieces.items() if split(name)[1]}
        begins: dict[Version, float] = {}
        for piece in (piece for ours in placed.values() for piece in ours):
            written = piece.version.modified_ns / 1e9  # so that no misdated row can end the others
            begins[piece.version] = min(piece.first, begins.get(piece.version, written))
        newest = max(begins.values(), default=0)
        ended = {name for name, ours in placed.items() if all(p.last < newest for p in ours)}
        return [name for name in self._pieces if name not in ended]


def _in_order(pieces: Iterable[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: rank(piece.version))
