"""A snapshot is written over many commits, has only what changed, and with the journal gives the state again."""

import copy
import gc

import numpy as np
import pytest

from plantwatch.connectors.kafka.clients import open_writer
from plantwatch.connectors.kafka.writer import GroupOffsets
from plantwatch.connectors.records import MINUTE, Record
from plantwatch.daemon.engine.commands import Advance, Receive
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.ingest.rejects import FILE
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.state import array_file, codec, records, store
from plantwatch.daemon.state.array_file import ArrayFile
from tests.support.driving import START, Driven, assert_same_outputs, start

TABLES = {"sources": {"dcs": {"asset": "unit"}, "lab": {"asset": "unit", "delay": "1m"}}}
TABLES["soft_sensors"] = {"y": {"inputs": "dcs", "labels": "lab", "target": "y", "model": "linear", "augment": "none"}}
READINGS = np.random.default_rng(0).standard_normal((2100, 8))


def rows(minutes, assets):
    return [Record(START + m * MINUTE, dict(zip("abcdefgh", READINGS[m].tolist())), a) for m in minutes for a in assets]


@pytest.fixture
def driven():
    labs = [Record(START + m * MINUTE, {"y": float(READINGS[m, 0])}, a) for m in range(100, 2000, 200) for a in "ABC"]
    return start(TABLES).feed(dcs=rows(range(2000), "ABC"), lab=labs)


def test_a_monitor_is_saved_as_it_was_when_the_snapshot_began_and_only_if_it_has_changed(driven):
    saved, engine = {}, driven.engine

    def save(key, state):
        saved[key[1]] = codec.loads(codec.dumps(state))
        return state

    engine.begin_snapshot(save, everything=False)
    driven.feed(dcs=rows([2000], "A"))
    assert list(saved) == ["A"]
    while engine.continue_snapshot():
        pass
    assert {asset: state.memory.clock for asset, state in saved.items()} == dict.fromkeys("ABC", START + 1999 * MINUTE)
    saved.clear()
    engine.begin_snapshot(save, everything=False)
    while engine.continue_snapshot():
        pass
    assert list(saved) == ["A"]


def test_live_rows_wait_for_no_save_and_repeating_them_gives_the_same_state(driven):
    engine, saved, order = driven.engine, {}, []
    dcs, lab = ("dcs", FILE), ("lab", FILE)

    def save(key, state):
        saved[key] = codec.dumps(state)
        order.append(key[1])
        return state

    def live(minutes, results=()):
        return [Receive(lab, list(results)), Receive(dcs, rows(minutes, "ABC")), Advance([dcs, lab], 1000, None, False)]

    rest = codec.dumps(engine.begin_snapshot(save, everything=True))
    journal = [*live(range(2000, 2010)), *live(range(2010, 2020), [Record(START + 2005 * MINUTE, {"y": 0.5}, "B")])]
    later = live(range(2020, 2030))
    for command in copy.deepcopy(journal):
        engine.apply(command)
    assert order == ["B"]
    while engine.continue_snapshot():
        pass
    for command in copy.deepcopy(later):
        engine.apply(command)

    state = codec.loads(rest)
    state.monitors.runners = {key: codec.loads(saved[key]) for key in engine.runners}
    recovered = Driven(Engine(engine.config, state))
    for command in journal + later:
        recovered.engine.apply(command)
    driven.predictions.clear()
    for own in driven, recovered:
        own.feed(dcs=rows(range(2030, 2060), "ABC"))
    assert_same_outputs(recovered.predictions, driven.predictions)
    for key, runner in engine.runners.items():
        assert recovered.monitors[key].state.history.times.tolist() == runner.monitor.state.history.times.tolist()
        assert recovered.monitors[key].readout() == runner.monitor.readout()


def test_monitors_answer_alike_with_their_arrays_on_disk(driven, tmp_path, monkeypatch):
    monkeypatch.setattr(array_file, "HEAP_BYTES", 0)
    monkeypatch.setattr(array_file, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(array_file, "WORTH_MOVING", 1)
    other, arrays = (
        Driven(Engine(driven.engine.config, codec.loads(codec.dumps(driven.engine.state())))),
        ArrayFile(tmp_path),
    )
    arrays.review()
    other.engine.begin_snapshot(lambda _, state: arrays.rested(state), everything=True)
    driven.predictions.clear()
    for own in driven, other:
        own.feed(dcs=rows([2000], "ABC"))
        arrays.review()
        own.feed(dcs=rows(range(2001, 2100), "ABC"), lab=[Record(START + 2050 * MINUTE, {"y": 0.5}, "A")])
    assert array_file._is_placed(other.engine.runners["y", "B"].state.history.values)
    assert_same_outputs(other.predictions, driven.predictions)


def test_a_place_in_the_file_is_used_again_only_when_no_view_of_it_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(array_file, "HEAP_BYTES", 0)
    (arrays := ArrayFile(tmp_path)).review()
    view = arrays.place(np.ones((100, 100)))[3, ::2]
    gc.collect()
    address = arrays.place(np.zeros((100, 100))).ctypes.data
    assert (view.sum(), arrays.place(np.zeros((100, 100))).ctypes.data) == (50, address)


@pytest.mark.kafka
def test_only_changed_pieces_are_written_and_a_half_written_snapshot_leaves_the_last_in_force(site, monkeypatch):
    monkeypatch.setattr(store, "SHARE_BYTES", 100_000)
    config, offsets, rng = site.config, GroupOffsets(site.name), np.random.default_rng(0)
    with site.cluster() as cluster:
        state_id = TopicLayout.prepare(config, cluster).own_id("state")

        def opened():
            writer = site.stack.enter_context(open_writer(config.kafka, f"{site.name}.0"))
            own = site.stack.enter_context(store.Store(config, 0, state_id, writer, ArrayFile(config.state.dir)))
            return own, own.load(cluster)

        def snapshot(own, items):
            own.begin_snapshot()
            for name, value in items.items():
                own.put(name, records.split(value))
            own.end_snapshot(["cold", "hot"])

        cold, hot = rng.random(100_000), [rng.random(50_000) for _ in range(3)]
        own, _ = opened()
        snapshot(own, {"cold": cold, "hot": [cold, hot[0]]})
        own.commit(None, [], offsets)
        own.commit("one", [], offsets)
        snapshot(own, {"hot": [cold, hot[1]]})
        assert 0.8 * hot[1].nbytes < own.snapshot_bytes < 1.05 * hot[1].nbytes
        own.commit("two", [], offsets)
        assert own.saving

        own, (items, journal, *_) = opened()
        assert (items["hot"][1].tolist(), journal) == (hot[0].tolist(), ["one", "two"])
        snapshot(own, items)
        own.commit(None, [], offsets)
        snapshot(own, {"hot": [cold, hot[2]]})
        entries = []
        while own.has_work:
            entries.append(len(entries))
            own.commit(entries[-1], [], offsets)
        for lose_the_copy in False, True:
            if lose_the_copy:
                own._discard_mirror()
            own, (items, journal, _, pieces) = opened()
            assert (items["cold"].tolist(), items["hot"][1].tolist(), journal) == (
                cold.tolist(),
                hot[2].tolist(),
                entries,
            )
            assert {key for key in own._mirror.keys() if key.startswith(b"piece/")} == pieces  # noqa: SIM118
