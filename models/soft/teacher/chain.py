"""Sample one expert's settings by Hamiltonian Monte Carlo, carrying on from where the last fit stopped."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.teacher.kernel import Pairs, ParameterLayout, Points, Posterior, posterior
from plantwatch.models.soft.teacher.priors import CURVED, FREEDOMS, LINEAR, LOG_SKEW_PRIOR, NOISE, SKEWS
from plantwatch.models.soft.warp import unskew
from plantwatch.models.stored import stored

LEAPS = 6  # in a move
_ACCEPTED = 0.75  # the share of moves that the step is tuned to
_FARTHEST = 7.0  # prior deviations; a path that gets there has diverged
_LOG_T_HEIGHTS = gammaln((FREEDOMS + 1) / 2) - gammaln(FREEDOMS / 2) - np.log(FREEDOMS) / 2


@stored("teacher_draw")
@dataclass
class Draw:
    scales: Floats
    weights: Floats
    skew: float
    tails: Floats  # each label's noise variance, as a multiple of the common one


@stored("teacher_chain")
@dataclass
class Chain:
    position: Floats
    tails: Floats
    skew: float = 0.0
    step: float = 0.2
    draws: list[Draw] = field(default_factory=list)


def standardised(warped: Floats) -> tuple[Floats, Floats, Floats]:
    """Along the last axis: the values, and the mean and deviation that were taken out."""
    level, spread = warped.mean(axis=-1, keepdims=True), np.maximum(warped.std(axis=-1, keepdims=True), 1e-6)
    return ((warped - level) / spread).astype(np.float32), level, spread


class Walk:
    """One run of a chain on one set of labels. `filled` is the share of each label's tags that was guessed."""

    def __init__(
        self, chain: Chain, layout: ParameterLayout, points: Points, y: Floats, filled: Floats, rng: np.random.Generator
    ) -> None:
        self.layout, self.pairs, self.rng = layout, Pairs(points, points), rng
        self.position, self.tails, self.step = chain.position, chain.tails, chain.step
        self.skew_index = int(np.abs(SKEWS - chain.skew).argmin())
        skews = SKEWS[:, None]
        self.targets, _, spreads = standardised(unskew(y, skews))
        stretch = (np.cosh(skews) - np.sinh(skews) * y / np.sqrt(1 + y * y)) / spreads
        self.log_skew_odds = LOG_SKEW_PRIOR + np.log(stretch).sum(axis=1)
        # Where most labels are equal, as at a detection limit, stretching them apart would seem ever more likely.
        if np.unique(y, return_counts=True)[1].max() > len(y) / 2:
            self.log_skew_odds = LOG_SKEW_PRIOR
        scales, weights = layout.settings(self.position)
        self.blur = (scales[LINEAR] + scales[CURVED]) * (filled @ weights.reshape(-1, layout.tags).sum(axis=0))

    def run(self, moves: int, kept: int) -> Chain:
        now = self._at(self.position)
        if now is None:
            self.position, self.tails = np.zeros(self.layout.size), np.ones_like(self.tails)
            now = self._at(self.position)
        if now is None:
            raise ArithmeticError("the labels' covariance cannot be inverted")
        draws = []
        for _ in range(moves):
            now = self._move(self._redraw_tails_and_skew(now))
            draws.append(Draw(now.scales, now.weights, float(SKEWS[self.skew_index]), self.tails))
        # The first quarter lets the chain settle on the new labels.
        chosen = np.unique(np.linspace(moves - 1, moves // 4, kept).astype(int))
        return Chain(self.position, self.tails, draws[-1].skew, self.step, [draws[i] for i in chosen])

    def _at(self, position: Floats) -> Posterior | None:
        return posterior(self.layout, self.pairs, position, self.targets[self.skew_index], self.tails, self.blur)

    def _move(self, now: Posterior) -> Posterior:
        position, speed = self.position, self.rng.standard_normal(len(self.position))
        energy, step = now.log_density - speed @ speed / 2, self.step * self.rng.uniform(0.7, 1.3)
        new, chance = now, 0.0
        for _ in range(LEAPS):
            speed = speed + step / 2 * new.slope
            position = position + step * speed
            reached = self._at(position) if np.abs(position).max() < _FARTHEST else None
            if reached is None:
                break
            new, speed = reached, speed + step / 2 * reached.slope
        else:
            chance = float(np.exp(np.minimum(0, new.log_density - speed @ speed / 2 - energy)))
        self.step = float(np.clip(self.step * np.exp(0.2 * (chance - _ACCEPTED)), 0.01, 1))
        if self.rng.random() < chance:
            self.position = position
            return new
        return now

    def _redraw_tails_and_skew(self, now: Posterior) -> Posterior:
        """Gibbs steps. The one for the tails treats the labels' residuals as independent."""
        before, rng = (self.tails, self.skew_index), self.rng
        pulls = self.targets @ now.inverse
        odds = self.log_skew_odds - np.einsum("ij,ij->i", pulls, self.targets) / 2
        self.skew_index = int(np.argmax(odds + rng.gumbel(size=len(odds))))
        noise = now.scales[NOISE] * self.tails
        unsure = np.sqrt(np.maximum(noise - noise**2 * now.inverse.diagonal(), 0))
        squares = rng.normal(noise * pulls[self.skew_index], unsure) ** 2 / now.scales[NOISE]
        odds = len(noise) * _LOG_T_HEIGHTS - (FREEDOMS + 1) / 2 * np.log1p(squares / FREEDOMS[:, None]).sum(axis=1)
        freedom = FREEDOMS[np.argmax(odds + rng.gumbel(size=len(odds)))]
        tails = (freedom + squares) / rng.chisquare(freedom + 1, len(noise))
        self.tails = tails.astype(np.float32)
        if (redrawn := self._at(self.position)) is None:
            self.tails, self.skew_index = before
        return redrawn or now
