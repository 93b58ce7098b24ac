"""What the parts of one daemon share."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.output import Output, Reject
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.runtime.fit_queue import FitQueue
from plantwatch.daemon.runtime.health import Health
from plantwatch.daemon.runtime.metrics import Metrics
from plantwatch.daemon.runtime.shared_engine import SharedEngine, briefly
from plantwatch.daemon.settings.config import Config

log = logging.getLogger(__name__)

FAILED_FITS = 3  # in a row, before a monitor's training counts as broken
ERROR_MEMORY = 600  # seconds for which an error in a monitor's own code is reported
SILENT_PERIODS, SILENT_SECONDS = 10, 60  # a source is silent after the longer of these


@dataclass
class SourceActivity:
    """Since this process started."""

    records: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    last_time: int | None = None  # the latest record's own time
    last_arrival: float | None = None  # when it was read, in seconds since 1970
    recent_rejects: deque[Reject] = field(default_factory=lambda: deque(maxlen=50))


class Hub:
    def __init__(self, config: Config, fits: FitQueue) -> None:
        self.config, self.fits = config, fits
        self.health = Health()
        self.stations: dict[int, SharedEngine] = {}  # by shard; none on a standby
        self.sources = {name: SourceActivity() for name in config.used_sources}
        self.answered_at: dict[tuple[str, str | None], float] = {}  # by monitor and asset, in seconds since 1970
        self.started = time.time()
        self.metrics = Metrics(self)
        self._failed_fits: Counter[str] = Counter()
        self._errors: dict[str, float] = {}

    def slots(self) -> Iterator[tuple[SharedEngine, MonitorRunner]]:
        """Every monitor here. Its station stands still until the next is asked for, so be brief."""
        return briefly(
            [(one, slot) for one in list(self.stations.values()) for slot in list(one.engine.slots.values())]
        )

    def unshelved_alerts(self) -> list[Alert]:
        """The open alerts that someone should hear of. Those met on the way through history are not."""
        now = time.time() * SECOND
        return [
            alert
            for station, slot in self.slots()
            for kind, alert in slot.monitor.memory.open_alerts.items()
            if not station.catching_up and not (kind in slot.state.shelves and slot.state.shelves[kind].until > now)
        ]

    def record(self, output: Output) -> None:
        """Count output that has been published."""
        now = time.time()
        self.metrics.count(output)
        for name, count in output.records.items():
            if count:
                self.sources[name].records += count
                self.sources[name].last_arrival = now
        for name, latest in output.latest.items():
            self.sources[name].last_time = latest
        for block in output.predictions:
            self.answered_at[block.monitor, block.asset] = now
        for reject in output.rejects:
            activity = self.sources.get(reject.source, SourceActivity())
            if not activity.rejected[reject.reason]:
                log.warning("Rejected from %r as %s (logged once): %r", reject.source, reject.reason, reject.detail)
            activity.rejected[reject.reason] += 1
            activity.recent_rejects.append(reject)
        for monitor, outcome in output.fits:
            log.debug("Fit of %r: %s in %.2f s. %s", monitor, outcome.outcome, outcome.seconds, outcome.error)
            self._failed_fits[monitor] = 0 if outcome.outcome == "ok" else self._failed_fits[monitor] + 1
            broken = self._failed_fits[monitor] >= FAILED_FITS
            self.health.set(
                "training", monitor, f"Fits of {monitor!r} keep failing: {outcome.error}" if broken else None
            )
        for monitor, error in output.faults:
            if monitor not in self._errors:
                log.error("An error inside the monitor %r. Please report it.", monitor, exc_info=error)
            self._errors[monitor] = now
            self.health.set("monitor_error", monitor, f"The monitor {monitor!r} met an internal error: {error!r:.200}")

    def review(self) -> None:
        """Notice what only the passing of time shows."""
        now, monitors = time.time(), self.config.monitors
        for monitor, when in list(self._errors.items()):
            if now - when > ERROR_MEMORY:
                del self._errors[monitor]
                self.health.set("monitor_error", monitor, None)
        periods: dict[str, int] = {}
        for _, slot in self.slots():
            source = monitors[slot.monitor.name].inputs[0]
            periods[source] = max(periods.get(source, 0), slot.state.period or 0)
        for name in {monitor.inputs[0] for monitor in monitors.values()}:
            limit = max(SILENT_SECONDS, SILENT_PERIODS * periods.get(name, 0) / SECOND)
            silent = self.stations and now - (self.sources[name].last_arrival or self.started) > limit
            self.health.set(
                "silent_source", name, f"No record from {name!r} in over {limit:.0f} s." if silent else None
            )
