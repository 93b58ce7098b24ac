"""What a monitor learns with no label, at the end of each stretch: its first normal, drift, and a repaired plant."""

import numpy as np

from plantwatch.daemon.monitors.fault.buffer import NORMAL
from plantwatch.daemon.monitors.fault.samples import STRETCH, UNSCREENED, Samples, column_means
from plantwatch.daemon.monitors.fault.state import FaultState, Repair
from plantwatch.daemon.settings.fault import LEARNING_ROWS, FaultSettings
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.model import FaultModel

GROWN_ROWS = 1000  # of assumed normal; until then it learns quickly, since the first stretch shows so little
YOUNG_PROBATION = 2 * STRETCH  # rows
LEAD_ROWS = 48  # before an episode, in which its fault may have begun
MOST_LAG = 4  # noises; a quiet stretch that is further off than this is in transit, and shows no drift
SETTLING_ROWS = 16  # after a repair
UNCHANGED = 0.7  # of a fault's pattern and size, left after a repair that has not cured it


def is_young(normal_rows: int, vouched: bool) -> bool:
    return normal_rows < (LEARNING_ROWS if vouched else GROWN_ROWS)


def take_first_stretch(state: FaultState, settings: FaultSettings) -> bool:
    """With no model. Returns whether there is something to fit on."""
    if state.serial + 1 - state.learning_from < settings.learning_rows(state.period):
        return False
    rows = state.history.closed
    state.buffer.assume_normal(rows[rows.serials >= state.learning_from].labelled(UNSCREENED))
    state.learning_from, state.considered = state.serial + 1, state.serial
    return True


def follow_drift(state: FaultState, settings: FaultSettings, model: FaultModel, columns: Ints) -> None:
    """The drift lags a ramp by `drift_time`, so one that reaches the limit sooner than that is caught."""
    rows = state.history.last(STRETCH)
    if rows.over.any() or state.episodes.is_open:
        return
    values = rows.values[:, columns]
    # A tag that may be frozen must stay exactly so. One that seldom repeats a reading may be so after the first repeat.
    suspect = (values[-1] == values[max(len(values) - 2, 0)]) & (model.detector.limit("still") < STRETCH)
    moves = (np.fmax.reduce(values) > np.fmin.reduce(values)) & ~suspect
    rate = -np.expm1(-len(rows) / settings.drift_rows(state.period))
    state.drift[columns] += rate * moves * model.detector.normal.offset(column_means(values), MOST_LAG)


def keep_schedule(state: FaultState, settings: FaultSettings, model: FaultModel) -> bool:
    """Take in quiet rows that no fault has followed. Returns whether a fit is due."""
    young, waited = is_young(model.normal_rows, model.vouched), state.serial - state.fitted
    if state.unfitted_rows >= max(STRETCH, len(state.buffer) // 4):
        return True
    interval = settings.retrain_rows(state.period)
    if waited < (min(interval, max(model.normal_rows // 2, 3 * STRETCH)) if young else interval):
        return False
    state.fitted = state.serial
    if not state.episodes.is_open:
        rows = state.history.closed
        probation = YOUNG_PROBATION if young else settings.drift_rows(state.period)
        if state.history.forgotten is not None:  # they must be taken before they leave the window
            probation = min(probation, (state.serial - int(rows.serials[0])) // 2)
        until = state.serial - probation
        rows = rows[(rows.serials > state.considered) & (rows.serials <= until)]
        state.considered = max(state.considered, until)
        state.unfitted_rows += state.buffer.assume_normal(_far_from_episodes(state, rows[~rows.over], probation))
    return state.unfitted_rows > 0


def _far_from_episodes(state: FaultState, rows: Samples, probation: int) -> Samples:
    """A fault that lasted long may also have been long in coming."""
    clear = np.ones(len(rows), bool)
    for episode in state.episodes.recent:
        if episode.label != NORMAL:
            lead = (LEAD_ROWS + min(episode.rows, probation)) * state.period
            clear &= ~rows.within(episode.start - lead, episode.end + STRETCH * state.period)
    return rows[clear]


def note_repair(state: FaultState, time: int, now: int) -> bool:
    """Returns whether normal is to be learned afresh: not for an old repair, nor if a new fault has come since."""
    if state.last_repair is not None and time <= state.last_repair:
        return False
    state.last_repair = time
    if (episode := state.episodes.open) and episode.start > time + LEARNING_ROWS * state.period:
        return False
    state.repair = Repair(time, now)
    return True


def relearn(state: FaultState, repair: Repair, model: FaultModel, columns: Ints) -> bool:
    """Returns whether the fresh rows are now in the buffer.

    What the repair has shifted is counted as drift. So the faults' examples and the other operating points, which
    were stored less the drift of their day, still compare with the rows to come.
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
            _count_as_drift(state, repair, model, columns, recent.values)
    if len(rows) < LEARNING_ROWS + SETTLING_ROWS or state.episodes.is_open:
        return False
    fresh = rows[SETTLING_ROWS:]
    for episode in state.episodes.recent:
        if episode.start > repair.noted:
            fresh = fresh[~fresh.within(episode.start - SETTLING_ROWS * state.period, episode.end)]
    if len(fresh) < LEARNING_ROWS // 2:
        return False
    _count_as_drift(state, repair, model, columns, fresh.values)
    shifted = state.history.last(LEARNING_ROWS)
    fresh = shifted[np.isin(shifted.serials, fresh.serials)]
    state.buffer.forget_normal_like(fresh, repair.time)
    state.buffer.assume_normal(fresh.labelled(UNSCREENED))
    state.considered, repair.taken = state.serial, True
    return True


def _is_uncured(state: FaultState, repair: Repair, model: FaultModel, columns: Ints, after: Samples) -> bool:
    """Whether the plant is off in the same way, and as far, as just before the repair. That is no new normal."""
    before = state.history.between(repair.time - 2 * STRETCH * state.period, repair.time)[-len(after) :]
    if not before.over.any():
        return False
    patterns, scores = [], []
    for rows in (before.widened(len(state.tags)), after):
        assessment = model.assess(model.new_tracker(), rows.values[:, columns], rows.follows)
        patterns.append(assessment.patterns(np.array([-1]))[0])
        scores.append(assessment.score[-1])
    return bool(patterns[0] @ patterns[1] > UNCHANGED and scores[1] > UNCHANGED * scores[0])


def _count_as_drift(state: FaultState, repair: Repair, model: FaultModel, columns: Ints, values: Floats) -> None:
    offset = np.zeros(len(state.tags))
    typical = np.ma.median(np.ma.masked_invalid(values[:, columns]), axis=0).filled(np.nan)
    offset[columns] = model.detector.normal.offset(typical.astype(float))
    state.drift += offset
    state.history.shift(repair.time, offset)
    state.tracker = None
