"""Turn the engine's values into those of the API."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import SECOND

_TIMES = {"time", "start", "started", "end", "target_time", "last", "last_good", "until"}
_DURATIONS = {"period", "interval", "horizon", "delay", "step", "mean_warning"}


def to_json(content: Any) -> bytes:
    """NaN and infinity become null."""
    return orjson.dumps(content, _as_list, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _as_list(value: Any) -> Any:
    """For an array that is a slice of another."""
    return np.ascontiguousarray(value) if isinstance(value, np.ndarray) else list(value)


def moment(time: int | None) -> str | None:
    return None if time is None else format_time(time)


def plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Times as ISO 8601 and durations in seconds, also in lists of tables. Other tables may have users' keys."""
    return {name: _plain_field(name, value) for name, value in fields.items()}


def _plain_field(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [plain(item) if isinstance(item, dict) else item for item in value]
    if isinstance(value, dict) and isinstance(value.get("times"), list):  # a curve, in milliseconds as all are
        return value | {"times": [time // 1000 for time in value["times"]]}
    if isinstance(value, int | np.integer) and name in _TIMES:
        return format_time(int(value))
    if isinstance(value, int | float | np.number) and name in _DURATIONS:
        return value / SECOND
    return value
