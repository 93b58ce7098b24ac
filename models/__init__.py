"""Arrays to arrays: samplers, learners and intervals. No I/O, clock or threads."""

from importlib import import_module
from typing import Any

# The samplers are scikit-learn estimators. They load on first use, as the serving process has no room for it.
_SAMPLERS = {"MDMTD": "plantwatch.models.samplers.md_mtd", "WSMOTE": "plantwatch.models.samplers.wsmote"}


def __getattr__(name: str) -> Any:
    if name not in _SAMPLERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_SAMPLERS[name]), name)
