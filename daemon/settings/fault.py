"""A table under `fault_monitors`."""

from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from plantwatch.connectors.records import Record
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.daemon.settings.running import RunningCondition
from plantwatch.daemon.settings.types import Duration, Names, PositiveDuration
from plantwatch.models.fault.naming.recipes import EXTRACTIONS, SAMPLERS
from plantwatch.models.fault.options import FaultOptions

_CHOICES = {"augment": ("auto", *SAMPLERS), "features": ("auto", *EXTRACTIONS), "model": ("auto", *EXTRACTIONS)}


class FaultSettings(MonitorSettings):
    """The settings of one fault monitor."""

    labels: Names = ()
    fault_field: Annotated[str, Field(min_length=1)] = "fault"
    augment: str = "auto"
    features: str = "auto"
    model: str = "auto"  # what every monitor calls the choice of learner; here the same as `features`
    running: str | None = None
    startup_time: Duration = 0
    on_delay: Duration = 0
    off_delay: Duration | None = None
    priority: Literal["low", "medium", "high", "critical"] = "medium"
    advice: Annotated[str, Field(max_length=1000)] | None = None
    # Unset, each of these is a time or a number of rows, whichever is longer, so that it suits any period.
    accept_after: PositiveDuration | None = None
    learning_time: PositiveDuration | None = None
    drift_time: PositiveDuration | None = None
    retrain_every: PositiveDuration | None = None
    label_window: PositiveDuration | None = None

    section, kind = "fault_monitors", "fault_monitor"
    recipe_fields: ClassVar[tuple[str, ...]] = (*MonitorSettings.recipe_fields, "augment", "features", "model")

    @field_validator("augment", "features", "model")
    @classmethod
    def _a_choice(cls, value: str, info: ValidationInfo) -> str:
        if value.lower() not in (choices := _CHOICES[str(info.field_name)]):
            raise ValueError(f"must be one of {', '.join(choices)}")
        if info.field_name == "model" and value != "auto" and info.data.get("features", "auto") != "auto":
            raise ValueError("means the same as features here, so set only one of them")
        return value.lower()

    @field_validator("running")
    @classmethod
    def _a_condition(cls, value: str) -> str:
        RunningCondition.parse(value)
        return value

    @cached_property
    def condition(self) -> RunningCondition | None:
        return None if self.running is None else RunningCondition.parse(self.running)

    @cached_property
    def options(self) -> FaultOptions:
        given: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(FaultOptions)}
        given["features"] = self.model if self.features == "auto" else self.features
        return FaultOptions(**given)

    @property
    def label_sources(self) -> tuple[str, ...]:
        return self.labels

    def last_row_needed(self, source: str, record: Record) -> int | None:
        return None if record.withdrawn else super().last_row_needed(source, record)
