"""The soft sensor: a lab's quality figure, estimated for every row of process data."""

from plantwatch.daemon.monitors.soft.monitor import SoftSensor
from plantwatch.models.learners import LEARNERS

LEARNERS.load_all()  # so that every kind of fitted network can be loaded from stored state

__all__ = ["SoftSensor"]
