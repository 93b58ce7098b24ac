"""The load forecast monitor."""

from plantwatch.daemon.monitors.forecast.monitor import Forecast

__all__ = ["Forecast"]
