"""`init` and `demo`: the commands that make a project."""

from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from spanwatch.cli.console import say
from spanwatch.errors import SettingsError
from spanwatch.folder import CONTENTS, SETTINGS_FILE
from spanwatch.register.files import FOLDER, write_examples


def init(args: Namespace) -> int:
    root: Path = args.dir
    if root.is_file():
        raise SettingsError(f"{root} is a file, not a folder.")
    for name in CONTENTS:
        (root / name).mkdir(parents=True, exist_ok=True)
    write_examples(root)
    settings = root / SETTINGS_FILE
    if settings.exists():
        say(f"{settings} exists already, and was left as it is.")
    else:
        settings.write_bytes(files("spanwatch.cli").joinpath("template.toml").read_bytes())
    say(f"Put icing exports in {root / 'icing'} and line logs in {root / 'thermal' / 'STATION'}.")
    say(f"Describe your terminals and stations in {root / FOLDER}, or in the settings.")
    say(f"Set the time zone in {settings}, then type: spanwatch run {root}")
    return 0


def demo(args: Namespace) -> int:
    from spanwatch.cli.run import bring_up
    from spanwatch.pipelines.command import Scope
    from spanwatch.simulation.demo import is_demo, write_demo

    root: Path = args.dir
    if root.is_file() or (root.exists() and any(root.iterdir()) and not is_demo(root)):
        raise SettingsError(f"{root} is not empty. Name a new folder for the demo.")
    say(f"Writing a simulated project in {root}")
    write_demo(root)
    return bring_up(root, Scope(studies=True))
