"""From rows over the limit to episodes, each with one start and one end."""

from collections import deque
from dataclasses import dataclass, field

from plantwatch.daemon.monitors.fault.buffer import UNKNOWN
from plantwatch.models.arrays import Floats
from plantwatch.models.fault.naming.namer import Namer
from plantwatch.models.stored import stored

KEPT_EPISODES = 100
RECENT_RATE = 0.05
PLAINLY = 0.12  # more familiarity than the onset needs
# With no `off_delay`, an episode ends after this many quiet rows. It waits longer while the score keeps coming back,
# and then the first quiet rows stay in alarm too.
PATIENCE, MOST_PATIENCE, MOST_HELD = 12, 120, 12
STEADY_ROWS = 40  # over the limit without a break, after which it is no longer thought to come and go


@stored("fault_episode")
@dataclass
class Episode:
    id: str  # its alert's
    start: int
    end: int  # the last row over the limit
    fault: str = UNKNOWN  # what the monitor made of it
    label: str | None = None  # what it was told
    label_number: int | None = None
    repaired: bool = False  # the label is a work order
    tags: tuple[str, ...] = ()  # on the row with the highest score
    directions: tuple[str, ...] = ()
    peak: float = 0
    rows: int = 0  # over the limit
    sensor_rows: int = 0  # of those, the ones that one sensor explains

    @property
    def name(self) -> str:
        return self.label or self.fault

    @property
    def cause(self) -> str:
        return "sensor" if 2 * self.sensor_rows > self.rows else "process"

    @property
    def summary(self) -> str:
        blamed = ", ".join(f"{tag} {direction}" for tag, direction in zip(self.tags, self.directions))
        if self.name != UNKNOWN:
            return f"{'Fault' if self.label else 'Looks like'} {self.name}: {blamed}."
        if self.cause == "sensor":
            return f"Check the instrument: {self.tags[0]} is {self.directions[0]}, and the other tags are in order."
        return f"Unknown fault: {blamed}."


@stored("fault_evidence")
@dataclass
class Evidence:
    """For each known fault, summed over the open episode's rows."""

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
    recent: deque[Episode] = field(default_factory=lambda: deque(maxlen=KEPT_EPISODES))
    is_open: bool = False  # the last of them
    count: int = 0
    evidence: Evidence = field(default_factory=Evidence)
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

    def has_ended(self, time: int, off_delay: int | None) -> bool:
        """Asked on a quiet row of the open episode."""
        if off_delay is not None:
            return time - self.recent[-1].end > off_delay
        return self.streak >= min(PATIENCE + 2 * self.lull, MOST_PATIENCE)

    def holds_alarm(self, off_delay: int | None) -> bool:
        """Asked likewise."""
        return off_delay is not None or self.streak <= min(2 * self.lull, MOST_HELD)

    def begin(self, episode: Episode) -> None:
        self.recent.append(episode)
        self.is_open, self.count = True, self.count + 1

    def close(self) -> None:
        self.is_open, self.over_since, self.evidence = False, None, Evidence()

    def overlapping(self, start: int, end: int) -> list[Episode]:
        return [episode for episode in self.recent if episode.start <= end and episode.end >= start]
