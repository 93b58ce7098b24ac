"""Weigh the experts, lead by lead, by what they forecast before the readings came.

Weights start from each expert's own error. They then move to the mix that would have erred least, which favours an
expert whose misses cancel the others'. That is done for each time of day and for each size of the expected move, as
the expert that knows the nights seldom knows the morning's ramp.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.delay import DelayLine
from plantwatch.models.forecast.series import decay
from plantwatch.models.stored import stored

_MEMORY_DAYS = 25
_TIMES = 12  # parts of the day
_MOVES = (-1, 0, 1)  # edges between sizes of the expected move, in mean absolute moves
_CONTEXTS = _TIMES + len(_MOVES) + 1
_CONTEXT_SHARE = 0.65  # of the evidence behind a context's weights; the rest is that of all contexts
_CONTEXT_POWER = 0.7  # a slot's two contexts overlap, so each moves the weights less than it would alone
_CORNER = 0.2  # mean absolute errors, below which a miss counts by its square
_OPENING = 0.02  # of the weight is spread evenly before the mix is sought, so that a poor expert can still enter
# How much one miss counts against the starting weights, and how that falls with the lead, whose misses overlap.
_EVIDENCE, _OVERLAP = 0.1, 0.2
_ROUNDS = 5
_LONGEST_STEP = 1.5  # in log weights
_TINY = 1e-30


@stored("load_mix")
@dataclass
class Blend:
    """Expert 0 is the backbone, which always has an opinion. The others are judged against it, on the same slots.

    Evidence is added slot by slot, and the weights follow it at each `review`.
    """

    per_day: int
    leads: Ints
    pending: DelayLine  # each opinion, the blend, and the two contexts
    misses: Floats  # [(the expert's, the backbone's, their count), lead, expert]: sums of absolute misses
    products: Floats  # [lead, context, expert, expert]: sums of products of misses, weighted as in Huber's loss
    moves: Floats  # [(sum, count), lead]: of absolute expected moves
    weights: Floats  # [lead, expert]
    leanings: Floats  # [lead, context, expert]: factors on the weights
    usual: Floats  # [(the backbone's miss, the expected move), lead]: their mean sizes at the last review

    @classmethod
    def start(cls, per_day: int, leads: Ints, experts: int) -> "Blend":
        count = len(leads)
        blend = cls(
            per_day,
            leads,
            DelayLine.start(leads, experts + 3),
            np.zeros((3, count, experts)),
            np.zeros((count, _CONTEXTS, experts, experts)),
            np.zeros((2, count)),
            np.ones((count, experts)),
            np.ones((count, _CONTEXTS, experts)),
            np.zeros((2, count)),
        )
        blend.review(0)
        return blend

    def take(
        self, first: int, opinions: Floats, loads: Floats, good: Mask, turns: Floats, muted: Mask | bool = False
    ) -> Floats:
        """Blend [slot, lead, expert] opinions, of which any but the first may be NaN, and judge those now due.

        `turns` are the targets' times of day, from 0 to 1. A `muted` opinion is judged, but has no say.
        """
        present, leads = opinions == opinions, np.arange(len(self.leads))
        known, weights = np.where(present, opinions, 0), self.weights * (present & ~np.asarray(muted))
        moves = (weights * known).sum(axis=2) / weights.sum(axis=2) - loads[:, None]
        times = (turns * _TIMES).astype(int)
        # The small shift keeps a move of exactly nothing from changing sides by rounding.
        sizes = _TIMES + np.digitize(moves / np.where(self.usual[1] > 0, self.usual[1], np.inf) + 1e-6, _MOVES)
        values = _soft_median(known, weights * self.leanings[leads, times] * self.leanings[leads, sizes])

        self.moves += np.abs(moves[good]).sum(axis=0), np.full(len(leads), good.sum())
        issued = np.concatenate([opinions, np.stack([values, times, sizes], axis=2)], axis=2)
        due = self.pending.exchange(first, np.where(good[:, None, None], issued, np.nan))
        self._judge(due[good], loads[good])
        return values

    def _judge(self, due: Floats, loads: Floats) -> None:
        misses = due[..., :-2] - loads[:, None, None]
        own, blended = misses[..., :-1], np.nan_to_num(misses[..., -1:])
        spoke = own == own
        self.misses += [np.where(spoke, part, 0).sum(axis=0) for part in (np.abs(own), np.abs(own[..., :1]), 1)]
        usual = np.where(self.usual[0] > 0, self.usual[0], np.inf)[:, None]
        # An expert that kept quiet is taken to have agreed with the blend.
        scaled = (np.where(spoke, own, blended) / np.sqrt((np.abs(blended) + _CORNER * usual) * usual)).swapaxes(0, 1)
        within = (due[..., -2:, None] == np.arange(_CONTEXTS)).any(axis=2).transpose(1, 2, 0)
        self.products += (scaled.mT[:, None] * within[:, :, None]) @ scaled[:, None]

    def review(self, slots: int) -> None:
        """Set the weights from the evidence, which has aged by `slots` since the last time."""
        kept = decay(_MEMORY_DAYS * max(self.per_day, 6)) ** slots
        for sums in (self.misses, self.products, self.moves):
            sums *= kept
        own, backbone, counts = self.misses
        self.usual = np.array([own[:, 0] / (counts[:, 0] + _TINY), self.moves[0] / (self.moves[1] + _TINY)])

        doubt = self.usual[0, :, None] * self.per_day / 2 + _TINY  # half a day of equal errors
        ratios = (own + doubt) / (backbone + doubt)
        # Misses at a long lead overlap, so a difference between experts says less there.
        reach = np.minimum(self.leads / self.per_day, 1)[:, None]
        alone = (ratios.min(axis=1, keepdims=True) / ratios) ** (15 - 8 * reach**0.25)
        alone[:, :1] *= 1 + reach  # the backbone is itself a blend of many
        alone = (1 - _OPENING) * alone / alone.sum(axis=1, keepdims=True) + _OPENING / alone.shape[1]

        products = _EVIDENCE * self.products / self.leads[:, None, None, None] ** _OVERLAP
        overall = products[:, _TIMES:].sum(axis=1, keepdims=True)
        siblings = np.where(np.arange(_CONTEXTS) < _TIMES, min(_TIMES, self.per_day), _CONTEXTS - _TIMES)[:, None, None]
        by_context = (1 - _CONTEXT_SHARE) * overall + _CONTEXT_SHARE * siblings * products
        best = _best_mix(np.concatenate([overall, by_context], axis=1), alone[:, None])
        self.weights, self.leanings = best[:, 0], ((best[:, 1:] + 1e-3) / (best[:, :1] + 1e-3)) ** _CONTEXT_POWER

    def shares(self, present: Mask) -> Floats:
        """[lead, expert]: the weights among the experts present."""
        weights = self.weights * present
        return weights / weights.sum(axis=1, keepdims=True)

    def errors(self) -> Floats:
        """[lead, expert]: recent MAE; NaN with no evidence."""
        own, _, counts = self.misses
        return np.divide(own, counts, out=np.full(own.shape, np.nan), where=counts > 0)


def _soft_median(opinions: Floats, weights: Floats) -> Floats:
    """The weighted mean, drawn towards the weighted median, so that one expert's blunder does little harm."""
    weights = weights / weights.sum(axis=2, keepdims=True)
    apart = np.abs(opinions - (weights * opinions).sum(axis=2, keepdims=True))
    weights /= apart + ((weights * apart).sum(axis=2, keepdims=True) + _TINY)
    return (weights * opinions).sum(axis=2) / weights.sum(axis=2)


def _best_mix(products: Floats, start: Floats) -> Floats:
    """The weights w that minimise w'Pw / 2 plus their Kullback-Leibler distance from `start`.

    Newton's steps are taken in log weights, which keeps them positive.
    """
    weights, identity = np.broadcast_to(start, products.shape[:-1]), np.eye(start.shape[-1])
    for _ in range(_ROUNDS):
        pulls = (products @ weights[..., None])[..., 0]
        curvature = (products - pulls[..., None]) * weights[..., None, :] + identity
        step = np.linalg.solve(curvature, (pulls + np.log(weights / start))[..., None])[..., 0]
        weights = weights * np.exp(
            -np.clip(step - (step * weights).sum(axis=-1, keepdims=True), -_LONGEST_STEP, _LONGEST_STEP)
        )
        weights /= weights.sum(axis=-1, keepdims=True)
    return weights
