"""Fit the model of normal operation, and find what it leaves unexplained in stretches that it has not seen."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.normal import (
    Group,
    NormalModel,
    Residuals,
    fill_missing,
    has_lags,
    standardise,
    with_lags,
)
from plantwatch.models.fault.series import previous

LARGEST_GROUP = 64
MOST_PARENTS = 10
LEAST_GAIN = 0.1  # the share of what is still unexplained that one more parent must explain
FLOOR = 1e-5  # added to variances of 1, so that copies of a tag and exact sums stay solvable
LAG_RIDGE = 0.03
WHITENING_FLOOR = 1e-3
LEAST_READINGS, LEAST_SHARE = 20, 0.2  # that a tag needs in order to be watched


def usable_columns(values: Floats) -> Ints:
    """The tags that are read often enough, and that move."""
    readings = (~np.isnan(values)).sum(axis=0)
    moves = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    return np.flatnonzero(moves & (readings >= max(LEAST_READINGS, LEAST_SHARE * len(values))))


def fit_normal(values: Floats, follows: Mask, blocks: list[Ints], always: Mask) -> tuple[NormalModel, Residuals]:
    """The model of all rows, and each block's residuals under a model of the other blocks and the `always` rows."""
    centre, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    scaled, before = standardise(values, centre, scale), previous(follows)
    whole = has_lags(before)
    groups = [(columns, with_lags(complete(scaled[:, columns]), before)) for columns in group_columns(scaled)]

    def model_without(rows: Ints) -> NormalModel:
        kept = np.delete(np.arange(len(values)), rows[~always[rows]])
        return NormalModel(centre, scale, [_fit_group(columns, z[kept], whole[kept]) for columns, z in groups])

    held_out = []
    for block in blocks:
        lead = slice(before[before[block[0]]], block[-1] + 1)
        held_out.append(model_without(block).residuals(values[lead], follows[lead])[-len(block) :])
    return model_without(np.empty(0, int)), Residuals.join(held_out)


def group_columns(scaled: Floats) -> list[Ints]:
    """Join the most correlated tags first, as long as their group stays within the size."""
    count = scaled.shape[1]
    if count <= LARGEST_GROUP:
        return [np.arange(count)]
    filled = np.nan_to_num(scaled)
    likeness = np.abs(filled.T @ filled)
    others = np.argsort(-likeness, axis=1, kind="stable")[:, : MOST_PARENTS + 1].ravel()
    tags = np.repeat(np.arange(count), MOST_PARENTS + 1)
    groups = [[column] for column in range(count)]  # by tag; tags of one group share a list
    for pair in np.argsort(-likeness[tags, others], kind="stable"):
        one, other = groups[tags[pair]], groups[others[pair]]
        if one is not other and len(one) + len(other) <= LARGEST_GROUP:
            one += other
            for column in other:
                groups[column] = one
    packed: list[list[int]] = []
    for group in sorted({group[0]: group for group in groups}.values(), key=len, reverse=True):
        if room := next((part for part in packed if len(part) + len(group) <= LARGEST_GROUP), None):
            room += group
        else:
            packed.append(group)
    return [np.sort(group) for group in packed]


def complete(scaled: Floats) -> Floats:
    """With each missing reading guessed from the other tags, by a few rounds of expectation maximisation."""
    filled, doubt = np.nan_to_num(scaled), np.isnan(scaled).mean(axis=0)
    for _ in range(4 if doubt.any() else 0):
        mean = filled.mean(axis=0)
        level, variances = fill_missing(scaled - mean, np.linalg.inv(covariance_of(filled - mean) + np.diag(doubt)))
        assert variances is not None
        filled, doubt = level + mean, variances.mean(axis=0)
    return filled


def covariance_of(centred: Floats) -> Floats:
    return centred.T @ centred / len(centred) + FLOOR * np.eye(centred.shape[1])


def _fit_group(columns: Ints, lagged: Floats, whole: Mask) -> Group:
    """`whole` marks the rows whose lags are real."""
    size = len(columns)
    mean = lagged[:, :size].mean(axis=0)
    lagged = lagged - np.tile(mean, lagged.shape[1] // size)
    covariance = covariance_of(lagged[:, :size])
    parents, used, noise = _choose_parents(covariance, len(lagged))
    # Unused places get unit variance and no covariance, so that all the tags are solved for at once.
    both = used[:, :, None] & used[:, None, :]
    among = np.where(both, covariance[parents[:, :, None], parents[:, None, :]], np.eye(used.shape[1]))
    roots = np.linalg.inv(np.linalg.cholesky(among)).transpose(0, 2, 1) * both
    towards = np.take_along_axis(covariance, parents, axis=1)
    weights = np.einsum("tpq,trq,tr->tp", roots, roots, towards)
    reach = roots / np.sqrt(np.maximum(used.sum(axis=1), 1))[:, None, None]
    # With few rows for its tags, the full covariance holds relations that are mere chance.
    chance = (size / len(lagged)) ** 2 * np.diag(noise**2)
    precision = np.linalg.inv(covariance + chance)
    changes = np.abs(lagged[whole, :size] - lagged[whole, -size:])
    pace = changes.mean(axis=0) + FLOOR if len(changes) >= LEAST_READINGS else np.full(size, np.inf)
    return Group(columns, mean, precision, parents, weights, noise, reach, pace, _fit_dynamics(lagged[whole], size))


def _choose_parents(covariance: Floats, rows: int) -> tuple[Ints, Mask, Floats]:
    """Forward selection, for every tag at once. Gives the parents, which places are used, and the noise left."""
    size, tags = len(covariance), np.arange(len(covariance))
    places = max(1, min(MOST_PARENTS, size - 1, rows // 10))
    least_gain = max(LEAST_GAIN, 4 * np.log(size) / rows)
    parents, used = np.zeros((size, places), int), np.zeros((size, places), bool)
    # Given each tag's parents so far: [tag, other] the other's variance, and its covariance with the tag.
    variance, shared = np.tile(covariance.diagonal(), (size, 1)), covariance.copy()
    factors, taken = np.zeros((size, places, size)), np.eye(size, dtype=bool)
    for place in range(places):
        gain = np.where(taken, 0, shared**2 / np.maximum(variance, FLOOR))
        parents[:, place] = best = gain.argmax(axis=1)
        used[:, place] = gain[tags, best] > least_gain * variance[tags, tags]
        factor = covariance[best] - np.einsum("tp,tpo->to", factors[tags, :, best], factors)
        factor *= (used[:, place] / np.sqrt(np.maximum(variance[tags, best], FLOOR)))[:, None]
        factors[:, place] = factor
        variance -= factor**2
        shared -= factor * factor[tags, tags, None]
        taken[tags, best] |= used[:, place]
    places = max(1, used.sum(axis=1).max())
    return parents[:, :places], used[:, :places], np.sqrt(np.maximum(variance[tags, tags], FLOOR))


def _fit_dynamics(lagged: Floats, size: int) -> Floats:
    """A ridge autoregression, then ZCA whitening of its errors. With too few rows, nothing is ever an innovation."""
    if (rows := len(lagged)) < LEAST_READINGS:
        return np.zeros((lagged.shape[1], size))
    moments = covariance_of(lagged)
    past = moments[size:, size:]
    slopes = np.linalg.solve(past + LAG_RIDGE * np.eye(len(past)), moments[size:, :size])
    errors = np.vstack([np.eye(size), -slopes])
    errors /= np.sqrt((errors * (moments @ errors)).sum(axis=0))
    variances, axes = np.linalg.eigh(errors.T @ moments @ errors)
    return errors @ (axes / np.sqrt(np.maximum(variances, 0) + WHITENING_FLOOR + (size / rows) ** 4)) @ axes.T
