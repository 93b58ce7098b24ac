"""Limits, from what each channel has reached on normal rows that its model had not seen.

There are two such records: the held-out folds of the present fit, and the plant's own rows as earlier models met them.
The second shows how much the future has surprised the past here, which no fold can.
"""

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.fault.detection.detector import PLANT_CHANNELS, STILLNESS, Detector
from plantwatch.models.fault.series import column_quantiles, smooth

RECORD_PEAK = 0.9  # the quantile of stretches
SURPRISE, SURPRISE_WEIGHT = 0.9, 0.3  # likewise, each by the tag farthest beyond its peak; it counts for all tags
LEAST_PEAK = 0.02
LEAST_RECORD = 6  # stretches
YOUTH, MOST_YOUTH = 300, 2.6  # with so few normal rows margins are twice as wide; and at most so many times
UNEXPLAINED = 0.6  # margins are wider by this share for the relation of a tag that no other explains
LEAST_OFFSET = 0.45  # of a relation's peak: 1.4 standard deviations, by which any instrument drifts
LEAST_POOLED = 0.3  # the peak of the mean relation of one Gaussian tag
LEAST_STILL, STILL_POWER = 3, 1.7  # a tag is frozen after 3 + longest ** 1.7 equal readings
SMOOTH_STILL = 0.06  # the share of noise in a tag's changes below which it may be a historian's straight lines
GAUSSIAN_GROWTH, WANDERING_GROWTH = 0.5, 1.2  # of a channel's growth, on a plant that is not rough
PATIENCE, MOST_PATIENCE = 200, 12  # rows, for all normal rows having a wild reading; and at most
EXCUSED_MARGIN = 1.3


def set_limits(
    detector: Detector, loads: Floats, record: Floats, vouched: bool, glitchy: float, noise_share: Floats
) -> None:
    """`loads` are held out, and `record` is [stretch, channel], with NaN where a tag was not watched.

    `glitchy` is the share of normal rows from which a wild reading has been taken out. For `noise_share` see
    `ShortTerm`.
    """
    states = detector.sizes(smooth(detector.rates * loads, 1 - detector.rates))
    peaks = np.maximum(column_quantiles(states, detector.for_channels("peak")), LEAST_PEAK)
    of_tags = detector.of_tags(peaks)
    # No tag is trusted to be calmer than the middling one, which a short history can seem to be by chance.
    np.maximum(of_tags, np.median(of_tags, axis=1, keepdims=True), out=of_tags)
    np.maximum(of_tags[0], LEAST_OFFSET, out=of_tags[0])
    peaks[-len(PLANT_CHANNELS)] = max(peaks[-len(PLANT_CHANNELS)], LEAST_POOLED / np.sqrt(len(detector.centre)))
    longest = np.fmax.reduce(detector.of_tags(np.vstack([states, record]))[:, STILLNESS])
    if len(record) >= LEAST_RECORD:
        beyond = np.nan_to_num(np.fmax.reduce(detector.of_tags(record - peaks), axis=2))
        of_tags += SURPRISE_WEIGHT * np.maximum(column_quantiles(beyond, SURPRISE), 0)[:, None]
        np.fmax(peaks, column_quantiles(record, RECORD_PEAK), out=peaks)

    youth = min(1 + YOUTH / len(loads), MOST_YOUTH)
    caution = 1 if vouched else detector.for_channels("unvouched")
    margins, unexplained = detector.for_channels("margin") * youth, np.minimum(detector.noise, 1)
    detector.of_tags(margins)[0] *= 1 + UNEXPLAINED * unexplained
    margins[-len(PLANT_CHANNELS)] *= 1 + UNEXPLAINED * unexplained.mean()
    # Gaussian errors have no long tail, but those that wander have shown only a few of their ups and downs.
    calm, tags = np.full(len(peaks), GAUSSIAN_GROWTH), len(detector.centre)
    persistence = (states[:, :tags] ** 2).mean(axis=0) / ((loads[:, :tags] ** 2).mean(axis=0) + 1e-12)
    calm[:tags] += WANDERING_GROWTH * persistence**2
    calm[-len(PLANT_CHANNELS)] = calm[:tags].max()
    growth = detector.for_channels("growth") * youth**1.5 * (calm + (1 - calm) * detector.scales.roughness)
    detector.limits = peaks + caution * np.minimum(growth * peaks, margins)
    still_rows = youth * (LEAST_STILL + np.expm1(longest) ** STILL_POWER) + (SMOOTH_STILL / (noise_share + 0.001)) ** 2
    detector.of_tags(detector.limits)[STILLNESS] = np.log1p(still_rows)
    detector.patience = min(PATIENCE * glitchy, MOST_PATIENCE)


def make_room(detector: Detector, false_alarms: list[Floats]) -> None:
    """Raise the limits that these runs of readings would still cross, as they are now known to be normal."""
    for readings in false_alarms:
        loads = detector.detect(detector.new_memory(), readings).loads * detector.limits
        states = detector.sizes(smooth(detector.rates * loads, 1 - detector.rates))
        # Divided so that even a run of a few rows shows the level at which it would have settled. Energies take two
        # rows to start.
        settled = 1 - (1 - detector.rates) ** max(len(readings) - 2, 1)
        np.maximum(detector.limits, EXCUSED_MARGIN * column_quantiles(states, 0.9) / settled, out=detector.limits)
