import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest

from plantwatch.connectors.records import HOUR
from plantwatch.daemon.state import codec
from plantwatch.models.forecast import panel
from plantwatch.models.forecast.experts import EXPERTS, Cases, ForecastTrainingSet, trees
from plantwatch.models.forecast.options import DEFAULT_EXPERTS
from plantwatch.models.forecast.recurrent.network import ForwardPass, Inputs, first_weights
from plantwatch.models.forecast.recurrent.training import Task, train
from plantwatch.models.forecast.rules import RULES
from plantwatch.models.forecast.schedule import ForecastSchedule
from plantwatch.models.forecast.series import Series
from tests.forecast.meters import at, column, forecast, records, site_load, tables
from tests.support.driving import start
from tools.process import PLANTWATCH, environment

SPLIT = 16 * 24


@pytest.fixture(scope="module")
def series():
    monitor = forecast(site_load(19)).monitor
    forecaster = monitor.state.forecaster
    return Series(
        forecaster.history, monitor.algorithm.feed.days(1 - len(forecaster.history), 24), 24, forecaster.leads
    )


@pytest.fixture(scope="module")
def training(series):
    return ForecastTrainingSet.of(replace(series, history=series.history[:SPLIT]))


@pytest.mark.parametrize("name", EXPERTS)
def test_every_expert_repeats_can_be_stored_sees_no_future_and_beats_the_last_reading(name, series, training):
    model = EXPERTS[name](training, None)
    assert codec.dumps(model) == codec.dumps(EXPERTS[name](training, None))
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


def test_the_network_s_gradient_is_the_slope_of_its_output():
    rng = np.random.default_rng(0)
    inputs = Inputs(rng.normal(size=(5, 4, 3)), rng.normal(size=(2, 5, 3)), rng.normal(size=(2, 5, 6)))
    weights = {name: rng.normal(0, 0.4, array.shape) for name, array in first_weights(inputs, 3, rng).items()}
    shares, dropout, by_heads = (
        rng.dirichlet(np.ones(3), 5),
        2.0 * rng.integers(2, size=(5, 48)),
        rng.normal(size=(2, 5, 3)),
    )
    gradient = ForwardPass(weights, inputs, shares, dropout).gradient(by_heads)
    for name, array in weights.items():
        nudge = rng.normal(0, 1e-7, array.shape)
        up, down = (
            ForwardPass(weights | {name: array + step}, inputs, shares, dropout).heads for step in (nudge, -nudge)
        )
        assert ((up - down) * by_heads).sum() / 2 == pytest.approx((gradient[name] * nudge).sum(), rel=1e-5), name


def test_the_network_learns_a_rule_that_differs_between_clusters():
    rng = np.random.default_rng(0)
    regime, x = rng.choice([-1, 1], 3000), rng.normal(size=3000)
    windows = regime[:, None, None] + rng.normal(0, 0.2, (3000, 3, 1))
    inputs = Inputs(windows, x[None, :, None], np.empty((1, 3000, 0)))
    task = Task(inputs, 0.3 * (regime * x)[:, None], np.ones((3000, 1)), np.arange(3000) % 10 == 0, np.array([1]))
    assert np.abs(train(task, 120).predict(inputs) - task.targets).mean() < 0.4 * np.abs(task.targets).mean()


def test_an_insane_fit_never_replaces_an_expert(training, monkeypatch):
    @dataclass
    class Wild:
        def predict(self, cases):
            return np.full((len(cases.slots), 2), 1e4)

    first = panel.fit_panel(training, ["linear"], [], None)
    monkeypatch.setitem(EXPERTS._loaded, "linear", lambda training, previous: Wild())
    assert panel.fit_panel(training, ["linear"], [], first).experts["linear"] is first.experts["linear"]
    assert panel.fit_panel(training, ["linear"], [], None).experts == {}


@pytest.fixture(scope="module")
def young():
    return forecast(site_load(4), model="auto")


def test_the_default_blends_every_expert_and_keeps_the_evidence(young):
    version = young.monitor.memory.versions.serving
    assert (version.number, version.recipe) == (2, "blend")
    assert 0 < version.virtual_samples <= version.real_samples
    assert sum(version.evidence["weights"].values()) == pytest.approx(1, abs=0.01)
    hour, day = young.monitor.details().horizons
    assert set(hour.experts) == {"smoothing", *RULES, *DEFAULT_EXPERTS}
    assert set(day.experts) == {"smoothing", *RULES}
    assert sum(expert.weight for expert in hour.experts.values()) == pytest.approx(1, abs=1e-3)
    assert all(hour.experts[name].mae > 0 for name in DEFAULT_EXPERTS)
    assert young.monitor.details().samples.virtual


def lineup_with(young, schedule, days=4, routine=True, **weights):
    forecaster = codec.loads(codec.dumps(young.monitor.state.forecaster))
    forecaster.blend.weights[:] = [weights.get(name, 1) for name in forecaster.names]
    forecaster.screen.readings = days * 24
    return schedule.selection(forecaster, young.monitor.settings.options, young.monitor.algorithm.fitted, routine)


def test_a_costly_expert_waits_for_enough_new_history_and_longer_if_it_has_no_weight(young):
    schedule = ForecastSchedule(fitted={"linear": 90, "kmeans_rnn": 90, "trees": 85})
    assert lineup_with(young, schedule).resting == ("kmeans_rnn",)
    assert lineup_with(young, schedule, trees=0.01).resting == ("kmeans_rnn", "trees")
    assert lineup_with(young, schedule, routine=False).resting == ()


@pytest.mark.parametrize(("days", "weight", "kept"), [(20, 0.5, True), (30, 0.5, False), (30, 2, True), (60, 2, False)])
def test_md_mtd_stays_while_history_is_short_or_it_wins(young, days, weight, kept):
    assert ("trees_md_mtd" in lineup_with(young, ForecastSchedule(), days, trees_md_mtd=weight).names) == kept


def test_a_named_model_serves_alone():
    load = site_load(3)
    alone, backbone = (forecast(load, model=model) for model in ("kmeans_rnn", "smoothing"))
    assert alone.monitor.details().horizons[0].experts["kmeans_rnn"].weight == 1
    assert (column(alone, "value") != column(backbone, "value")).tolist() == [False] * 49 + [True] * 23


def test_fits_come_daily_at_first_and_then_further_apart():
    driven = forecast(site_load(40, 4 * HOUR), 4 * HOUR, model="kriging", horizons="4h", retrain_every="3d")
    waits = np.diff([version.time for version in driven.monitor.memory.versions.history]) // (24 * HOUR)
    assert (waits[0], waits[-1]) == (1, 3)


def test_a_fit_for_settings_that_have_since_changed_is_dropped():
    driven = start(tables(model="linear"), fitter=None).feed(grid=records(site_load(3)))
    result = driven.monitor.begin_fit()()
    driven.restart(tables(model="linear", horizons="2h")).monitor.finish_fit(result)
    assert driven.monitor.algorithm.fitted is None


def test_experts_can_join_the_blend_over_a_restart():
    rows = records(site_load(4))
    driven = start(tables(model="auto", experts="linear")).feed(grid=rows[:80])
    driven.restart(tables(model="auto", experts=["linear", "kriging"])).feed(grid=rows[80:90])
    assert set(driven.monitor.details().horizons[0].experts) == {"smoothing", *RULES, "linear", "kriging"}


PLUG_IN = """
from dataclasses import dataclass
import numpy as np
from plantwatch.models.stored import stored

@stored("test_usual_change")
@dataclass
class UsualChange:
    changes: np.ndarray
    def predict(self, cases):
        return np.tile(self.changes, (len(cases.slots), 1))

def fit(training, previous):
    return UsualChange(np.average(training.changes, axis=0, weights=training.weights))
"""


def test_another_package_s_expert_is_fitted_in_the_trainer_and_blended(tmp_path):
    (tmp_path / "usual.py").write_text(PLUG_IN)
    (info := tmp_path / "usual-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: usual\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[plantwatch.forecast_experts]\nusual = usual:fit\n")
    load = 100 + np.random.default_rng(0).normal(1, 1, 80).cumsum()
    (tmp_path / "load.csv").write_text("time,load\n" + "".join(f"{at(row)},{x}\n" for row, x in enumerate(load)))
    config = (
        '[sources.grid]\nfile = "load.csv"\n[forecasts.site]\ninputs = "grid"\ntarget = "load"\nexperts = ["usual"]\n'
    )
    (tmp_path / "plant.toml").write_text(config)
    command = [*PLANTWATCH, "replay", tmp_path / "plant.toml", "--out", tmp_path / "out"]
    subprocess.run(command, env=environment({}) | {"PYTHONPATH": str(tmp_path)}, check=True, capture_output=True)
    assert "usual passed the check" in (tmp_path / "out" / "report.html").read_text()
