"""The bias update: it bridges the time until the next fit, and keeps a pinned or approved version on track."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.lab_results import LabResult
from plantwatch.models.soft.model import Estimate, SoftModel
from plantwatch.models.soft.operation import MOST_MODES
from plantwatch.models.soft.options import SoftOptions

_LEAST_GAIN = 0.1
_SHIFTED = 2.2  # deviations, of each of the first two results of a shift
_STILL_THERE = 1 / 3  # of their offset, in each later one


class BiasUpdate(NamedTuple):
    """What to add to a model's estimates."""

    by_mode: Floats  # now
    when_drawn: Floats  # for each result, from those that had arrived by the time that it was drawn


def update_bias(model: SoftModel, results: list[LabResult], estimate: Estimate, options: SoftOptions) -> BiasUpdate:
    """Run through the results in order of time. `estimate` is the model's own for them.

    Each that the model has not seen moves the bias by the gain times its error, and by at most the interval's
    half-width. Two in a row outside the interval on one side are a shift. That lifts the cap, and unless the user has
    set a gain, the bias goes all the way.
    """
    gain = max(model.drift_share, _LEAST_GAIN) if options.bias_gain is None else options.bias_gain
    limit = np.inf if options.bias_limit is None else options.bias_limit
    offsets = (np.array([result.value for result in results]) - estimate.value).tolist()
    bias, when_drawn = np.zeros(MOST_MODES + 1), []
    seen = [(result, offset) for result, offset in zip(results, offsets) if result.serial <= model.last_serial]
    if seen and options.bias_gain is None:
        mode = seen[-1][0].mode
        bias[mode] = np.clip(_rest_of_shift([each for each in seen if each[0].mode == mode]), -limit, limit)
    outside: dict[int, float] = {}  # by mode: the last result's offset from the model, if it fell outside
    trail: dict[int, list[tuple[int, float]]] = {}  # by mode: each bias, and by when all behind it had arrived
    for result, offset, below, above in zip(results, offsets, estimate.below.tolist(), estimate.above.tolist()):
        mode, before = result.mode, float(bias[result.mode])
        own = trail.setdefault(mode, [(-(1 << 62), before)])
        when_drawn.append(next(known for arrived, known in reversed(own) if arrived < result.time))
        if not result.counts or result.serial <= model.last_serial:
            continue
        error, earlier = offset - before, outside.pop(mode, None)
        reach = (above if error > 0 else below) * (result.served.stretch if result.served else 1)
        if abs(error) > reach and earlier is not None and (earlier - before) * error > 0:
            step = (earlier + offset) / 2 - before if options.bias_gain is None else gain * error
        else:
            step = min(max(gain * error, -reach), reach)
            if abs(error) > reach:
                outside[mode] = offset
        bias[mode] = min(max(before + step, -limit), limit)
        own.append((max(result.arrived, own[-1][0]), float(bias[mode])))
    return BiasUpdate(bias, np.array(when_drawn))


def _rest_of_shift(seen: list[tuple[LabResult, float]]) -> float:
    """What is left of a shift that the fit has partly taken for noise, from its last results and their offsets.

    It takes three results, as many an upset lasts for two.
    """
    for start in range(len(seen) - 2):
        results, offsets = zip(*seen[start:])
        first, side = fmean(offsets[:2]), np.sign(results[0].surprise)
        began = side * first > 0 and all(side * each.surprise > _SHIFTED and not each.novel for each in results[:2])
        if began and all(offset / first > _STILL_THERE for offset in offsets[2:]):
            return fmean(offsets)
    return 0.0
