"""Imports point one way: each part of the library imports only from the parts listed before it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "spanwatch"

# A module belongs to the longest of these names that it begins with.
LAYERS = {
    "what all may import": """
        language errors wording scratch disk seasons fingerprints clocks arrays checksums artifacts
        trees checkpoints outcome batches exports.columns.quantities tables settings.base
        stranding conductors settings
    """,
    "files in": """
        exports clocks.readings register folder user_frames reading weather history downloads
        migrations
    """,
    "the science": "icing thermal forecast",
    "results out": "alerts migrations.warnings history.incidents trolie reports checks",
    "programs": "simulation __init__ cli __main__",
}
ORDER = [part for parts in LAYERS.values() for part in parts.split()]
PIPELINE = ("dagster", "spanwatch.assets", "spanwatch.pipelines", "spanwatch.resources")
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")
}


def part_of(module):
    return max((part for part in ORDER if f"{module}.".startswith(f"{part}.")), key=len, default="")


def imports(source):
    """Every imported name, also within functions and for type checking."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def backwards(module, source):
    """The imports of a module that point the wrong way. The command line may run the pipeline."""
    own = part_of(module)
    later = ORDER[ORDER.index(own) + 1 :]
    for name in imports(source):
        if name.startswith(PIPELINE):
            if own != "cli":
                yield name
        elif name.startswith("spanwatch.") and part_of(name.removeprefix("spanwatch.")) in later:
            yield name


def test_every_module_has_a_place():
    assert len(MODULES) > 100
    assert [module for module in MODULES if not part_of(module)] == []


def test_imports_point_one_way():
    wrong = [
        f"{module} imports {name}"
        for module, path in sorted(MODULES.items())
        if part_of(module)
        for name in backwards(module, path.read_text("utf-8"))
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("module", "source", "allowed"),
    [
        ("register.read", "from spanwatch.settings.sites import Entry", True),
        ("settings.project", "def load():\n    from spanwatch.register import read", False),
        ("conductors", "from spanwatch.settings import base", True),
        ("conductors", "from spanwatch.settings import thermal", False),
        ("icing.events", "from spanwatch import forecast", False),
        ("reports.index", "import dagster as dg", False),
        ("history.intake", "from spanwatch.resources.session import Session", False),
        ("cli.run", "from spanwatch.pipelines import jobs", True),
    ],
)
def test_the_rule_itself(module, source, allowed):
    assert (not list(backwards(module, source))) == allowed


@pytest.mark.parametrize("module", ["thermal.folds", "thermal.twin", "thermal.studies"])
def test_a_module_can_be_the_first_that_is_imported(module):
    subprocess.run([sys.executable, "-c", f"import spanwatch.{module}"], check=True)
