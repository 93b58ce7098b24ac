"""Fault monitors: alarms from normal data alone, and names from a few labelled episodes."""

from plantwatch.daemon.monitors.fault.monitor import FaultMonitor
from plantwatch.models.fault import migration  # noqa: F401 (it registers how earlier formats are read)

__all__ = ["FaultMonitor"]
