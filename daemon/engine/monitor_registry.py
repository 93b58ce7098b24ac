"""The monitors that exist: made as assets appear, and carried over a restart as far as the config allows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from plantwatch.connectors.records import DAY, Record, Rejected
from plantwatch.daemon.engine.config_changes import Fingerprint, changed, fingerprint, pin_at_stake
from plantwatch.daemon.engine.label_queue import LabelQueue, PendingLabel
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.engine.runner import MonitorKey, MonitorRunner, RunnerState
from plantwatch.daemon.ingest.rejects import reject_of
from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.monitors.kinds import MONITORS
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.settings.config import Config
from plantwatch.models.stored import stored

PATIENCE = DAY  # how long a label waits for the first row of its asset

# Stores a monitor's state. It returns that state, or an equal one for the monitor to carry on with.
Save: TypeAlias = Callable[[MonitorKey, RunnerState], RunnerState]


@stored("monitor_registry")
@dataclass
class RegistryState:
    """Every monitor's state."""

    runners: dict[MonitorKey, RunnerState] = field(default_factory=dict)
    unplaced: dict[MonitorKey, LabelQueue] = field(default_factory=dict)  # labels of assets with no rows so far
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # of the monitors that have seen the past
    fleets: dict[str, Any] = field(default_factory=dict)  # by monitor: what its assets share


class MonitorRegistry:
    """Holds the runners, and routes labels to them. Whoever changes one gets it from `to_change`."""

    def __init__(
        self,
        config: Config,
        state: RegistryState,
        tolerant: bool,
        selected_tags: Callable[[str, str | None], tuple[str, ...]],
    ) -> None:
        self._state, self._config, self._tolerant, self._settings = state, config, tolerant, config.monitors
        self._readers: dict[str, list[str]] = {}  # by source of labels
        for name, settings in self._settings.items():
            for source in settings.label_sources:
                self._readers.setdefault(source, []).append(name)
        self.runners: dict[MonitorKey, MonitorRunner] = {}
        self.postponed: set[str] = set()
        self._touched: dict[MonitorKey, None] = {}  # since fits were last looked for
        self._labelled: set[MonitorKey] = set()  # those that may have labels waiting
        self._changed: set[MonitorKey] = set()  # since the last snapshot began
        self._unsaved: dict[MonitorKey, RunnerState] = {}  # that the snapshot under way still needs
        self._save: Save = lambda _, saved: saved
        self._most_labels = 1 << 62  # that may be waiting

        before, now = state.fingerprints, {name: fingerprint(config, name) for name in self._settings}
        kept = {name for name in now if name in before and not changed(before[name].identity, now[name].identity)}
        for key, saved in state.runners.items():
            if key[0] in now and key[0] not in kept and saved.memory.versions.pinned:
                raise pin_at_stake(key, saved.memory.versions, changed(before[key[0]].identity, now[key[0]].identity))
        self.new, self.retagged = set(now) - kept, {name for name in kept if now[name].is_retagged(before[name])}
        self._keep_only(kept)
        state.fingerprints = now
        for key, saved in state.runners.items():
            monitor = self._create(key, saved).monitor
            if saved.memory.migrated:
                monitor.finish_migration()
                saved.memory.migrated = False
            if settings_changed := changed(before[key[0]].recipe, now[key[0]].recipe):
                tags = selected_tags(*key)
                if saved.memory.versions.pinned and not monitor.can_keep_pin(tags, settings_changed):
                    raise pin_at_stake(key, saved.memory.versions, settings_changed)
                monitor.recipe_changed(tags)

    def to_change(self, key: MonitorKey, by_live_rows: bool = False) -> MonitorRunner:
        """A runner that is about to change. It is made if it is new.

        A snapshot under way needs it as it is now, unless rows alone change it: when the journal brings those again, it
        passes over them. So a fleet in which every asset keeps sending is still saved a little at a time.
        """
        if self._unsaved and key in self._unsaved and (not by_live_rows or self._unsaved[key].labels):
            self._save_one(key, self._unsaved.pop(key))
        self._changed.add(key)
        self._touched[key] = None
        return self.runners.get(key) or self._create(key, None)

    def remove(self, key: MonitorKey) -> list[Alert]:
        """Drop a runner, if it exists. Returns the alerts that it had open."""
        if key not in self.runners:
            return []
        alerts = list(self.to_change(key).monitor.memory.open_alerts.values())
        del self.runners[key], self._state.runners[key]
        return alerts

    def postpone(self, names: Collection[str]) -> None:
        """Forget these monitors until `adopt`. A restart before that finds them new again."""
        self.postponed = set(names)
        self._keep_only(self._settings.keys() - self.postponed)

    def adopt(self, other: RegistryState) -> None:
        """Take over monitors that have caught up in another engine, and give them the labels that came meanwhile."""
        state, postponed = self._state, self.postponed
        meanwhile = {key: state.unplaced.pop(key) for key in list(state.unplaced) if key[0] in postponed}
        state.unplaced |= other.unplaced
        state.fleets, state.fingerprints = other.fleets | state.fleets, state.fingerprints | other.fingerprints
        for key, saved in other.runners.items():
            self.remove(key)
            state.unplaced.pop(key, None)
            state.runners[key] = saved
            self._create(key, saved)
        self.postponed, self._most_labels = postponed - other.fingerprints.keys(), 1 << 62
        for (name, _), queue in meanwhile.items():
            for label in queue:
                self._hold(name, label)

    def fits_due(self) -> list[MonitorKey]:
        self._touched = {key: None for key in self._touched if key in self.runners and self.runners[key].wants_fit}
        return list(self._touched)

    def with_labels(self) -> list[MonitorKey]:
        """The runners that have labels waiting, in the same order after a restart."""
        self._labelled = {key for key in self._labelled if key in self.runners and self.runners[key].state.labels}
        return sorted(self._labelled, key=lambda key: (key[0], key[1] or ""))

    def begin_snapshot(self, save: Save, everything: bool) -> None:
        due = self._changed | self._unsaved.keys()
        self._unsaved = {key: saved for key, saved in self._state.runners.items() if everything or key in due}
        self._changed, self._save = set(), save

    def save_next(self) -> bool:
        if any_left := bool(self._unsaved):
            self._save_one(*self._unsaved.popitem())
        return any_left

    def takes_labels(self, source: str) -> bool:
        return source in self._readers

    def hold_labels(self, source: str, records: list[Record], clock: int) -> None:
        delay = self._config.sources[source].delay
        for name in self._readers[source]:
            settings = self._settings[name]
            for record in records:
                if settings.reads(source, record):
                    known = record.known_at
                    if known is None and delay is not None:
                        known = (record.time if record.end is None else record.end) + delay
                    self._hold(
                        name, PendingLabel(source, record, settings.last_row_needed(source, record), known, clock)
                    )

    def labels_reach(self, count: int) -> bool:
        """Whether so many labels wait. They are counted only when that may be so."""
        if self._most_labels >= count:
            queues = (*(saved.labels for saved in self._state.runners.values()), *self._state.unplaced.values())
            self._most_labels = sum(map(len, queues))
        return self._most_labels >= count

    def expire_unplaced(self, clock: int | None, output: Output) -> None:
        """Reject the labels whose asset has sent no row by `clock`, or all of them if that is None."""
        for key, queue in list(self._state.unplaced.items()):
            first = min((labels[0].due for labels in (queue.dated, queue.until_next) if labels), default=0)
            if key[0] in self.postponed or (clock is not None and first + PATIENCE > clock):
                continue
            for label in queue.pop_where(lambda one: clock is None or max(one.due, one.arrived) + PATIENCE <= clock):
                if label.needs is not None:
                    whose = "that names no asset" if key[1] is None else f"of the asset {key[1]!r}"
                    rejected = Rejected("unknown_asset", f"there has been no row {whose}")
                    output.rejects.append(reject_of(label.source, label.record, rejected, key[0]))
            if not queue:
                del self._state.unplaced[key]

    def _save_one(self, key: MonitorKey, saved: RunnerState) -> None:
        if (equal := self._save(key, saved)) is not saved:
            runner = self.runners[key]
            runner.state = self._state.runners[key] = equal
            runner.monitor = self._monitor(key, equal)

    def _monitor(self, key: MonitorKey, saved: RunnerState | None) -> Monitor:
        (name, asset), fleets = key, self._state.fleets
        kind = MONITORS[self._settings[name].kind]
        if name not in fleets:
            fleets[name] = kind.new_fleet()
        return kind(name, asset, self._settings[name], saved.memory if saved else None, fleets[name])

    def _hold(self, name: str, label: PendingLabel) -> None:
        if (key := (name, label.record.asset)) in self.runners:
            queues = [self._labels_of(key)]
        else:
            queues = [self._state.unplaced.setdefault(key, LabelQueue())]
            if label.record.asset is None and label.needs is None:  # such as the weather, which is for every asset
                queues += [self._labels_of(own) for own in self.runners if own[0] == name]
        until_next = label.known is None and self._settings[name].known_at_next_sample(label.source)
        for queue in queues:
            queue.add(label, until_next)
        self._most_labels += len(queues)

    def _labels_of(self, key: MonitorKey) -> LabelQueue:
        self._labelled.add(key)
        return self.to_change(key).state.labels

    def _create(self, key: MonitorKey, saved: RunnerState | None) -> MonitorRunner:
        name, state, monitor = key[0], self._state, self._monitor(key, saved)
        if saved is None:
            saved = state.runners[key] = RunnerState(monitor.memory, state.unplaced.pop(key, LabelQueue()))
            for label in state.unplaced.get((name, None), LabelQueue()).dated:
                if label.needs is None:
                    saved.labels.add(label, until_next=False)
                    self._most_labels += 1
        self.runners[key] = MonitorRunner(monitor, saved, self._tolerant)
        self._labelled.add(key)
        return self.to_change(key)

    def _keep_only(self, names: Collection[str]) -> None:
        state = self._state
        state.fleets = {name: fleet for name, fleet in state.fleets.items() if name in names}
        state.fingerprints = {name: own for name, own in state.fingerprints.items() if name in names}
        state.runners = {key: saved for key, saved in state.runners.items() if key[0] in names}
        state.unplaced = {key: labels for key, labels in state.unplaced.items() if key[0] in names}
        self.runners = {key: runner for key, runner in self.runners.items() if key[0] in names}
