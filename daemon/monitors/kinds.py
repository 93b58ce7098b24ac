"""The class of each kind of monitor."""

from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.monitors.fault import FaultMonitor
from plantwatch.daemon.monitors.forecast import Forecast
from plantwatch.daemon.monitors.soft import SoftSensor

MONITORS: dict[str, type[Monitor]] = {"fault_monitor": FaultMonitor, "forecast": Forecast, "soft_sensor": SoftSensor}
