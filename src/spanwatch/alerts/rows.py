"""See `tables.warnings`."""

from spanwatch.tables.warnings import SITE

__all__ = ["SITE"]
