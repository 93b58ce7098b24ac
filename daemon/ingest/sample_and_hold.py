"""Hold each tag's latest reading, and average it over a step."""

from bisect import bisect_right, insort
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from plantwatch.connectors.records import Record, Value
from plantwatch.models.stored import stored

_TIME = attrgetter("time")
_RECENT = 16  # readings in each of the two windows that a tag's shortest and longest gaps are taken over
_POLLED_AFTER = 3  # repeats of an unchanged value
_MISSED_POLLS = 5
_NEVER = 1 << 62


class AlignedRow(NamedTuple):
    """One row. `values` are means over its step, and `latest` each tag's last reading, such as a grade."""

    time: int
    values: dict[str, Value]
    latest: dict[str, Value]


@stored("held_tag")
@dataclass(slots=True)
class HeldTag:
    value: Value
    time: int
    first_time: int
    count: int = 1
    good_time: int | None = None  # of the last reading that was not bad
    # The shortest and longest gaps between readings, in the current window and in the one before.
    shortest: int = _NEVER
    longest: int = 0
    shortest_before: int = _NEVER
    longest_before: int = 0
    # A sender that repeats an unchanged value is polling, so its silence means something.
    repeats: int = 0
    longest_repeat: int = 0
    # The open step. Sums are of differences from `base`, so that a constant's mean is exactly that constant.
    lead: int | None = None  # from the step's start to the first reading in it
    opening: Value = None  # held during the lead
    base: float = 0.0
    area: float = 0.0
    covered: int = 0

    def note_gap(self, gap: int, repeated: bool) -> None:
        self.count += 1
        if self.count % _RECENT == 0:
            self.shortest_before, self.longest_before, self.shortest, self.longest = (
                self.shortest,
                self.longest,
                gap,
                gap,
            )
        elif gap < self.shortest:
            self.shortest = gap
        if gap > self.longest:
            self.longest = gap
        if repeated:
            self.repeats += 1
            self.longest_repeat = max(gap, self.longest_repeat)

    @property
    def longest_gap(self) -> int:
        return max(self.longest, self.longest_before)

    @property
    def is_polled(self) -> bool:
        return self.repeats >= _POLLED_AFTER

    def is_stale(self, time: int, max_age: int | None) -> bool:
        if max_age is not None:
            return time - self.time > max_age
        return self.is_polled and time - self.time > _MISSED_POLLS * max(self.longest_gap, self.longest_repeat)

    def weigh(self, value: Value, duration: int) -> None:
        if duration > 0 and isinstance(value, float):
            if not self.covered:
                self.base = value
            self.area += (value - self.base) * duration
            self.covered += duration

    def mean(self, start: int, end: int) -> Value:
        """The mean of the scans in (start, end], those that were not sent because nothing changed included.

        Each reading stands for the scan that ends with it, and for those after it until the next. So a tag that is
        read once a step gives that reading, and a fast one the mean that a full table of its scans would give.
        """
        assert self.lead is not None
        scans = max(1, round((end - start) / min(self.shortest, self.shortest_before)))
        scan = min((end - start) // scans, self.lead)
        self.weigh(self.opening, self.lead - scan)
        self.weigh(self.value, end - self.time + scan)
        return self.base + self.area / self.covered if self.covered else self.value


@stored("holder")
@dataclass
class SampleAndHold:
    """One asset's tags. Records wait in time order until a row takes them, so that they may come in any order."""

    tags: dict[str, HeldTag] = field(default_factory=dict)
    waiting: list[Record] = field(default_factory=list)
    waiting_readings: int = 0
    closed: int = 0  # the last row

    def add(self, record: Record) -> None:
        if self.waiting and record.time < self.waiting[-1].time:
            insort(self.waiting, record, key=_TIME)
        else:
            self.waiting.append(record)
        self.waiting_readings += len(record.values)

    def take_until(self, end: int, start: int, max_age: int | None) -> None:
        """Take in the waiting records up to `end`, for the step that began at `start`."""
        count = bisect_right(self.waiting, end, key=_TIME)
        for record in self.waiting[:count]:
            self.waiting_readings -= len(record.values)
            self.take(record, start, max_age)
        del self.waiting[:count]

    def take(self, record: Record, start: int, max_age: int | None) -> None:
        time, tags = record.time, self.tags
        for name, value in record.values.items():
            tag = tags.get(name)
            if tag is None:
                tag = tags[name] = HeldTag(value, time, time, lead=time - start if time > start else None)
            elif time < tag.time:
                continue
            elif time > tag.time:
                if tag.lead is not None:
                    tag.weigh(tag.value, time - tag.time)
                elif time > start:
                    tag.lead, tag.opening = time - start, None if tag.is_stale(time, max_age) else tag.value
                tag.note_gap(time - tag.time, record.whole or (value is not None and value == tag.value))
            tag.value, tag.time = value, time
            if value is not None:
                tag.good_time = time

    def row(self, start: int, end: int, averaged: bool, max_age: int | None) -> AlignedRow:
        """Close the step (start, end]."""
        self.take_until(end, start, max_age)
        self.closed = end
        values, latest = {}, {}
        for name, tag in self.tags.items():
            latest[name] = value = None if tag.is_stale(end, max_age) else tag.value
            if tag.lead is not None:
                if averaged:
                    value = tag.mean(start, end)
                tag.lead, tag.opening, tag.area, tag.covered = None, None, 0.0, 0
            values[name] = value
        return AlignedRow(end, values, latest)

    def thin(self) -> None:
        """Halve what waits by joining neighbours. A reading then counts as later than it was, never as earlier."""
        pairs = zip(self.waiting[::2], self.waiting[1::2])
        joined = [Record(later.time, earlier.values | later.values, whole=later.whole) for earlier, later in pairs]
        self.waiting = joined + self.waiting[2 * len(joined) :]
        self.waiting_readings = sum(len(record.values) for record in self.waiting)
