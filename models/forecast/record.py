"""How the published forecasts have done at each horizon, beside three simple rules on the same readings."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.durations import DAY
from plantwatch.models.forecast.delay import DelayLine
from plantwatch.models.scoring import Comparison, Scorecard
from plantwatch.models.selection import FEWEST_TO_JUDGE
from plantwatch.models.stored import stored

RIVALS = ("the last reading", "the same time a day earlier", "the same time a week earlier")
LATELY = 7  # batches, which are days for horizons of up to a day
_WORSE = 1.1  # times the best rival's error


@stored("load_horizon_record")
@dataclass
class HorizonRecord:
    """A forecast counts only where every rival had one too. A week earlier has none at first, hence the two cards."""

    cards: list[Scorecard]  # without that rival, and with it
    since: list[int | None]  # the first target time on each
    behind: bool = False  # a rival has lately done better, as of the last review

    @classmethod
    def start(cls, horizon: int) -> "HorizonRecord":
        span = -(-horizon // DAY) * DAY
        return cls([Scorecard(RIVALS[:2], span), Scorecard(RIVALS, span)], [None, None])

    @property
    def _mature(self) -> bool:
        return len(self.cards[1].starts) >= FEWEST_TO_JUDGE

    @property
    def card(self) -> Scorecard:
        """The one with all rivals, as soon as it has enough to judge by."""
        return self.cards[self._mature]

    @property
    def scored_since(self) -> int | None:
        return self.since[self._mature]

    @property
    def lately(self) -> Comparison | None:
        return self.card.against_best(LATELY)

    def add(self, times: Ints, losses: Floats, covered: Mask) -> None:
        """`losses` are [target, the forecast's and then each rival's], with NaN where one is unknown."""
        for index in (1,) if self._mature else (0, 1):
            card = self.cards[index]
            own = losses[:, : 1 + len(card.rivals)]
            scored, batches = ~np.isnan(own.sum(axis=1)), times // card.span
            for batch in sorted(set(batches[scored].tolist())):
                rows = np.flatnonzero(scored & (batches == batch))
                card.add(int(times[rows[0]]), own[rows].sum(axis=0), int(covered[rows].sum()), len(rows))
                self.since[index] = self.since[index] or int(times[rows[0]])


@stored("load_record")
@dataclass
class ForecastRecord:
    horizons: dict[int, HorizonRecord] = field(default_factory=dict)
    pending: DelayLine | None = None  # each horizon's value, low and high; None after a change of grid or horizons

    def add(self, first: int, times: Ints, step: int, horizons: Ints, forecasts: Floats, measured: Floats) -> None:
        """Take [slot, (value, low, high), horizon] for the slots from `first` on, and score those now due.

        `measured` is the history's, and ends with these slots. Between two slots the load is taken to be on a line.
        """
        exact, per_day = horizons / step, DAY // step
        leads = np.ceil(exact).astype(int)
        if self.pending is None:
            self.pending = DelayLine.start(leads, 3)
            self.horizons = {h: self.horizons.get(h) or HorizonRecord.start(h) for h in horizons.tolist()}
        value, low, high = self.pending.exchange(first, forecasts.mT).transpose(2, 0, 1)
        slots, early = np.arange(len(measured) - len(times), len(measured))[:, None], leads - exact

        def reading(back: Ints) -> Floats:
            return np.where(slots >= back, measured[np.maximum(slots - back, 0)], np.nan).astype(np.float64)

        def at_target(back: Ints) -> Floats:
            later = reading(back)
            return np.where(early > 0, later + early * (reading(back + 1) - later), later) if early.any() else later

        truth = at_target(0 * leads)
        seasonal = (at_target(-(-leads // season) * season) for season in (per_day, 7 * per_day))
        losses = np.abs(np.stack([value, reading(leads), *seasonal], axis=2) - truth[..., None])
        covered = (low <= truth) & (truth <= high)
        for index, (horizon, record) in enumerate(self.horizons.items()):
            record.add(times + (horizon - int(leads[index]) * step), losses[:, index], covered[:, index])

    def review(self) -> None:
        for record in self.horizons.values():
            best = record.lately if len(record.card.starts) > 1 else None
            record.behind = best is not None and best.error > _WORSE * best.rival_error + 1e-9

    def behind(self, horizons: Ints) -> Mask:
        return np.array([h in self.horizons and self.horizons[h].behind for h in horizons.tolist()])
