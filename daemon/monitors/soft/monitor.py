"""The soft sensor's adapter: settings to options, records to lab reports, and its findings to views."""

from typing import Any

from plantwatch.connectors.records import Record
from plantwatch.daemon.monitors.base import Monitor, MonitorMemory
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.monitors.soft import reporting
from plantwatch.daemon.settings.soft import SoftSensorSettings
from plantwatch.models.online import LabelError
from plantwatch.models.soft.lab_results import LabReport
from plantwatch.models.soft.sensor import SoftSensorModel
from plantwatch.models.soft.state import SoftState


class SoftSensor(Monitor[SoftSensorSettings, SoftState]):
    """A soft sensor in the engine."""

    reasons = SoftSensorModel.reasons
    algorithm: SoftSensorModel

    def __init__(
        self,
        name: str,
        asset: str | None,
        settings: SoftSensorSettings,
        memory: MonitorMemory[SoftState] | None = None,
        fleet: Any = None,
    ) -> None:
        super().__init__(name, asset, settings, memory, fleet)
        self.algorithm = SoftSensorModel(settings.options, self.memory)

    def new_state(self) -> SoftState:
        return SoftState()

    def learn(self, source: str, record: Record) -> None:
        value, by_operator = record.find(self.settings.target), source not in self.settings.labels
        try:
            self.algorithm.learn(LabReport(record.time, value, record.key, record.withdrawn, by_operator))
        except LabelError as error:
            # A withdrawal that names no field may well be meant for another monitor.
            if record.values or error.reason != "unknown_result":
                raise
        for result in self.algorithm.held_back:
            self.reject(source, *reporting.held_back(result, record))

    def recipe_changed(self, tags: tuple[str, ...]) -> None:
        super().recipe_changed(tags)
        self.algorithm.change_recipe(tags)

    def finish_migration(self) -> None:
        self.memory.retrain.request("after an upgrade")

    def readout(self) -> Readout:
        return reporting.readout(self.state)

    def verdict(self) -> Verdict:
        return reporting.verdict(self.state, self.settings, self.memory.versions.serving)

    def details(self, replayed: Any = None) -> dict[str, Any]:
        """Times and delays are in microseconds.

        - `labs`: the latest results, oldest first. Each has `time`, `key`, `value`, `reported` (the same, or text such
          as "<0.05"), `mode`, `state` (learned, censored, held, withdrawn or excluded), and from before it arrived
          `predicted`, `low`, `high` and `naive`, or nulls.
        - `inputs`: the serving version's tags, most telling first: `tag`, `weight`, `delay`, `raises`.
        - `recipes`: `name`, `error` (RMSE on results that it had not seen) and `serving`, best first.
        - `modes`: `mode` (null without one), `samples`, `error`, `naive_error` and `current`.
        - `dead_tags`: names.
        - `samples`: `real` and `virtual` as lists of [x, y], and the axes' names as `x` and `y`.
        """
        return reporting.details(self.state, self.settings, self.memory.versions.serving) | {
            "dead_tags": list(self.algorithm.dead_tags)
        }
