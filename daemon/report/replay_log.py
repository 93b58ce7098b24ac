"""Collect a whole replay for its report. A monitor itself remembers only the latest stretch."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.engine.prediction_history import PredictionHistory
from plantwatch.daemon.engine.runner import MonitorKey
from plantwatch.daemon.ingest.rejects import Reject
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.models.arrays import Floats, Ints

ALL_ROOM, LEAST_ROOM = 6_000_000, 6_000  # bytes of chart points: for all monitors together, and the least for one
MOST_POINTS = 40_000  # in one chart, past which a browser is slow
MOST_EVENTS = 2000  # labels, and alerts, of one monitor; the latest are kept
MOST_REJECTS = 50  # of one source; the first are kept


class FullHistory(PredictionHistory):
    """It forgets nothing old, and thins all ages alike."""

    room = ALL_ROOM

    def _most_points(self) -> int:
        return min(super()._most_points(), MOST_POINTS)

    def _first_kept(self) -> int:
        return 0

    def _ages(self, times: Ints) -> Floats:
        return np.full(len(times), float(times[-1] - times[0]))


@dataclass
class MonitorLog:
    """Of one monitor."""

    history: FullHistory = field(default_factory=FullHistory)
    alerts: dict[str, Alert] = field(default_factory=dict)  # the latest state of each, by id
    labels: deque[Record] = field(default_factory=lambda: deque(maxlen=MOST_EVENTS))


class ReplayLog:
    def __init__(self) -> None:
        self.monitors: defaultdict[MonitorKey, MonitorLog] = defaultdict(MonitorLog)
        self.rejects: defaultdict[str, list[Reject]] = defaultdict(list)  # by source

    def note(self, output: Output) -> None:
        for block in output.predictions:
            history = self.monitors[block.monitor, block.asset].history
            history.room = self._room()
            history.add(block.answers)
        for alert in output.alerts:
            alerts = self.monitors[alert.monitor, alert.asset].alerts
            alerts[alert.id] = alert
            if len(alerts) > MOST_EVENTS:
                del alerts[next(iter(alerts))]
        for monitor, asset, record in output.labels:
            self.monitors[monitor, asset].labels.append(record)
        for reject in output.rejects:
            if len(self.rejects[reject.source]) < MOST_REJECTS:
                self.rejects[reject.source].append(reject)

    def _room(self) -> int:
        return max(LEAST_ROOM, ALL_ROOM // len(self.monitors))
