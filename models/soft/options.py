"""What a soft sensor can be told."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.recipes import AUTO

MANUAL = "manual"


@dataclass(frozen=True)
class SoftOptions:
    """The settings of docs/soft-sensors-reference.md, with durations in microseconds.

    >>> SoftOptions(promotion="manual", spec_high=0.5).needs_approval
    True
    """

    target: str = ""  # a tag of this name is never an input
    augment: str = AUTO
    model: str = AUTO
    minimum: float | None = None
    maximum: float | None = None
    mode: str | None = None  # the entry of `Rows.context` that names the product grade
    settle: int | None = None
    ramp: int | None = None
    infer_stops: bool = True  # false if the rows come with a running condition
    max_delay: int | None = None
    buffer: int = 200
    label_window: int | None = None
    retrain_every: int | None = None
    promotion: str = AUTO
    bias_gain: float | None = None
    bias_limit: float | None = None
    acceptance_limit: float | None = None
    spec_low: float | None = None
    spec_high: float | None = None
    spec_chance: float = 0.5
    samples_per_day: float | None = None
    config: str = ""  # all this as its user wrote it, for the validation records

    @property
    def needs_approval(self) -> bool:
        return self.promotion == MANUAL

    def bounded(self, values: Floats) -> Floats:
        raised = values if self.minimum is None else np.maximum(values, self.minimum)
        return raised if self.maximum is None else np.minimum(raised, self.maximum)

    @property
    def has_spec(self) -> bool:
        return self.spec_low is not None or self.spec_high is not None
