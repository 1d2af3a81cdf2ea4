"""Where each page lies under `reports/`, whatever a user has named things."""

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

INDEX_PAGE = "index.html"
ARCHIVE_PAGE = "icing.html"
EVENT_PAGE = "event.html"
FORECAST_PAGE = "forecast.html"
CIRCUITS_PAGE = "circuits.html"
HISTORY_PAGE = "history.html"
PROBLEMS_PAGE = "problems.html"
TERMINAL_PAGE = "terminal.html"
STATION_PAGE = "station.html"
CIRCUIT_HISTORY_PAGE = "circuit-history.html"
PRESENT_FOLDER = "data/now"
WRITTEN_DATA = f"{PRESENT_FOLDER}/written.js"
SITE_PAGES = {"terminal": TERMINAL_PAGE, "station": STATION_PAGE, "circuit": CIRCUITS_PAGE}


@lru_cache(maxsize=1 << 16)
def slug(name: str) -> str:
    """A file name that is safe on any system and in any address, and that no other name shares."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name)[:24].strip("-")
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{readable}-{digest}".lstrip("-")


def season_page(season: str) -> str:
    return f"season-{season if re.fullmatch(r'[0-9]{4}-[0-9]{2}', season) else slug(season)}.html"


def menu_of(page: str) -> str:
    """The page in the menu that a page belongs under."""
    if page.startswith(("season-", ARCHIVE_PAGE, CIRCUIT_HISTORY_PAGE)):
        return HISTORY_PAGE
    if page.startswith("station"):
        return CIRCUITS_PAGE
    return TERMINAL_PAGE if page == EVENT_PAGE else page


def heavy_pages(folder: Path) -> list[str]:
    """The pages there that are not written with the overview."""
    patterns = ARCHIVE_PAGE, CIRCUIT_HISTORY_PAGE, "season-*.html", "station-*.html"
    return sorted(page.name for pattern in patterns for page in folder.glob(pattern))


@lru_cache(maxsize=1 << 16)
def about(page: str, name: str) -> str:
    """The address of one site on a page that can show any of them."""
    return f"{page}#{quote(name, safe='', errors='replace')}"


def terminal_page(terminal: str) -> str:
    return about(TERMINAL_PAGE, terminal)


def station_page(station: str) -> str:
    return f"station-{slug(station)}.html"


def terminal_data(terminal: str, part: int = 0) -> str:
    """The script that holds a terminal's events. A long record goes on in further parts."""
    return f"data/terminals/{slug(terminal)}.{part}.js"
