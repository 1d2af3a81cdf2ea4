"""What the project's files hold, and which of them were refused."""

import dagster as dg

from spanwatch.assets.declare import spec
from spanwatch.fingerprints import code_digest
from spanwatch.folder import CONTENTS
from spanwatch.history.index import STEP
from spanwatch.resources.discovery import FileHistory
from spanwatch.resources.materializations import Events, row_count
from spanwatch.resources.partitions import register
from spanwatch.resources.state import load_state
from spanwatch.resources.update import WarehouseResource

TABLES = (*CONTENTS.values(), "input_problems")
_CODE_VERSION = code_digest("spanwatch.exports.convert")


class ExportsConfig(dg.Config):
    force: bool = False
    only: list[str] | None = None  # the only new files to read
    growing: list[str] = []  # those of them that are still being written


@dg.multi_asset(specs=[spec(name, "files", (), _CODE_VERSION) for name in TABLES])
def exports(
    context: dg.AssetExecutionContext,
    config: ExportsConfig,
    history: FileHistory,
    warehouse: WarehouseResource,
) -> Events:
    """Read new and changed files, and register the terminals, stations and seasons in them."""
    project = warehouse.project
    files = history.discover(config.force, config.only, config.growing)
    project.redone[STEP] += 1
    register(context.instance, load_state(project))
    for name in TABLES:
        metadata = {**row_count(project, name), "files looked at": files}
        yield dg.MaterializeResult(asset_key=name, metadata=metadata)
