"""How a fit ended."""

from dataclasses import dataclass

from plantwatch.models.stored import stored

OUTCOMES = ("ok", "failed", "crashed", "timed_out", "out_of_memory")
OVER_MEMORY_LIMIT = 75  # the code that a trainer then ends with


@stored("fit_outcome")
@dataclass(frozen=True)
class FitOutcome:
    """What came back from a trainer."""

    outcome: str  # one of OUTCOMES
    seconds: float  # of CPU if it came back, and of waiting if not
    result: bytes | None = None  # in the stored format, so that a model is the same before and after a restart
    error: str = ""
