"""A stretch of one meter's history, with the calendar that goes with it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored

# Kinds of day. 0 to 6 are Monday to Sunday; a public holiday takes the kind of the week's last rest day.
SHUTDOWN = 7
KINDS = 8


class Moment(NamedTuple):
    """One slot of `Days`."""

    time_of_day: int  # in slots
    kind: int
    rest: int
    special: bool


@dataclass(frozen=True)
class Days:
    """The site's calendar for consecutive slots."""

    clock: Ints  # local time in slots since 1970; it jumps when the clocks change
    kind: Ints
    # The sort of day: 0 for work, 2 for the weekend's last day, a holiday or a shutdown, and 1 for other rest days.
    rest: Ints
    special: Mask  # a holiday or shutdown

    def __getitem__(self, part: slice) -> "Days":
        return Days(self.clock[part], self.kind[part], self.rest[part], self.special[part])

    @property
    def shutdown(self) -> Mask:
        return self.kind == SHUTDOWN

    def moments(self, per_day: int) -> Iterator[Moment]:
        return map(Moment, *(column.tolist() for column in (self.clock % per_day, self.kind, self.rest, self.special)))


@stored("load_history")
@dataclass
class LoadHistory:
    """What was known at each of some consecutive slots. A fit may hold its arrays, so none is written to."""

    load: Floats  # the reading, or the backbone's estimate where there was none to trust
    seen: Mask  # a real reading that may be learned from
    usual: Floats  # the backbone's level and seasonal shape for this slot, before it saw the reading
    backbone: Floats  # [slot, lead]: its forecasts
    others: Floats  # [slot, tag]: measured weather and neighbouring meters; NaN where missing
    outlook: Floats  # [slot, 1 + lead, tag]: the weather forecast for this slot and each lead, as known then
    measured: Floats  # the reading if it may be a real load, even one that was set aside; otherwise NaN
    tags: tuple[str, ...] = ()  # the names of `others`

    @classmethod
    def empty(cls, leads: int) -> "LoadHistory":
        none = np.empty(0, np.float32)
        wide = none.reshape(0, leads), none.reshape(0, 0), none.reshape(0, 1 + leads, 0)
        return cls(none, np.empty(0, bool), none, *wide, none)

    def __len__(self) -> int:
        return len(self.load)

    def __getitem__(self, part: slice) -> "LoadHistory":
        return replace(self, **{name: column[part] for name, column in self._columns().items()})

    def _columns(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if name != "tags"}

    def followed_by(self, later: "LoadHistory") -> "LoadHistory":
        """Both in one. Tags that only `later` has are missing before it."""
        joined: dict[str, Any] = {}
        for name, column in self._columns().items():
            more = getattr(later, name)
            if column.shape[1:] != more.shape[1:]:
                blank = np.full((*column.shape[:-1], more.shape[-1] - column.shape[-1]), np.nan, column.dtype)
                column = np.concatenate([column, blank], axis=-1)
            joined[name] = np.concatenate([column, more], dtype=column.dtype)
        return replace(self, **joined)


@dataclass(frozen=True)
class Series:
    """History and its calendar, which runs on past the last slot by the longest lead."""

    history: LoadHistory
    days: Days
    per_day: int
    leads: Ints

    def earlier(self, slots: Ints, days_back: Ints) -> Ints:
        """[slot, day]: the slot with the same local time so many days before; negative before the history."""
        guess = slots[:, None] - days_back * self.per_day
        clock, within = self.days.clock, np.maximum(guess, 0)
        return guess + (clock[slots] - slots)[:, None] - (clock[within] - within)


def slots_in(hours: float, per_day: int) -> int:
    return max(round(hours * per_day / 24), 1)


def decay(half_life: float) -> float:
    """What an exponential memory keeps at each step."""
    return float(0.5 ** (1 / half_life))
