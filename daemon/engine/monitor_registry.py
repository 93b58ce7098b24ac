"""The monitors that exist: made as assets appear, and carried over a restart as far as the config allows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import DAY, Record, Rejected
from plantwatch.daemon.engine.label_queue import LabelQueue, PendingLabel
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.engine.runner import MonitorKey, MonitorRunner, RunnerState, reject_of
from plantwatch.daemon.monitors.kinds import MONITORS
from plantwatch.daemon.settings.config import Config
from plantwatch.models.stored import stored

PATIENCE = DAY  # how long a label waits for the first row of its asset
_ROW_SETTINGS = {"period", "asset", "pattern"}  # of a source: with other values, its rows mean something else


@stored("fingerprint")
@dataclass(frozen=True)
class Fingerprint:
    """The settings that a monitor's state depends on."""

    identity: dict[str, Any]
    recipe: dict[str, Any]


@stored("roster")
@dataclass
class RegistryState:
    slots: dict[MonitorKey, RunnerState] = field(default_factory=dict)
    unplaced: dict[MonitorKey, LabelQueue] = field(default_factory=dict)  # labels of assets with no rows so far
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    fleets: dict[str, Any] = field(default_factory=dict)  # by monitor: what its assets share


def _fingerprint(config: Config, name: str) -> Fingerprint:
    settings = config.monitors[name]
    identity = settings.model_dump(mode="json", include=set(settings.identity_fields))
    identity["kind"] = settings.kind
    identity["rows"] = config.sources[settings.inputs[0]].model_dump(mode="json", include=_ROW_SETTINGS)
    identity |= {f"where {source}": config.sources[source].where for source in settings.defining_sources}
    return Fingerprint(identity, settings.model_dump(mode="json", include=set(settings.recipe_fields)))


def _changed(before: dict[str, Any], now: dict[str, Any]) -> set[str]:
    """The settings that differ. One that only one of two versions of plantwatch has is no change."""
    return {name for name in before.keys() & now.keys() if before[name] != now[name]}


def _pin_at_stake(key: MonitorKey, saved: RunnerState, changed: set[str]) -> UserError:
    name, asset = key
    whose, option = (f" for {asset!r}", f" --asset {asset}") if asset is not None else ("", "")
    return UserError(
        f"version {saved.memory.versions.serving_number} of {name!r} is pinned{whose}, and cannot serve after "
        f"the change to {', '.join(sorted(changed))}. Undo the change to keep the pin. To give the pin up, "
        f"start with the old config, run `plantwatch models CONFIG {name}{option} --unpin`, and make the change again"
    )


class MonitorRegistry:
    def __init__(
        self,
        config: Config,
        state: RegistryState,
        tolerant: bool,
        selected_tags: Callable[[str, str | None], tuple[str, ...]],
    ) -> None:
        self.state, self._config, self._tolerant = state, config, tolerant
        self._settings = config.monitors
        self._readers: dict[str, list[str]] = {}
        for name, settings in self._settings.items():
            for source in settings.label_sources:
                self._readers.setdefault(source, []).append(name)

        before, now = state.fingerprints, {name: _fingerprint(config, name) for name in self._settings}
        kept = {name for name in now if name in before and not _changed(before[name].identity, now[name].identity)}
        for key, saved in state.slots.items():
            if key[0] in now and key[0] not in kept and saved.memory.versions.pinned:
                raise _pin_at_stake(key, saved, _changed(before[key[0]].identity, now[key[0]].identity))
        state.fleets = {name: fleet for name, fleet in state.fleets.items() if name in kept}
        self.newcomers = set(now) - kept  # monitors that have seen nothing of what was read before
        state.fingerprints = now
        state.slots = {key: slot for key, slot in state.slots.items() if key[0] in kept}
        state.unplaced = {key: labels for key, labels in state.unplaced.items() if key[0] in kept}
        self.slots: dict[MonitorKey, MonitorRunner] = {}
        for key, saved in state.slots.items():
            slot = self._seat(key, saved)
            if saved.memory.migrated:
                slot.monitor.finish_migration()
                saved.memory.migrated = False
            if changed := _changed(before[key[0]].recipe, now[key[0]].recipe):
                tags = selected_tags(*key)
                if saved.memory.versions.pinned and not slot.monitor.can_keep_pin(tags, changed):
                    raise _pin_at_stake(key, saved, changed)
                slot.monitor.recipe_changed(tags)

    def slot(self, name: str, asset: str | None) -> MonitorRunner:
        return self.slots.get((name, asset)) or self._seat((name, asset), None)

    def _seat(self, key: MonitorKey, saved: RunnerState | None) -> MonitorRunner:
        name, asset = key
        settings = self._settings[name]
        kind = MONITORS[settings.kind]
        if name not in self.state.fleets:
            self.state.fleets[name] = kind.new_fleet()
        monitor = kind(name, asset, settings, saved.memory if saved else None, self.state.fleets[name])
        if saved is None:
            saved = self.state.slots[key] = RunnerState(monitor.memory, self.state.unplaced.pop(key, LabelQueue()))
            for label in self.state.unplaced.get((name, None), LabelQueue()).dated:
                if label.needs is None:
                    saved.labels.add(label, until_next=False)
        self.slots[key] = MonitorRunner(monitor, saved, self._tolerant)
        return self.slots[key]

    def adopt(self, other: "MonitorRegistry") -> None:
        """Take over monitors that have caught up in another engine."""
        self.state.unplaced.update(other.state.unplaced)
        self.state.fleets = other.state.fleets | self.state.fleets
        for key, saved in other.state.slots.items():
            self.state.unplaced.pop(key, None)
            self.state.slots[key] = saved
            self._seat(key, saved)

    def retire(self, asset: str) -> None:
        for key in [key for key in self.slots if key[1] == asset]:
            del self.slots[key], self.state.slots[key]

    def takes_labels(self, source: str) -> bool:
        return source in self._readers

    def hold_labels(self, source: str, records: list[Record], clock: int) -> None:
        delay = self._config.sources[source].delay
        for name in self._readers[source]:
            settings = self._settings[name]
            until_next = settings.known_at_next_sample(source)
            for record in records:
                if not settings.reads(source, record):
                    continue
                known = record.known_at
                if known is None and delay is not None:
                    known = (record.time if record.end is None else record.end) + delay
                label = PendingLabel(source, record, settings.last_row_needed(source, record), known, clock)
                for queue in self._queues(name, label):
                    queue.add(label, until_next and known is None)

    def _queues(self, name: str, label: PendingLabel) -> list[LabelQueue]:
        key = name, label.record.asset
        if key in self.slots:
            return [self.slots[key].state.labels]
        queues = [self.state.unplaced.setdefault(key, LabelQueue())]
        if label.record.asset is None and label.needs is None:  # such as the weather, which is for every asset
            queues += [slot.state.labels for (monitor, _), slot in self.slots.items() if monitor == name]
        return queues

    def waiting_labels(self) -> int:
        return sum(len(slot.labels) for slot in self.state.slots.values()) + sum(map(len, self.state.unplaced.values()))

    def expire_unplaced(self, clock: int | None, output: Output) -> None:
        """Reject the labels whose asset has sent no row by `clock`, or all of them if that is None."""
        for key, queue in list(self.state.unplaced.items()):
            first = min((labels[0].due for labels in (queue.dated, queue.until_next) if labels), default=0)
            if clock is not None and first + PATIENCE > clock:
                continue
            for label in queue.pop_where(
                lambda label: clock is None or max(label.due, label.arrived) + PATIENCE <= clock
            ):
                if label.needs is not None:
                    whose = "that names no asset" if key[1] is None else f"of the asset {key[1]!r}"
                    rejected = Rejected("unknown_asset", f"there has been no row {whose}")
                    output.rejects.append(reject_of(label.source, label.record, rejected, key[0]))
            if not queue:
                del self.state.unplaced[key]
