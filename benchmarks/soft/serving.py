"""What serving costs: screening, keeping the rows, and answering."""

import time

import numpy as np
from scipy.signal import lfilter

from benchmarks.scenario import print_table, target
from benchmarks.soft.driving import Driver

_TRAINED_ON, _ROWS = 2000, 60_000


def rows_a_second(tags: int, block: int, missing: float = 0.0) -> float:
    rng = np.random.default_rng(0)
    count = _ROWS * min(block, 20) // 20 // (1 + tags // 100)
    x = lfilter([0.3], [1, -0.95], rng.normal(size=(_TRAINED_ON + count, tags)), axis=0)
    y = np.roll(x[:, 0], 5) + np.tanh(x[:, 1]) + 0.1 * rng.normal(size=len(x))
    driver = Driver(np.where(rng.random(x.shape) < missing, np.nan, x), retrain_every="1000d")
    driver.learn([(row, row + 10, y[row]) for row in range(50, _TRAINED_ON - 10, 40)], refit=False)
    driver.refit()
    driver.observe(_TRAINED_ON)
    started = time.process_time()
    driver.observe(len(x), block)
    return count / (time.process_time() - started)


def serving_cost() -> bool:
    cases = [(20, 1000, 0.0), (20, 1000, 0.05), (200, 1000, 0.0), (20, 1, 0.0)]
    rates = [rows_a_second(*case) for case in cases]
    rows = [(tags, block, f"{missing:.0%}", f"{rate:,.0f}") for (tags, block, missing), rate in zip(cases, rates)]
    print_table("Serving", ("Tags", "Rows a batch", "Missing", "Rows a CPU-second"), rows)
    return target("200,000 rows a CPU-second in batches", f"{rates[0]:,.0f}", rates[0] >= 200_000)
