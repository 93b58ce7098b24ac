"""Chronos-2 as an expert. This runs in the trainer process, which keeps the model loaded between jobs."""

from functools import lru_cache
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats

_CONTEXT = 1024
_FINEST = 72  # points a day; a faster grid is averaged, so that the context still spans two weeks
_LONGEST = 1024  # points that the model forecasts in one pass


def context_slots(per_day: int) -> int:
    return _CONTEXT * _pooling(per_day)


def forecast_path(name: str, load: Floats, per_day: int, slots: int) -> Floats:
    """The last load, followed by the median forecast for as many of the next `slots` as the model reaches.

    `load` is NaN where there was no reading.
    """
    import torch

    pool = _pooling(per_day)
    context = load[len(load) % pool :].reshape(-1, pool).mean(axis=1)
    points = min(-(-slots // pool) + (pool > 1), _LONGEST)
    quantiles, _ = _pipeline(name).predict_quantiles(
        [torch.tensor(context, dtype=torch.float32)], prediction_length=points, quantile_levels=[0.5]
    )
    middles = np.arange(1, points + 1) * pool - (pool - 1) / 2
    reached = np.arange(min(slots, middles[-1]) // 1 + 1)
    return np.interp(reached, [0, *middles], [load[-1], *quantiles[0][0, :, 0].tolist()])


def _pooling(per_day: int) -> int:
    return -(-per_day // _FINEST)


@lru_cache(2)
def _pipeline(name: str) -> Any:
    from chronos import Chronos2Pipeline
    from transformers.utils import logging

    logging.disable_progress_bar()
    return Chronos2Pipeline.from_pretrained(name, device_map="cpu")
