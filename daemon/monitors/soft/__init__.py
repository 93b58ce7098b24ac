"""The soft sensor: a lab's quality figure, estimated for every row of process data."""

from plantwatch.daemon.monitors.soft.monitor import SoftSensor

__all__ = ["SoftSensor"]
