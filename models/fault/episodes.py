"""From rows over the limit to episodes, each with one start and one end."""

from collections import deque
from dataclasses import dataclass, field

from plantwatch.models.arrays import Floats
from plantwatch.models.fault.blame import Blame
from plantwatch.models.fault.buffer import NORMAL, UNKNOWN
from plantwatch.models.fault.course import Course
from plantwatch.models.fault.naming.namer import Namer
from plantwatch.models.fault.traces import Trace
from plantwatch.models.stored import stored

KEPT_EPISODES, KEPT_TRACES = 100, 20
RECENT_RATE = 0.05
PLAINLY = 0.07  # more familiarity than the onset needs
# With no `off_delay`, an episode ends after this many quiet rows. It waits longer while the score keeps coming back,
# and then the first quiet rows stay in alarm too.
PATIENCE, MOST_PATIENCE, MOST_HELD = 12, 120, 12
STEADY_ROWS = 40  # over the limit without a break, after which it is no longer thought to come and go


@stored("fault_episode")
@dataclass
class Episode:
    """One alarm, from its first row over the limit to its last."""

    id: str  # its alert's, which the monitor sets
    start: int
    end: int  # the last row over the limit
    fault: str = UNKNOWN  # what the model made of it
    label: str | None = None  # what it was told
    label_number: int | None = None  # set by any label, UNKNOWN too
    repaired: bool = False  # the label is a work order
    blame: Blame = field(default_factory=Blame)  # on the row with the highest score
    peak: float = 0
    rows: int = 0  # over the limit
    sensor: bool = False  # one instrument explains it
    involved: set[str] = field(default_factory=set)  # every tag that has been blamed
    joined_by: str | None = None  # the tag that made it a second fault, on top of the episode before it
    on_known_fault: bool = False  # that one was confirmed or recognised
    accepted: bool = False  # nobody confirmed it in time, and it became the new normal
    trace: Trace | None = None

    @property
    def name(self) -> str:
        return self.label or self.fault

    @property
    def cause(self) -> str:
        return "sensor" if self.sensor else "process"

    @property
    def is_confirmed(self) -> bool:
        """Whether someone has called it a fault, or the model knows it for one."""
        told = self.label_number is not None
        return self.label != NORMAL and (told or self.fault != UNKNOWN or self.on_known_fault)


@stored("fault_evidence")
@dataclass
class Evidence:
    """The evidence for each known fault, summed over the open episode's rows."""

    total: Floats | float = 0
    weight: float = 0
    rows: int = 0
    recent: Floats | float = 0  # smoothed, from zero

    def name(self, namer: Namer, row: Floats) -> str:
        """Take one more row. The onset decides, unless it was like nothing known and the last rows plainly are."""
        weight = float(namer.weight(self.rows))
        self.total, self.weight, self.rows = self.total + weight * row, self.weight + weight, self.rows + 1
        self.recent = self.recent + RECENT_RATE * (row - self.recent)
        return namer.name(self.total / self.weight) or namer.name(self.recent, PLAINLY) or UNKNOWN


@stored("fault_episodes")
@dataclass
class Episodes:
    """The latest episodes, and what decides when the next begins or the open one ends."""

    recent: deque[Episode] = field(default_factory=lambda: deque(maxlen=KEPT_EPISODES))
    is_open: bool = False  # the last of them
    count: int = 0
    evidence: Evidence = field(default_factory=Evidence)
    course: Course = field(default_factory=Course)
    over_since: int | None = None  # the start of the present run of rows over the limit
    streak: int = 0  # rows since the score last crossed the limit, either way
    lull: int = 0  # the longest run of quiet rows after which the score has lately come back

    @property
    def open(self) -> Episode | None:
        return self.recent[-1] if self.is_open else None

    def note_row(self, time: int, over: bool) -> None:
        if over == (self.over_since is not None):
            self.streak += 1
            if over and self.streak == STEADY_ROWS:
                self.lull = 0
            return
        if over:
            self.lull = max(self.lull, self.streak) if self.count and self.streak < MOST_PATIENCE else 0
        self.over_since, self.streak = time if over else None, 1

    def hold(self, time: int) -> None:
        """Count a quiet row as one of the open episode's, so that it also brings its acceptance nearer."""
        assert self.open
        self.streak, self.open.end, self.open.rows = 0, time, self.open.rows + 1

    def has_ended(self, time: int, off_delay: int | None) -> bool:
        """Whether the open episode is over, at a quiet row."""
        if off_delay is not None:
            return time - self.recent[-1].end > off_delay
        return self.streak >= min(PATIENCE + 2 * self.lull, MOST_PATIENCE)

    def holds_alarm(self, off_delay: int | None) -> bool:
        """Whether a quiet row of the open episode stays in alarm."""
        return off_delay is not None or self.streak <= min(2 * self.lull, MOST_HELD)

    def begin(self, episode: Episode) -> None:
        self.recent.append(episode)
        self.is_open, self.count = True, self.count + 1
        if len(self.recent) > KEPT_TRACES:
            self.recent[-KEPT_TRACES - 1].trace = None

    def close(self) -> None:
        self.is_open, self.over_since = False, None
        self.forget_evidence()

    def forget_evidence(self) -> None:
        self.evidence, self.course = Evidence(), Course()

    def overlapping(self, start: int, end: int) -> list[Episode]:
        return [episode for episode in self.recent if episode.start <= end and episode.end >= start]
