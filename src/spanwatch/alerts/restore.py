"""See `lifecycle`."""

from spanwatch.alerts.lifecycle import incident_of

__all__ = ["incident_of"]
