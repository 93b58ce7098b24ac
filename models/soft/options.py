"""What a soft sensor can be told."""

from dataclasses import dataclass

from plantwatch.models.soft.recipes import AUTO


@dataclass(frozen=True)
class SoftOptions:
    """The settings of docs/soft-sensors-reference.md, with durations in microseconds."""

    target: str = ""  # a tag of this name is never an input
    augment: str = AUTO
    model: str = AUTO
    minimum: float | None = None
    maximum: float | None = None
    mode: str | None = None  # the entry of `Rows.context` that names the product grade
    settle: int | None = None
    ramp: int = 0
    infer_stops: bool = True  # false if the rows come with a running condition
    max_delay: int | None = None
    buffer: int = 200
    label_window: int | None = None
    retrain_every: int | None = None
