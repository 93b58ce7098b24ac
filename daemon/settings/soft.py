"""The `[soft_sensors.NAME]` table."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from plantwatch.connectors.parsing.names import NameSet, suggest
from plantwatch.connectors.records import Record, fold
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.daemon.settings.types import Duration, Names, PositiveDuration
from plantwatch.models.learners import learners
from plantwatch.models.samplers.regression import sampler_names
from plantwatch.models.soft.recipes import AUTO, NONE


class SoftSensorSettings(MonitorSettings):
    labels: Annotated[Names, Field(min_length=1)]
    target: Annotated[str, Field(min_length=1)]
    augment: str = AUTO
    model: str = AUTO
    minimum: float | None = None
    maximum: float | None = None
    mode: str | None = None
    settle: Duration | None = None
    ramp: Duration = 0
    running: str | None = None
    running_above: float = 0.0
    max_delay: Duration | None = None
    buffer: Annotated[int, Field(ge=20, le=1000)] = 200
    label_window: PositiveDuration | None = None
    retrain_every: PositiveDuration | None = None

    section, kind = "soft_sensors", "soft_sensor"
    identity_fields: ClassVar[tuple[str, ...]] = ("inputs", "target", "mode")
    recipe_fields: ClassVar[tuple[str, ...]] = ("tags", "exclude", "augment", "model", "max_delay")

    @field_validator("augment", "model")
    @classmethod
    def _known_method(cls, name: str, info: ValidationInfo) -> str:
        known = (AUTO, NONE, *sampler_names()) if info.field_name == "augment" else (AUTO, *learners())
        if name not in known:
            raise ValueError(f"{name!r} is not one of {', '.join(known)}.{suggest(name, known)}")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError("minimum must be below maximum")
        if self.running is None and "running_above" in self.model_fields_set:
            raise ValueError("running_above needs `running`, the tag that it applies to")
        if fold(self.target) in {fold(tag) for tag in self.context_tags}:
            raise ValueError("the target cannot also be the mode or running tag")
        return self

    @property
    def context_tags(self) -> tuple[str, ...]:
        return tuple(tag for tag in (self.mode, self.running) if tag)

    @property
    def defining_sources(self) -> tuple[str, ...]:
        return (self.inputs[0], *self.labels)

    @property
    def label_sources(self) -> tuple[str, ...]:
        return self.labels

    def inputs_among(self, tags: tuple[str, ...]) -> tuple[str, ...]:
        """The target may arrive among the rows, and a grade's number is no measurement."""
        never, wanted, unwanted = {fold(self.target), fold(self.mode or "")}, NameSet(self.tags), NameSet(self.exclude)
        return tuple(
            tag for tag in tags if fold(tag) not in never and (not wanted or tag in wanted) and tag not in unwanted
        )

    def reads(self, source: str, record: Record) -> bool:
        if record.withdrawn:
            return record.has(self.target) or not record.values
        value = record.find(self.target)
        if isinstance(value, str) and source in self.inputs:  # "Bad Input" among the rows is just a gap
            return value.lstrip().startswith(("<", ">", "≤", "≥"))
        return value is not None

    def known_at_next_sample(self, source: str) -> bool:
        return True
