"""Mask missing, frozen and wild readings, stand in for them, and notice a stopped plant.

Each row's result depends only on the rows up to it, and to the last bit not on how they were cut into blocks. The
teacher's sampling would magnify any difference, so there is no matrix product here.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.soft.inputs.profile import FILL_AGE_BOUNDS, LARGEST, Profile, held
from plantwatch.models.stored import stored

_ABSURD, _IMPOSSIBLE = 50.0, 1e5  # spreads from the centre
_UPSET_ROWS = 6
_BORNE_OUT = 0.3  # of a leap, if the tag's neighbours suggest as much
_RUN_UP = 0.3  # of a leap's largest step, if the tag had moved as far that way in the row before
_COLLAPSED = 0.25  # of its usual level
_MOSTLY_COLLAPSED, _MOSTLY_DEAD = 0.4, 0.7  # shares of the varying tags that mean a stop


class Screened(NamedTuple):
    """A block of rows after screening."""

    values: Floats  # with stand-ins; NaN only before a tag's first reading
    filled: Mask  # [row, tag]
    lasting: Mask  # stopped, and not just for a moment
    # By reason, and only those that hold somewhere: [row, tag], or just [row] where no one tag is to blame.
    reasons: dict[str, Mask]


@stored("screen")
@dataclass
class InputScreen:
    """The tags' profile, and what it takes to carry on from the last row."""

    profile: Profile = field(default_factory=lambda: Profile.blank(0))
    recent: Floats = field(default_factory=lambda: np.zeros((3, 0)))  # the last readings as they came, gaps held
    still: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # rows since each tag last changed
    good: Floats = field(default_factory=lambda: np.zeros(0))  # each tag's last reading that passed
    age: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # rows since then
    stopped_rows: int = 0  # up to now
    strays: int = 0  # rows with a tag beyond its limits, since the profile was learned

    def widen(self, tags: int) -> None:
        more = (0, tags - len(self.good))
        self.profile, self.recent = (
            self.profile.widened(tags),
            np.pad(self.recent, ((0, 0), more), constant_values=np.nan),
        )
        self.good = np.pad(self.good, more, constant_values=np.nan)
        self.still, self.age = np.pad(self.still, more), np.pad(self.age, more)

    def narrowed(self, tags: Ints) -> "InputScreen":
        """With a blank profile."""
        return InputScreen(
            Profile.blank(len(tags)), self.recent[:, tags], self.still[tags], self.good[tags], self.age[tags]
        )

    def adopt(self, profile: Profile) -> None:
        """A tag that is frozen now keeps its limit, or the freeze would come to count as its habit."""
        frozen = self.still >= self.profile.longest_still
        profile.longest_still[frozen] = self.profile.longest_still[frozen]
        self.profile, self.strays = profile, 0

    def apply(self, readings: Floats, halted: Mask | None = None) -> Screened:
        """`halted` marks the rows in which the plant is known to be stopped. Without it, that is inferred."""
        profile, series = self.profile, np.concatenate([self.recent, readings])
        missing = outside = ~((readings > profile.lowest) & (readings < profile.highest))
        if unusual := np.count_nonzero(outside):
            missing = ~(np.abs(readings) < LARGEST)
            series = held(series, np.concatenate([np.ones(self.recent.shape, bool), ~missing]))
            outside = (series[3:] < profile.lowest) | (series[3:] > profile.highest)
        self.recent, now = series[-3:].copy(), series[3:]
        repeated = now == series[2:-1]
        frozen = self._frozen(now, repeated)
        stopped = np.zeros(len(now), bool) if halted is None else halted
        if not (unusual or np.count_nonzero(frozen) or np.count_nonzero(stopped)):
            self.good, self.age, self.stopped_rows = self.recent[-1], np.zeros(len(self.age), np.int64), 0
            return Screened(now, missing, stopped, {})
        self.strays += int(np.count_nonzero(outside.any(axis=1)))
        frozen = frozen & ~missing
        wild = self._wild(series, outside & ~missing, repeated)
        if halted is None:
            stopped = self._looks_stopped(now, outside, frozen)
        # A deep upset looks like a stop at first, and its readings matter more than any others.
        stopped_for = _rows_since(~stopped[:, None], np.array([self.stopped_rows]))[:, 0]
        self.stopped_rows, lasting = int(stopped_for[-1]), stopped_for > (_UPSET_ROWS if halted is None else 0)
        filled, running = missing | frozen | wild | lasting[:, None], ~stopped
        values, ages = self._fill(now, filled)
        values[np.ix_(lasting, profile.spread > 0)] = profile.centre[profile.spread > 0]
        suspects = {
            "missing_input": missing & (ages > profile.patience) & profile.known,
            "frozen_input": frozen & profile.known,
            "wild_input": wild & ~frozen,
        }
        reasons = {reason: tags & running[:, None] for reason, tags in suspects.items()}
        reasons |= {"plant_stopped": stopped, "no_inputs": np.asarray(missing.all(axis=1))}
        return Screened(values, filled, lasting, {name: where for name, where in reasons.items() if where.any()})

    def _frozen(self, now: Floats, repeated: Mask) -> Mask:
        if not np.count_nonzero(repeated):
            self.still = np.zeros(len(self.still), np.int64)
            return repeated
        profile, still = self.profile, _rows_since(~repeated, self.still)
        self.still, frozen = still[-1].copy(), still >= profile.longest_still
        if np.count_nonzero(frozen):  # resting at the end of its range is a valve shut or a meter at its limit
            frozen &= ~((now <= profile.low) & (now > profile.lowest))
            frozen &= ~((now >= profile.high) & (now < profile.highest))
        return frozen

    def _wild(self, series: Floats, outside: Mask, repeated: Mask) -> Mask:
        """A sudden leap out of range that no other tag bears out. A true step is let through from its third row."""
        profile, (rows, tags), wild = self.profile, np.nonzero(outside), np.zeros_like(outside)
        own, near = series[rows + np.arange(4)[:, None], tags], profile.neighbours[tags]
        now, jump, leap = own[3], profile.jump[tags], own[3] - np.sort(own[:3], axis=0)[1]
        leapt = (np.abs(leap) > jump) & (np.abs(np.diff(own[1:], axis=0)).max(axis=0) > jump)
        theirs = series[rows[:, None] + np.arange(4)[:, None, None], near]
        suggested = ((theirs[3] - np.sort(theirs[:3], axis=0)[1]) * profile.neighbour_weights[tags]).sum(axis=1)
        alone = np.bincount(rows[leapt], minlength=len(wild))[rows] <= max(1, wild.shape[1] // 10)
        alone &= ~(suggested * np.sign(leap) > _BORNE_OUT * np.abs(leap))
        # After a quiet spell, a move of the whole plant is many spreads wide too, but then other tags leave with it.
        company = np.count_nonzero(outside, axis=1)[rows] > max(2, wild.shape[1] // 10)
        absurd = np.abs(now - profile.centre[tags]) > np.where(company, _IMPOSSIBLE, _ABSURD) * profile.spread[tags]
        # A bad reading comes without warning, whereas an upset gathers pace, and in the end comes back.
        steps = np.diff(own, axis=0) * np.sign(leap)
        run_up = np.where(steps[2] >= steps[1], steps[1], steps[0]) > _RUN_UP * steps[1:].max(axis=0)
        outward = leap * (now - profile.centre[tags]) > 0
        wild[rows, tags] = (leapt & alone & outward & ~run_up) | (absurd & (leapt | repeated[rows, tags]))
        return wild

    def _looks_stopped(self, now: Floats, outside: Mask, frozen: Mask) -> Mask:
        """Many tags have fallen to near zero, as flows and loads do, or nearly all stand still."""
        profile = self.profile
        collapsed = outside & (np.abs(now) < _COLLAPSED * np.abs(profile.centre))
        varying, dead = np.count_nonzero(profile.spread), (collapsed | (frozen & profile.known)).sum(axis=1)
        enough = dead >= np.clip(varying, 2, 3)  # two tags among more may just be one stream that was shut
        return enough & ((collapsed.sum(axis=1) > _MOSTLY_COLLAPSED * varying) | (dead > _MOSTLY_DEAD * varying))

    def _fill(self, now: Floats, filled: Mask) -> tuple[Floats, Ints]:
        profile, ages = self.profile, _rows_since(~filled, self.age)
        rows, tags = np.nonzero(filled)
        values, source = now.copy(), rows - ages[rows, tags]
        values[rows, tags] = np.where(source < 0, self.good[tags], now[np.maximum(source, 0), tags])
        self.good, self.age = values[-1].copy(), ages[-1].copy()
        near = profile.neighbours[tags]
        guides = np.clip(values[rows[:, None], near], profile.low[near], profile.high[near]) - profile.centre[near]
        suggested = (guides * profile.neighbour_weights[tags]).sum(axis=1)
        weights = profile.fill_weights[tags, FILL_AGE_BOUNDS.searchsorted(ages[rows, tags])]
        centre = profile.centre[tags]
        values[rows, tags] = centre + weights[:, 0] * (values[rows, tags] - centre) + weights[:, 1] * suggested
        return values, ages


def _rows_since(event: Mask, before: Ints) -> Ints:
    """0 where the event is. `before` is the count at the row before the first."""
    rows = np.arange(len(event))[:, None]
    return rows - np.maximum.accumulate(np.where(event, rows, -1 - before), axis=0)
