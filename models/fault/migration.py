"""Reads what format 1 stored. Rows, labels and episodes stay. Its detector is gone, so its models are fitted again."""

from types import SimpleNamespace

from plantwatch.models.fault.blame import Blame
from plantwatch.models.fault.buffer import NORMAL
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.ledger import Ledger, ReportedFault
from plantwatch.models.fault.state import FaultState
from plantwatch.models.stored import migrates, retired
from plantwatch.models.versions import FitResult

_MODEL_PARTS = ("model", "detector", "scales", "tag_group", "normal_model", "symptoms", "tracker")
_UNCHANGED = (
    *("buffer", "episodes", "period", "serial", "last_time", "running", "started", "learning_from"),
    *("considered", "judged_from", "labels_learned", "excused_until", "excuse_in_fit", "repair", "last_repair"),
)

retired("fault_history", *(f"fault_{part}" for part in _MODEL_PARTS), from_format=1)


@migrates("fault_fit", from_format=1)
def _fit(old: SimpleNamespace) -> FitResult:
    return FitResult(None, "It was made by an earlier release.")


@migrates("fault_episode", from_format=1)
def _episode(old: SimpleNamespace) -> Episode:
    told = old.label, old.label_number, old.repaired
    blame, sensor = Blame(old.tags, old.directions), 2 * old.sensor_rows > old.rows
    return Episode(old.id, old.start, old.end, old.fault, *told, blame, old.peak, old.rows, sensor, set(old.tags))


@migrates("fault_monitor", from_format=1)
def _state(old: SimpleNamespace) -> FaultState:
    state = FaultState(outcomes=old.record, **{name: getattr(old, name) for name in _UNCHANGED})
    state.add_tags(old.tags)
    state.offsets, state.history.forgotten = old.drift, old.history.forgotten
    if len(rows := old.history.closed.followed_by(old.history.newest).widened(len(old.tags))):
        state.history.add(rows.times, rows.serials, rows.values, rows.over)
    state.stretch_rows, state.learning_from = len(old.history.newest), max(old.learning_from, old.considered)
    state.vouched_rows = sum(label.length for label in old.buffer.labels.values() if label.fault == NORMAL)
    state.ledger = _ledger(state)
    if episode := state.episodes.open:
        episode.peak = 0  # so that its next row gives it readings
    return state


def _ledger(state: FaultState) -> Ledger:
    """As far back as the episodes go. Format 1 kept neither when an alert cleared nor the rows in alarm."""
    episodes, kept = state.episodes, [*state.buffer.normal.times[:1].tolist(), *state.history.rows.times[:1].tolist()]
    whole = episodes.count == len(episodes.recent)
    ledger = Ledger(
        min(kept + [one.start for one in episodes.recent], default=None) if whole else episodes.recent[0].start
    )
    ledger.alerts.extend((one.start, None if one is episodes.open else one.end) for one in episodes.recent)
    ledger.faults.extend(
        ReportedFault(label.fault, label.start, label.end, label.stamp, label.key, label.stamp != label.start)
        for label in state.buffer.labels.values()
        if label.fault != NORMAL and label.end >= (ledger.since or 0)
    )
    return ledger
