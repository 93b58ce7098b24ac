"""Fit the network with torch. Only the trainer process imports this."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.recurrent.clusters import find_centres
from plantwatch.models.forecast.recurrent.network import Inputs, RecurrentNetwork, distances, memberships

_STATE = 16
_HIDDEN = 48
_BATCH = 256
_RATE = 0.005
_DROPOUT = 0.1
_WEIGHT_DECAY = 0.1
# Ridge penalties on the output's weights, for one independent lesson. They hold a short history to a flat output.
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
    overlaps: Ints  # [lead]: how many neighbouring rows make one independent lesson


class Body(torch.nn.Module):
    """The same sums as `RecurrentNetwork.heads`."""

    def __init__(self, inputs: Inputs, clusters: int) -> None:
        super().__init__()
        (leads, _, linear), context = inputs.linear.shape, inputs.context.shape[2]
        self.gru = torch.nn.GRU(inputs.windows.shape[2], _STATE, batch_first=True)
        self.start = torch.nn.Parameter(torch.zeros(clusters, _STATE))
        self.context = torch.nn.Parameter(torch.randn(leads, context, _HIDDEN) * 0.7 / max(context, 1) ** 0.5)
        self.state = torch.nn.Parameter(torch.randn(leads, _STATE, _HIDDEN) / _STATE**0.5)
        self.offset = torch.nn.Parameter(torch.zeros(leads, 1, _HIDDEN))
        self.slopes = torch.nn.Parameter(torch.zeros(leads, 1, linear))
        self.bends = torch.nn.Parameter(torch.zeros(leads, _HIDDEN, linear))
        self.head = torch.nn.Parameter(torch.zeros(leads, _HIDDEN, 1))
        self.cluster_heads = torch.nn.Parameter(torch.zeros(leads, _HIDDEN, clusters))
        self.cluster_slopes = torch.nn.Parameter(torch.zeros(leads, linear, clusters))

    def forward(
        self, windows: torch.Tensor, linear: torch.Tensor, context: torch.Tensor, shares: torch.Tensor
    ) -> torch.Tensor:
        state = self.gru(windows, (shares @ self.start)[None])[1][0]
        hidden = torch.relu(context @ self.context + state @ self.state + self.offset)
        if self.training:
            hidden = hidden * ((torch.rand(hidden.shape[1:]) > _DROPOUT) / (1 - _DROPOUT))
        shared = ((self.slopes + hidden @ self.bends) * linear).sum(2, keepdim=True) + hidden @ self.head
        return shared + hidden @ self.cluster_heads + linear @ self.cluster_slopes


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

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(len(windows))
        body = Body(task.inputs, len(centres))
        if previous:  # the clusters are new, so only what they share carries over
            kept = {name: torch.tensor(w) for name, w in previous.weights.items() if name not in _OF_CLUSTERS}
            body.load_state_dict(kept, strict=False)
        _descend(body, replace(task, weights=weights), memberships(windows, centres), updates)

    fitted = {name: tensor.numpy().copy() for name, tensor in body.state_dict().items()}
    leads = task.targets.shape[1]
    network = RecurrentNetwork(centres, fitted, np.ones((leads, len(centres))), np.zeros(leads))
    if not clustered or not held_out.any():
        return network
    return _adjusted(network, task.inputs[held_out], task.targets[held_out], usable[held_out])


def _descend(body: Body, task: Task, shares: Floats, updates: int) -> None:
    """Each head learns the absolute error of the rows in its cluster. Rows are drawn by their weight."""
    inputs, chances = task.inputs, task.weights.max(axis=1)
    batches = np.random.default_rng(len(chances)).choice(len(chances), (updates, _BATCH), p=chances / chances.sum())
    relative, lessons = task.weights / (chances[:, None] + 1e-30), task.weights.sum(axis=0) / task.overlaps + 1
    arrays = inputs.windows, inputs.linear, inputs.context, shares, task.targets.T, relative.T, lessons[:, None, None]
    windows, linear, context, share, target, weight, count = (torch.tensor(a, dtype=torch.float32) for a in arrays)
    named = dict(body.named_parameters())
    pulls = [(named[name], 2 * penalty / len(count) / count) for name, penalty in _PENALTIES.items()]
    groups = [{"params": [p for name, p in named.items() if (name in _GENTLE) == gentle]} for gentle in (False, True)]
    optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
    for update, rows in enumerate(torch.from_numpy(batches)):
        rate = _RATE * min((update + 1) / 10, 1) * (1 - update / updates)
        optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = rate, rate / 10
        misses = body(windows[rows], linear[:, rows], context[:, rows], share[rows]) - target[:, rows, None]
        optimiser.zero_grad()
        ((misses.abs() * share[rows]).sum(2) * weight[:, rows]).mean().backward()
        for parameter, pull in pulls:
            assert parameter.grad is not None
            parameter.grad.addcmul_(parameter.data, pull)
        optimiser.step()


def _adjusted(network: RecurrentNetwork, inputs: Inputs, targets: Floats, usable: Mask) -> RecurrentNetwork:
    """With reliabilities and a bias from held-out rows."""
    shares = memberships(inputs.windows, network.centres)
    misses, counted = np.abs(network.heads(inputs, shares) - targets.T[..., None]), shares * usable.T[..., None]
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
