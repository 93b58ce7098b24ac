"""The load forecast's adapter: settings to options, records to weather forecasts, and findings to alerts and views."""

from fnmatch import fnmatchcase
from typing import Any

from plantwatch.connectors.records import Record, fold
from plantwatch.daemon.monitors.base import Monitor, MonitorMemory
from plantwatch.daemon.monitors.forecast import alerts, reporting
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.settings.forecast import ForecastSettings
from plantwatch.models.forecast.model import ForecastModel
from plantwatch.models.forecast.state import ForecastState
from plantwatch.models.forecast.weather import WeatherForecast
from plantwatch.models.rows import Answers


class Forecast(Monitor[ForecastSettings, ForecastState]):
    """A load forecast in the engine."""

    reasons = ForecastModel.reasons
    algorithm: ForecastModel

    def __init__(
        self,
        name: str,
        asset: str | None,
        settings: ForecastSettings,
        memory: MonitorMemory[ForecastState] | None = None,
        fleet: Any = None,
    ) -> None:
        super().__init__(name, asset, settings, memory, fleet)
        self.algorithm = ForecastModel(settings.options, self.memory)

    def new_state(self) -> ForecastState:
        return ForecastState()

    def raise_alerts(self, answers: Answers) -> None:
        for finding in self.algorithm.findings:
            alerts.raise_alert(self, finding)

    def learn(self, source: str, record: Record) -> None:
        patterns = [fold(pattern) for pattern in self.settings.weather_tags or ("*",)]
        values = {
            tag: float(value)
            for tag, value in record.values.items()
            if isinstance(value, float | int) and any(fnmatchcase(fold(tag), pattern) for pattern in patterns)
        }
        self.algorithm.learn(WeatherForecast(record.time, values, record.known_at))

    def recipe_changed(self, tags: tuple[str, ...]) -> None:
        self.algorithm.change_recipe()

    def readout(self) -> Readout:
        return reporting.readout(self)

    def verdict(self) -> Verdict:
        return reporting.verdict(self)

    def details(self, replayed: Any = None) -> dict[str, Any]:
        """Numbers are in `unit`, and missing ones are None.

        - `unit`, `target`, `step`, `timezone`.
        - `curve`: `{"times", "value", "low", "high"}`, from the last slot to the longest horizon.
        - `horizons`: for each lead that has models, `{"horizon"` (such as "1h"), `"mae", "naive_mae", "naive",
          "coverage", "readings", "experts": {name: {"weight", "mae"}}}`. Errors are recent ones, coverage is overall.
        - `limits`: `[{"name", "kind", "value", "peaks", "caught", "mean_warning", "alerts", "false_alerts"}]`.
        - `samples`: `{"real", "virtual", "x", "y"}`, training rows in two dimensions and the axes' names.
        - `inputs`: `{"others", "weather"}`, the tags in use beside the load.
        - `pretrained_error`: why the pretrained expert is silent, or None.
        """
        return reporting.details(self)
