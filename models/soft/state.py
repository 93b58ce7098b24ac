"""All that a soft sensor remembers."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.soft.fitting import Carry
from plantwatch.models.soft.history import SoftRowHistory
from plantwatch.models.soft.inputs.screen import InputScreen
from plantwatch.models.soft.lab_results import LEARNED, stacked_means
from plantwatch.models.soft.lab_table import LabTable
from plantwatch.models.soft.operation import Operation
from plantwatch.models.soft.provenance import Provenance
from plantwatch.models.soft.sampling import SamplePlanner
from plantwatch.models.soft.spec_limits import SpecAlarm
from plantwatch.models.soft.training_set import TrainingSet
from plantwatch.models.stored import stored
from plantwatch.models.versions import KEPT_RECORDS

_FIRST_PROFILE, _RAREST_PROFILE = 32, 16384  # rows between profiles, which double from the one to the other
_UNLABELLED = 180  # rows in a fit
_DEAD_ROWS = 30  # without a good reading, beyond what is usual for the tag


@stored("soft_schedule")
@dataclass
class SoftSchedule:
    """The counts that time profiles and fits. They are of rows, so that blocks make no difference."""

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
    """An offset that fades, so that the estimate does not jump."""

    basis: tuple[float | None, ...] = ()  # the version, lab results and settings that the last row was answered by
    offset: float = 0.0
    since: int = 0
    length: int = 0


@stored("soft_sensor")
@dataclass
class SoftState:
    """One soft sensor's memory, apart from its versions."""

    tags: tuple[str, ...] = ()  # in order of appearance, which every array by tag follows
    screen: InputScreen = field(default_factory=InputScreen)
    operation: Operation = field(default_factory=Operation)
    history: SoftRowHistory = field(default_factory=SoftRowHistory.empty)
    labs: LabTable = field(default_factory=LabTable)
    schedule: SoftSchedule = field(default_factory=SoftSchedule)
    ramp: Ramp = field(default_factory=Ramp)
    carry: Carry = field(default_factory=Carry)
    picture: tuple[Floats, Floats] | None = None  # of the latest fit's real and virtual samples
    provenance: dict[int, Provenance] = field(default_factory=dict)  # by version
    # [change, (first row, version)]: which version answered from when, where 0 is none.
    service: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    retired: tuple[str, ...] = ()  # tags that the config has dropped, and a kept version still reads
    amended: tuple[Ints, Floats] | None = None  # the end of the rows that were last amended: times and readings
    spec_alarm: SpecAlarm = field(default_factory=SpecAlarm)
    planner: SamplePlanner = field(default_factory=SamplePlanner)

    @property
    def usable(self) -> Mask:
        """The tags that are not dead. While most are, the plant or the feed has stopped, and none is blamed."""
        screen = self.screen
        seen, dead = ~np.isnan(screen.good), screen.age > screen.profile.patience + _DEAD_ROWS
        wanted = np.array([tag not in self.retired for tag in self.tags], bool)
        return wanted & seen & (screen.profile.known if dead[seen].sum() > seen.sum() / 2 else ~dead)

    @property
    def dead_tags(self) -> tuple[str, ...]:
        dead = ~self.usable & ~np.isnan(self.screen.good)
        return tuple(tag for tag, is_dead in zip(self.tags, dead) if is_dead and tag not in self.retired)

    def note_service(self, time: int, version: int) -> None:
        if not len(self.service) or self.service[-1, 1] != version:
            self.service = np.vstack([self.service[-2 * KEPT_RECORDS :], (time, version)])

    def version_at(self, time: int) -> int:
        change = int(self.service[:, 0].searchsorted(time, "right"))
        return int(self.service[change - 1, 1]) if change else 0

    def use_tags(self, tags: tuple[str, ...]) -> None:
        """Either add tags at the end, or drop some."""
        place = {tag: index for index, tag in enumerate(self.tags)}
        columns, more = np.array([place.get(tag, -1) for tag in tags], dtype=int), len(tags) > len(self.tags)
        self.tags, self.amended, self.retired = tags, None, tuple(tag for tag in self.retired if tag in tags)
        self.history.select_tags(columns)
        self.labs.select_tags(columns)
        if more:
            self.screen.widen(len(tags))
            self.schedule.profile_soon()
        else:
            self.screen = self.screen.narrowed(columns)
            self.refresh_profile()

    def training_set(self) -> TrainingSet:
        labs, steady = self.labs.unpacked(), self.history.steady_times(_UNLABELLED)
        samples, means = labs.samples, stacked_means(labs.samples)
        serials, times, modes, regimes = np.array([(s.serial, s.time, s.mode, s.regime) for s in samples]).T
        return TrainingSet(
            tags=self.tags,
            usable=self.usable,
            edges=labs.edges,
            serials=serials,
            times=times,
            y=np.array([sample.value for sample in samples]),
            exact=np.array([sample.state == LEARNED for sample in samples]),
            means=means,
            filled=np.array([sample.filled for sample in samples], np.float32),
            modes=modes,
            regimes=regimes,
            unlabelled=self.history.means(steady, labs.edges).astype(np.float32) if len(steady) else means[:0],
            spacing=labs.spacing or 1,
            mode_regimes={sample.mode: sample.regime for sample in samples},
            mode=self.operation.mode,
        )

    def refresh_profile(self) -> None:
        if self.tags and self.history.size and (profile := self.history.profile()):
            self.screen.adopt(profile)
