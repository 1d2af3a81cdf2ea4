"""Filling a template, and the styles and scripts that all pages share."""

import filecmp
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from spanwatch.fingerprints import digest, file_digest
from spanwatch.language import template_functions, translate
from spanwatch.reports import charts, grid, paths
from spanwatch.reports.files import script_json, write_file
from spanwatch.reports.series import clock
from spanwatch.scratch import private_folder
from spanwatch.settings.project import Settings

Addresses = Callable[[str, str], str]


def write_page(folder: Path, name: str, template: str, settings: Settings, **values: Any) -> Path:
    """Render a page beside the shared files that it needs."""
    for target, source in static_files(folder).items():
        if not (target.exists() and filecmp.cmp(source, target, shallow=False)):
            write_file(target, source.read_bytes())
    loaded = _environment(settings.language).get_template(template)
    page = loaded.render(_shared(folder, settings) | values, menu=paths.menu_of(name))
    return write_file(folder / name, page.encode(errors="replace"))


def macros(folder: Path, template: str, settings: Settings, **values: Any) -> Any:
    """A template's macros, as functions that return HTML and draw nothing twice."""
    loaded = _environment(settings.language).get_template(template)
    made = vars(loaded.make_module(_shared(folder, settings) | values))
    return SimpleNamespace(**{name: cache(each) for name, each in made.items() if callable(each)})


def _shared(folder: Path, settings: Settings) -> dict[str, Any]:
    address = addresses(folder)
    return {
        "settings": settings,
        "written": pd.Timestamp.now("UTC"),
        "address_of": address,
        **{f"{kind}_page": partial(address, kind) for kind in paths.SITE_PAGES},
    }


def existing(folder: Path, name: str) -> str | None:
    """A page's address if the page is there: a narrowed run may not have written it."""
    return name if (folder / name).exists() else None


def addresses(folder: Path) -> Addresses:
    """A function from "terminal", "station" or "circuit", and a name, to the address of its page.

    A station with no report, or none yet, has a short page that says so.
    """
    reports = {page.name for page in folder.glob("station-*.html")}

    def address(kind: str, name: str) -> str:
        if kind == "station" and reports and paths.station_page(name) in reports:
            return paths.station_page(name)
        return paths.about(paths.SITE_PAGES[kind], name)

    return address


def static_files(folder: Path) -> dict[Path, Path]:
    """Where each shared file goes, and where it comes from."""
    plotly = Path(str(files("plotly")), "package_data", "plotly.min.js")
    sources = [*Path(__file__).with_name("static").iterdir(), plotly]
    return {folder / "static" / source.name: source for source in sources}


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling takes longer than a small project's pages do. A full disk must not stop them."""

    def dump_bytecode(self, bucket: Any) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spanwatch.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Jinja notices a changed template, but not a change of the options and filters here.
    version = digest(language, jinja2.__version__, file_digest(Path(__file__)))
    with suppress(OSError):
        environment.bytecode_cache = _CompiledTemplates(str(private_folder()), f"{version}-%s")
    environment.filters.update(
        number=grid.number,
        percent=grid.percent,
        clock=jinja2.pass_context(lambda page, time: clock(time, page["settings"].zone)),
        translated=partial(translate, language=language),
        in_language=partial(charts.in_language, language=language),
        script_json=lambda value: Markup(script_json(value)),
    )
    environment.tests["known"] = pd.notna
    environment.globals.update(
        template_functions(language),
        paths=paths,
        build_grid=grid.build,
        base_layout=charts.BASE_LAYOUT,
        type_colours=charts.TYPE_COLOURS,
        **{kind: partial(grid.Field, kind=kind) for kind in grid.KINDS},
    )
    return environment
