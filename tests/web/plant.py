"""A daemon in this process, on a small plant whose every name tries to pass for markup."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx
import msgspec
import numpy as np

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import MINUTE, SECOND, Record
from plantwatch.daemon.engine.commands import Reconcile
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.playback import make_fit, play
from plantwatch.daemon.ingest.rejects import FILE
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines
from plantwatch.daemon.runtime.fit_queue import FitQueue
from plantwatch.daemon.runtime.health import Health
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
        (folder / f"{source}.jsonl").write_bytes(b"\n".join([*map(msgspec.json.encode, messages), TAG.encode()]))


def write_config(folder, http="", soft=""):
    path, tables = folder / "plantwatch.toml", CONFIG.replace("[fault_monitors", f"{soft}\n[fault_monitors")
    path.write_text(f'{tables}\n[http]\nlisten = "127.0.0.1:{free_port()}"\n{http}')
    return path


def learned_state(folder):
    engine = Engine(load_config(write_config(folder), {}))
    for _ in play(engine, {(name, FILE): records for name, records in plant_records().items()}, fit_here):
        pass
    return codec.dumps(engine.state())


class Site:
    def __init__(self, path, config, engines, health, activity, url):
        self.path, self.config, self.url = path, config, url
        self.engines, self.health, self.activity = engines, health, activity
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)

    @property
    def shared(self):
        return self.engines.by_shard[0]

    @property
    def engine(self):
        with self.shared.view() as engine:
            return engine

    @property
    def token(self):
        return read_token(self.config)

    def start(self, state):
        self.engines.by_shard[0] = SharedEngine(Engine(self.config, codec.loads(state)), self.engines.fits)
        self.arrive()

    def restart(self):
        with self.shared.view() as engine:
            self.start(codec.dumps(engine.state()))

    def arrive(self, seconds_ago=0):
        """As if each monitor's latest row had been read then."""
        self.activity.sources["dcs"].last_arrival = then = self.activity.started - seconds_ago
        for runner in self.engine.runners.values():
            runner.state.received = int(then * SECOND)

    def copy_asset(self, names, alarmed=()):
        with self.shared.view() as engine:
            for (monitor, _), runner in list(engine.runners.items()):
                stored = codec.dumps(runner.state)
                for name in names:
                    copy = engine.state().monitors.runners[monitor, name] = codec.loads(stored)
                    alerts = copy.memory.open_alerts if name in alarmed else {}
                    copy.memory.open_alerts = {
                        kind: replace(one, asset=name, id=f"{one.id} {name}") for kind, one in alerts.items()
                    }
                    if name not in alarmed and "alarm" in copy.history.last.columns:
                        copy.history.last.columns |= {"alarm": [False], "score": [0.4]}
            copied = Engine(self.config, engine.state())
            copied.apply(Reconcile())
            self.engines.by_shard[0] = SharedEngine(copied, self.engines.fits)
        self.arrive()

    def fit(self):
        for key in self.engine.fits_due():
            make_fit(self.shared.apply, key, fit_here)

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
def running_site(path, state, simulated=True):
    """With `simulated`, the plant's time stands at its latest row. Without, that row is years old."""
    config, stop = load_config(path, {}), threading.Event()
    activity = Activity(config, health := Health())
    with (
        FitQueue(config.training) as fits,
        serving(config, engines := Engines(fits), health, activity, simulated) as url,
    ):
        site = Site(path, config, engines, health, activity, url)
        site.start(state)
        health.set("starting", "", None)

        def commit():
            while not stop.wait(0.02):
                for shared in engines:
                    with shared.committing() as (_, output):
                        activity.record(output)

        committer = threading.Thread(target=commit)
        committer.start()
        try:
            yield site
        finally:
            stop.set()
            committer.join()
            site.http.close()
