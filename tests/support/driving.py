"""Drive the engine from records in memory, with fits in this process."""

from dataclasses import dataclass, field
from functools import partial

import orjson
import pytest
from threadpoolctl import threadpool_limits

from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.encoding import encode_alert, encode_predictions, encode_rejects
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.output import FILE
from plantwatch.daemon.engine.playback import play
from plantwatch.daemon.monitors.report import as_json
from plantwatch.daemon.settings.loading import make_config
from plantwatch.daemon.state import codec

START = 1_704_067_200_000_000  # Monday 2024-01-01, 00:00 UTC


def table_records(columns, start=START, period=MINUTE, asset=None):
    """Whole rows from {tag: values}, with NaN as a bad reading."""
    rows = zip(*(column.tolist() if hasattr(column, "tolist") else column for column in columns.values()))
    return [
        Record(start + i * period, {tag: v if v == v else None for tag, v in zip(columns, row)}, asset, offset=i)
        for i, row in enumerate(rows)
    ]


def fit_here(job):
    with threadpool_limits(1):
        return FitOutcome("ok", 0, codec.dumps(job()))


@dataclass
class Driven:
    """An engine and all that it has put out, as JSON objects."""

    engine: Engine
    predictions: list = field(default_factory=list)
    alerts: list = field(default_factory=list)
    rejects: list = field(default_factory=list)

    @property
    def monitors(self):
        """By name and asset."""
        return {key: slot.monitor for key, slot in self.engine.slots.items()}

    @property
    def monitor(self):
        (monitor,) = self.monitors.values()
        return monitor

    @property
    def fitter(self):
        """What makes each fit as it falls due. With None, fits are left to the test, as they are to the daemon."""
        return self.engine.fitter

    @fitter.setter
    def fitter(self, fitter):
        self.engine.fitter = fitter

    def begin_fit(self):
        """The only monitor's job, or None."""
        (key,) = self.monitors
        return self.engine.begin_fit(key)

    def finish_fit(self, job):
        (key,) = self.monitors
        self.engine.finish_fit(key, fit_here(job))

    def act(self, action):
        self.engine.act(action)

    def feed(self, batch=1000, **records):
        """More records, by source. A label that is not yet known waits for a later call's rows."""
        feeds = {(source, FILE): records.get(source, ()) for source in self.engine.config.used_sources}
        return self.read(feeds, batch)

    def read(self, feeds, batch=1000):
        """More messages or records, by source and partition."""
        for output in play(self.engine, feeds, batch):
            self.keep(output)
        return self

    def finish(self):
        self.engine.finish()
        return self.keep(self.engine.take_output())

    def restart(self, tables=None):
        """Through the stored format, and with another config if one is given."""
        config, fitter = make_config(tables) if tables else self.engine.config, self.engine.fitter
        self.engine = Engine(config, codec.loads(codec.dumps(self.engine.state)))
        self.engine.fitter = fitter
        self.engine.reconcile_alerts()
        return self.keep(self.engine.take_output())

    def keep(self, output):
        self.predictions += [orjson.loads(line) for block in output.predictions for line in encode_predictions(block)]
        self.alerts += [orjson.loads(encode_alert(alert)) for alert in output.alerts]
        self.rejects += map(orjson.loads, encode_rejects(output.rejects, self.engine.config.sources))
        return self


def start(tables, fitter=fit_here):
    """`tables` is a config as a dict. With `fitter=None`, fits are left to the test, as they are to the daemon."""
    engine = Engine(make_config(tables))
    engine.fitter = fitter
    return Driven(engine)


def drive(tables, batch=1000, **records):
    return start(tables).feed(batch, **records).finish()


def assert_same_outputs(first, second, rel=1e-6):
    close = partial(pytest.approx, rel=rel, abs=1e-9)
    assert len(first) == len(second)
    for one, other in zip(first, second):
        assert one == {name: close(value) if isinstance(value, float) else value for name, value in other.items()}


def check_monitor_contract(tables, rows_source, **records):
    """What every monitor owes the engine. `tables` has one monitor, and the records one asset."""
    rows, labels = records[rows_source], {source: r for source, r in records.items() if source != rows_source}
    whole = drive(tables, **records)
    assert len({prediction["time"] for prediction in whole.predictions}) == len(rows)
    assert any(prediction["model"] for prediction in whole.predictions), "the records must lead to a fit"
    assert all(prediction["reasons"] for prediction in whole.predictions if prediction["status"] != "good")
    orjson.dumps(
        [as_json(whole.monitor.details()), [version.evidence for version in whole.monitor.memory.versions.history]]
    )
    assert whole.monitor.verdict().summary
    assert whole.monitor.readout().real_samples > 0

    # Tiny blocks, a restart, and an input that stops early change nothing.
    cut, end = len(rows) * 3 // 5, len(rows) * 9 // 10
    pieces = start(tables).feed(7, **{rows_source: rows[:cut]}, **labels).restart()
    pieces.feed(1, **{rows_source: rows[cut : cut + 50]}).restart().feed(97, **{rows_source: rows[cut + 50 : end]})
    assert len({prediction["time"] for prediction in pieces.predictions}) == end
    assert_same_outputs(pieces.predictions, whole.predictions[: len(pieces.predictions)])
    assert_same_outputs(pieces.alerts, whole.alerts[: len(pieces.alerts)])
    return whole
