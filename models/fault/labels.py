"""What a label or a work order does to the state."""

from dataclasses import dataclass

from plantwatch.models.fault.buffer import NORMAL, UNKNOWN, FaultLabel
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.ledger import ReportedFault
from plantwatch.models.fault.outcomes import Outcome
from plantwatch.models.fault.samples import ASSUMED, Samples
from plantwatch.models.fault.state import FaultState
from plantwatch.models.online import LabelError


@dataclass(frozen=True)
class FaultReport:
    """What someone says of a stretch of rows. With no `end`, a fault's is a work order and `time` is the repair."""

    time: int
    fault: str | None  # a name, NORMAL or UNKNOWN; None withdraws the earlier report with this key or time
    end: int | None = None
    key: str | None = None
    urgent: bool = False  # someone is waiting to see its effect

    @property
    def is_work_order(self) -> bool:
        return self.end is None and self.fault not in (NORMAL, None)


@dataclass(frozen=True)
class LabelEffect:
    """What a label has changed."""

    fault: str | None = None  # None for a withdrawal
    rows: int = 0
    false_alarm: bool = False  # it calls rows normal that were over the limit
    overturns: bool = False  # it takes back or contradicts something that had been learned
    unaccepts: bool = False  # it calls an alarm a fault that had been accepted as normal


def withdraw(state: FaultState, report: FaultReport) -> LabelEffect:
    counted = state.ledger.withdraw(report.time, report.key)
    if (number := _earlier_version(state, report)) is not None:
        _take_back(state, number)
    elif not counted:
        raise LabelError("unknown_label", "it withdraws a label that is not held")
    return LabelEffect(overturns=True)


def learn(state: FaultState, report: FaultReport, fault: str, known: tuple[str, ...]) -> LabelEffect:
    """`known` are the faults that the serving model can name. A fault that cannot be learned is still counted."""
    if report.end is not None and report.end < report.time:
        raise LabelError("bad_label", "it ends before it starts")
    earlier = _earlier_version(state, report)
    span = _span(state, report, fault, earlier)
    start, end = span or (report.time, report.time)
    state.ledger.withdraw(report.time, report.key)
    if fault != NORMAL and state.ledger.since is not None and end >= state.ledger.since:
        state.ledger.report(ReportedFault(fault, start, end, report.time, report.key, report.is_work_order, bool(span)))
    if span is None:
        raise LabelError("unmatched_work_order", "no episode within label_window before this repair is left to name")
    buffer = state.buffer
    held = buffer.between(start, end)
    rows = held.merged(state.history.between(start, end))
    if not len(rows):
        if state.history.forgotten is not None and start <= state.history.forgotten:
            raise LabelError("too_old", "its rows are older than label_window")
        raise LabelError("no_rows", "no row is held for that time: there was none, or the machine was stopped")

    before = {buffer.labels[number].fault if number > 0 else NORMAL for number in set(held.labels.tolist())}
    overturns = bool(before - {fault}) or (earlier is not None and buffer.labels[earlier].end > end)
    outcome = None if earlier is None else _take_back(state, earlier)
    length = int(rows.serials[-1] - rows.serials[0]) + 1
    number = buffer.add(FaultLabel(fault, start, end, report.time, report.key, length), rows)

    state.peaks.mark(start, end, normal=fault == NORMAL)
    if fault == NORMAL:
        state.vouched_rows += max(length - int((held.labels > ASSUMED).sum()), 0)
    episodes = state.episodes.overlapping(start, end)
    unaccepts = fault != NORMAL and _take_back_acceptance(state, start, end)
    if fault != UNKNOWN and state.judged_from is not None and rows.serials[-1] > state.judged_from:
        # A correction is judged by what was known when the rows came, not by what its first version has taught.
        was_known = fault in known and (outcome is None or outcome.truth != fault or outcome.known)
        state.outcomes.add(number, Outcome(fault, _said(episodes, rows), was_known))
    for episode in episodes:
        # A stretch of normal rows may well touch the tail or the first rows of a real fault.
        if fault != NORMAL or 2 * _overlap(episode, start, end) >= episode.end - episode.start:
            episode.label, episode.label_number = None if fault == UNKNOWN else fault, number
            episode.repaired = report.end is None and fault != NORMAL
    return LabelEffect(fault, len(rows), fault == NORMAL and bool(rows.over.any()), overturns, unaccepts)


def _take_back_acceptance(state: FaultState, start: int, end: int) -> bool:
    """An alarm that was accepted as normal has turned out a fault, so all that was assumed since then is suspect."""
    accepted = [episode for episode in state.episodes.overlapping(start, end) if episode.accepted]
    for episode in accepted:
        episode.accepted = False
        state.buffer.forget_assumed(episode.start)
        state.peaks.mark(episode.start, state.last_time or end, normal=False)
        state.considered, state.surprised, state.excused_until = state.serial, 0, 0
    return bool(accepted)


def _earlier_version(state: FaultState, report: FaultReport) -> int | None:
    """The label with the same key or, where one of the two has none, the same time."""
    labels = state.buffer.labels.items()
    if report.key is not None and (same := [number for number, label in labels if label.key == report.key]):
        return same[-1]
    at_that_time = (
        number for number, label in labels if label.stamp == report.time and None in (label.key, report.key)
    )
    return next(at_that_time, None)


def _take_back(state: FaultState, number: int) -> Outcome | None:
    if (label := state.buffer.labels[number]).fault == NORMAL:
        state.vouched_rows = max(state.vouched_rows - label.length, 0)
        state.peaks.mark(label.start, label.end, normal=False)
    state.buffer.withdraw(number)
    for episode in state.episodes.recent:
        if episode.label_number == number:
            episode.label, episode.label_number, episode.repaired = None, None, False
    return state.outcomes.withdraw(number)


def _span(state: FaultState, report: FaultReport, fault: str, earlier: int | None) -> tuple[int, int] | None:
    if report.end is not None:
        return report.time, report.end
    if earlier is not None and (label := state.buffer.labels[earlier]).stamp == report.time:
        return label.start, label.end
    if fault == NORMAL:
        during = state.episodes.overlapping(report.time, report.time)
        return (during[0].start, during[0].end) if during else (report.time, report.time)
    episode = _repaired_episode(state, report.time, earlier)
    return (episode.start, min(episode.end, report.time)) if episode else None


def _repaired_episode(state: FaultState, time: int, earlier: int | None) -> Episode | None:
    """The last one before a repair, false alarms aside, unless an earlier repair has already dealt with it."""
    real = [episode for episode in state.episodes.recent if episode.start <= time and episode.label != NORMAL]
    if real and (not real[-1].repaired or real[-1].label_number == earlier):
        episode = real[-1]
        if state.history.forgotten is None or episode.end > state.history.forgotten or episode.label:
            return episode
    return None


def _overlap(episode: Episode, start: int, end: int) -> int:
    return min(episode.end, end) - max(episode.start, start)


def _said(episodes: list[Episode], rows: Samples) -> str:
    if not episodes or not rows.over.any():
        return NORMAL
    return max(episodes, key=lambda episode: _overlap(episode, rows.times[0], rows.times[-1])).fault
