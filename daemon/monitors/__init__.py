"""Monitors: each answers one asset's rows, learns from its labels, and asks for fits.

A new kind of monitor is one module or package here that defines a subclass of `base.Monitor`.
"""

import pkgutil
from functools import cache
from importlib import import_module

from plantwatch.daemon.monitors.base import Monitor


@cache
def monitor_kinds() -> dict[str, type[Monitor]]:
    """Each kind of monitor, by the name of its config section."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    own = (kind for kind in Monitor.__subclasses__() if kind.__module__.startswith(__name__))
    return {kind.section: kind for kind in own}
