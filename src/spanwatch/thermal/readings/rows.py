"""A station's rows."""

from spanwatch.thermal.readings.faults import Rows

Frame = Rows
