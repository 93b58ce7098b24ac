"""From readings to a score: each channel smooths one sign and holds it against its own limit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.forms import TagForms
from plantwatch.models.fault.detection.relations import Relations, residuals_of
from plantwatch.models.fault.detection.signs import (
    FAST_ENERGY,
    RATES,
    RELATION,
    SLOW_ENERGY,
    UNREST,
    Signs,
    SignScales,
)
from plantwatch.models.fault.series import run_lengths, smooth, smooth_within
from plantwatch.models.stored import stored

LIMIT = 1.0  # of the score
RELEASE = 0.85  # an alarm holds until the score is below this
CEILING = 1.05  # on each channel, so that an alarm clears within a few rows of even a huge fault
POOLED_CAP = 1.2  # on one relation in the mean of all, so that one tag cannot speak for the plant
TAIL = 3  # rows that the next one's signs depend on
FARTHEST = 1e4  # standard deviations; a wilder reading says no more


class Channel(NamedTuple):
    """One kind of smoothed sign, and how its limit is set."""

    name: str
    rate: float  # of the smoothing
    rows: int  # that it takes to cross the limit, however wild they are; one wild reading is a jolt on three rows
    peak: float  # the quantile of held-out rows that counts as its peak
    # The limit is beyond that peak by `growth` times that peak, but by at most `margin`.
    growth: float
    margin: float
    unvouched: float = 1.2  # on both, until someone has labelled normal rows


# Channels are laid out as each of these for every tag, and then those of the whole plant.
TAG_CHANNELS = (
    Channel("relation", RATES[RELATION, 0], 2, 0.995, 0.95, 0.65),
    Channel("fast energy", RATES[FAST_ENERGY, 0], 4, 0.995, 1.3, 2.2),
    Channel("slow energy", RATES[SLOW_ENERGY, 0], 4, 0.995, 3.3, 2.8),
    Channel("unrest", RATES[UNREST, 0], 4, 0.95, 4.0, 1.4, unvouched=0.9),
    Channel("stillness", 1, 1, 1, 0, 0),  # its limit is a number of rows
)
# A little of the same in many tags: means over them all. The first is of the size of their smoothed relations.
PLANT_CHANNELS = (
    Channel("relation", 0.15, 4, 0.8, 1.15, 0.3, unvouched=1.4),
    Channel("unrest", RATES[UNREST, 0], 4, 0.995, 3.0, 0.7),
    Channel("fast energy", RATES[FAST_ENERGY, 0], 4, 0.995, 2.5, 1.0),
    Channel("slow energy", RATES[SLOW_ENERGY, 0], 4, 0.995, 4.0, 0.7),
)
STILLNESS = 4  # its place among TAG_CHANNELS
_TAG_SIGNS = np.array([RELATION, FAST_ENERGY, SLOW_ENERGY, UNREST])


@stored("fault_detector_memory")
@dataclass
class DetectorMemory:
    """What a detector carries from a row to the next."""

    tail: Floats  # the last readings
    still: Ints  # rows since each changed
    signs: Floats  # smoothed
    channels: Floats  # likewise, in limits


class Detection(NamedTuple):
    """What a detector makes of a block of rows."""

    signs: Signs
    smoothed: Floats  # [row, sign, tag]
    loads: Floats  # [row, channel]: what each is fed, in limits
    channels: Floats  # [row, channel], in limits; never far above 1
    level: Floats  # [row, tag], in standard deviations, with missing readings inferred
    others: Floats  # see `Residuals`
    missing: Mask | None  # [row, tag]; None if all were read


@stored("fault_channel_detector")
@dataclass
class Detector:
    """Normal operation as it was fitted, and the limits."""

    forms: TagForms
    centre: Floats
    scale: Floats
    groups: list[Relations]
    scales: SignScales
    usual: Floats  # [plant channel]: its mean
    limits: Floats  # [channel]
    patience: float = 0  # rows added to each channel's, where normal rows often hold wild readings

    @cached_property
    def rates(self) -> Floats:
        return self.for_channels("rate")

    @cached_property
    def noise(self) -> Floats:
        """[tag]: the unit of its relation, in standard deviations."""
        return np.concatenate([group.noise for group in self.groups])

    @cached_property
    def _smoothing(self) -> tuple[Floats, ...]:
        """Each sign's rate and what it keeps; the same for each channel; and a channel's least and largest gain.

        Each has the shape of one row, as numpy takes twice as long over a short row when it has to broadcast.
        """
        rates, rows = self.rates, self.for_channels("rows") + self.patience
        most = np.where(rates < 1, rates / (1 - (1 - rates) ** (rows - 0.6)), CEILING)[None]
        sign_rates = np.repeat(RATES, len(self.centre), axis=1)
        return sign_rates[None], 1 - sign_rates, rates[None], 1 - rates, -most, most

    def for_channels(self, field: str) -> Floats:
        of_tags = np.repeat([getattr(channel, field) for channel in TAG_CHANNELS], len(self.centre))
        return np.append(of_tags, [getattr(channel, field) for channel in PLANT_CHANNELS])

    def of_tags(self, channels: Floats) -> Floats:
        """[..., channel] as a view of [..., tag channel, tag]."""
        return channels[..., : -len(PLANT_CHANNELS)].reshape(*channels.shape[:-1], len(TAG_CHANNELS), -1)

    def new_memory(self) -> DetectorMemory:
        tags = len(self.centre)
        tail, signs = np.full((TAIL, tags), np.nan), np.zeros((len(RATES), tags))
        return DetectorMemory(tail, np.zeros(tags, int), signs, np.zeros(len(self.limits)))

    def standardise(self, window: Floats) -> Floats:
        """All rows of readings but the first."""
        return np.minimum(np.maximum((self.forms.apply(window) - self.centre) / self.scale, -FARTHEST), FARTHEST)

    def detect(self, memory: DetectorMemory, readings: Floats) -> Detection:
        """Of consecutive rows. Moves the memory on."""
        window = np.concatenate((memory.tail, readings))
        level = self.standardise(window)
        missing = np.isnan(level)
        has_gaps = bool(np.count_nonzero(missing))
        residuals = residuals_of(self.groups, level, has_gaps)
        signs = self.scales.signs(residuals, missing if has_gaps else None)
        sign_rates, sign_keep, rates, keep, least, most = self._smoothing
        smoothed = smooth(sign_rates * signs.values, sign_keep, memory.signs)
        still = run_lengths(window[TAIL:] == window[TAIL - 1 : -1], memory.still)
        loads = self.loads(signs.values, smoothed, still) / self.limits
        channels = smooth_within(np.minimum(np.maximum(rates * loads, least), most), keep, memory.channels, CEILING)
        memory.tail, memory.still, memory.signs = window[-TAIL:], still[-1], smoothed[-1]
        memory.channels = channels[-1].copy()
        unread = missing[2:] if has_gaps else None
        return Detection(signs, smoothed, loads, self.sizes(channels), residuals.level[2:], residuals.others, unread)

    def loads(self, signs: Floats, smoothed: Floats, still: Ints) -> Floats:
        """[row, channel]: what each channel smooths, in its sign's own units."""
        pooled = np.concatenate((np.minimum(np.abs(smoothed[:, :1]), POOLED_CAP), signs[:, UNREST:]), axis=1)
        means = np.add.reduce(pooled, axis=2) / len(self.centre) - self.usual
        return np.concatenate((signs.take(_TAG_SIGNS, axis=1).reshape(len(signs), -1), np.log1p(still), means), axis=1)

    def free_states(self, memory: DetectorMemory) -> Floats:
        """[channel]: where each would be now with no ceiling, in its sign's own units."""
        return self.sizes(self.loads(memory.signs[None], memory.signs[None], memory.still[None]))[0]

    def sizes(self, channels: Floats) -> Floats:
        """With a relation counting either way. It changes its argument."""
        relations = channels[:, : len(self.centre)]
        np.abs(relations, out=relations)
        return channels

    def true_scores(self, smoothed: Floats) -> Floats:
        """[row]: the worst tag's channel with no ceiling."""
        sizes = smoothed.take(_TAG_SIGNS, axis=1)
        sizes[:, 0] = np.abs(sizes[:, 0])
        return (sizes / self.of_tags(self.limits)[:STILLNESS]).max(axis=(1, 2))

    def deviations(self, level: Floats, point: Ints, suspects: Mask) -> Floats:
        """[row, tag], in each tag's own unit: how far the suspects are from what the other tags imply."""
        # Measured from the operating point, so that what the straight-line model gets wrong there is left out.
        apart = level - self.scales.centres[point]
        hidden = np.where(suspects, np.nan, apart)
        implied = [group.inferred(hidden[:, group.columns]) for group in self.groups]
        return (apart - np.hstack(implied)) * self.scale

    def offset(self, readings: Floats, most: float = np.inf) -> Floats:
        """How far one typical row is from normal operation, in each tag's own unit; at `most` so many noises.

        Counters and directions have none.
        """
        level = np.clip((readings - self.centre) / self.scale, -FARTHEST, FARTHEST)
        level[self.forms.columns] = np.nan
        unknown = np.isnan(level)
        if unknown.any():
            level = np.hstack([group.inferred(level[None, group.columns])[0] for group in self.groups])
        level -= self.scales.centres[self.scales.points.nearest(level[None])[0]]
        tight = np.concatenate([level[group.columns] @ group.tight for group in self.groups])
        return np.where(unknown, 0, np.clip(tight, -most * self.noise, most * self.noise) * self.scale)
