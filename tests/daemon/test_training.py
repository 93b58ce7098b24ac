import os
import signal
import threading
import time
from functools import partial

import psutil
import pytest

from plantwatch.daemon.runtime import fit_queue, memory
from plantwatch.daemon.runtime.trainer import Trainer
from plantwatch.daemon.settings.config import TrainingSettings
from plantwatch.daemon.state import codec
from tests.support.programs import wait_for


@pytest.fixture(scope="module")
def trainer():
    with Trainer(TrainingSettings()) as running:
        yield running


def test_a_fit_runs_in_another_process_on_the_samples_of_its_moment(trainer):
    samples = [1, 2]
    running = trainer.submit(partial(sum, samples))
    samples.append(99)
    assert codec.loads(running.result().result) == 3
    assert codec.loads(trainer.fit(os.getpid).result) != os.getpid()


@pytest.mark.parametrize(
    ("job", "outcome"),
    [
        (partial(int, "x"), "failed"),
        (object, "failed"),  # a result that cannot be stored
        (partial(os._exit, 3), "crashed"),
        (partial(bytearray, 1 << 60), "out_of_memory"),
        (partial(signal.raise_signal, signal.SIGKILL), "out_of_memory"),
    ],
)
def test_a_fit_that_goes_wrong_is_named_and_the_next_one_works(trainer, job, outcome):
    failed = trainer.fit(job)
    assert (failed.outcome, failed.result, bool(failed.error)) == (outcome, None, True)
    assert trainer.fit(int).outcome == "ok"


def test_a_hung_fit_is_ended():
    with Trainer(TrainingSettings(time_limit="500ms")) as impatient:
        assert impatient.fit(partial(time.sleep, 3600)).outcome == "timed_out"
        wait_for(lambda: impatient.fit(int).outcome == "ok")


def test_a_fit_that_passes_its_memory_limit_ends_only_its_trainer():
    greedy = partial(exec, "import time; held = b'x' * (400 << 20); time.sleep(100)")
    with Trainer(TrainingSettings(memory_limit="200MiB")) as limited:
        outcome = limited.fit(greedy)
        assert (outcome.outcome, "over 200 MiB" in outcome.error) == ("out_of_memory", True)
        assert limited.fit(int).outcome == "ok"


def test_by_default_a_trainer_gets_what_the_container_leaves(monkeypatch):
    monkeypatch.setattr(memory, "_memory_limit", lambda: 8 << 30)
    own = psutil.Process().memory_info().rss
    assert memory.spare_memory() + own == pytest.approx(0.9 * (8 << 30), rel=0.01)


def test_a_heavy_monitor_starves_no_other(monkeypatch):
    clock, order, go = [0.0], [], threading.Event()
    monkeypatch.setattr(fit_queue, "time", type("Clock", (), {"monotonic": staticmethod(lambda: clock[0])}))

    def work(name, seconds, _trainer):
        go.wait()
        clock[0] += seconds
        order.append(name)

    with fit_queue.FitQueue(TrainingSettings()) as fits:
        for name, seconds, count in ("heavy", 10, 5), ("light", 1, 15):
            for _ in range(count):
                fits.request(name, partial(work, name, seconds))
        go.set()
        wait_for(lambda: len(order) == 20)
    assert order[:11] == ["heavy"] + ["light"] * 10
    assert "heavy" in order[11:13]
