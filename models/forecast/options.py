"""What a load forecast can be told."""

from dataclasses import dataclass, field

from plantwatch.models.durations import DAY, HOUR, MINUTE
from plantwatch.models.forecast.calendar import Calendar
from plantwatch.models.forecast.forecaster import BACKBONE, PRETRAINED
from plantwatch.models.forecast.rules import RULES

ENLARGED = "trees_md_mtd"
DEFAULT_EXPERTS = ("kmeans_rnn", "linear", "similar_days", "trees", ENLARGED)


@dataclass(frozen=True)
class DemandCharge:
    """A charge on the billing period's highest mean load over an `interval`."""

    interval: int = 15 * MINUTE
    billing_day: int = 1
    hours: tuple[tuple[int, int], ...] = ()  # from and to, after local midnight; none means all day
    days: tuple[int, ...] = tuple(range(7))  # Monday is 0
    on_holidays: bool = True
    floor: float | None = None


@dataclass(frozen=True)
class ForecastOptions:
    """The settings of docs/forecasts-reference.md. Durations are in microseconds, and loads in the load's unit."""

    target: str
    horizons: tuple[int, ...] = (10 * MINUTE, HOUR, DAY)  # rising
    model: str = "auto"
    experts: tuple[str, ...] = DEFAULT_EXPERTS  # that are fitted for the blend
    augment: str = "auto"
    pretrained: str | None = None
    buffer: int = 84 * DAY
    retrain_every: int = 7 * DAY

    meter: str = "power"
    interval: int | None = None
    stamp: str | None = None
    rollover: float | None = None
    calendar: Calendar = field(default_factory=Calendar)

    weather: bool = False  # whether weather forecasts are expected
    curve: bool = False
    curve_every: int = HOUR
    limit: float | None = None
    demand: DemandCharge | None = None
    warn_ahead: int = 4 * HOUR
    alert_on: str = "chance"
    warn_above: float = 0.5

    @property
    def interval_stamp(self) -> str | None:
        """Which end of its interval a reading is stamped at; None for a reading of one instant."""
        return self.stamp or (None if self.meter == "power" else "end")

    @property
    def watches_peaks(self) -> bool:
        return self.limit is not None or self.demand is not None

    @property
    def fitted_experts(self) -> tuple[str, ...]:
        if self.model == "auto":
            return tuple(name for name in self.experts if name != ENLARGED or self.augment != "none")
        return () if self.model == BACKBONE else (self.served_alone or self.model,)

    @property
    def all_experts(self) -> tuple[str, ...]:
        """Beside the backbone."""
        rules = RULES if self.model == "auto" else ()
        return (*rules, *self.fitted_experts, *([PRETRAINED] if self.pretrained else []))

    @property
    def served_alone(self) -> str | None:
        if self.model == "auto":
            return None
        return ENLARGED if self.model == "trees" and self.augment == "md_mtd" else self.model
