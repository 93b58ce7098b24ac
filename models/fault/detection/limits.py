"""Fit a detector, with limits from stretches that its model had not seen.

A limit is the highest peak of any held-out block, times a margin. The margin grows with the signs that the blocks
have not shown all that is normal: they are few, they differ in noise, or one of them surprised the rest.
"""

from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import CHANNELS, Channel, Detector, Scales, Signs
from plantwatch.models.fault.detection.fitting import FLOOR, LEAST_READINGS, fit_normal
from plantwatch.models.fault.detection.normal import Residuals
from plantwatch.models.fault.series import runs, smooth

BLOCKS = 8
PEAK = 0.95  # the quantile that counts as the peak of a false alarm, or of the distance
YOUTH = 300  # with this many rows, variety and wandering count twice
CHANCE_VARIETY, MOST_VARIETY, MOST_SURPRISE = 1.15, 2.2, 3
WARINESS, MOST_WARINESS = 200, 12  # rows
LEAST_OFFSET = 1.9  # noises; every instrument drifts by a noise or two, however sharply smoothing could show it
PEAK_RANK = 4  # a block's peak is its fourth highest row
EXCUSED_MARGIN = 1.5
LEAST_STILL = 12  # rows
MOST_FICKLE, EXPLAINED, WANDER = 100, 0.15, 3


class Margin(NamedTuple):
    """base * variety ** power, on a sign whose standard deviation is `spread` for white noise."""

    base: float
    power: float
    spread: float

    def at(self, variety: float) -> float:
        return self.base * variety**self.power


MARGINS = {
    "relation": Margin(1.85, 1.3, 1),
    "energy": Margin(3.2, 4.9, 2),
    "unrest": Margin(1.8, 2.2, 0.6),
    "pooled_energy": Margin(1.35, 4.3, 1.4),
}


def fit_detector(values: Floats, follows: Mask, excused: Mask, glitchy: float) -> tuple[Detector, Signs]:
    """From normal rows, of which the `excused` ones raised a false alarm. Also gives their held-out signs.

    `glitchy` is the share of them from which a wild reading has been taken out.
    """
    blocks: list[Ints] = np.array_split(np.arange(len(values)), BLOCKS)
    # A short false alarm is unlike the rest by definition. Held out, it would widen every limit to its own size.
    always = np.zeros(len(values), bool)
    for run in runs(excused, follows):
        always[run] = run.stop - run.start < 2 * len(blocks[0])
    normal, held_out = fit_normal(values, follows, blocks, always)
    scales = _scales(held_out, blocks)
    signs = scales.signs(held_out)

    variety = _variety(signs, blocks)
    limits: list[Floats] = []
    for channel in CHANNELS:
        if channel.sign == "still":
            limits.append(_still_limit(held_out, signs))
        else:
            limit = _limit(channel, _peaks(channel, signs, blocks, ~always), variety)
            limits.append(limit * _widening(held_out, blocks) if channel.sign == "relation" else limit)
    if excused.any():
        _make_room(limits, scales.signs(normal.residuals(values, follows)), runs(excused, follows))
    distance = float(np.quantile(_smoothed(signs.distance, 0.2), PEAK))
    misfit = np.maximum(_typical_square(held_out.misfit, blocks), 1)
    wariness = min(WARINESS * glitchy, MOST_WARINESS)
    return Detector(normal, scales, limits, wariness, MARGINS["relation"].at(variety), misfit, distance), signs


def _typical_square(residual: Floats, blocks: list[Ints]) -> Floats:
    """The mean square in a middling block. Zeros stand for missing readings."""
    squares = [
        (residual[block] ** 2).sum(axis=0) / np.maximum((residual[block] != 0).sum(axis=0), 1) for block in blocks
    ]
    return np.maximum(np.median(squares, axis=0), np.mean(squares, axis=0) / 400)


def _scales(held_out: Residuals, blocks: list[Ints]) -> Scales:
    jolts = np.ma.masked_invalid(held_out.jolt)
    known = jolts.count(axis=0) >= LEAST_READINGS
    floor = np.maximum(0.3 * jolts.mean(axis=0).filled(1), 1e-9)
    return Scales(
        np.sqrt(np.maximum(_typical_square(held_out.relation, blocks), FLOOR)),
        np.sqrt(np.maximum(_typical_square(held_out.innovation, blocks), 1)),
        floor,
        np.where(known, np.ma.log(jolts + floor).mean(axis=0).filled(0), np.nan),
    )


def _smoothed(sign: Floats | Mask, rate: float) -> Floats:
    """Straight across the gaps between stretches, as restarts would lower the peaks of a buffer of short ones."""
    return smooth(rate * sign, 1 - rate, np.ones(len(sign), bool))


def _peaks(channel: Channel, signs: Signs, blocks: list[Ints], counted: Mask | None = None) -> Floats:
    """[block, tag], as a ratio to the sign's usual size."""
    sign = getattr(signs, channel.sign)
    states = _smoothed(sign if counted is None else sign * counted[:, None], channel.rate)
    states = np.abs(states) if channel.two_sided else states
    # No tag is trusted to be calmer than white noise, which a short history can seem to be by chance.
    if channel.two_sided:
        least = LEAST_OFFSET * channel.rate**0.2
    else:
        pooled = signs.energy.shape[1] / sign.shape[1]
        least = 2.2 * MARGINS[channel.sign].spread * np.sqrt(channel.rate / (2 - channel.rate) / pooled)
    peaks = np.maximum(
        [np.sort(states[block], axis=0)[-min(PEAK_RANK, 1 + len(block) // 16)] for block in blocks], least
    )
    return peaks if channel.two_sided else np.exp(peaks) if channel.sign == "unrest" else 1 + peaks


def _youth(rows: int) -> float:
    return min((YOUTH / rows) ** 2, 2)


def _variety(signs: Signs, blocks: list[Ints]) -> float:
    """How much noisier a typical tag's worst block is than its middling one, beyond what chance makes it.

    With few rows it counts for more, and is never quite 1.
    """
    peaks = _peaks(next(channel for channel in CHANNELS if channel.sign == "unrest"), signs, blocks)
    seen = np.exp(np.log(peaks.max(axis=0) / np.median(peaks, axis=0)).mean()) / CHANCE_VARIETY
    youth = _youth(len(signs.level))
    return float(np.clip(seen, 1, MOST_VARIETY) ** (1 + youth) * (1 + 0.05 * youth))


def _limit(channel: Channel, peaks: Floats, variety: float) -> Floats:
    second, highest = np.sort(peaks, axis=0)[-2:]
    surprise = min((highest / second).max(), MOST_SURPRISE)
    limit = highest * max(MARGINS[channel.sign].at(variety), 1.1 * surprise)
    return limit if channel.two_sided else np.log(limit) if channel.sign == "unrest" else limit - 1


def _still_limit(held_out: Residuals, signs: Signs) -> Floats:
    """Only a noisy tag cannot stand still. One that is coarse, held or interpolated by a historian often does."""
    limits = np.maximum(4.0 * signs.still.max(axis=0) ** 2, LEAST_STILL)
    for tag, steps in enumerate(held_out.step.T):
        directions = np.sign(steps[np.abs(steps) > 0])
        reversals = np.count_nonzero(np.diff(directions)) / max(len(directions), LEAST_READINGS)
        limits[tag] = max(limits[tag], 4 / (reversals + 0.01) ** 2)
    return limits


def _widening(held_out: Residuals, blocks: list[Ints]) -> Floats:
    """For tags of whose range the blocks are a poor sample."""
    relation = held_out.relation
    # One wanders if its blocks differ more than its rows within a block do.
    between = np.var([relation[block].mean(axis=0) for block in blocks], axis=0) / (relation.var(axis=0) + FLOOR)
    # One is fickle if a block or two are far noisier than the rest: it has a state that has barely been seen. That
    # matters less the better other tags explain it.
    jolts = np.sort([np.median(np.nan_to_num(held_out.jolt[block]), axis=0) for block in blocks], axis=0)
    steps = np.abs(held_out.step)
    resolution = np.where(steps > 0, steps, np.inf).min(axis=0)
    fickle = np.maximum(jolts[-1] / np.maximum(jolts[-3], resolution), 1)
    unexplained = np.minimum(relation.std(axis=0) / (held_out.level.std(axis=0) + FLOOR) / EXPLAINED, 1)
    wander = WANDER * (1 + _youth(len(relation)))
    return (1 + wander * between**2) * np.minimum(fickle ** (0.7 * unexplained**2), MOST_FICKLE)


def _make_room(limits: list[Floats], signs: Signs, false_alarms: list[slice]) -> None:
    """Raise the limits that the final model would still cross where it has been told that all was well."""
    for channel, limit in zip(CHANNELS, limits):
        for run in false_alarms:
            sign = getattr(signs, channel.sign)[run]
            # Divided so that even a run of a few rows shows the level at which it would have settled.
            states = _smoothed(sign, channel.rate) / np.maximum(_smoothed(sign != 0, channel.rate), channel.rate)
            states = states[min(len(sign) - 1, round(1 / channel.rate)) :]
            peak = np.quantile(np.abs(states) if channel.two_sided else states, PEAK, axis=0)
            squared = channel.sign.endswith("energy")
            np.maximum(limit, EXCUSED_MARGIN ** (1 + squared) * peak, out=limit)
