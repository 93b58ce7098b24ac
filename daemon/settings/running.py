"""The condition under which a machine counts as running."""

import operator
import re
from dataclasses import dataclass

from plantwatch.connectors.records import Value, fold

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {">": operator.gt, "<": operator.lt, "=": operator.eq}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SWITCH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class RunningCondition:
    tag: str
    comparison: str
    value: float | str

    @classmethod
    def parse(cls, text: str) -> "RunningCondition":
        """From "speed > 100" or "state == RUN". A tag alone means that it is not zero."""
        parts = [part.strip().strip("\"'") for part in re.split(f"({'|'.join(_COMPARISONS)})", text)]
        tag, comparison, value, *rest = parts if len(parts) > 1 else [*parts, "!=", "0"]
        if rest or not tag or not value:
            raise ValueError('must be one comparison, such as "speed > 100" or "state == RUN"')
        wanted = float(value) if _NUMBER.fullmatch(value) else _SWITCH.get(fold(value), fold(value))
        if isinstance(wanted, str) and comparison not in ("==", "=", "!="):
            raise ValueError(f"{comparison} needs a number, not {value!r}")
        return cls(tag, comparison, wanted)

    def holds(self, reading: Value) -> bool | None:
        """None if there is no reading, or only text such as "Bad Input" where a number is needed."""
        if isinstance(reading, str):
            reading = _SWITCH.get(fold(reading), fold(reading))
        if reading is None or isinstance(reading, str) != isinstance(self.value, str):
            return None
        return _COMPARISONS[self.comparison](reading, self.value)
