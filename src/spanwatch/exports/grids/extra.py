"""The libraries that only an extra installs."""

from importlib.util import find_spec

from spanwatch.errors import Refused
from spanwatch.language import tr


def require_geo(*modules: str) -> None:
    """Refuse the file in hand if one of these modules, which the `geo` extra adds, is missing."""
    for module in modules:
        if find_spec(module) is None:
            cause = tr(
                "needs {module}, which is not installed. To add it, run `{command}` in the folder "
                "that spanwatch was installed from"
            )
            raise Refused(cause.format(module=module, command='pip install ".[geo]"'))
