"""The serving process's memory, and how serving time grows with tags, assets and rows."""

import subprocess
import time
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import orjson

from benchmarks.scenario import print_table, target
from benchmarks.wide_plant import CONFIG, Bench, bench, plant
from plantwatch.connectors.kafka.clients import open_writer
from plantwatch.connectors.kafka.writer import GroupOffsets
from plantwatch.connectors.records import DAY, MINUTE, Message
from plantwatch.daemon.engine.encoding import encode_predictions
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.output import FILE
from plantwatch.daemon.engine.playback import play
from plantwatch.daemon.runtime.shard_state import ShardState
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.runtime.trainer_process import run_job
from plantwatch.daemon.settings.loading import load_config, make_config
from plantwatch.daemon.simulation.export import export
from plantwatch.daemon.state import codec
from plantwatch.daemon.state.store import Store
from tools.process import PLANTWATCH, Daemon, all_read, environment

MILLION = 1_000_000


def megabytes(daemon: Daemon, figure: str) -> float:
    """Linux's VmRSS (now) or VmHWM (the peak)."""
    assert daemon.process
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition(f"{figure}:")[2].split()[0]) * 1024 / MILLION


def messages(fields: Iterator[dict], assets: int) -> Iterator[Message]:
    return (Message(orjson.dumps({**one, "unit": f"unit-{n}"})) for one in fields for n in range(assets))


def trained_fleet(assets: int, tags: int, rows: int, lab_spacing: int) -> tuple[Engine, Iterator[dict]]:
    """An engine whose assets are all copies of one trained asset, and the rows that come next."""
    source = plant(tags, MINUTE)
    past = list(islice(source, rows))
    engine = Engine(config := make_config(tomllib.loads(CONFIG.format(name="fleet", assets='asset = "unit"'))))
    engine.fitter = run_job
    feeds = {"dcs": (row for row, _ in past), "lab": (result for _, result in past[lab_spacing // 2 :: lab_spacing])}
    for _ in play(engine, {(name, FILE): messages(fields, 1) for name, fields in feeds.items()}):
        pass
    (saved,) = map(codec.dumps, engine.state.roster.slots.values())
    engine.state.roster.slots = {("quality", f"unit-{n}"): codec.loads(saved) for n in range(assets)}
    return Engine(config, engine.state), (row for row, _ in source)


def serving_seconds(assets: int, tags: int, rows: int) -> float:
    """To decode, answer and encode `rows` rows of each asset, arriving 100 at a time."""
    engine, source = trained_fleet(assets, tags, 1500, 100)
    feeds = {("dcs", FILE): list(messages(islice(source, rows), assets)), ("lab", FILE): []}
    started = time.process_time()
    outputs = play(engine, feeds, 100 * assets)
    answered = sum(len(encode_predictions(block)) for output in outputs for block in output.predictions)
    assert answered == rows * assets
    return time.process_time() - started


def one_plant(setup: Bench) -> float:
    config = export(setup.folder / "plant", 3 * DAY, meter_lead=30 * DAY)
    settings = {"KAFKA__BROKERS": setup.broker.address}
    subprocess.run([*PLANTWATCH, "publish", config], env=environment(settings), check=True, stdout=subprocess.DEVNULL)
    with Daemon(config, setup.folder / "plant", settings) as daemon:
        daemon.wait_for(lambda: all_read(setup.cluster, "plantwatch", ["plant.dcs", "plant.grid"]), "the plant", 1800)
        assert daemon.get("/").is_success and daemon.get("/metrics").is_success
        return megabytes(daemon, "VmHWM")


def many_assets(setup: Bench, assets: int = 500) -> float:
    """Each starts from two weeks of rows and 250 lab results. The peak includes loading and writing a snapshot."""
    engine, source = trained_fleet(assets, 20, 20_000, 80)
    daemon = setup.daemon("fleet", assets=True)
    config = load_config(daemon.config, environment(daemon.settings))
    state_id = TopicLayout.prepare(config, setup.cluster).own_id("state")
    with open_writer(config.kafka, "fleet.0") as writer, Store(config, 0, state_id, writer) as store:
        store.snapshot(ShardState(engine.state).items(), [], GroupOffsets("fleet"))
    print(f"A snapshot of {assets} assets is {store.snapshot_bytes / MILLION:.0f} MB.")
    with daemon:
        daemon.wait_until("serving", 900)
        setup.send("fleet", (({**row, "unit": f"unit-{n}"}, {}) for row in source for n in range(assets)), 400 * assets)
        setup.wait_until_read("fleet", daemon)
        assert daemon.metric("assets", status="good") + daemon.metric("assets", status="uncertain") == assets
        return megabytes(daemon, "VmHWM")


def long_run(setup: Bench) -> tuple[float, float]:
    """Memory after the first and the tenth million rows, with a lab result every 20,000."""
    source, daemon, sizes = plant(), setup.daemon("long", "fast"), []
    try:
        setup.train("long", daemon, source)
        for _ in range(10):
            setup.send("long", source, MILLION, 20_000)
            setup.wait_until_read("long", daemon)
            sizes.append(megabytes(daemon, "VmRSS"))
            print(f"{len(sizes)} million rows: {sizes[-1]:.0f} MB", flush=True)
    finally:
        daemon.kill()
    return sizes[0], sizes[-1]


def run() -> bool:
    base = {"assets": 5, "tags": 20, "rows": 4000}
    seconds = serving_seconds(**base)
    growth = {name: serving_seconds(**base | {name: 10 * size}) / seconds for name, size in base.items()}
    print_table("Serving time, from 5 assets, 20 tags and 4,000 rows", ["Ten times the", "Costs"], growth.items())
    with bench() as setup:
        one, many, (first, tenth) = one_plant(setup), many_assets(setup), long_run(setup)
    met = [
        target("one plant, under 250 MB", f"{one:.0f} MB", one < 250),
        target("500 assets, under 1 GB", f"{many:.0f} MB", many < 1000),
        target("growth over nine million rows, under 5 %", f"{first:.0f} to {tenth:.0f} MB", tenth < 1.05 * first),
        target(
            "ten times the load, at most 12 times the time", f"{max(growth.values()):.1f}", max(growth.values()) <= 12
        ),
    ]
    return all(met)
