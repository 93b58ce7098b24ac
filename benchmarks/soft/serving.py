"""What serving costs: screening, keeping the rows, and answering."""

import time
import tracemalloc

import numpy as np
from scipy.signal import lfilter

from benchmarks.scenario import print_table, target
from benchmarks.soft.driving import Driver
from plantwatch.daemon.monitors.soft import SoftSensor
from plantwatch.daemon.state import codec
from plantwatch.models.arrays import Floats
from plantwatch.models.versions import KEPT_RECORDS

_TRAINED_ON, _ROWS = 2000, 60_000


def _plant(rows: int, tags: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    x = lfilter([0.3], [1, -0.95], rng.normal(size=(rows, tags)), axis=0)
    return x, np.roll(x[:, 0], 5) + np.tanh(x[:, 1]) + 0.1 * rng.normal(size=rows)


def rows_a_second(tags: int, block: int, missing: float = 0.0) -> float:
    rng = np.random.default_rng(0)
    count = _ROWS * min(block, 20) // 20 // (1 + tags // 100)
    x, y = _plant(_TRAINED_ON + count, tags, rng)
    driver = Driver(np.where(rng.random(x.shape) < missing, np.nan, x), retrain_every="1000d")
    driver.learn([(row, row + 10, y[row]) for row in range(50, _TRAINED_ON - 10, 40)], refit=False)
    driver.refit()
    driver.observe(_TRAINED_ON)
    blocks = [driver.rows[first : first + block] for first in range(_TRAINED_ON, len(x), block)]
    started = time.process_time()
    for rows in blocks:
        while (answered := driver.monitor.observe(rows)) < len(rows):
            rows = rows[answered:]
        driver.monitor.outbox.answers.clear()
    return count / (time.process_time() - started)


def full_kilobytes() -> float:
    """Of a sensor of 20 tags whose rows, samples and versions are all at their limits."""
    x, y = _plant(5400, 20, np.random.default_rng(0))
    driver, results = Driver(x), [(row, row + 10, y[row]) for row in range(10, 5200, 20)]
    driver.learn(results[: -KEPT_RECORDS - 2], refit=False)
    driver.learn(results[-KEPT_RECORDS - 2 :])
    stored = codec.dumps(driver.monitor.memory)
    tracemalloc.start()
    monitor = SoftSensor("sensor", None, driver.monitor.settings, codec.loads(stored))
    monitor.observe(driver.rows[driver.answered : driver.answered + 1])
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / 1000


def serving_cost() -> bool:
    cases = [(20, 1000, 0.0), (20, 1000, 0.05), (200, 1000, 0.0), (20, 1, 0.0)]
    rates, size = [rows_a_second(*case) for case in cases], full_kilobytes()
    rows = [(tags, block, f"{missing:.0%}", f"{rate:,.0f}") for (tags, block, missing), rate in zip(cases, rates)]
    print_table("Serving", ("Tags", "Rows a batch", "Missing", "Rows a CPU-second"), rows)
    print(f"A sensor of 20 tags with full buffers holds {size:.0f} kB.")
    return target("200,000 rows a CPU-second in batches", f"{rates[0]:,.0f}", rates[0] >= 200_000)
