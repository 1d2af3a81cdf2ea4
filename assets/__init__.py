"""The Dagster assets and checks, which read tables, call the library and write tables."""

from importlib import import_module
from pkgutil import iter_modules

# An asset names its deps, so whoever asks what is stale needs all of them declared.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
