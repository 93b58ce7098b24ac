"""Forecast by analogy: what followed this time on earlier days, with most say for the days that are most like today.

An analogue is one of the last four weeks' days, taken at the same local time or a little to either side. Its say is a
softmax of its traits, and its forecast is the load that followed, moved by how far today runs above it. The answer is
a soft median of those forecasts, so a load that is either on or off is not forecast to be half on. With only fifteen
numbers to learn for a lead, and a prior that is usable as it stands, this works from the first week.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.features import PROFILE_DAYS
from plantwatch.models.forecast.lookback import Lookback
from plantwatch.models.forecast.series import Series, slots_in
from plantwatch.models.stored import stored

_DAYS = np.arange(1, PROFILE_DAYS + 1)
_SIDES = np.array([-1, 0, 1])
_AGES, _ASIDE = np.repeat(_DAYS, len(_SIDES)), np.tile(np.abs(_SIDES), PROFILE_DAYS)
_FIXED_TRAITS = -np.column_stack([np.log(_AGES), _AGES / 14, _ASIDE])

# The prior's log odds for each trait, in the order of `Choice.traits`.
_NEAR_IN_LOAD, _NEAR_IN_MOVES = (0.5, 1.0, 0.5), (0.5, 0.5)
_SAME_CALENDAR, _RECENT_AND_ON_TIME = (0.8, 1.0, 1.0), (0.3, 0.5, 1.0)
_TASTES = np.array([*_NEAR_IN_LOAD, *_NEAR_IN_MOVES, *_SAME_CALENDAR, *_RECENT_AND_ON_TIME])
_CARRY_SPREAD = 0.3  # of the prior, where that of a taste is 1

_SOFTNESS = 0.5  # mean absolute deviations of the analogues' forecasts, within which the median acts as a mean
_MEDIAN_ROUNDS = 4
_FIT_ROUNDS = 2  # each fit goes on from the last
_TINY = 1e-30


@dataclass(frozen=True)
class Choice:
    """The analogues for one lead, as [case, analogue, ...]."""

    usable: Mask  # what followed it is known, and was a real reading
    traits: Floats
    changes: Floats  # the load that followed it, less today's load now
    offsets: Floats  # today less that day: now, and what each longer mean adds to the one before


class Likeness:
    """How today compares with each analogue, at some rising slots. All leads share this."""

    def __init__(self, series: Series, slots: Ints) -> None:
        self.series, self.slots, self.load = series, slots, series.history.load.astype(np.float64)
        per_day = series.per_day
        spans = max(slots_in(0.5, per_day), 2), max(slots_in(3, per_day), 4), max(per_day, 7)
        lookback = Lookback(series, slots, spans)
        run, kept = lookback.points, lookback.at_slots
        earlier = self._earlier(run)
        then = self.load[np.clip(earlier, 0, run[:, None])]
        above = self.load[run, None] - then
        self.begun = earlier[kept] >= 0

        offsets = [above[kept], *(lookback.mean(above, span) for span in spans)]
        self.offsets = np.diff(np.stack(offsets, axis=-1), prepend=0)
        apart, moved_apart = np.abs(above), np.abs(lookback.changes(above))
        distances = np.stack(
            [
                apart[kept],
                *(lookback.mean(apart, span) for span in spans[1:]),
                *(lookback.mean(moved_apart, span) for span in spans[:2]),
            ],
            axis=-1,
        )
        usual = (distances * self.begun[..., None]).sum(axis=1) / np.maximum(self.begun.sum(axis=1, keepdims=True), 1)
        floor = 1e-6 * np.abs(then[kept]).mean(axis=1, keepdims=True) + _TINY  # below it, a distance is rounding
        self.nearness = -np.log1p(np.maximum(distances, 0) / (usual / 4 + floor)[:, None])

    def choice(self, lead: int) -> Choice:
        days, now, target = self.series.days, self.slots[:, None], self.slots[:, None] + lead
        wanted = self._earlier(target[:, 0])
        later = np.clip(wanted, 0, now)
        usable = self.begun & (later == wanted) & self.series.history.seen[later] & ~days.shutdown[later]
        calendar = [sort[later] == sort[target] for sort in (days.kind, days.rest, days.rest == 2)]
        fixed = np.broadcast_to(_FIXED_TRAITS, (len(now), *_FIXED_TRAITS.shape))
        traits = np.concatenate([self.nearness, np.stack(calendar, axis=-1), fixed], axis=-1)
        return Choice(usable, traits, self.load[later] - self.load[now], self.offsets)

    def _earlier(self, slots: Ints) -> Ints:
        """[slot, analogue]. A ramp rarely keeps its exact time, hence the sides."""
        sides = _SIDES * slots_in(1 / 6, self.series.per_day)
        return (self.series.earlier(slots, _DAYS)[..., None] + sides).reshape(len(slots), -1)


@stored("load_analogy")
@dataclass(frozen=True)
class Analogy:
    """For one lead."""

    tastes: Floats  # log odds for each trait
    carries: Floats  # the share of each offset that lasts

    @classmethod
    def prior(cls, days_ahead: float, carried: bool) -> "Analogy":
        """An offset is expected to last the longer, the longer it has been there."""
        lasting = 1 - 0.7 * min(days_ahead, 1)
        fleeting, passing = (0.5 ** (days_ahead * rate) for rate in (12, 3))
        return cls(_TASTES, carried * lasting * np.array([1, 1 - fleeting, 1 - passing, 0]))

    def predict(self, choice: Choice) -> Floats:
        """The change from now; NaN where there is no analogue."""
        return np.where(choice.usable.any(axis=1), self._median(choice)[0], np.nan)

    def fitted(self, choice: Choice, changes: Floats, weights: Floats, penalty: float, prior: "Analogy") -> "Analogy":
        """Damped Gauss-Newton steps on Huber's loss, from these numbers and shrunk towards the prior's.

        A prior that carries nothing stays that way.
        """
        weights = weights * choice.usable.any(axis=1)
        spreads = np.repeat([1, _CARRY_SPREAD * prior.carries.any()], [len(self.tastes), len(self.carries)])
        centre, model = np.concatenate([prior.tastes, prior.carries]), self
        position = (np.concatenate([self.tastes, self.carries]) - centre) / np.where(spreads > 0, spreads, 1)
        for _ in range(_FIT_ROUNDS):
            predicted, slopes = model._with_slopes(choice)
            misses = changes - predicted
            unit = np.abs(misses) @ weights / (weights.sum() + _TINY)
            if not unit > 0:
                break
            misses, slopes = misses / unit, slopes * (spreads / unit)
            weighted = slopes.T * (weights / np.maximum(np.abs(misses), 0.3))
            curvature = weighted @ slopes
            curvature += np.diag(penalty + 0.02 * curvature.diagonal() + 0.002 * weights.sum())
            step = np.linalg.solve(curvature, weighted @ misses - penalty * position)
            position = position + step / max(np.abs(step).max(), 1)
            model = Analogy(*np.split(centre + spreads * position, [len(self.tastes)]))
        return model

    def _median(self, choice: Choice) -> tuple[Floats, Floats, Floats, Floats]:
        """The soft median; and for each analogue its say, its distance from that, and how much it is believed."""
        odds = np.where(choice.usable, choice.traits @ self.tastes, -1e6)
        says = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -60))
        says /= says.sum(axis=1, keepdims=True)
        forecasts = choice.changes + choice.offsets @ self.carries
        middle = np.einsum("ij,ij->i", says, forecasts)
        width = _SOFTNESS * np.einsum("ij,ij->i", says, np.abs(forecasts - middle[:, None]))[:, None] + _TINY
        for _ in range(_MEDIAN_ROUNDS):
            belief = 1 / np.sqrt(1 + ((forecasts - middle[:, None]) / width) ** 2)
            heard = says * belief
            middle = np.einsum("ij,ij->i", heard, forecasts) / heard.sum(axis=1)
        return middle, says, forecasts - middle[:, None], belief

    def _with_slopes(self, choice: Choice) -> tuple[Floats, Floats]:
        """The median, and its slopes as [case, taste or carry]. It is where the pulls cancel, which gives them."""
        middle, says, distances, belief = self._median(choice)
        stiffness = says * belief**3
        by_taste = (says * belief * distances)[:, None] @ choice.traits
        by_carry = stiffness[:, None] @ choice.offsets
        return middle, np.hstack([by_taste[:, 0], by_carry[:, 0]]) / stiffness.sum(axis=1, keepdims=True)
