"""What a trained monitor of 20 tags costs: for a row that comes alone, in a backlog, for a fit, and in state."""

import time

import numpy as np

from benchmarks.scenario import print_table
from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.monitors.fault import FaultMonitor
from plantwatch.daemon.settings.fault import FaultSettings
from plantwatch.daemon.state import codec
from plantwatch.models.rows import Rows

TAGS, TRAINED, TIMED = 20, 8000, 3000


def print_costs() -> None:
    rng, count = np.random.default_rng(0), TRAINED + 2 * TIMED
    values = 200 + rng.normal(size=(count, 3)) @ rng.normal(size=(3, TAGS)) + rng.normal(0, 0.1, (count, TAGS))
    rows = Rows(MINUTE * np.arange(count), tuple(f"tag{number:02}" for number in range(TAGS)), values, MINUTE)
    monitor = FaultMonitor("pump", None, FaultSettings(inputs=("dcs",)))
    list(monitor.algorithm.run(rows[:TRAINED]))
    alone = _microseconds_a_row(monitor, [rows[row : row + 1] for row in range(TRAINED, TRAINED + TIMED)])
    backlog = _microseconds_a_row(monitor, [rows[TRAINED + TIMED :]])
    monitor.memory.retrain.request("on request")
    started = time.process_time()
    monitor.algorithm.train()
    fit, size = time.process_time() - started, len(codec.dumps(monitor.memory))
    header = ("A row alone, µs", "In a backlog, µs", "A fit, ms", "Stored, kB")
    print_table(
        f"CPU and state with {TAGS} tags", header, [(round(alone), round(backlog), round(1e3 * fit), size // 1000)]
    )


def _microseconds_a_row(monitor: FaultMonitor, blocks: list[Rows]) -> float:
    """With all that it learns between fits, but not the fits."""
    started = time.process_time()
    for block in blocks:
        while (count := monitor.observe(block)) < len(block):
            block = block[count:]
        monitor.outbox.answers.clear()
    return 1e6 * (time.process_time() - started) / sum(map(len, blocks))
