"""Fit the network by AdamW."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.recurrent.clusters import find_centres
from plantwatch.models.forecast.recurrent.network import (
    HIDDEN,
    ForwardPass,
    Inputs,
    RecurrentNetwork,
    Weights,
    distances,
    first_weights,
    memberships,
)

_BATCH = 256
_RATE = 0.005
_DROPOUT = 0.1
_WEIGHT_DECAY = 0.1
# Ridge penalties on the output's weights, for one independent case. They hold a short history to a flat output.
_PENALTIES = {"slopes": 30, "bends": 400, "head": 400, "cluster_heads": 1000, "cluster_slopes": 100}
_GENTLE = ("bends", "cluster_heads", "cluster_slopes")  # a step in these moves the output through many products
_OF_CLUSTERS = ("start", "cluster_heads", "cluster_slopes")


@dataclass(frozen=True)
class Task:
    """Rows in order of time."""

    inputs: Inputs
    targets: Floats  # [row, lead], scaled to about one
    weights: Floats  # [row, lead]
    held_out: Mask
    overlaps: Ints  # [lead]: how many neighbouring rows make one independent case


def train(
    task: Task, updates: int, previous: RecurrentNetwork | None = None, clustered: bool = True
) -> RecurrentNetwork:
    """`previous` is where the weights start from. Without clustering it is one GRU with one head."""
    windows, usable = task.inputs.windows, task.weights > 0
    held_out = task.held_out & usable[~task.held_out].any()
    centres, weights = np.zeros((1, windows[0].size)), task.weights * ~held_out[:, None]
    if clustered:
        centres = find_centres(windows, task.targets, usable, held_out)
        apart = distances(windows, centres).min(axis=1) + 1e-9
        weights = weights * np.minimum(np.quantile(apart, 0.9) / apart, 1)[:, None] ** 0.5

    rng = np.random.default_rng(len(windows))
    start = first_weights(task.inputs, len(centres), rng)
    # The clusters are new, so only what they share carries over.
    kept = {name: array for name, array in previous.weights.items() if name not in _OF_CLUSTERS} if previous else {}
    if all(array.shape == start[name].shape for name, array in kept.items()):
        start |= kept
    fitted = _descend(start, replace(task, weights=weights), memberships(windows, centres), updates, rng)
    leads = task.targets.shape[1]
    network = RecurrentNetwork(centres, fitted, np.ones((leads, len(centres))), np.zeros(leads))
    if not clustered or not held_out.any():
        return network
    return _adjusted(network, task.inputs[held_out], task.targets[held_out], usable[held_out])


def _descend(start: Weights, task: Task, shares: Floats, updates: int, rng: np.random.Generator) -> Weights:
    """Each head learns the absolute error of the rows in its cluster. Rows are drawn by their weight."""
    chances = task.weights.max(axis=1)
    batches = rng.choice(len(chances), (updates, _BATCH), p=chances / chances.sum())
    relative = task.weights.T / (chances + 1e-30) / (_BATCH * len(task.overlaps))
    inputs = Inputs(*(np.ascontiguousarray(part, np.float32) for part in vars(task.inputs).values()))
    shares, targets, relative = (part.astype(np.float32) for part in (shares, task.targets.T, relative))
    cases = (task.weights.sum(axis=0) / task.overlaps + 1)[:, None, None]

    def flat(value_of: Callable[[str], ArrayLike]) -> Floats:
        return np.concatenate(
            [np.broadcast_to(value_of(name), start[name].shape).ravel() for name in start], dtype=np.float32
        )

    # The optimiser works on one vector, and `weights` are views of it.
    position, ends = flat(start.__getitem__), np.cumsum([array.size for array in start.values()])
    weights = {name: part.reshape(start[name].shape) for name, part in zip(start, np.split(position, ends))}
    pull = flat(lambda name: 2 * _PENALTIES[name] / len(cases) / cases if name in _PENALTIES else 0)
    pace, mean, square = flat(lambda name: 0.1 if name in _GENTLE else 1), 0 * position, 0 * position
    for update, rows in enumerate(batches, 1):
        dropout = (rng.random((_BATCH, HIDDEN), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        made = ForwardPass(weights, inputs[rows], shares[rows], dropout)
        by_weight = made.gradient(np.sign(made.heads - targets[:, rows, None]) * shares[rows] * relative[:, rows, None])
        gradient = np.concatenate([by_weight[name].ravel() for name in start]) + pull * position
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        step = mean * ((1 - 0.999**update) ** 0.5 / (1 - 0.9**update)) / (np.sqrt(square) + 1e-9)
        position -= (
            _RATE * min(update / 10, 1) * (1 - (update - 1) / updates) * pace * (step + _WEIGHT_DECAY * position)
        )
    return weights


def _adjusted(network: RecurrentNetwork, inputs: Inputs, targets: Floats, usable: Mask) -> RecurrentNetwork:
    """With reliabilities and a bias from held-out rows."""
    shares = memberships(inputs.windows, network.centres)
    misses = np.abs(ForwardPass(network.weights, inputs, shares).heads - targets.T[..., None])
    counted = shares * usable.T[..., None]
    overall = (misses * counted).sum(axis=(1, 2))[:, None] / (counted.sum(axis=(1, 2))[:, None] + 1e-9) + 1e-9
    errors = ((misses * counted).sum(axis=1) + 10 * overall) / (counted.sum(axis=1) + 10)
    network = replace(network, reliability=overall / errors)

    # Misses in one stretch go together, so a bias counts only as far as it holds from one stretch to the next.
    recent, stretches = slice(len(targets) // 2, None), 8
    if len(targets) < 2 * stretches:
        return network
    signed = np.clip(network.predict(inputs[recent]) - targets[recent], -overall.T, overall.T) * usable[recent]
    means = np.array([part.mean(axis=0) for part in np.array_split(signed, stretches)])
    bias, doubt = means.mean(axis=0), 4 * means.var(axis=0) / stretches
    return replace(network, bias=bias * np.maximum(1 - doubt / (bias**2 + 1e-12), 0))
