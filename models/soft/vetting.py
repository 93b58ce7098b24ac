"""Read a lab result, and decide whether to believe it."""

import re
from itertools import takewhile
from math import erfc, hypot
from typing import NamedTuple

import numpy as np

from plantwatch.models.online import LabelError
from plantwatch.models.soft.inputs.profile import LARGEST
from plantwatch.models.soft.lab_results import HELD, LEARNED, LabResult
from plantwatch.models.soft.model import NORMAL_90

_BOUND = re.compile(r"\s*([<>≤≥])\s*=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_SLIPS = (10, 100, 1000, 0.1, 0.01, 0.001)
# Errors in deviations. Beyond `_LIMITED`, a result is learned as if it lay there, until the next one is in. It is held
# back beyond `FAR` if the target has never been there before, and beyond `_WILD` in any case.
_LIMITED, FAR, _WILD = 1.25 * NORMAL_90, 5.0, 8.0
_BEARS_OUT = 1.2  # deviations on the same side, for a limited result; a held one needs `SURPRISING`
_FITS = 4.0  # deviations within which a result with its point moved must come
SURPRISING = 3.0
_MOST_TO_CONFIRM = 3  # results; a shift that has lasted longer was real, even if it ends
# Of a shift's size: one result this near to the earlier level refutes it, and so do two that are merely nearer to it.
_GONE = 1 / 3, 1 / 2
_FEWEST_TO_HOLD = 8  # samples of its mode
_FEWEST_TO_COMPARE, _YOUNG = 5, 30  # samples; among few, one wild result spoils even the scale that a model starts from
_ODD_IF_SLIPPED, _ODD, _ODD_WHILE_YOUNG = 10.0, 40.0, 6.0  # robust deviations from the median


class Reading(NamedTuple):
    """A reported result as a number."""

    number: float
    side: int  # -1 if the truth is below the number, 1 if above, and 0 if it is the number


class Expected(NamedTuple):
    """What a result should be, by one account."""

    value: float
    below: float  # half-widths of a 90 % interval
    above: float

    def deviations(self, value: float) -> float:
        error = value - self.value
        return error / max((self.above if error > 0 else self.below) / NORMAL_90, 1e-300)


def read(value: float | str | None, minimum: float | None, maximum: float | None) -> Reading:
    if isinstance(value, str) and (bound := _BOUND.fullmatch(value)):
        reading = Reading(float(bound[2]), -1 if bound[1] in "<≤" else 1)
    elif isinstance(value, float | int):
        reading = Reading(float(value), 0)
    else:
        raise LabelError("not_a_number", f"the result {value!r:.80} is neither a number nor a limit such as <0.05")
    lowest, highest = -LARGEST if minimum is None else minimum, LARGEST if maximum is None else maximum
    if not lowest <= reading.number <= highest:
        raise LabelError("out_of_bounds", f"the result {reading.number:g} is not between {lowest:g} and {highest:g}")
    return reading


def like_the_others(peers: list[LabResult]) -> Expected | None:
    """What to expect while there is no model."""
    values = np.array([peer.value for peer in peers])
    return Expected(values.mean(), *2 * [NORMAL_90 * values.std()]) if len(values) > 1 else None


def beyond_limit(reading: Reading, expected: Expected | None, floor: float | None, ceiling: float | None) -> float:
    """The likely value of a censored result: the mean of what was expected, given that it lies beyond the limit."""
    limit, side = reading
    end = floor if side < 0 else ceiling
    if expected is None:
        return limit
    deviation = max((expected.below + expected.above) / (2 * NORMAL_90), 1e-300)
    z = float(np.clip(side * (expected.value - limit) / deviation, -30, 30))
    depth = max(
        deviation * (z + np.exp(-z * z / 2) / erfc(-z / np.sqrt(2)) * np.sqrt(2 / np.pi)),
        side * (expected.value - limit),
    )
    if end is not None:  # within a narrow gap every value is about as likely
        depth = min(depth, max(abs(end - limit) / 2, min(side * (expected.value - limit), abs(end - limit))))
    return limit + side * float(depth)


def vet(result: LabResult, views: list[Expected], peers: list[LabResult], acceptance_limit: float | None) -> None:
    """Hold or limit the result if it is far off by every view. `peers` are the samples of its mode."""
    if not views or len(peers) < _FEWEST_TO_COMPARE:
        return
    view, measured = min(views, key=lambda view: abs(view.deviations(result.value))), result.value
    result.surprise, values = view.deviations(measured), [peer.value for peer in peers]
    result.slipped = any(abs(view.deviations(measured / slip)) < _FITS for view in views for slip in _SLIPS)
    wild = abs(result.surprise) > (_WILD if min(values) <= measured <= max(values) else FAR)
    # Where the inputs are new, the model is the likelier to be wrong, and most needs the result.
    wild &= len(peers) >= _FEWEST_TO_HOLD and (result.slipped or not result.novel)
    result.slipped &= abs(result.surprise) > FAR
    if wild or abs(measured - view.value) > (acceptance_limit or np.inf):
        result.state = HELD
    elif abs(result.surprise) > _LIMITED:
        result.value = view.value + (measured - view.value) * _LIMITED / abs(result.surprise)


def is_explained(result: LabResult, later: Expected, acceptance_limit: float | None) -> bool:
    """Whether a later model bears a result out. One that is only vaguer still prefers it with its point moved."""
    apart = abs(later.deviations(result.measured))
    moved = min(abs(later.deviations(result.measured / slip)) for slip in _SLIPS)
    accepted = abs(result.measured - later.value) <= (acceptance_limit or np.inf)
    return accepted and apart < SURPRISING and not (result.slipped and moved < apart)


def confirmed_shift(results: list[LabResult]) -> list[LabResult]:
    """The run at the end of one mode's results that shows a real shift, or nothing.

    Two in a row must be far off on the same side, and three if each could be a slipped decimal point.
    """
    *earlier, newest = (result for result in results if result.state in (LEARNED, HELD))
    run = [newest]
    while earlier and (earlier[-1].state == HELD or earlier[-1].limited) and earlier[-1].surprise * newest.surprise > 0:
        run.insert(0, earlier.pop())
    # The newest must be nearer to the others than to what the model expected.
    while len(run) > 1 and abs(newest.surprise) < _enough_to_bear_out(run[0]):
        run.pop(0)
    needed = _MOST_TO_CONFIRM if all(result.slipped for result in run[:-1]) else 2
    return run if len(run) >= needed else []


def _enough_to_bear_out(result: LabResult) -> float:
    apart = abs(result.surprise)
    return max(min(SURPRISING, apart / 2) if result.state == HELD else _BEARS_OUT, apart / 3)


def is_new_level(run: list[LabResult], before: list[LabResult]) -> bool:
    """Whether a confirmed run is a shift that the tags cannot explain.

    They may if they have moved too, or if the target has been there before. A new level would then stay when the
    tags move back.
    """
    values, level = [sample.measured for sample in before] or [np.nan], np.median([result.measured for result in run])
    margin = (max(values) - min(values)) / 4
    held = any(result.state == HELD for result in run)
    return (
        held and not any(result.novel for result in run) and not min(values) - margin <= level <= max(values) + margin
    )


def disagree(run: list[LabResult]) -> bool:
    """Whether a run is only two results, whose errors differ too much to be those of one step."""
    if len(run) != 2 or not (first := run[0].served) or not (second := run[1].served):
        return False
    apart = (run[0].measured - first.value) - (run[1].measured - second.value)
    deviations = [(served.high - served.low) / (2 * NORMAL_90) for served in (first, second)]
    return abs(apart) > SURPRISING * hypot(*deviations)


def recent_shift(samples: list[LabResult]) -> list[LabResult]:
    """The run that has just been confirmed as a shift, or nothing. At most one of its mode's samples has followed."""
    return _run_at_end(samples) or _run_at_end(samples[:-1])


def _run_at_end(samples: list[LabResult]) -> list[LabResult]:
    side = np.sign(samples[-1].surprise) if samples else 0
    run = list(takewhile(lambda sample: side * sample.surprise > _BEARS_OUT, reversed(samples)))[::-1]
    while run and abs(run[0].surprise) <= SURPRISING:
        run.pop(0)
    return run if 2 <= len(run) <= _MOST_TO_CONFIRM and not any(sample.limited for sample in run) else []


def refutes(run: list[LabResult], offsets: list[float]) -> bool:
    """Whether the one or two results after a run are back at the earlier level.

    `offsets` are the run's and then theirs, from what the tags give at that level. A run that the tags have since
    explained is no longer far from it, and stands however soon it ends.
    """
    if (served := run[0].served) is None:
        return False
    size, later = float(np.mean(offsets[: len(run)])), offsets[len(run) :]
    deviations = Expected(0.0, served.value - served.low, served.high - served.value).deviations(size)
    back = max(map(abs, later)) < _GONE[len(later) - 1] * abs(size)
    return back and bool(deviations * np.sign(run[0].surprise) > SURPRISING)


def odd_ones_out(peers: list[LabResult]) -> list[LabResult]:
    """Wild values among a mode's results that came when there was no model to vet them."""
    if len(peers) < _FEWEST_TO_COMPARE:
        return []
    values = np.array([peer.value for peer in peers])
    offsets = np.abs(values - np.median(values))
    deviation = np.quantile(offsets, 0.68, method="lower")
    slipped = (np.abs(values[:, None] / _SLIPS - np.median(values)) < _FITS / 2 * deviation).any(axis=1)
    limit = _ODD_WHILE_YOUNG if _FEWEST_TO_HOLD <= len(peers) <= _YOUNG else np.where(slipped, _ODD_IF_SLIPPED, _ODD)
    odd = (offsets > limit * deviation) & (deviation > 0)
    return [peer for peer, is_odd in zip(peers, odd) if is_odd and peer.state == LEARNED and not peer.surprise]
