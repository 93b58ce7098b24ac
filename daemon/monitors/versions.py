"""A monitor's model versions, their evidence, and which one serves."""

from dataclasses import dataclass, field
from typing import Any

from plantwatch.models.stored import stored

KEPT_RECORDS = 50
KEPT_MODELS = 4  # besides the serving one; only these can be rolled back to


@stored("version")
@dataclass
class Version:
    number: int
    time: int  # of the last row answered when the fit came back
    recipe: str
    promoted: bool
    why: str  # one sentence on why it was promoted or refused
    real_samples: int = 0
    virtual_samples: int = 0
    evidence: dict[str, Any] = field(default_factory=dict)  # JSON values
    model: Any = None


@stored("versions")
@dataclass
class Versions:
    history: list[Version] = field(default_factory=list)
    serving_number: int | None = None
    pinned: bool = False

    @property
    def serving(self) -> Version | None:
        return self.find(self.serving_number)

    @property
    def next_number(self) -> int:
        return self.history[-1].number + 1 if self.history else 1

    def find(self, number: int | None) -> Version | None:
        return next((version for version in reversed(self.history) if version.number == number), None)

    def add(self, version: Version) -> None:
        self.history.append(version)
        if version.promoted:
            self.serving_number = version.number
        others = [other for other in self.history if other.number != self.serving_number]
        for old in [other for other in others if other.model is not None][:-KEPT_MODELS]:
            old.model = None
        forgotten = {old.number for old in others[:-KEPT_RECORDS]}
        self.history = [kept for kept in self.history if kept.number not in forgotten]

    def drop_models(self) -> None:
        """Keep the record, but serve nothing until the next fit."""
        for version in self.history:
            version.model = None
        self.serving_number, self.pinned = None, False
