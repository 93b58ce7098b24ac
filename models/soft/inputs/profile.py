"""What is usual for each tag, learned from unlabelled rows: its range, its habits, and how to stand in for it."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored

LARGEST = 1e15  # beyond it lie only the codes that some systems send for "bad"
FEWEST_READINGS = 16
NEIGHBOURS = 5
# A stand-in is fitted for each of these ages of the last good reading, in rows, and serves up to the next bound.
FILL_AGES, FILL_AGE_BOUNDS = (1, 2, 8, 32, 256), np.array([1, 3, 15, 63])
_TAIL = 0.005  # of the readings at each end lie outside the usual range
_MARGIN = 2.0  # spreads beyond the usual range
_SHORTEST_FREEZE = 12  # rows
_FREEZE_MARGIN = 4  # times the longest that the tag has lately stood still
_LIVELY = 0.2  # a tag that changes in fewer of its rows may be a set point, and is never called frozen


@stored("tag_profile")
@dataclass
class Profile:
    """One entry a tag. A tag with too few readings to tell has a spread of 0, and nothing about it is unusual."""

    known: Mask
    centre: Floats
    spread: Floats
    low: Floats
    high: Floats
    jump: Floats  # the largest believable change from one row to the next
    longest_still: Floats  # rows; infinite for a tag that may rest
    patience: Floats  # rows that it may go without a reading, being slower than the rest
    neighbours: Ints  # [tag, neighbour]
    neighbour_weights: Floats  # on their distances from their centres
    fill_weights: Floats  # [tag, age, 2]: on its own last reading, and on what its neighbours suggest

    @classmethod
    def blank(cls, tags: int) -> "Profile":
        endless = np.full(tags, np.inf)
        habits = np.zeros(tags), np.zeros(tags), -endless, endless, endless.copy(), endless.copy(), np.zeros(tags)
        itself = np.repeat(np.arange(tags)[:, None], NEIGHBOURS, axis=1)
        hold = np.tile([1.0, 0.0], (tags, len(FILL_AGES), 1))
        return cls(np.zeros(tags, bool), *habits, itself, np.zeros(itself.shape), hold)

    @cached_property
    def lowest(self) -> Floats:
        """Readings beyond this and `highest` are suspect."""
        return np.maximum(self.low - _MARGIN * self.spread, -LARGEST)

    @cached_property
    def highest(self) -> Floats:
        return np.minimum(self.high + _MARGIN * self.spread, LARGEST)

    def widened(self, tags: int) -> "Profile":
        wider = Profile.blank(tags)
        for field in fields(self):
            getattr(wider, field.name)[: len(self.known)] = getattr(self, field.name)
        return wider


def last_true(mask: Mask) -> Ints:
    """For each entry, the latest row at or before it in which its column is true, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask), dtype=np.int32)[:, None], -1), axis=0)


def held(values: Floats, present: Mask) -> Floats:
    """Each gap filled with the last value above it, or else NaN."""
    rows = last_true(present)
    return np.where(rows < 0, np.nan, values.take(rows * values.shape[1] + np.arange(values.shape[1])))


def learn_profile(values: Floats, real: Mask, recent: int) -> Profile:
    """From rows of a running plant, of which the last `recent` are consecutive. `real` marks what was measured."""
    profile, counts = Profile.blank(values.shape[1]), real.sum(axis=0)
    profile.known = counts >= FEWEST_READINGS
    low, centre, high = _quantiles(np.where(real, values, np.nan), counts, (_TAIL, 0.5, 1 - _TAIL))
    tags = np.flatnonzero(profile.known & (high > low))
    if not len(tags):
        return profile
    values, real, low, centre, high = values[:, tags], real[:, tags], low[tags], centre[tags], high[tags]
    offsets = np.where(real, np.clip(values, low, high) - centre, 0).astype(np.float64)
    spread = np.sqrt((offsets**2).sum(axis=0) / counts[tags])
    profile.centre[tags], profile.spread[tags], profile.low[tags], profile.high[tags] = centre, spread, low, high
    jump, profile.longest_still[tags], profile.patience[tags] = _habits(values[-recent:], real[-recent:])
    profile.jump[tags] = np.maximum(2 * jump, 3 * spread)
    scaled = offsets / spread
    neighbours, weights = _neighbours(scaled[-recent:], real[-recent:])
    used = neighbours.shape[1]
    profile.neighbours[tags, :used] = tags[neighbours]
    profile.neighbour_weights[tags, :used] = weights * spread[:, None] / spread[neighbours]
    suggested = np.einsum("rtn,tn->rt", scaled[-recent:][:, neighbours], weights)
    profile.fill_weights[tags] = _fill_weights(scaled[-recent:], suggested, real[-recent:])
    return profile


def _quantiles(values: Floats, counts: Ints, shares: tuple[float, ...]) -> Floats:
    """By column, past NaN. They lean inwards, so that even among few readings one spike is left out."""
    ordered, last, wanted = np.sort(values.T, axis=1), np.maximum(counts - 1, 0), np.array(shares)[:, None]
    places = np.where(wanted < 0.5, np.ceil(wanted * last), np.floor(wanted * last)).astype(int)
    return ordered[np.arange(len(counts)), places]


def _habits(values: Floats, real: Mask) -> tuple[Floats, Floats, Floats]:
    latest = last_true(real)
    last = np.take_along_axis(values, np.maximum(latest, 0), axis=0)
    changes = np.nan_to_num(np.abs(np.diff(last, axis=0)))
    jump = _quantiles(changes, np.full(values.shape[1], len(changes)), (1 - _TAIL,))[0]
    longest = (np.arange(len(changes))[:, None] - last_true(changes > 0)).max(axis=0) + 1
    lively = (changes > 0).sum(axis=0) > _LIVELY * np.maximum(real.sum(axis=0), FEWEST_READINGS)
    waits = np.where(real[1:], np.arange(len(changes))[:, None] - latest[:-1], np.nan)
    patience = 2 * np.nan_to_num(_quantiles(waits, real[1:].sum(axis=0), (0.5,))[0])
    return jump, np.where(lively, np.maximum(_FREEZE_MARGIN * longest, _SHORTEST_FREEZE), np.inf), patience


def _neighbours(scaled: Floats, real: Mask) -> tuple[Ints, Floats]:
    """The tags most like each, and a ridge regression on them."""
    products = scaled.T @ scaled / len(scaled)
    sizes = np.sqrt(products.diagonal()) + 1e-9
    likeness = np.abs(products) / sizes
    np.fill_diagonal(likeness, -1)
    neighbours = np.argsort(-likeness, axis=1, kind="stable")[:, : min(NEIGHBOURS, len(sizes) - 1)]
    among = products[neighbours[:, :, None], neighbours[:, None]] + 0.02 * np.eye(neighbours.shape[1])
    towards = np.take_along_axis(products, neighbours, axis=1) / np.maximum(real.mean(axis=0), 0.05)[:, None]
    return neighbours, np.linalg.solve(among, towards[:, :, None])[:, :, 0]


def _fill_weights(scaled: Floats, suggested: Floats, real: Mask) -> Floats:
    weights, hold = [], np.array([1.0, 0.0])
    for age in (min(age, len(scaled) // 2) for age in FILL_AGES):
        both = real[age:] & real[:-age]
        guides = np.stack([(scaled[:-age] * both).T, (suggested[age:] * both).T], axis=1)  # [tag, 2, row]
        # The penalty leans towards holding the last reading, which is all that a slow tag's gaps allow.
        among, towards = guides @ guides.transpose(0, 2, 1) + np.eye(2), guides @ scaled[age:].T[:, :, None]
        weights.append(np.linalg.solve(among, towards + hold[:, None])[:, :, 0])
    return np.clip(np.stack(weights, axis=1), 0, 1.2)
