"""What a fault model can be told."""

from dataclasses import dataclass

from plantwatch.models.durations import DAY

LEARNING_ROWS = 192
LEAST_ROWS = 40  # of normal operation, to fit on
DEFAULT_ROWS = 1000  # or a day, whichever is longer, so that a default suits any period


@dataclass(frozen=True)
class FaultOptions:
    """The settings of docs/fault-monitors-reference.md, with durations in microseconds."""

    augment: str = "auto"
    features: str = "auto"
    startup_time: int = 0
    on_delay: int = 0
    off_delay: int | None = None
    accept_after: int | None = None
    learning_time: int | None = None
    drift_time: int | None = None
    retrain_every: int | None = None
    label_window: int | None = None

    def learning_rows(self, period: int) -> int:
        return max(self.learning_time // period, LEAST_ROWS) if self.learning_time else LEARNING_ROWS

    def drift_rows(self, period: int) -> int:
        return max(self.drift_time // period, 1) if self.drift_time else max(DAY // period, DEFAULT_ROWS)

    def retrain_rows(self, period: int) -> int:
        return self.retrain_every // period if self.retrain_every else max(DAY // period, DEFAULT_ROWS)
