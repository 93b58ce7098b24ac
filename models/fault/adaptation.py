"""What is learned with no label: the first normal, later quiet rows, slow change, and alarms that nobody confirms."""

import numpy as np

from plantwatch.models.fault.buffer import NORMAL
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.fault.options import LEARNING_ROWS, FaultOptions
from plantwatch.models.fault.samples import ACCEPTED, STRETCH, UNSCREENED, Samples
from plantwatch.models.fault.series import column_means
from plantwatch.models.fault.state import FaultState

GROWN_ROWS = 500  # of assumed normal, below which limits are called rough
LEAD_ROWS = 16  # before an episode, in which its fault may have begun
MOST_LAG = 4  # noises; a quiet stretch that is further off than this is in transit, and shows no slow change
REFIT_SHARE = 1 / 8  # of the rows seen so far: the wait for the next fit, until that reaches `retrain_every`
# An alarm stands for so many rows, plus a share of those since one was last accepted, plus a multiple of those labelled
# normal. The share is the first on a Gaussian plant, and the second on a rough one, where lasting changes are common.
LEAST_STANDING, UNSURPRISED_SHARES, VOUCHED_SHARE = 112, (0.15, 0.01), 2
MOST_STANDING = 7  # times the default `drift_time`: a week, or 7,000 rows
PROBATION = 0.25  # of the time that an alarm would stand


def is_young(model: FittedFaults) -> bool:
    return model.normal_rows < (LEARNING_ROWS if model.vouched_rows else GROWN_ROWS)


def standing_rows(state: FaultState, options: FaultOptions, model: FittedFaults) -> int:
    """For how long an alarm that nobody confirms stands. The better the model is founded, the longer."""
    if options.accept_after:
        return options.accept_after // state.period
    share = np.interp(model.detector.scales.roughness, (0, 1), UNSURPRISED_SHARES)
    rows = (
        min(LEAST_STANDING, state.serial / 8)
        + share * (state.serial - state.surprised)
        + VOUCHED_SHARE * state.vouched_rows
    )
    return int(min(rows, MOST_STANDING * FaultOptions().drift_rows(state.period)))


def take_first_stretch(state: FaultState, options: FaultOptions) -> bool:
    """With no model of its own. Returns whether there is something to fit on."""
    if state.serial + 1 - state.learning_from < options.learning_rows(state.period):
        return False
    rows = state.history.after(state.learning_from - 1)
    state.buffer.assume_normal(_far_from_episodes(state, rows, 0).labelled(UNSCREENED))
    state.learning_from, state.considered = state.serial + 1, state.serial
    return True


def follow_slow_change(state: FaultState, options: FaultOptions, model: FittedFaults, rows: Samples) -> None:
    """From a quiet stretch. The offsets lag a ramp by `drift_time`, so one that reaches the limit sooner alarms."""
    columns = state.columns(model.tags)
    values = rows.values[:, columns]
    moves = values[-1] != values[max(len(values) - 2, 0)]  # a tag that may be frozen must stay exactly so
    rate = -np.expm1(-len(rows) / options.drift_rows(state.period))
    state.offsets[columns] += rate * moves * model.detector.offset(column_means(values), MOST_LAG)


def take_quiet_rows(state: FaultState, options: FaultOptions, model: FittedFaults, waited: int) -> int:
    """If it is time, take in the quiet rows that no fault has followed. Returns how many.

    They wait first, as a slow fault may have begun in them. Those at a new operating point cannot.
    """
    moved = state.strange_rows >= STRETCH // 2
    interval = min(
        options.retrain_rows(state.period), 2 * STRETCH if moved else max(2 * STRETCH, REFIT_SHARE * state.serial)
    )
    if waited < interval or state.episodes.is_open:
        return 0
    probation = options.drift_rows(state.period)
    if not options.drift_time or is_young(model):
        probation = min(probation, int(PROBATION * standing_rows(state, options, model)))
    if state.history.forgotten is not None:  # they must be taken before they leave the window
        probation = min(probation, (state.serial - int(state.history.rows["serials"][0])) // 2)
    rows = state.history.after(state.considered)
    if not len(rows := rows[rows.serials <= state.serial - (0 if moved else probation)]):
        return 0
    state.considered, state.considered_time = int(rows.serials[-1]), int(rows.times[-1])
    return state.buffer.assume_normal(_far_from_episodes(state, rows[~rows.over], probation))


def is_overdue(state: FaultState, options: FaultOptions, model: FittedFaults, episode: Episode) -> bool:
    return not episode.is_confirmed and episode.rows >= standing_rows(state, options, model)


def accept(state: FaultState, episode: Episode, now: int) -> None:
    """Take the open episode's rows as the new normal."""
    episode.accepted = True
    rows = state.history.between(episode.start, now)
    state.buffer.assume_normal(rows[-GROWN_ROWS:].labelled(ACCEPTED))
    state.peaks.mark(episode.start, now, normal=True)
    state.surprised, state.considered_time, state.vouched_rows = state.serial, now, state.vouched_rows // 2


def _far_from_episodes(state: FaultState, rows: Samples, probation: int) -> Samples:
    """A fault that lasted long may also have been long in coming."""
    clear = np.ones(len(rows), bool)
    for episode in reversed(state.episodes.recent):
        if not len(rows) or episode.end + LEAD_ROWS * state.period < rows.times[0]:
            break
        if episode.label != NORMAL and not episode.accepted:
            lead = (LEAD_ROWS + min(episode.rows, probation)) * state.period
            clear &= ~rows.within(episode.start - lead, episode.end + LEAD_ROWS * state.period)
    return rows[clear]
