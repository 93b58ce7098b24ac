"""The fault monitor's adapter: settings to options, records to fault reports, and episodes to alerts."""

from plantwatch.connectors.parsing.names import as_text, shown
from plantwatch.connectors.records import Record, Rejected, fold
from plantwatch.daemon.monitors.base import OPERATOR, Monitor, MonitorMemory
from plantwatch.daemon.monitors.fault import alerts, details, verdict
from plantwatch.daemon.monitors.report import Readout, ReplayEvents, Verdict
from plantwatch.daemon.settings.fault import FaultSettings
from plantwatch.models.fault.buffer import NORMAL, UNKNOWN
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.fleet import FaultFleet
from plantwatch.models.fault.labels import FaultReport
from plantwatch.models.fault.model import FaultModel
from plantwatch.models.fault.state import FaultState
from plantwatch.models.online import Job
from plantwatch.models.rows import Answers

MOST_FAULTS = 64
LONGEST_NAME = 100


class FaultMonitor(Monitor[FaultSettings, FaultState]):
    """A fault monitor in the engine."""

    reasons = FaultModel.reasons
    algorithm: FaultModel

    def __init__(
        self,
        name: str,
        asset: str | None,
        settings: FaultSettings,
        memory: MonitorMemory[FaultState] | None = None,
        fleet: FaultFleet | None = None,
    ) -> None:
        super().__init__(name, asset, settings, memory, fleet)
        self.algorithm = FaultModel(settings.options, self.memory, None if asset is None else fleet, asset or "")

    @classmethod
    def new_fleet(cls) -> FaultFleet:
        return FaultFleet()

    def new_state(self) -> FaultState:
        return FaultState()

    def raise_alerts(self, answers: Answers) -> None:
        self._announce()

    def learn(self, source: str, record: Record) -> None:
        field = "fault" if source == OPERATOR else self.settings.fault_field
        fault = None if record.withdrawn else self._fault_name(record, field)
        try:
            self.algorithm.learn(FaultReport(record.time, fault, record.end, record.key, source == OPERATOR))
        finally:  # a work order that names no episode is rejected, but still a repair
            self._announce()

    def begin_fit(self) -> Job | None:
        job = super().begin_fit()
        self._announce()
        return job

    def recipe_changed(self, tags: tuple[str, ...]) -> None:
        super().recipe_changed(tags)
        self.algorithm.select_tags(tags)

    def can_keep_pin(self, tags: tuple[str, ...], changed: set[str]) -> bool:
        model = self.algorithm.fitted
        return model is None or not changed & {"tags", "exclude"} or set(model.tags) <= set(tags)

    def finish_migration(self) -> None:
        self.discard_models("this release detects faults by another method")

    def readout(self) -> Readout:
        state, tally = self.state, self.state.outcomes.tally
        error, naive = (1 - right / tally.repeats if tally.repeats else None for right in (tally.named, tally.guessed))
        return Readout(
            state.labels_learned,
            len(state.buffer),
            error,
            naive,
            "share misnamed",
            "the commonest name",
            error_is_share=True,
        )

    def verdict(self) -> Verdict:
        return verdict.verdict(self.state, self.algorithm.fitted, self.memory.clock or 0)

    def details(self, replayed: ReplayEvents | None = None) -> details.FaultDetails:
        return details.details(self.algorithm, replayed)

    def _fault_name(self, record: Record, field: str) -> str:
        """Spelt as it was the first time on any asset, so that "Leak" and "leak" are one fault."""
        if not (name := " ".join(as_text(record.find(field)).split())):
            raise Rejected("missing_field", f"a fault label needs a name, or {NORMAL!r}, in the field {field!r}")
        if len(name) > LONGEST_NAME:
            raise Rejected("bad_label", f"the name {shown(name)} is longer than {LONGEST_NAME} characters")
        faults = self.algorithm.known_faults()
        if spelling := next((known for known in (NORMAL, UNKNOWN, *faults) if fold(known) == fold(name)), None):
            return spelling
        if len(faults) >= MOST_FAULTS:
            detail = f"{shown(name)} would be one more than the {MOST_FAULTS} that can be named"
            raise Rejected("too_many_faults", detail)
        return name

    def _announce(self) -> None:
        """Bring the alerts up to date with the model's episodes and its drift."""
        events, open_alerts, drift = self.algorithm.alarms.events, self.memory.open_alerts, self.state.drift
        for time, opened, episode, as_it_was in events:
            if opened:
                fields = alerts.of_episode(as_it_was, self.settings)
                episode.id = self.fire(alerts.FAULT, time, episode.start, **fields).id
            else:
                self._revise(as_it_was)
                self.resolve(alerts.FAULT, time)
        events.clear()
        if current := self.state.episodes.open:
            self._revise(current)

        if drift.since is None:
            if alerts.DRIFT in open_alerts:
                self.resolve(alerts.DRIFT, self.memory.clock or 0)
        elif alerts.DRIFT not in open_alerts:
            self.fire(alerts.DRIFT, self.memory.clock or 0, drift.since, **alerts.of_drift(drift))
        elif open_alerts[alerts.DRIFT].extra["readings"] != drift.blame.readings:
            self.revise(alerts.DRIFT, **alerts.of_drift(drift))

    def _revise(self, episode: Episode) -> None:
        if alerts.FAULT in self.memory.open_alerts:
            self.revise(alerts.FAULT, **alerts.of_episode(episode, self.settings))
