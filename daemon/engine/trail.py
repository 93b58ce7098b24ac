"""A monitor's recent predictions, for metrics and the status page."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.daemon.engine.encoding import statuses
from plantwatch.daemon.monitors.outputs import Answers
from plantwatch.models.stored import stored


@stored("trail")
@dataclass
class Trail:
    last: Answers | None = None  # of the latest row alone

    def add(self, answers: Answers) -> None:
        if not len(answers.times):
            return
        start = int(answers.times.searchsorted(answers.times[-1]))
        self.last = answers if start == 0 else _tail(answers, start)

    def latest(self) -> list[dict[str, Any]]:
        """The latest row's outputs, one for each horizon. A missing number is NaN or None."""
        if self.last is None:
            return []
        last = self.last
        status, reasons = statuses(last)
        columns = {"time": last.times, "status": status, "reasons": reasons, **last.columns}
        plain = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
        return [dict(zip(columns, entry), model=last.model) for entry in zip(*plain)]


def _tail(answers: Answers, start: int) -> Answers:
    def cut(columns: dict[str, Any]) -> dict[str, Any]:
        return {name: column[start:].copy() for name, column in columns.items()}

    times, answered = answers.times[start:].copy(), answers.answered[start:].copy()
    return Answers(times, answered, cut(answers.columns), cut(answers.doubts), cut(answers.notes), answers.model)
