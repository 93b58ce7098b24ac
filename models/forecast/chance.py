"""The chance that a level passes a threshold at any time within a window.

Misses at neighbouring leads go together, so the chances at single leads cannot be combined into this one. The errors
are taken jointly instead: a logistic model relates the highest level that a window went on to bring to what was known
as it began. It is fitted daily to the meter's own windows. Real crossings are few, so lower thresholds teach it too.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.series import decay, slots_in
from plantwatch.models.row_history import RowHistory
from plantwatch.models.stored import stored

# Log odds with no record, for the columns of `_predictors`. They were fitted to nine public meters, and meters that
# were left out of that fit were served as well.
_PRIOR = np.array([-0.75, 2.05, 1.05, 0.15, 0.7, 0.2, -0.45])
_PRIOR_WEIGHT = 5.0  # a ridge penalty, against a log likelihood in which each whole window counts once
_PRACTICE = (0.7, 0.85, 0.95)  # quantiles of the windows' highest levels; together they count as one threshold
_EARLIER_DAYS = np.arange(1, 15)
_KEPT_DAYS, _HALF_LIFE_DAYS = 56, 28
_ROUNDS = 2  # each fit goes on from the last
_ENOUGH = 0.9  # of the crossings that could come, which the load to shed would prevent


@stored("crossing_chance")
@dataclass
class CrossingChance:
    """A slot's *signs* are levels that the coming window's highest is likely to be near; see `take`.

    >>> chance, forecasts = CrossingChance(per_day=24, window=2), np.array([[[90.0, 100], [95, 105]]])
    >>> signs = chance.take(np.array([85.0]), forecasts, thresholds=np.array([104.0]))
    >>> chance.of(signs, np.array([[80.0, 104, 130]])).round(1).tolist()
    [[1.0, 0.0, 0.0]]
    """

    per_day: int
    window: int  # slots
    slots: int = 0  # taken so far
    levels: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # the latest, less than a window of them
    highest: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # of the window that ends with each slot
    cases: RowHistory = field(default_factory=RowHistory)  # by slot, one an hour: signs, threshold, outcome
    weights: Floats = field(default_factory=_PRIOR.copy)
    usual_width: float = np.nan  # from the highest forecast to the highest upper bound

    def take(self, levels: Floats, coming: Floats, thresholds: Floats) -> Floats:
        """Note new slots' levels and their [slot, (value, high), point] forecasts, and return their [slot, sign].

        The signs are the highest forecast; the highest upper bound; the highest level of the last window; the
        second highest that this time of day has brought in two weeks; and the highest of the last day.
        """
        window, per_day, count = self.window, self.per_day, len(levels)
        known = np.concatenate([np.full(window - 1 - len(self.levels), np.nan), self.levels, levels], dtype=np.float32)
        highest = np.concatenate([self.highest, np.fmax.reduce(sliding_window_view(known, window), axis=1)])
        kept_slots = (len(_EARLIER_DAYS) + 1) * per_day
        self.levels, self.highest = known[count:], highest[-kept_slots:]

        # [slot, slots before it], as a view
        ago = sliding_window_view(np.pad(highest, (kept_slots, 0), constant_values=np.nan), kept_slots)[-count:, ::-1]
        forecast, bound = np.fmax.reduce(coming, axis=2).T
        second = -np.sort(-ago[:, _EARLIER_DAYS * per_day - window], axis=1)[:, 1]
        past = np.column_stack([highest[-count:], second, np.fmax.reduce(ago[:, :per_day:window], axis=1)])
        signs = np.column_stack([forecast, bound, np.where(past == past, past, forecast[:, None])])

        slots, self.slots = self.slots + np.arange(count), self.slots + count
        kept = (slots % slots_in(1, per_day) == 0) & (forecast == forecast)
        if kept.any():
            columns = {"signs": signs, "threshold": thresholds, "outcome": np.full(count, np.nan)}
            self.cases.append(slots[kept], **{name: part[kept].astype(np.float32) for name, part in columns.items()})
        return signs

    def of(self, signs: Floats, thresholds: Floats) -> Floats:
        """The chance of passing each of [slot, threshold]; NaN with no forecast or no threshold."""
        return _logistic(self._predictors(signs, thresholds) @ self.weights)

    def heights(self, signs: Floats, threshold: float) -> tuple[float, float]:
        """If one slot's window passes the threshold: the median of its highest level, and a level seldom passed."""
        width = float(self._widths(signs[None])[0][0])
        levels = np.linspace(threshold, max(threshold, signs[1]) + 12 * width, 200)
        left = np.minimum.accumulate(self.of(signs[None], levels[None])[0])
        middle, top = (
            min(max(int((left > share * left[0]).sum()), 1), len(levels) - 1) for share in (0.5, 1 - _ENOUGH)
        )
        return float(levels[middle]), float(levels[top])

    def review(self) -> None:
        """Learn from the windows that have ended."""
        cases = self.cases
        if not len(cases):
            return
        cases.keep(cases.times >= self.slots - _KEPT_DAYS * self.per_day)
        places = cases.times + self.window - (self.slots - len(self.highest))
        ended = (places >= 0) & (places < len(self.highest))
        cases["outcome"][ended] = self.highest[places[ended]]
        if not (known := ~np.isnan(cases["outcome"])).any():
            return
        signs, outcomes, own = (cases[name][known].astype(np.float64) for name in ("signs", "outcome", "threshold"))
        self.usual_width = float(np.mean(signs[:, 1] - signs[:, 0]))

        thresholds = np.column_stack([own, np.tile(np.quantile(outcomes, _PRACTICE), (len(own), 1))])
        overlap = max(self.window / slots_in(1, self.per_day), 1)
        ages = decay(_HALF_LIFE_DAYS * self.per_day) ** (self.slots - cases.times[known]) / overlap
        counts, usable = ages[:, None] * [1, *[1 / len(_PRACTICE)] * len(_PRACTICE)], thresholds == thresholds
        x, crossed, counts = (
            self._predictors(signs, thresholds)[usable],
            (outcomes[:, None] > thresholds)[usable],
            counts[usable],
        )
        for _ in range(_ROUNDS):
            chances = _logistic(x @ self.weights)
            curvature = (x.T * (counts * chances * (1 - chances))) @ x + _PRIOR_WEIGHT * np.eye(len(_PRIOR))
            step = np.linalg.solve(
                curvature, x.T @ (counts * (crossed - chances)) - _PRIOR_WEIGHT * (self.weights - _PRIOR)
            )
            self.weights = self.weights + step / max(np.abs(step).max(), 1)

    def _widths(self, signs: Floats) -> tuple[Floats, Floats]:
        """How far the highest level may be from its forecast: for each slot's own band, and for the usual band."""
        own, least = signs[:, 1] - signs[:, 0], 1e-4 * np.abs(signs[:, 1]) + 1e-30
        usual = own if np.isnan(self.usual_width) else np.full(len(own), self.usual_width)
        return np.maximum((own + usual) / 2, least), np.maximum(usual, least)

    def _predictors(self, signs: Floats, thresholds: Floats) -> Floats:
        """[slot, threshold, column]: one, how far each sign is over the threshold, and the first by the usual band."""
        own, usual = (width[:, None, None] for width in self._widths(signs))
        # To reach a threshold is not to pass it, which matters for a load that rests at one value.
        over = signs[:, None] - (thresholds + 1e-4 * np.abs(thresholds) + 1e-30)[..., None]
        scaled = np.clip(np.concatenate([over / own, over[..., :1] / usual], axis=2), -1e3, 1e3)
        return np.concatenate([np.ones((*thresholds.shape, 1)), np.arcsinh(scaled)], axis=2)


def _logistic(odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(odds / 2)
