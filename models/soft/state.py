"""All that a soft sensor remembers."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.soft.fitting import Carry
from plantwatch.models.soft.history import SoftRowHistory
from plantwatch.models.soft.inputs.screen import InputScreen
from plantwatch.models.soft.lab_results import LabResults
from plantwatch.models.soft.operation import Operation
from plantwatch.models.stored import stored

_FIRST_PROFILE, _RAREST_PROFILE = 32, 16384  # rows between profiles, which double from the one to the other
_DEAD_ROWS = 30  # without a good reading, beyond what is usual for the tag


@stored("soft_schedule")
@dataclass
class SoftSchedule:
    """Counted in rows, so that it does not matter how they are cut into blocks."""

    rows: int = 0
    profile_at: int = _FIRST_PROFILE
    profile_every: int = _FIRST_PROFILE
    novel_rows: int = 0  # since the last fit
    dead: tuple[str, ...] = ()  # the tags that the last fit went without
    results_while_stopped: int = 0  # believable ones, in a row

    def profiled(self) -> None:
        self.profile_at = self.rows + self.profile_every
        self.profile_every = min(2 * self.profile_every, _RAREST_PROFILE)

    def profile_soon(self) -> None:
        self.profile_at, self.profile_every = min(self.profile_at, self.rows + _FIRST_PROFILE), _FIRST_PROFILE


@stored("soft_ramp")
@dataclass
class Ramp:
    basis: tuple[int, ...] = ()  # the version and the book's revision that the last row was answered by
    last: float | None = None  # that row's value
    offset: float = 0.0
    since: int = 0


@stored("soft_sensor")
@dataclass
class SoftState:
    tags: tuple[str, ...] = ()  # in order of appearance, which every array by tag follows
    screen: InputScreen = field(default_factory=InputScreen)
    operation: Operation = field(default_factory=Operation)
    history: SoftRowHistory = field(default_factory=SoftRowHistory)
    book: LabResults = field(default_factory=LabResults)
    schedule: SoftSchedule = field(default_factory=SoftSchedule)
    ramp: Ramp = field(default_factory=Ramp)
    carry: Carry = field(default_factory=Carry)
    picture: tuple[Floats, Floats] | None = None  # of the latest fit's real and virtual samples

    @property
    def usable(self) -> Mask:
        """The tags that are not dead. While most are, the plant or the feed has stopped, and none is blamed."""
        screen = self.screen
        seen, dead = ~np.isnan(screen.good), screen.age > screen.profile.patience + _DEAD_ROWS
        return seen & (screen.profile.known if dead[seen].sum() > seen.sum() / 2 else ~dead)

    def add_tags(self, tags: tuple[str, ...]) -> None:
        self.tags += tags
        self.screen.widen(len(self.tags))
        self.history.widen(len(self.tags))
        self.schedule.profile_soon()

    def keep_tags(self, tags: tuple[str, ...]) -> None:
        kept = np.array([self.tags.index(tag) for tag in tags], dtype=int)
        self.tags, self.screen = tags, self.screen.narrowed(kept)
        self.history.values, self.history.filled = self.history.values[:, kept], self.history.filled[:, kept]
        for result in self.book.results:
            own = kept[kept < len(result.filled)]
            result.means, result.filled = result.means[:, own], result.filled[own]
        self.refresh_profile()

    def refresh_profile(self) -> None:
        if self.tags and self.history.size and (profile := self.history.profile()):
            self.screen.adopt(profile)
