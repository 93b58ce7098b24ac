"""The network and its gradient.

It is small enough that NumPy trains it in less time than torch takes to be imported.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.stored import stored

HIDDEN = 48
_STATE = 8


@dataclass(frozen=True)
class Inputs:
    """All scaled to about one."""

    windows: Floats  # [row, step, channel], oldest first
    linear: Floats  # [lead, row, column]: what the output is proportional to
    context: Floats  # [lead, row, column]: what the body sees beside the window

    def __getitem__(self, rows: np.ndarray | slice) -> "Inputs":
        return Inputs(self.windows[rows], self.linear[:, rows], self.context[:, rows])


def distances(windows: Floats, centres: Floats) -> Floats:
    """[row, cluster]: mean squared."""
    flat = windows.reshape(len(windows), -1)
    squares = (flat**2).sum(axis=1)[:, None] - 2 * flat @ centres.T + (centres**2).sum(axis=1)
    return np.maximum(squares, 0) / flat.shape[1]


def memberships(windows: Floats, centres: Floats) -> Floats:
    nearness = (distances(windows, centres) + 1e-3) ** -2.0
    return nearness / nearness.sum(axis=1, keepdims=True)


Weights: TypeAlias = dict[str, Floats]


def first_weights(inputs: Inputs, clusters: int, rng: np.random.Generator) -> Weights:
    """Those of the output start at zero, and so does the output."""
    (leads, _, linear), context, channels = inputs.linear.shape, inputs.context.shape[2], inputs.windows.shape[2]
    weights = {
        "start": np.zeros((clusters, _STATE)),
        "gates_of_input": rng.normal(0, 0.3, (channels, 3 * _STATE)),
        "gates_of_state": rng.normal(0, 0.15, (_STATE, 3 * _STATE)),
        "input_offset": np.zeros(3 * _STATE),
        "state_offset": np.zeros(3 * _STATE),
        "context": rng.normal(0, 0.7 / max(context, 1) ** 0.5, (leads, context, HIDDEN)),
        "state": rng.normal(0, _STATE**-0.5, (leads, _STATE, HIDDEN)),
        "offset": np.zeros((leads, 1, HIDDEN)),
        "slopes": np.zeros((leads, 1, linear)),
        "bends": np.zeros((leads, HIDDEN, linear)),
        "head": np.zeros((leads, HIDDEN, 1)),
        "cluster_heads": np.zeros((leads, HIDDEN, clusters)),
        "cluster_slopes": np.zeros((leads, linear, clusters)),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


class ForwardPass:
    """The network's output for some rows, with what its gradient needs. `dropout` multiplies the hidden layer."""

    def __init__(self, weights: Weights, inputs: Inputs, shares: Floats, dropout: Floats | float = 1.0) -> None:
        self._weights, self._inputs, self._shares = weights, inputs, shares
        w, state, self._steps = weights, shares @ weights["start"], []
        size = state.shape[1]  # the gates are in the order reset, update, fresh
        for window in inputs.windows.transpose(1, 0, 2):
            given, own = (
                window @ w["gates_of_input"] + w["input_offset"],
                state @ w["gates_of_state"] + w["state_offset"],
            )
            gates = 0.5 + 0.5 * np.tanh(0.5 * (given[:, :-size] + own[:, :-size]))
            reset, update = gates[:, :size], gates[:, size:]
            fresh = np.tanh(given[:, -size:] + reset * own[:, -size:])
            self._steps.append((window, state, reset, update, fresh, own[:, -size:]))
            state = fresh + update * (state - fresh)
        sums = inputs.context @ w["context"] + state @ w["state"] + w["offset"]
        self._state, self._active = state, (sums > 0).astype(sums.dtype) * dropout
        self._hidden = hidden = sums * self._active
        shared = np.einsum("lrc,lrc->lr", w["slopes"] + hidden @ w["bends"], inputs.linear)[..., None]
        # [lead, row, cluster]
        self.heads = shared + hidden @ (w["head"] + w["cluster_heads"]) + inputs.linear @ w["cluster_slopes"]

    def gradient(self, by_heads: Floats) -> Weights:
        """Of a loss by each weight, given its gradient by `heads`."""
        w, inputs, hidden = self._weights, self._inputs, self._hidden
        by_slopes = by_heads.sum(axis=2, keepdims=True) * inputs.linear
        by_sums = (by_slopes @ w["bends"].mT + by_heads @ (w["head"] + w["cluster_heads"]).mT) * self._active
        by_cluster_heads = hidden.mT @ by_heads
        return self._gru_gradient((by_sums @ w["state"].mT).sum(axis=0)) | {
            "context": inputs.context.mT @ by_sums,
            "state": self._state.T @ by_sums,
            "offset": by_sums.sum(axis=1, keepdims=True),
            "slopes": by_slopes.sum(axis=1, keepdims=True),
            "bends": hidden.mT @ by_slopes,
            "head": by_cluster_heads.sum(axis=2, keepdims=True),
            "cluster_heads": by_cluster_heads,
            "cluster_slopes": inputs.linear.mT @ by_heads,
        }

    def _gru_gradient(self, by_state: Floats) -> Weights:
        """Back-propagation through the window's steps."""
        w, size = self._weights, by_state.shape[1]
        by = {
            name: np.zeros_like(w[name])
            for name in ("gates_of_input", "gates_of_state", "input_offset", "state_offset")
        }
        for window, state, reset, update, fresh, own in reversed(self._steps):
            by_fresh = by_state * (1 - update) * (1 - fresh * fresh)
            by_reset = by_fresh * own * reset * (1 - reset)
            by_gates = np.hstack([by_reset, by_state * (state - fresh) * update * (1 - update), by_fresh])
            by["gates_of_input"] += window.T @ by_gates
            by["input_offset"] += by_gates.sum(axis=0)
            by_gates[:, -size:] *= reset
            by["gates_of_state"] += state.T @ by_gates
            by["state_offset"] += by_gates.sum(axis=0)
            by_state = by_state * update + by_gates @ w["gates_of_state"].T
        return by | {"start": self._shares.T @ by_state}


@stored("kmeans_rnn_network")
@dataclass(frozen=True)
class RecurrentNetwork:
    """A GRU over the window, a hidden layer for each lead, and a head for each cluster."""

    centres: Floats  # [cluster, step * channel]
    weights: Weights
    reliability: Floats  # [lead, cluster]
    bias: Floats  # [lead]

    def predict(self, inputs: Inputs) -> Floats:
        """[row, lead]."""
        shares = memberships(inputs.windows, self.centres)
        mix = shares * self.reliability[:, None]
        heads = ForwardPass(self.weights, inputs, shares).heads
        return ((heads * mix).sum(axis=2) / mix.sum(axis=2)).T - self.bias
