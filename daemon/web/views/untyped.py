"""The details of the monitors that still give them as a dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import SECOND
from plantwatch.daemon.monitors.report import as_json

_TIMES = {"time", "start", "end", "last"}
_DURATIONS = {"delay", "step", "mean_warning"}


def details_json(details: Any) -> Any:
    return _plain(details) if isinstance(details, dict) else as_json(details)


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain_field(name, value) for name, value in fields.items()}


def _plain_field(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) if isinstance(item, dict) else item for item in value]
    if isinstance(value, dict) and isinstance(value.get("times"), list):
        return value | {"times": [time // 1000 for time in value["times"]]}
    if isinstance(value, int | np.integer) and name in _TIMES:
        return format_time(int(value))
    if isinstance(value, int | float | np.number) and name in _DURATIONS:
        return value / SECOND
    return value
