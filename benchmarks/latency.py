"""From sending a row to reading its prediction as committed, at 1,000 rows a second and with retrains going on."""

import threading
import time
from collections.abc import Iterator

import msgspec
import numpy as np
from confluent_kafka import Consumer, TopicPartition

from benchmarks.scenario import print_table, target
from benchmarks.wide_plant import Bench, bench, plant

RATE, SECONDS, LAB_SPACING = 1000, 60, 1000


def send(setup: Bench, name: str, source: Iterator[tuple[dict, dict]], sent: list[float]) -> None:
    began = time.monotonic()
    for number in range(RATE * SECONDS):
        time.sleep(max(0, began + number / RATE - time.monotonic()))
        row, result = next(source)
        sent.append(time.monotonic())
        setup.producer.produce(f"{name}.dcs", msgspec.json.encode(row))
        if number % LAB_SPACING == 0:
            setup.producer.produce(f"{name}.lab", msgspec.json.encode(result))
    setup.producer.flush()


def measure(setup: Bench, client: str) -> tuple[np.ndarray, float]:
    """Each row's delay in seconds, and how many fits ended meanwhile."""
    source, daemon, predictions = plant(), setup.daemon(client, client), (f"{client}.predictions", 0)
    consumer = Consumer({"bootstrap.servers": setup.broker.address, "group.id": "reader", "fetch.wait.max.ms": 50})
    try:
        setup.train(client, daemon, source)
        consumer.assign([TopicPartition(*predictions, setup.cluster.ends([predictions], committed=False)[predictions])])
        consumer.poll(1)
        sent: list[float] = []
        read: list[float] = []
        fits = daemon.metric("fits_total")
        threading.Thread(target=send, args=(setup, client, source, sent), daemon=True).start()
        while len(read) < RATE * SECONDS:
            if consumer.poll(30) is None:
                raise TimeoutError(daemon.log)
            read.append(time.monotonic())
        return np.subtract(read, sent), daemon.metric("fits_total") - fits
    finally:
        consumer.close()
        daemon.kill()


def run() -> bool:
    with bench() as setup:
        measured = {client: measure(setup, client) for client in ("default", "fast")}
    centiles = {client: 1000 * np.percentile(delays, [50, 99, 100]) for client, (delays, _) in measured.items()}
    rows = [(client, *(f"{ms:.0f}" for ms in centiles[client]), int(fits)) for client, (_, fits) in measured.items()]
    print_table(f"Delay in ms at {RATE:,} rows a second", ["Client", "Median", "99 %", "Longest", "Retrains"], rows)
    met = [
        target(f"{client} client, 99 % within 300 ms", f"{ms[1]:.0f} ms", ms[1] <= 300)
        for client, ms in centiles.items()
    ]
    return all(met)
