"""A daemon in this process, on a small plant whose every name tries to pass for markup."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx
import numpy as np
import orjson

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.output import FILE
from plantwatch.daemon.engine.playback import play
from plantwatch.daemon.runtime.fit_queue import FitQueue
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.settings.loading import load_config
from plantwatch.daemon.state import codec
from plantwatch.daemon.web.server import serving
from plantwatch.daemon.web.token import read_token
from tests.support.driving import START, fit_here, table_records
from tests.support.programs import free_port

TAG = "</script><script>window.ran=1</script>"
ASSET = "<img src=x onerror=window.ran=1> & P/1?#%"
TARGET = '<a href="https://example.invalid">y</a> %{x}'
FAULT = "<b>leak</b> [red]"
ROWS, FIRST_FAULT, SECOND_FAULT = 700, slice(400, 440), slice(670, None)
LAB_ROWS = range(10, 390, 30)

CONFIG = f"""
[sources.dcs]
file = "dcs.jsonl"
asset = "asset"
timezone = "Asia/Kolkata"

[sources.lab]
file = "lab.jsonl"
asset = "asset"
delay = "5m"

[soft_sensors.quality]
inputs = "dcs"
labels = "lab"
target = '{TARGET}'
unit = "<i>%</i>"
model = "linear"
augment = "md_mtd"

[fault_monitors.pump]
inputs = "dcs"
"""


def row_time(row):
    return START + row * MINUTE


def plant_records(asset=ASSET, seed=0):
    """Two faults in `TAG`, of which the second lasts to the end, and a tag that dies."""
    rng = np.random.default_rng(seed)
    flow, heat = rng.standard_normal((2, ROWS))
    columns = {"flow": flow, "heat": heat, TAG: flow + heat, "power": flow - heat, "level": 2 * flow}
    columns = {tag: 50 + values + 0.1 * rng.standard_normal(ROWS) for tag, values in columns.items()}
    columns["spare"] = np.where(np.arange(ROWS) < 5, 1.0, np.nan)
    for rows in (FIRST_FAULT, SECOND_FAULT):
        columns[TAG][rows] += 3
    results = {row: round(20 + float(flow[row]) + 0.05 * rng.standard_normal(), 3) for row in LAB_ROWS}
    labs = [Record(row_time(row), {TARGET: value}, asset) for row, value in results.items()]
    return {"dcs": table_records(columns, asset=asset), "lab": labs}


def write_files(folder):
    """Each ends in a line that is no JSON."""
    for source, records in plant_records().items():
        messages = ({"time": format_time(one.time), "asset": one.asset, **one.values} for one in records)
        (folder / f"{source}.jsonl").write_bytes(b"\n".join([*map(orjson.dumps, messages), TAG.encode()]))


def write_config(folder, http=""):
    path = folder / "plantwatch.toml"
    path.write_text(f'{CONFIG}\n[http]\nlisten = "127.0.0.1:{free_port()}"\n{http}')
    return path


def learned_state(folder):
    engine = Engine(load_config(write_config(folder), {}))
    engine.fitter = fit_here
    for _ in play(engine, {(name, FILE): records for name, records in plant_records().items()}):
        pass
    return codec.dumps(engine.state)


class Site:
    def __init__(self, path, hub, url):
        self.path, self.hub, self.url = path, hub, url
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)

    @property
    def station(self):
        return self.hub.stations[0]

    @property
    def token(self):
        return read_token(self.hub.config)

    def start(self, state):
        self.hub.stations[0] = SharedEngine(Engine(self.hub.config, codec.loads(state)), self.hub.fits)
        self.arrive()

    def restart(self):
        with self.station.view() as engine:
            self.start(codec.dumps(engine.state))

    def arrive(self, seconds_ago=0):
        """As if each monitor's latest row had been read then."""
        self.hub.answered_at.update(dict.fromkeys(self.station.engine.slots, self.hub.started - seconds_ago))
        self.hub.sources["dcs"].last_arrival = self.hub.started - seconds_ago

    def copy_asset(self, names, alarmed=()):
        with self.station.changing() as engine:
            for (monitor, _), slot in list(engine.slots.items()):
                stored = codec.dumps(slot.state)
                for name in names:
                    copy = engine.state.roster.slots[monitor, name] = codec.loads(stored)
                    alerts = copy.memory.open_alerts if name in alarmed else {}
                    copy.memory.open_alerts = {kind: replace(one, asset=name) for kind, one in alerts.items()}
                    if name not in alarmed and "alarm" in copy.trail.last.columns:
                        copy.trail.last.columns |= {"alarm": [False], "score": [0.4]}
            self.hub.stations[0] = SharedEngine(Engine(self.hub.config, engine.state), self.hub.fits)
        self.arrive()

    def fit(self):
        with self.station.changing() as engine:
            for slot in engine.slots.values():
                slot.fit_now(fit_here, engine.take_output())

    def view(self, monitor):
        return self.http.get("/api/monitor", params={"monitor": monitor, "asset": ASSET}).raise_for_status().json()

    def post(self, action, monitor, headers=None, **fields):
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        order = {"action": action, "monitor": monitor, "asset": ASSET} | fields
        return self.http.post("/api/actions", json=order, headers=headers)

    def act(self, action, monitor, **fields):
        response = self.post(action, monitor, **fields)
        assert response.status_code == 200, response.text
        return response.json()["done"]


@contextmanager
def running_site(path, state):
    config, stop = load_config(path, {}), threading.Event()
    with FitQueue(config.training) as fits, serving(hub := Hub(config, fits)) as url:
        site = Site(path, hub, url)
        site.start(state)
        hub.health.set("starting", "", None)

        def commit():
            while not stop.wait(0.02):
                for station in list(hub.stations.values()):
                    with station.drained() as (_, output):
                        hub.record(output)

        committer = threading.Thread(target=commit)
        committer.start()
        try:
            yield site
        finally:
            stop.set()
            committer.join()
            site.http.close()
