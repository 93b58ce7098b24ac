"""Messages for each CPU-second, beside the pipelines that a team would otherwise write.

Each contestant reads the same backlog with Kafka transactions. Its CPU time, child processes included, is taken once
for a token backlog and once for a large one, and the difference counts, so that starting up does not.
"""

import subprocess
import sys
from collections.abc import Callable

import psutil

from benchmarks.scenario import print_table, target
from benchmarks.wide_plant import Bench, bench, plant
from tools.process import all_read, wait_for

FEW, MANY = 1000, 200_000


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))


def rate(cost: Callable[[int], float]) -> float:
    few, many = cost(FEW), cost(MANY)
    return (MANY - FEW) / (many - few)


def plantwatch(setup: Bench, client: str) -> float:
    source, daemon = plant(), setup.daemon(client, client)

    def cost(rows: int) -> float:
        daemon.stop()
        setup.send(client, source, rows)
        setup.wait_until_read(client, daemon.start())
        assert daemon.process
        spent = cpu_seconds(daemon.process.pid)
        answered = lambda: daemon.metric("predictions_total") - daemon.metric("predictions_total", status="bad")  # noqa: E731
        daemon.wait_for(lambda: answered() == rows, "a value for each row", 30)
        return spent

    try:
        setup.train(client, daemon, source)
        return rate(cost)
    finally:
        daemon.kill()


def peer(setup: Bench, name: str) -> float:
    def cost(rows: int) -> float:
        run = f"{name}-{rows}"
        for topic in "dcs", "out":
            setup.cluster.ensure_topic(f"{run}.{topic}", 1)
        setup.send(run, plant(), rows)
        command = [sys.executable, "-m", "benchmarks.throughput.peers", name, setup.broker.address, run]
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: process.poll() is not None or all_read(setup.cluster, run, [f"{run}.dcs"]), name, 3600)
                assert setup.cluster.ends([(f"{run}.out", 0)], committed=False)[f"{run}.out", 0] >= rows
                return cpu_seconds(process.pid)
            finally:
                process.kill()

    return rate(cost)


def run() -> bool:
    with bench() as setup:
        rates = {f"plantwatch, {client} client": plantwatch(setup, client) for client in ("default", "fast")}
        rates |= {name: peer(setup, name) for name in ("kafka_python", "confluent", "quix_river")}
    print_table("Throughput", ["Run", "Messages a CPU-second"], [(name, f"{r:,.0f}") for name, r in rates.items()])
    goals = [("default", "kafka_python", 0.8), ("fast", "quix_river", 2), ("fast", "confluent", 0.6)]
    ratios = [
        (client, other, rates[f"plantwatch, {client} client"] / rates[other], goal) for client, other, goal in goals
    ]
    met = [
        target(f"{client} client, at least {goal} of {other}", f"{r:.2f}", r >= goal)
        for client, other, r, goal in ratios
    ]
    return all(met)
