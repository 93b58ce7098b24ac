"""Play the simulated plant against the wall clock."""

import threading
import time
from collections.abc import Iterator

from plantwatch.connectors.records import DAY, SECOND
from plantwatch.daemon.simulation.plant import Sent, simulate

METER_LEAD = 15 * DAY  # of history, so that the forecast has something to show
STEP = 0.2  # seconds


def paced(speed: float, stop: threading.Event, start: int) -> Iterator[list[Sent]]:
    """Batches of messages, `speed` times as fast as life. A slow reader slows the plant rather than falling behind."""
    messages, now = simulate(start, meter_lead=METER_LEAD), start
    upcoming = next(messages)
    while not stop.is_set():
        began, batch = time.monotonic(), []
        while upcoming.known <= now:
            batch.append(upcoming)
            upcoming = next(messages)
        yield batch
        now += int(STEP * speed * SECOND)
        stop.wait(STEP - (time.monotonic() - began))
