"""Drive the engine from records in memory, with fits in this process."""

from dataclasses import dataclass, field
from functools import partial

import msgspec
import pytest
from threadpoolctl import threadpool_limits

from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.commands import Act, BeginFit, Finish, FinishFit, Flush, Reconcile, Tick
from plantwatch.daemon.engine.encoding import encode_alert, encode_predictions, encode_rejects, to_json
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.playback import apply_with_fits, fill_in, play
from plantwatch.daemon.ingest.rejects import FILE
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
    """An engine and all that it has put out, as JSON objects.

    `fitter` makes each fit as it falls due. With None, fits are left to the test, as they are to the daemon.
    """

    engine: Engine
    fitter: object = fit_here
    predictions: list = field(default_factory=list)
    alerts: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    notices: list = field(default_factory=list)

    @property
    def monitors(self):
        """By name and asset."""
        return {key: runner.monitor for key, runner in self.engine.runners.items()}

    @property
    def monitor(self):
        (monitor,) = self.monitors.values()
        return monitor

    def apply(self, command):
        self.keep(output := apply_with_fits(self.engine, command, self.fitter))
        return output

    def begin_fit(self):
        """The only monitor's job, or None."""
        (key,) = self.monitors
        return self.apply(BeginFit(key)).job

    def finish_fit(self, job):
        (key,) = self.monitors
        self.apply(FinishFit(key, fit_here(job)))

    def act(self, action):
        self.apply(Act(action))

    def tick(self, idle):
        """As if nothing had come for `idle` microseconds. Returns whether anything changed."""
        return bool(self.apply(Tick(list(self.engine.inputs.row_partitions), 1 << 60, idle)).taken)

    def feed(self, batch=1000, **records):
        """More records, by source. A label that is not yet known waits for a later call's rows."""
        feeds = {(source, FILE): records.get(source, ()) for source in self.engine.config.used_sources}
        return self.read(feeds, batch)

    def read(self, feeds, batch=1000):
        """More messages or records, by source and partition."""
        for output in play(self.engine, feeds, self.fitter, batch):
            self.keep(output)
        return self

    def finish(self):
        self.apply(Flush(wait_for_fits=bool(self.fitter)))
        self.apply(Finish())
        return self

    def restart(self, tables=None, **past):
        """Through the stored format, and with another config if one is given.

        `past` has, by source, the records that a history file or topic still holds, for a change of tags.
        """
        config = make_config(tables) if tables else self.engine.config
        self.engine = Engine(config, codec.loads(codec.dumps(self.engine.state())))
        if past and self.engine.retagged_monitors:
            for output in fill_in(self.engine, {(source, FILE): records for source, records in past.items()}):
                self.keep(output)
        self.apply(Reconcile())
        return self

    def keep(self, output):
        self.predictions += [
            msgspec.json.decode(line) for block in output.predictions for line in encode_predictions(block)
        ]
        self.alerts += [msgspec.json.decode(encode_alert(alert)) for alert in output.alerts]
        self.rejects += map(msgspec.json.decode, encode_rejects(output.rejects, self.engine.config.sources))
        self.notices += [text for _, _, text in output.notices]
        return self


def start(tables, fitter=fit_here):
    """`tables` is a config as a dict. With `fitter=None`, fits are left to the test, as they are to the daemon."""
    return Driven(Engine(make_config(tables)), fitter)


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
    to_json([as_json(whole.monitor.details()), [version.evidence for version in whole.monitor.memory.versions.history]])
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
