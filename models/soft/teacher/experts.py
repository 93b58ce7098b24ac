"""Predict from sampled settings: each expert averages its draws, and the teacher blends its experts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.teacher.chain import Draw, standardised
from plantwatch.models.soft.teacher.kernel import Pairs, Points, invert
from plantwatch.models.soft.teacher.priors import (
    CHANGE,
    CREEP,
    CURVED,
    DRIFT,
    DRIFT_LENGTH,
    LENGTH,
    LINEAR,
    NOISE,
    REGIME,
)
from plantwatch.models.soft.warp import unskew


@dataclass
class _Conditioned:
    draw: Draw
    inverse: Floats
    decay: Floats
    pulls: Floats
    level: float
    spread: float
    usual_variance: float  # of a new label, on the warped scale


class GaussianProcess:
    """Draws of the settings, given labels. These need not be the labels that the settings were sampled on."""

    def __init__(self, draws: Sequence[Draw], points: Points, y: Floats, blur: Floats | float = 0.0) -> None:
        self.points, self.parts = points, []
        self._pairs = Pairs(points, points)
        for draw in draws:
            terms = self._pairs.covariance(draw.scales, draw.weights)
            if inverted := invert(terms.total, draw.scales[NOISE] * draw.tails + blur):
                target, level, spread = standardised(unskew(y, draw.skew))
                inverse = inverted[0]
                usual = np.median(1 / inverse.diagonal()) * spread.item() ** 2
                pulls = inverse @ target
                self.parts.append(_Conditioned(draw, inverse, terms.decay, pulls, level.item(), spread.item(), usual))

    def means(self, points: Points) -> Floats:
        """[draw, point]"""
        pairs, means = Pairs(self._own(points), self.points), []
        for part in self.parts:
            warped = part.level + part.spread * (
                pairs.covariance(part.draw.scales, part.draw.weights).total @ part.pulls
            )
            # The mean of the unwarped value. 0.8 makes this close for a normal variable of any likely variance.
            bend = np.sqrt(1 + warped**2 + 0.8 * part.usual_variance)
            means.append(np.cosh(part.draw.skew) * warped + np.sinh(part.draw.skew) * bend)
        return np.array(means, dtype=np.float64)

    def variances(self, points: Points) -> Floats:
        """[draw, point], of a new label and on the draw's warped scale."""
        own, variances = self._own(points), []
        pairs = Pairs(own, self.points)
        for part in self.parts:
            scales, weights = part.draw.scales, part.draw.weights
            cross = pairs.covariance(scales, weights).total
            before = (scales[LINEAR] + scales[CHANGE]) * (own.squares @ weights) + scales[
                [CURVED, DRIFT, CREEP, REGIME]
            ].sum()
            left = np.maximum(before - np.einsum("ij,ij->i", cross @ part.inverse, cross), 0)
            variances.append(part.spread**2 * (left + scales[NOISE] * np.minimum(part.draw.tails, 6).mean()))
        return np.array(variances, dtype=np.float64)

    def slopes(self) -> Floats:
        """[label, feature]: the slope of the warped mean at each label's features, as of the latest label's time."""
        features, nearness = self.points.features, self._pairs.nearness[self.points.clock.argmax()]
        slopes = np.zeros(features.shape)
        for part in self.parts:
            scales = part.draw.scales
            bend = part.decay * (3 * scales[CURVED] / scales[LENGTH] ** 2 * part.pulls)
            towards = (bend + (scales[LINEAR] + scales[CHANGE] * nearness) * part.pulls) @ features
            slopes += (towards - bend.sum(axis=1)[:, None] * features) * (part.spread * part.draw.weights)
        return slopes / len(self.parts)

    def _own(self, points: Points) -> Points:
        """An expert that ignores the moves takes only the first set of features."""
        return Points(points.features[:, : self.points.features.shape[1]], points.clock, points.regimes)


class Teacher:
    def __init__(self, experts: Mapping[str, GaussianProcess], shares: Mapping[str, float]) -> None:
        self.experts = {name: expert for name, expert in experts.items() if expert.parts}
        total = sum(shares[name] for name in self.experts)
        self.shares = {name: shares[name] / total for name in self.experts}
        self._parts = [part for expert in self.experts.values() for part in expert.parts]
        counts = [len(expert.parts) for expert in self.experts.values()]
        self._part_shares = np.repeat(np.array(list(self.shares.values())) / counts, counts)

    @property
    def skew(self) -> float:
        return float(self._part_shares @ [part.draw.skew for part in self._parts])

    def drift_share(self) -> float:
        """How much of one label's error will still be there a spacing later."""
        scales = np.array([part.draw.scales for part in self._parts]).T
        lasting = scales[DRIFT] * np.exp(-1 / scales[DRIFT_LENGTH])
        return float(self._part_shares @ (lasting / (scales[DRIFT] + 2 * scales[NOISE])))

    def relevance(self, features: int) -> Floats:
        """Each feature's mean weight. They add up to 1."""
        return self._part_shares @ [np.pad(p.draw.weights, (0, features - len(p.draw.weights))) for p in self._parts]

    def slopes(self, features: int) -> Floats:
        each = ((self.shares[name], expert.slopes()) for name, expert in self.experts.items())
        return np.sum([share * np.pad(own, ((0, 0), (0, features - own.shape[1]))) for share, own in each], axis=0)

    def mean(self, points: Points) -> Floats:
        return self._part_shares @ self._means(points)

    def mean_and_variance(self, points: Points) -> tuple[Floats, Floats]:
        """The variance is that of a new label, warped by `skew`."""
        means = self._means(points)
        warped = unskew(means, self.skew)
        own = np.vstack([expert.variances(points) for expert in self.experts.values()])
        skews = np.array([[part.draw.skew] for part in self._parts])
        lean = means / np.sqrt(1 + means**2)
        stretch = (np.cosh(self.skew) - np.sinh(self.skew) * lean) / (np.cosh(skews) - np.sinh(skews) * lean)
        variance = self._part_shares @ (own * stretch**2 + (warped - self._part_shares @ warped) ** 2)
        return self._part_shares @ means, variance

    def _means(self, points: Points) -> Floats:
        return np.vstack([expert.means(points) for expert in self.experts.values()])
