"""Drive one soft sensor straight from arrays, with fits in this process."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.monitors.soft import SoftSensor
from plantwatch.daemon.settings.soft import SoftSensorSettings
from plantwatch.models.arrays import Floats
from plantwatch.models.online import LabelError
from plantwatch.models.rows import Rows


class Driver:
    """A soft sensor over rows that are a minute apart."""

    def __init__(self, x: Floats, **settings: object) -> None:
        table = {"inputs": "dcs", "labels": "lab", "target": "y", **settings}
        self.monitor = SoftSensor("sensor", None, SoftSensorSettings.model_validate(table))
        self.rows = Rows(MINUTE * np.arange(len(x)), tuple(f"tag{i}" for i in range(x.shape[1])), x, MINUTE)
        self.answered = 0

    def observe(self, until: int, block: int = 1000) -> None:
        while self.answered < until:
            self.answered += self.monitor.observe(self.rows[self.answered : min(self.answered + block, until)])

    def learn(self, results: Iterable[tuple[int, int, float]], refit: bool = True) -> None:
        """Each result is the row at which it was drawn, the row from which it is known, and its value."""
        for drawn, known, value in results:
            self.observe(known)
            with suppress(LabelError):
                self.monitor.learn("lab", Record(int(self.rows.times[drawn]), {"y": float(value)}))
            if refit:
                self.monitor.algorithm.train()

    def refit(self) -> None:
        self.monitor.memory.retrain.request("on request")
        self.monitor.algorithm.train()

    def column(self, name: str) -> Floats:
        return np.concatenate([answers.columns[name] for answers in self.monitor.outbox.answers])
