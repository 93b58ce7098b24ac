from dataclasses import dataclass, replace

import numpy as np
import pytest

from plantwatch.connectors.records import HOUR
from plantwatch.daemon.state import codec
from plantwatch.models.forecast import panel
from plantwatch.models.forecast.blend import Blend
from plantwatch.models.forecast.experts import EXPERTS, Cases, ForecastTrainingSet, kmeans_rnn, trees
from plantwatch.models.forecast.recurrent.network import Inputs, memberships
from plantwatch.models.forecast.schedule import ForecastSchedule
from plantwatch.models.forecast.series import Series, queue_places
from tests.forecast.meters import column, forecast, records, site_load, tables
from tests.support.driving import start

SPLIT = 16 * 24


@pytest.fixture(scope="module")
def series():
    monitor = forecast(site_load(19)).monitor
    forecaster = monitor.state.forecaster
    return Series(forecaster.history, monitor.algorithm.days(1 - len(forecaster.history), 24), 24, forecaster.leads)


@pytest.fixture(scope="module")
def lessons(series):
    return ForecastTrainingSet.of(replace(series, history=series.history[:SPLIT]))


@pytest.mark.parametrize("name", EXPERTS)
def test_every_expert_repeats_can_be_stored_sees_no_future_and_beats_the_last_reading(name, series, lessons):
    model = EXPERTS[name](lessons, None)
    assert codec.dumps(model) == codec.dumps(EXPERTS[name](lessons, None))
    changes = codec.loads(codec.dumps(model)).predict(Cases(series, SPLIT))
    alone = model.predict(Cases(replace(series, history=series.history[: SPLIT + 10]), SPLIT + 9))
    assert alone[0] == pytest.approx(changes[9], abs=1e-6)
    actual = np.diff(series.history.load[SPLIT:])
    assert np.abs(changes[:-1, 0] - actual).mean() < 0.5 * np.abs(actual).mean()


def test_the_trees_as_arrays_predict_what_lightgbm_does():
    import lightgbm

    rng = np.random.default_rng(0)
    x = rng.integers(-50, 50, (400, 3)).astype(np.float32)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(x, x[:, 0] * x[:, 1]), 5)
    forest = trees.Forest.of(booster.dump_model(), 1.0)
    assert forest.predict(x) == pytest.approx(booster.predict(x), abs=1e-3)


def test_the_network_in_numpy_predicts_what_torch_does(series, lessons):
    import torch

    from plantwatch.models.forecast.recurrent.training import Body

    model = kmeans_rnn.fit(lessons, None)
    inputs, network = model.inputs(Cases(series, SPLIT)), model.network
    shares, body = memberships(inputs.windows, network.centres), Body(inputs, len(network.centres)).eval()
    body.load_state_dict({name: torch.tensor(weights) for name, weights in network.weights.items()})
    heads = body(
        *(torch.tensor(a, dtype=torch.float32) for a in (inputs.windows, inputs.linear, inputs.context, shares))
    )
    assert np.abs(network.heads(inputs, shares)).max() > 0.01
    assert network.heads(inputs, shares) == pytest.approx(heads.detach().numpy(), abs=1e-5)


def test_the_network_learns_a_rule_that_differs_between_clusters():
    from plantwatch.models.forecast.recurrent.training import Task, train

    rng = np.random.default_rng(0)
    regime, x = rng.choice([-1, 1], 3000), rng.normal(size=3000)
    windows = regime[:, None, None] + rng.normal(0, 0.2, (3000, 3, 1))
    inputs = Inputs(windows, x[None, :, None], np.empty((1, 3000, 0)))
    task = Task(inputs, 0.3 * (regime * x)[:, None], np.ones((3000, 1)), np.arange(3000) % 10 == 0, np.array([1]))
    assert np.abs(train(task, 120).predict(inputs) - task.targets).mean() < 0.4 * np.abs(task.targets).mean()


def test_an_insane_fit_never_replaces_an_expert(lessons, monkeypatch):
    @dataclass
    class Wild:
        def predict(self, cases):
            return np.full((len(cases.slots), 2), 1e4)

    first = panel.fit_panel(lessons, ["linear"], [], None)
    monkeypatch.setitem(EXPERTS._loaded, "linear", lambda lessons, previous: Wild())
    assert panel.fit_panel(lessons, ["linear"], [], first).experts["linear"] is first.experts["linear"]
    assert panel.fit_panel(lessons, ["linear"], [], None).experts == {}


def test_a_long_block_is_forecast_in_parts_with_the_same_result(series, lessons, monkeypatch):
    fitted = panel.fit_panel(lessons, ["linear", "kriging", "similar_days"], [], None)
    whole = fitted.opinions(series, SPLIT)
    monkeypatch.setattr(panel, "_AT_ONCE", 25)
    parts = fitted.opinions(series, SPLIT)
    assert len(parts) == 3
    for name, opinion in parts.items():
        assert opinion == pytest.approx(whole[name], abs=1e-6)


def test_weight_goes_to_the_expert_that_has_been_right_at_that_lead():
    leads, rng = np.array([1, 2]), np.random.default_rng(0)
    blend = Blend.start(24, leads, 3)
    for slot in range(200):
        blend.judge(queue_places(leads, slot), 0.0)
        blend.issue(queue_places(leads, slot), rng.normal(size=(2, 3)) * [[2, 1, 2], [2, 2, 1]], True)
    blend.reweigh(np.ones(2))
    assert blend.shares(np.ones(3, bool))[[0, 1], [1, 2]].min() > 0.85


@pytest.fixture(scope="module")
def young():
    return forecast(site_load(4), model="auto")


def test_the_default_blends_every_expert_and_keeps_the_evidence(young):
    version = young.monitor.memory.versions.serving
    assert (version.number, version.recipe) == (2, "blend")
    assert 0 < version.virtual_samples <= version.real_samples
    hour = young.monitor.details()["horizons"][0]
    assert set(hour["experts"]) == {"smoothing", *EXPERTS}
    assert sum(expert["weight"] for expert in hour["experts"].values()) == pytest.approx(1, abs=1e-3)
    assert all(expert["mae"] > 0 for expert in hour["experts"].values())
    assert young.monitor.details()["samples"]["virtual"]


def lineup_with(young, schedule, days=4, **weights):
    forecaster = codec.loads(codec.dumps(young.monitor.state.forecaster))
    forecaster.blend.weights[:] = [weights.get(name, 1) for name in forecaster.names]
    forecaster.screen.readings = days * 24
    return schedule.lineup(forecaster, young.monitor.settings.options, young.monitor.model)


def test_an_expert_without_weight_sits_out_some_fits(young):
    assert lineup_with(young, ForecastSchedule(), kriging=0.01).resting == ("kriging",)
    assert lineup_with(young, ForecastSchedule(rested={"kriging": 3}), kriging=0.01).resting == ()


@pytest.mark.parametrize(("days", "weight", "kept"), [(20, 0.5, True), (30, 0.5, False), (30, 2, True), (60, 2, False)])
def test_md_mtd_stays_while_history_is_short_or_it_wins(young, days, weight, kept):
    assert ("trees_md_mtd" in lineup_with(young, ForecastSchedule(), days, trees_md_mtd=weight).names) == kept


def test_a_named_model_serves_alone():
    load = site_load(3)
    alone, backbone = (forecast(load, model=model) for model in ("kmeans_rnn", "smoothing"))
    assert alone.monitor.details()["horizons"][0]["experts"]["kmeans_rnn"]["weight"] == 1
    assert (column(alone, "value") != column(backbone, "value")).tolist() == [False] * 49 + [True] * 23


def test_fits_come_daily_at_first_and_then_further_apart():
    driven = forecast(site_load(40, 4 * HOUR), 4 * HOUR, model="kriging", horizons="4h", retrain_every="3d")
    waits = np.diff([version.time for version in driven.monitor.memory.versions.history]) // (24 * HOUR)
    assert (waits[0], waits[-1]) == (1, 3)


def test_a_fit_for_settings_that_have_since_changed_is_dropped():
    driven = start(tables(model="linear"), fitter=None).feed(grid=records(site_load(3)))
    result = driven.monitor.begin_fit()()
    driven.restart(tables(model="linear", horizons="2h")).monitor.finish_fit(result)
    assert driven.monitor.model is None
