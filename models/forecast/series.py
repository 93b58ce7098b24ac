"""A stretch of one meter's history, with the calendar that goes with it."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored

# Kinds of day. 0 to 6 are Monday to Sunday; a public holiday takes the kind of the week's last rest day.
SHUTDOWN = 7
KINDS = 8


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


@stored("load_history")
@dataclass
class LoadHistory:
    """What was known at each of some consecutive slots. Nothing in it is revised later."""

    load: Floats  # the reading, or the backbone's estimate where there was none to trust
    seen: Mask  # a real reading that may be learned from
    usual: Floats  # the backbone's level and seasonal shape for this slot, before it saw the reading
    backbone: Floats  # [slot, lead]: its forecasts
    others: Floats  # [slot, tag]: measured weather and neighbouring meters; NaN where missing
    outlook: Floats  # [slot, 1 + lead, tag]: the weather forecast for this slot and each lead, as known then

    @classmethod
    def empty(cls, leads: int) -> "LoadHistory":
        none = np.empty(0, np.float32)
        return cls(
            none, np.empty(0, bool), none, none.reshape(0, leads), none.reshape(0, 0), none.reshape(0, 1 + leads, 0)
        )

    def __len__(self) -> int:
        return len(self.load)

    def __getitem__(self, part: slice) -> "LoadHistory":
        return LoadHistory(**{name: column[part] for name, column in vars(self).items()})

    def followed_by(self, later: "LoadHistory") -> "LoadHistory":
        """Both in one. Tags that only `later` has are missing before it."""
        joined = {}
        for name, column in vars(self).items():
            more = getattr(later, name)
            if column.shape[1:] != more.shape[1:]:
                blank = np.full((*column.shape[:-1], more.shape[-1] - column.shape[-1]), np.nan, column.dtype)
                column = np.concatenate([column, blank], axis=-1)
            joined[name] = np.concatenate([column, more], dtype=column.dtype)
        return LoadHistory(**joined)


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
        shift = self.days.clock - np.arange(len(self.days.clock))
        return guess + shift[slots, None] - shift[np.maximum(guess, 0)] if np.ptp(shift) else guess


def slots_in(hours: float, per_day: int) -> int:
    return max(round(hours * per_day / 24), 1)


def decay(half_life: float) -> float:
    """What an exponential memory keeps at each step."""
    return float(0.5 ** (1 / half_life))


def queue_places(leads: Ints, slot: int) -> Ints:
    """Places in a queue of `leads.sum()` entries: each holds what was issued for this slot, until it is reused."""
    return leads.cumsum() - leads + slot % leads
