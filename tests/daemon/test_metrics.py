import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from tests.support.driving import START, drive

TABLES = {
    "http": {"max_series_assets": 3},
    "sources": {"dcs": {"asset": "unit"}},
    "fault_monitors": {"m": {"inputs": "dcs"}},
}


def hub_with(assets):
    records = [Record(START + i * MINUTE, {"x": 1.0, f"tag of {a}": 2.0}, a) for i in range(3) for a in assets]
    engine = drive(TABLES, dcs=records).engine
    hub = Hub(engine.config, fits=[])
    hub.stations[0] = SharedEngine(engine, hub.fits)
    hub.health.set("starting", "", None)
    return hub


def samples(hub):
    text = generate_latest(hub.metrics.registry).decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_more_assets_and_tags_add_no_series_past_the_cap_but_are_counted():
    few, many = (samples(hub_with([f"pump-{n}" for n in range(count)])) for count in (3, 40))
    assert len(few) == len(many)
    assert sum(sample.value for sample in many if sample.name == "plantwatch_assets") == 40


def test_an_assets_name_stays_text_and_long_ones_stay_apart():
    names = ['a"} 1\nplantwatch_ready 9', "x" * 150 + "1", "x" * 150 + "2"]
    found = samples(hub_with(names))
    labels = [sample.labels["asset"] for sample in found if sample.name == "plantwatch_status"]
    assert (labels[0], len(set(labels)), max(map(len, labels))) == (names[0], 3, 80)
    assert [sample.value for sample in found if sample.name == "plantwatch_ready"] == [1]


def test_fits_that_keep_failing_make_it_not_ready_until_one_works(caplog):
    hub = hub_with(["a"])
    hub.record(Output(fits=[("m", FitOutcome("crashed", 1, error="it ended"))] * 5))
    assert not hub.health.ready
    assert caplog.text.count("keep failing") == 1
    hub.record(Output(fits=[("m", FitOutcome("ok", 1))]))
    assert hub.health.ready


@pytest.mark.parametrize(("silence", "kinds"), [(500, []), (700, ["silent_source"])])
def test_a_source_is_silent_after_ten_periods(silence, kinds):
    hub = hub_with(["a"])
    hub.started -= silence
    hub.review()
    assert [problem.kind for problem in hub.health.problems()] == kinds


def test_a_loop_that_does_not_come_round_is_stalled():
    health = hub_with([]).health
    health.beat("late", -1)
    health.beat("ended", None)
    health.beat("turning", 60)
    assert health.stalled() == ["late"]
