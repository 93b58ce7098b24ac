"""The fitted network, run with NumPy."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.stored import stored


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


@stored("kmeans_rnn_network")
@dataclass(frozen=True)
class RecurrentNetwork:
    centres: Floats  # [cluster, step * channel]
    weights: dict[str, Floats]  # by the names that `training` gives them
    reliability: Floats  # [lead, cluster]
    bias: Floats  # [lead]

    def predict(self, inputs: Inputs) -> Floats:
        """[row, lead]."""
        shares = memberships(inputs.windows, self.centres)
        mix = shares * self.reliability[:, None]
        return ((self.heads(inputs, shares) * mix).sum(axis=2) / mix.sum(axis=2)).T - self.bias

    def heads(self, inputs: Inputs, shares: Floats) -> Floats:
        """[lead, row, cluster]."""
        w = self.weights
        state = self._read(inputs.windows, shares)
        hidden = np.maximum(inputs.context @ w["context"] + state @ w["state"] + w["offset"], 0)
        shared = ((w["slopes"] + hidden @ w["bends"]) * inputs.linear).sum(axis=2, keepdims=True) + hidden @ w["head"]
        return shared + hidden @ w["cluster_heads"] + inputs.linear @ w["cluster_slopes"]

    def _read(self, windows: Floats, shares: Floats) -> Floats:
        """The GRU's last state, with gates in torch's order."""
        w = self.weights
        state = shares @ w["start"]
        for given in windows.transpose(1, 0, 2) @ w["gru.weight_ih_l0"].T + w["gru.bias_ih_l0"]:
            own, size = state @ w["gru.weight_hh_l0"].T + w["gru.bias_hh_l0"], state.shape[1]
            gates = 0.5 + 0.5 * np.tanh(0.5 * (given[:, : 2 * size] + own[:, : 2 * size]))
            fresh = np.tanh(given[:, 2 * size :] + gates[:, :size] * own[:, 2 * size :])
            state = fresh + gates[:, size:] * (state - fresh)
        return state
