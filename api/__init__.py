"""Soft sensors, fault monitors and load forecasts from a handful of labels.

`replay` and `estimate` work on pandas DataFrames. Nothing is loaded until one of them is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantwatch.connectors.errors import UserError
    from plantwatch.daemon.library.estimating import estimate
    from plantwatch.daemon.library.replaying import Replay, replay

__all__ = ["Replay", "UserError", "estimate", "replay"]
_MODULES = {
    "Replay": "daemon.library.replaying",
    "UserError": "connectors.errors",
    "estimate": "daemon.library.estimating",
    "replay": "daemon.library.replaying",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'plantwatch' has no attribute {name!r}")
    try:
        return getattr(import_module(f"plantwatch.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name == "pandas":
            raise ModuleNotFoundError(f"plantwatch.{name} needs pandas: pip install pandas", name="pandas") from None
        raise


def __dir__() -> list[str]:
    return __all__
