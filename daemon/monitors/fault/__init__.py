"""Fault monitors: alarms from normal data alone, and names from a few labelled episodes."""

from plantwatch.daemon.monitors.fault.monitor import FaultMonitor

__all__ = ["FaultMonitor"]
