"""The bias update: it bridges the time until the next fit, and keeps a pinned or approved version on track."""

from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.lab_results import LabResult
from plantwatch.models.soft.model import NORMAL_90, Estimate, SoftModel
from plantwatch.models.soft.operation import MOST_MODES
from plantwatch.models.soft.options import SoftOptions

_LEAST_GAIN = 0.1
_GAIN_AFTER_SHIFT = 0.5  # for results that the fit has seen


class BiasUpdate(NamedTuple):
    """What to add to a model's estimates."""

    by_mode: Floats  # now
    when_drawn: Floats  # for each result, from those that had arrived by the time that it was drawn


def update_bias(model: SoftModel, results: list[LabResult], estimate: Estimate, options: SoftOptions) -> BiasUpdate:
    """Run through the results in order of time. `estimate` is the model's own for them.

    Each that the model has not seen moves the bias by the gain times its error, and by at most the interval's
    half-width. Two in a row outside the interval on one side are a shift. That lifts the cap, and unless the user has
    set a gain, the bias goes all the way. That also makes up for a fit which has taken a recent shift partly for noise.
    """
    gain = max(model.drift_share, _LEAST_GAIN) if options.bias_gain is None else options.bias_gain
    limit = np.inf if options.bias_limit is None else options.bias_limit
    bias, when_drawn = np.zeros(MOST_MODES + 1), []
    outside: dict[int, float] = {}  # by mode: the last result's offset from the model, if it fell outside
    trail: dict[int, list[tuple[int, float]]] = {}  # by mode: each bias, and by when all behind it had arrived
    for result, value, below, above in zip(results, *(each.tolist() for each in estimate[:3])):
        mode, before, own = result.mode, float(bias[result.mode]), trail.setdefault(result.mode, [])
        when_drawn.append(next((known for arrived, known in reversed(own) if arrived < result.time), 0.0))
        if not result.counts:
            continue
        offset, earlier = result.value - value, outside.pop(mode, None)
        error, seen = offset - before, result.serial <= model.last_serial
        reach = (above if error > 0 else below) * (result.served.stretch if result.served else 1)
        # The fit has moved towards the results that it has seen, so they are judged by how they came.
        is_outside = abs(result.surprise) > NORMAL_90 and result.surprise * error > 0 if seen else abs(error) > reach
        step = error * (gain if not seen else _GAIN_AFTER_SHIFT if before else 0)
        if is_outside and earlier is not None and (earlier - before) * error > 0:
            step = (earlier + offset) / 2 - before if options.bias_gain is None else step
        else:
            step = min(max(step, -reach), reach)
            if is_outside:
                outside[mode] = offset
        bias[mode] = min(max(before + step, -limit), limit)
        own.append((max(result.arrived, own[-1][0]) if own else result.arrived, float(bias[mode])))
    return BiasUpdate(bias, np.array(when_drawn))
