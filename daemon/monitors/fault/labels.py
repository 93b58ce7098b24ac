"""What a label or a work order does to a monitor's state."""

from dataclasses import dataclass

from plantwatch.connectors.parsing.names import as_text, shown
from plantwatch.connectors.records import Record, Rejected, fold
from plantwatch.daemon.monitors.fault.buffer import NORMAL, UNKNOWN, FaultLabel
from plantwatch.daemon.monitors.fault.episodes import Episode
from plantwatch.daemon.monitors.fault.record import Outcome
from plantwatch.daemon.monitors.fault.samples import Samples
from plantwatch.daemon.monitors.fault.state import FaultState

MOST_FAULTS = 64
LONGEST_NAME = 100


@dataclass(frozen=True)
class LabelEffect:
    """What a label has changed."""

    fault: str | None = None  # None for a withdrawal
    rows: int = 0
    false_alarm: bool = False  # it calls rows normal that were over the limit
    overturns: bool = False  # it takes back or contradicts something that had been learned


def fault_name(state: FaultState, record: Record, field: str) -> str:
    """Spelt as it was the first time, so that "Leak" and "leak" are one fault."""
    if not (name := " ".join(as_text(record.find(field)).split())):
        raise Rejected("missing_field", f"a fault label needs a name, or {NORMAL!r}, in the field {field!r}")
    if len(name) > LONGEST_NAME:
        raise Rejected("bad_label", f"the name {shown(name)} is longer than {LONGEST_NAME} characters")
    faults = state.buffer.faults()
    if spelling := next((known for known in (NORMAL, UNKNOWN, *faults) if fold(known) == fold(name)), None):
        return spelling
    if len(faults) >= MOST_FAULTS:
        raise Rejected("too_many_faults", f"{shown(name)} would be one more than the {MOST_FAULTS} that can be named")
    return name


def withdraw(state: FaultState, record: Record) -> LabelEffect:
    if (number := _earlier_version(state, record)) is None:
        raise Rejected("unknown_label", "it withdraws a label that is not held")
    _take_back(state, number)
    return LabelEffect(overturns=True)


def learn(state: FaultState, record: Record, fault: str, known: tuple[str, ...]) -> LabelEffect:
    """`known` are the faults that the serving model can name. A label that is rejected changes nothing."""
    earlier = _earlier_version(state, record)
    start, end = _span(state, record, fault, earlier)
    buffer = state.buffer
    held = buffer.between(start, end)
    rows = held.merged(state.history.between(start, end))
    if not len(rows):
        if state.history.forgotten is not None and start <= state.history.forgotten:
            raise Rejected("too_old", "its rows are older than label_window")
        raise Rejected("no_rows", "no row is held for that time: there was none, or the machine was stopped")

    before = {buffer.labels[number].fault if number > 0 else NORMAL for number in set(held.labels.tolist())}
    overturns = bool(before - {fault}) or (earlier is not None and buffer.labels[earlier].end > end)
    outcome = None if earlier is None else _take_back(state, earlier)
    length = int(rows.serials[-1] - rows.serials[0]) + 1
    number = buffer.add(FaultLabel(fault, start, end, record.time, record.key, length), rows)

    episodes = state.episodes.overlapping(start, end)
    if fault != UNKNOWN and state.judged_from is not None and rows.serials[-1] > state.judged_from:
        # A correction is judged by what was known when the rows came, not by what its first version has taught.
        was_known = fault in known and (outcome is None or outcome.truth != fault or outcome.known)
        state.record.add(number, Outcome(fault, _said(episodes, rows), was_known))
    for episode in episodes:
        # A stretch of normal rows may well touch the tail or the first rows of a real fault.
        if fault != NORMAL or 2 * _overlap(episode, start, end) >= episode.end - episode.start:
            episode.label, episode.label_number = None if fault == UNKNOWN else fault, number
            episode.repaired = record.end is None and fault != NORMAL
    return LabelEffect(fault, len(rows), fault == NORMAL and bool(rows.over.any()), overturns)


def _earlier_version(state: FaultState, record: Record) -> int | None:
    """The label with the same key or, where one of the two has none, the same time."""
    labels = state.buffer.labels.items()
    if record.key is not None and (same := [number for number, label in labels if label.key == record.key]):
        return same[-1]
    at_that_time = (
        number for number, label in labels if label.stamp == record.time and None in (label.key, record.key)
    )
    return next(at_that_time, None)


def _take_back(state: FaultState, number: int) -> Outcome | None:
    state.buffer.withdraw(number)
    for episode in state.episodes.recent:
        if episode.label_number == number:
            episode.label, episode.label_number, episode.repaired = None, None, False
    return state.record.withdraw(number)


def _span(state: FaultState, record: Record, fault: str, earlier: int | None) -> tuple[int, int]:
    if record.end is not None:
        if record.end < record.time:
            raise Rejected("bad_label", "it ends before it starts")
        return record.time, record.end
    if earlier is not None and (label := state.buffer.labels[earlier]).stamp == record.time:
        return label.start, label.end
    if fault == NORMAL:
        during = state.episodes.overlapping(record.time, record.time)
        return (during[0].start, during[0].end) if during else (record.time, record.time)
    episode = _repaired_episode(state, record.time, earlier)
    return episode.start, min(episode.end, record.time)


def _repaired_episode(state: FaultState, time: int, earlier: int | None) -> Episode:
    """The last one before a repair, false alarms aside, unless an earlier repair has already dealt with it."""
    real = [episode for episode in state.episodes.recent if episode.start <= time and episode.label != NORMAL]
    if real and (not real[-1].repaired or real[-1].label_number == earlier):
        episode = real[-1]
        if state.history.forgotten is None or episode.end > state.history.forgotten or episode.label:
            return episode
    raise Rejected("unmatched_work_order", "no episode within label_window before this repair is left to name")


def _overlap(episode: Episode, start: int, end: int) -> int:
    return min(episode.end, end) - max(episode.start, start)


def _said(episodes: list[Episode], rows: Samples) -> str:
    if not episodes or not rows.over.any():
        return NORMAL
    return max(episodes, key=lambda episode: _overlap(episode, rows.times[0], rows.times[-1])).fault
