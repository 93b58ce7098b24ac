"""The Gaussian process behind each expert, and the slope of its posterior.

Its covariance is linear plus Matern 3/2 in the weighted features, plus a level for each regime that drifts in time.
Matrices are single precision, which halves the cost; `NOISE_FLOOR` keeps them well conditioned.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import spotrf, strtri

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.soft.teacher import priors
from plantwatch.models.soft.teacher.priors import CHANGE, CURVED, DRIFT, DRIFT_LENGTH, LENGTH, LINEAR, NOISE, REGIME

NOISE_FLOOR = 2e-4
_MOVES_SD = 2.0


@dataclass
class Points:
    """Places at which the target is known or wanted."""

    features: Floats  # [point, feature], standardised
    clock: Floats  # in label spacings
    regimes: Ints

    def __len__(self) -> int:
        return len(self.clock)

    def __getitem__(self, part: object) -> "Points":
        return Points(self.features[part], self.clock[part], self.regimes[part])  # type: ignore[call-overload]

    @cached_property
    def squares(self) -> Floats:
        return self.features**2


class Terms(NamedTuple):
    total: Floats
    inner: Floats
    squared_distance: Floats
    decay: Floats
    curved: Floats
    drift: Floats


class Pairs:
    """Two sets of points, with all that does not depend on the kernel's settings."""

    def __init__(self, left: Points, right: Points) -> None:
        self.left, self.right = left, right
        self.gaps = np.abs(left.clock[:, None] - right.clock).astype(np.float32)
        self.same_regime = (left.regimes[:, None] == right.regimes).astype(np.float32)
        self.nearness = np.exp(-np.minimum(self.gaps / priors.CHANGE_LENGTH, 30))

    def covariance(self, scales: Floats, weights: Floats) -> Terms:
        inner = self.left.features @ (self.right.features * weights).T
        squared = (self.left.squares @ weights)[:, None] + self.right.squares @ weights - 2 * inner
        squared = np.maximum(squared, 0, out=squared) * (3 / scales[LENGTH] ** 2)
        distance = np.sqrt(squared)
        # Exponents are capped, since numbers too small for single precision are very slow.
        decay = scales[CURVED] * np.exp(-np.minimum(distance, 30))
        curved = decay * (1 + distance)
        drift = scales[DRIFT] * np.exp(np.maximum(self.gaps / -scales[DRIFT_LENGTH], -30)) * self.same_regime
        slopes = scales[LINEAR] + scales[CHANGE] * self.nearness
        total = slopes * inner + curved + drift + scales[REGIME] * self.same_regime + 1
        return Terms(total, inner, squared, decay, curved, drift)


def invert(covariance: Floats, noise: Floats) -> tuple[Floats, float] | None:
    """The inverse and half the log determinant, with noise added. None if rounding has spoilt the matrix."""
    covariance.flat[:: len(covariance) + 1] += noise + NOISE_FLOOR
    factor, failed = spotrf(covariance.T, lower=1, overwrite_a=1)
    if failed:
        return None
    half_log_determinant = float(np.log(factor.diagonal()).sum())
    inverse_factor = strtri(factor, lower=1, overwrite_c=1)[0]
    return inverse_factor.T @ inverse_factor, half_log_determinant


class Layout:
    """Maps a position, whose prior is standard normal, to the kernel's scales and feature weights.

    A position holds the scales, the effect of the moves, the windows' effects, and then for each tag its own effect
    and those of its pairs. Features are ordered by set (levels, then moves), window and tag.
    """

    def __init__(self, prior: priors.Prior, windows: int, tags: int) -> None:
        self.prior, self.windows, self.tags = prior, windows, tags
        self.shared = priors.SCALES + 1 + windows
        self.size = self.shared + tags * (1 + windows)
        order = np.arange(windows)
        self._log_scales = prior.log_scales
        self._smooth = np.linalg.cholesky(priors.WINDOW_CORRELATION ** np.abs(order[:, None] - order))
        self._window_means = (prior.present * (order == 0) - prior.fading * order)[:, None]

    def settings(self, position: Floats) -> tuple[Floats, Floats]:
        prior, by_tag = self.prior, position[self.shared :].reshape(self.tags, -1).T
        rough = prior.window_sd * position[priors.SCALES + 1 : self.shared, None] + prior.pair_sd * by_tag[1:]
        logs = (self._smooth @ rough + self._window_means + prior.tag_sd * by_tag[0]).ravel()
        if prior.moves is not None:
            logs = np.concatenate([logs, logs + (prior.moves + _MOVES_SD * position[priors.SCALES])])
        weights = np.exp(np.maximum(logs - logs.max(), -25))
        scales = np.exp(self._log_scales + priors.LOG_SCALE_SD * position[: priors.SCALES])
        return scales.astype(np.float32), (weights / weights.sum()).astype(np.float32)

    def slope(self, by_log_scale: Floats, by_log_weight: Floats) -> Floats:
        """The chain rule for `settings`."""
        prior, by_set = self.prior, by_log_weight.reshape(-1, self.windows, self.tags)
        by_pair, slope = by_set.sum(axis=0), np.empty(self.size)
        by_rough, by_tag = self._smooth.T @ by_pair, slope[self.shared :].reshape(self.tags, -1).T
        slope[: priors.SCALES] = priors.LOG_SCALE_SD * by_log_scale
        slope[priors.SCALES] = 0 if prior.moves is None else _MOVES_SD * by_set[1].sum()
        slope[priors.SCALES + 1 : self.shared] = prior.window_sd * by_rough.sum(axis=1)
        by_tag[0], by_tag[1:] = prior.tag_sd * by_pair.sum(axis=0), prior.pair_sd * by_rough
        return slope


class Posterior(NamedTuple):
    log_density: float
    slope: Floats
    scales: Floats
    weights: Floats
    inverse: Floats


def posterior(
    layout: Layout, pairs: Pairs, position: Floats, y: Floats, tails: Floats, blur: Floats
) -> Posterior | None:
    """Each label's noise is the common one times its entry in `tails`, plus its entry in `blur`."""
    scales, weights = layout.settings(position)
    terms = pairs.covariance(scales, weights)
    inverted = invert(terms.total, scales[NOISE] * tails + blur)
    if inverted is None:
        return None
    inverse, half_log_determinant = inverted
    pulls = inverse @ y
    by_entry = (pulls[:, None] * pulls - inverse) / 2
    by_decay, by_change = by_entry * terms.decay, by_entry * (scales[CHANGE] * pairs.nearness)
    by_drift = by_entry * terms.drift
    by_log_scale = np.empty(priors.SCALES)
    by_log_scale[LINEAR] = scales[LINEAR] * np.vdot(by_entry, terms.inner)
    by_log_scale[CURVED] = np.vdot(by_entry, terms.curved)
    by_log_scale[NOISE] = scales[NOISE] * (by_entry.diagonal() @ tails)
    by_log_scale[LENGTH] = np.vdot(by_decay, terms.squared_distance)
    by_log_scale[DRIFT] = by_drift.sum()
    by_log_scale[DRIFT_LENGTH] = np.vdot(by_drift, pairs.gaps) / scales[DRIFT_LENGTH]
    by_log_scale[CHANGE] = np.vdot(by_change, terms.inner)
    by_log_scale[REGIME] = scales[REGIME] * np.vdot(by_entry, pairs.same_regime)
    by_decay *= 3 / scales[LENGTH] ** 2
    by_inner = scales[LINEAR] * by_entry + by_change + by_decay
    features = pairs.left.features
    by_weight = np.einsum("ij,ij->j", features, by_inner @ features) - by_decay.sum(axis=0) @ pairs.left.squares
    slope = layout.slope(by_log_scale, weights * (by_weight - weights @ by_weight)) - position
    log_density = -(float(y @ pulls) + position @ position) / 2 - half_log_determinant
    return Posterior(log_density, slope, scales, weights, inverse)
