from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines
from plantwatch.daemon.runtime.health import Health
from plantwatch.daemon.runtime.metrics import Gauges
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from tests.support.driving import START, drive

TABLES = {
    "http": {"max_series_assets": 3},
    "sources": {"dcs": {"asset": "unit"}},
    "fault_monitors": {"m": {"inputs": "dcs"}},
}


def daemon_with(assets):
    records = [Record(START + i * MINUTE, {"x": 1.0, f"tag of {a}": 2.0}, a) for i in range(3) for a in assets]
    engine = drive(TABLES, dcs=records).engine
    engines, health = Engines(fits=[]), Health()
    engines.by_shard[0], activity = SharedEngine(engine, engines.fits), Activity(engine.config, health)
    health.set("starting", "", None)
    return SimpleNamespace(
        engines=engines, health=health, activity=activity, gauges=Gauges(engine.config, engines, health, activity)
    )


def samples(daemon):
    text = generate_latest(daemon.gauges.registry).decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_more_assets_and_tags_add_no_series_past_the_cap_but_are_counted():
    few, many = (samples(daemon_with([f"pump-{n}" for n in range(count)])) for count in (3, 40))
    assert len(few) == len(many)
    assert sum(sample.value for sample in many if sample.name == "plantwatch_assets") == 40


def test_an_assets_name_stays_text_and_long_ones_stay_apart():
    names = ['a"} 1\nplantwatch_ready 9', "x" * 150 + "1", "x" * 150 + "2"]
    found = samples(daemon_with(names))
    labels = [sample.labels["asset"] for sample in found if sample.name == "plantwatch_status"]
    assert (labels[0], len(set(labels)), max(map(len, labels))) == (names[0], 3, 80)
    assert [sample.value for sample in found if sample.name == "plantwatch_ready"] == [1]


def test_fits_that_keep_failing_make_it_not_ready_until_one_works(caplog):
    daemon = daemon_with(["a"])
    daemon.activity.record(Output(fits=[("m", FitOutcome("crashed", 1, error="it ended"))] * 5))
    assert not daemon.health.ready
    assert caplog.text.count("keep failing") == 1
    daemon.activity.record(Output(fits=[("m", FitOutcome("ok", 1))]))
    assert daemon.health.ready


@pytest.mark.parametrize(("silence", "kinds"), [(500, []), (700, ["silent_source"])])
def test_a_source_is_silent_after_ten_periods(silence, kinds):
    daemon = daemon_with(["a"])
    daemon.activity.started -= silence
    daemon.activity.review(daemon.engines)
    assert [problem.kind for problem in daemon.health.problems()] == kinds


def test_a_loop_that_does_not_come_round_is_stalled():
    health = daemon_with([]).health
    health.beat("late", -1)
    health.beat("ended", None)
    health.beat("turning", 60)
    assert health.stalled() == ["late"]
