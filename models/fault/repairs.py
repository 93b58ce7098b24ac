"""Learn normal afresh after a repair."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.fault.options import LEARNING_ROWS
from plantwatch.models.fault.samples import STRETCH, UNSCREENED, Samples
from plantwatch.models.fault.series import column_quantiles
from plantwatch.models.fault.state import FaultState, Repair

SETTLING_ROWS = 16  # after a repair
UNCHANGED = 0.7  # of a fault's pattern and size, left after a repair that has not cured it


def note_repair(state: FaultState, time: int, now: int) -> bool:
    """Returns whether normal is to be learned afresh: not for an old repair, nor if a new fault has come since."""
    if state.last_repair is not None and time <= state.last_repair:
        return False
    state.last_repair = time
    if (episode := state.episodes.open) and episode.start > time + LEARNING_ROWS * state.period:
        return False
    state.repair = Repair(time, now)
    return True


def relearn(state: FaultState, repair: Repair, model: FittedFaults, columns: Ints) -> bool:
    """Returns whether the fresh rows are now in the buffer.

    What the repair has shifted goes into the offsets. So the faults' examples and the other operating points, which
    were stored less the offsets of their day, still compare with the rows to come.
    """
    rows = state.history.last(LEARNING_ROWS + SETTLING_ROWS)
    rows = rows[rows.times > repair.time]
    if not repair.checked and len(rows) >= SETTLING_ROWS:
        recent = rows[len(rows) // 2 :]
        repair.checked, repair.shifted = True, bool(recent.over.mean() > 0.25)
        if repair.shifted and _is_uncured(state, repair, model, columns, recent):
            state.repair = None
            return False
        if repair.shifted:
            _take_off(state, repair, model, columns, recent.values)
    if len(rows) < LEARNING_ROWS + SETTLING_ROWS or state.episodes.is_open:
        return False
    fresh = rows[SETTLING_ROWS:]
    for episode in state.episodes.recent:
        if episode.start > repair.noted:
            fresh = fresh[~fresh.within(episode.start - SETTLING_ROWS * state.period, episode.end)]
    if len(fresh) < LEARNING_ROWS // 2:
        return False
    _take_off(state, repair, model, columns, fresh.values)
    shifted = state.history.last(LEARNING_ROWS)
    fresh = shifted[np.isin(shifted.serials, fresh.serials)]
    state.buffer.forget_normal_like(fresh, repair.time)
    state.buffer.assume_normal(fresh.labelled(UNSCREENED))
    state.considered, repair.taken = state.serial, True
    state.drift.trust_from_now()
    return True


def _is_uncured(state: FaultState, repair: Repair, model: FittedFaults, columns: Ints, after: Samples) -> bool:
    """Whether the plant is off in the same way, and as far, as just before the repair. That is no new normal."""
    before = state.history.between(repair.time - 2 * STRETCH * state.period, repair.time)[-len(after) :]
    if not before.over.any():
        return False
    patterns, sizes = [], []
    for rows in (before, after):
        assessment = model.assess(model.new_tracker(), rows.values[:, columns])
        patterns.append(assessment.patterns(np.array([-1]))[0])
        sizes.append(np.linalg.norm(assessment.detection.signs.error[len(rows) // 2 :].mean(axis=0)))
    return bool(patterns[0] @ patterns[1] > UNCHANGED and sizes[1] > UNCHANGED * sizes[0])


def _take_off(state: FaultState, repair: Repair, model: FittedFaults, columns: Ints, values: Floats) -> None:
    offset = np.zeros(len(state.tags))
    offset[columns] = model.detector.offset(column_quantiles(values[:, columns].astype(float), 0.5))
    state.offsets += offset
    state.history.shift(repair.time, offset)
    state.tracker = None
