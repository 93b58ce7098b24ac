"""A monitor that only notes what the engine does with it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
from pydantic import Field

from plantwatch.connectors.records import Rejected
from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.monitors.kinds import MONITORS
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.settings import loading
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.models.rows import Answers
from plantwatch.models.stored import stored
from plantwatch.models.versions import FitResult


class ProbeSettings(MonitorSettings):
    labels: str = "lab"
    target: str = "y"
    scale: float = 1
    until_next: bool = False

    section, kind = "probes", "probe"
    identity_fields = ("inputs", "target")
    recipe_fields = ("scale", "tags")

    @property
    def label_sources(self):
        return (self.labels,)

    def known_at_next_sample(self, source):
        return self.until_next


@stored("test.probe")
@dataclass
class ProbeState:
    labels: list = field(default_factory=list)
    rows: dict = field(default_factory=dict)  # the readings that it has had, by time


class Probe(Monitor):
    """Its value is the sum of the labels so far. It has an alert open while its first tag is negative."""

    def new_state(self):
        return ProbeState()

    def observe(self, rows):
        self.amend(rows)
        for time, reading in zip(rows.times, rows.values[:, 0]):
            if reading == 666:
                raise ZeroDivisionError
            if reading < 0:
                self.fire("negative", time, time, "Below zero.")
            else:
                self.resolve("negative", time)
        value = np.full(len(rows), float(version.model if (version := self.memory.versions.serving) else 0))
        self.outbox.answers.append(Answers(rows.times, np.ones(len(rows), bool), {"value": value}))
        return len(rows)

    def amend(self, rows):
        for time, row in zip(rows.times.tolist(), rows.values.tolist()):
            self.state.rows.setdefault(time, {}).update((tag, x) for tag, x in zip(rows.tags, row) if x == x)

    def learn(self, source, record):
        if record.values["y"] is None:
            raise Rejected("no_value", "it is empty")
        self.state.labels.append(record.values["y"])
        self.memory.retrain.request("for a label")

    def begin_fit(self):
        return partial(sum, [self.settings.scale * label for label in self.state.labels])

    def finish_fit(self, result):
        self.memory.versions.propose(FitResult(result, "It is the latest."), self.memory.clock)

    def readout(self):
        return Readout(labels=len(self.state.labels))

    def verdict(self):
        return Verdict(None, "")

    def details(self, replayed=None):
        return {}


class ProbeConfig(Config):
    probes: dict[str, ProbeSettings] = Field(default_factory=dict)

    monitor_sections = (*Config.monitor_sections, "probes")


@pytest.fixture(autouse=True)
def probes(monkeypatch):
    monkeypatch.setitem(MONITORS, "probe", Probe)
    monkeypatch.setattr(loading, "Config", ProbeConfig)


@pytest.fixture
def tables():
    return {"sources": {"dcs": {}, "lab": {}}, "probes": {"p": {"inputs": "dcs"}}}
