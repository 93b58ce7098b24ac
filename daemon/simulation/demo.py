"""The daemon on the simulated plant, with no broker, telling what it does."""

import threading
import time
from collections.abc import Callable, Iterator
from itertools import count

import orjson

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, HOUR, SECOND, Message
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.output import FILE, Output
from plantwatch.daemon.engine.runner import MonitorRunner
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.settings.types import format_duration
from plantwatch.daemon.simulation.pace import paced

SPEED = 3600  # an hour a second
REPORT_EVERY = 3 * HOUR


def run_demo(hub: Hub, stop: threading.Event, say: Callable[[str], None], speed: float = SPEED) -> None:
    station = hub.stations[0] = SharedEngine(Engine(hub.config), hub.fits)
    lanes = [(name, FILE) for name in hub.sources]
    for lane in lanes:
        station.engine.intake.open_lane(lane)
    hub.health.set("starting", "", None)
    narrator, offsets = _Narrator(), count()
    for batch in paced(speed, stop, start=int(time.time() * SECOND) // DAY * DAY - 30 * DAY):
        for lane in lanes:
            sent = [Message(orjson.dumps(one.fields), offset=next(offsets)) for one in batch if one.source == lane[0]]
            station.receive(lane, sent)
        while station.advance(lanes, 1000):
            pass
        station.tick(0)
        station.request_fits()
        with station.drained() as (_, output):
            hub.record(output)
        hub.review()
        with station.view() as engine:
            lines = list(narrator.tell(engine, output))
        for line in lines:
            say(f"{format_time(engine.state.clock)[:16].replace('T', ' ')}  {line}")
    station.close()


class _Narrator:
    def __init__(self) -> None:
        self._reported = 0
        self._versions: dict[str, int] = {}

    def tell(self, engine: Engine, output: Output) -> Iterator[str]:
        for alert in output.alerts:
            yield f"{'ALERT' if alert.state == 'firing' else 'cleared':9} {alert.monitor}: {alert.summary}"
        due = engine.state.clock >= self._reported + REPORT_EVERY
        for (name, _), slot in engine.slots.items():
            version = slot.monitor.memory.versions.serving
            if version and version.number != self._versions.get(name) and (due or name not in self._versions):
                self._versions[name] = version.number
                samples = f"{version.real_samples} real and {version.virtual_samples} virtual samples"
                yield f"{'retrained':9} {name}: version {version.number}, {version.recipe}, on {samples}"
            if due:
                yield from (f"{'predicted':9} {name}: {text}" for text in _latest(slot))
        if due:
            self._reported = engine.state.clock


def _latest(slot: MonitorRunner) -> Iterator[str]:
    for entry in slot.state.trail.latest()[-1:]:
        status = entry["status"] + (f" ({', '.join(entry['reasons'])})" if entry["reasons"] else "")
        if entry["status"] == "bad":
            yield f"no answer yet, {status}"
        elif "alarm" in entry:
            yield f"{entry['fault'] if entry['alarm'] else 'normal'}, score {entry['score']:.2f}, {status}"
        else:
            ahead = f" in {format_duration(entry['target_time'] - entry['time'])}" if "target_time" in entry else ""
            band = f"{entry['low']:.4g} to {entry['high']:.4g}"
            yield f"{entry['value']:.4g} {slot.monitor.settings.unit}{ahead} ({band}), {status}"
