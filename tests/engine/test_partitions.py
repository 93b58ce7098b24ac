"""How a topic is spread over partitions changes nothing that a monitor sees."""

import pytest

from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.engine.commands import Advance, Assign, Receive
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.ingest import merge
from plantwatch.daemon.settings.loading import make_config
from tests.feeds.plant import iso
from tests.feeds.senders import message, sparkplug_message
from tests.support.driving import START, Driven, start

MINUTES = 30
SPREADS = pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
BATCHES = pytest.mark.parametrize("batch", [1, 7, 1000])


def at(minute):
    return START + int(minute * MINUTE)


def telegraf(device, time, tag, value):
    return message({"name": "pump", "tags": {"unit": device}, "fields": {tag: value}, "timestamp": time // 1000})


def influx(device, time, tag, value):
    return message(f"pump,unit={device} {tag}={value} {time * 1000}".encode())


def opcua(device, time, tag, value):
    return message({"DataSetWriterId": device, "Payload": {tag: {"Value": value, "SourceTimestamp": iso(time)}}})


def umh(device, time, tag, value):
    return message({"value": value, "timestamp_ms": time // 1000}, f"umh.v1.acme.{device}._historian.{tag}")


def sparkplug(device, time, tag, value):
    return sparkplug_message("NDATA", time, [(1, tag), (13, value)], node=device)


FORMATS = pytest.mark.parametrize("send", [telegraf, influx, opcua, umh, sparkplug])


def series(send, device, tag, value, minutes):
    return [(at(minute), send(device, at(minute), tag, value)) for minute in minutes]


def spread(source, apart, *streams):
    """Each stream of (time, message) on a partition of its own, or all on one."""
    if not apart:
        streams = [sorted((sent for stream in streams for sent in stream), key=lambda sent: sent[0])]
    return {
        (source, partition): [sent._replace(offset=offset) for offset, (_, sent) in enumerate(stream)]
        for partition, stream in enumerate(streams)
    }


def plain_rows():
    return {("dcs", 0): [message({"time": iso(at(minute)), "x": 1.0}) for minute in range(MINUTES)]}


def analyser(*tags):
    """A node's birth, and its data, which has aliases alone. The nth minute's reading of each tag is n."""
    birth = sparkplug_message("NBIRTH", at(0), *([(1, tag), (2, n), (4, 10), (13, 0.0)] for n, tag in enumerate(tags)))
    data = [
        (at(minute), sparkplug_message("NDATA", at(minute), *([(2, n), (13, float(minute))] for n in range(len(tags)))))
        for minute in range(1, MINUTES - 1)
    ]
    return data, [(at(0), birth)]


@FORMATS
@SPREADS
@BATCHES
def test_a_second_devices_tag_of_the_same_name_is_rejected(tables, send, apart, batch):
    tables["sources"]["dcs"] = {"format": send.__name__, "period": "1m"}
    first, second = series(send, "A", "x", 1.0, range(MINUTES)), series(send, "B", "x", -9.0, range(1, MINUTES))
    driven = start(tables).read(spread("dcs", apart, first, second), batch).finish()
    assert (len(driven.predictions), driven.alerts) == (MINUTES, [])  # a mean with B's readings would be negative
    assert [reject["reason"] for reject in driven.rejects] == ["ambiguous_tag"] * len(second)


@FORMATS
@SPREADS
def test_a_second_devices_labels_are_rejected(tables, send, apart):
    tables["sources"]["lab"] = {"format": send.__name__}
    first, second = series(send, "A", "y", 1.0, range(0, 25, 5)), series(send, "B", "y", 100.0, range(2, 25, 5))
    driven = start(tables).read(plain_rows() | spread("lab", apart, second, first), batch=2).finish()
    assert driven.monitor.state.labels == [1.0] * len(first)
    assert [reject["reason"] for reject in driven.rejects] == ["ambiguous_tag"] * len(second)


@FORMATS
@SPREADS
def test_a_replacement_takes_a_tag_over_after_ten_minutes_also_across_a_restart(tables, send, apart):
    tables["sources"]["dcs"] = {"format": send.__name__, "period": "1m"}
    driven = start(tables).read(spread("dcs", apart, series(send, "old", "x", 1.0, range(5)), [])).restart()
    driven.read(spread("dcs", apart, [], series(send, "new", "x", -1.0, range(12, 20)))).finish()
    assert [reject["time"] for reject in driven.rejects] == [iso(at(12)), iso(at(13))]
    assert [alert["time"] for alert in driven.alerts] == [iso(at(14))]


@SPREADS
@BATCHES
def test_sparkplug_labels_among_the_rows_are_learned(tables, apart, batch):
    tables["sources"]["dcs"] = {"format": "sparkplug", "period": "1m"}
    tables["probes"]["p"]["labels"] = "dcs"
    driven = start(tables).read(spread("dcs", apart, *analyser("x", "y")), batch).finish()
    assert (driven.monitor.state.labels, driven.rejects) == (list(range(MINUTES - 1)), [])


@SPREADS
@BATCHES
def test_a_sparkplug_source_of_labels_is_learned_in_time(tables, apart, batch, monkeypatch):
    monkeypatch.setattr(merge, "ENOUGH_QUEUED", 3)
    tables["sources"]["lab"] = {"format": "sparkplug"}
    driven = start(tables).read(plain_rows() | spread("lab", apart, *analyser("y")), batch).finish()
    assert [prediction["value"] for prediction in driven.predictions] == [sum(range(n)) for n in range(MINUTES)]
    assert driven.rejects == []


def test_sparkplug_labels_with_no_birth_are_reported(tables):
    tables["sources"]["lab"] = {"format": "sparkplug"}
    data, _ = analyser("y")
    driven = start(tables).read(plain_rows() | spread("lab", False, data)).finish()
    assert [reject["reason"] for reject in driven.rejects] == ["unknown_alias"] * len(data)


def test_labels_that_wait_for_another_partition_outlast_a_restart(tables):
    tables["sources"]["lab"] = {"format": "sparkplug"}
    driven, feeds = start(tables), spread("lab", True, *analyser("y"))
    for command in Assign(list(feeds)), Receive(("lab", 0), feeds["lab", 0]), Advance([("lab", 0)], 1000):
        driven.apply(command)
    driven.restart().read(plain_rows() | feeds | {("lab", 0): []}).finish()
    assert driven.monitor.state.labels == list(range(MINUTES - 1))


def test_labels_are_not_read_far_ahead_of_a_slower_partition(tables, monkeypatch):
    monkeypatch.setattr(merge, "ENOUGH_QUEUED", 3)
    tables["sources"]["lab"] = {"format": "sparkplug"}
    engine, feeds = start(tables).engine, spread("lab", True, *analyser("y"))
    engine.apply(Assign(list(feeds)))
    engine.apply(Receive(("lab", 0), feeds["lab", 0]))
    assert engine.wanted(()) == {("lab", 1)}


def test_learning_one_asset_keeps_the_birth_that_it_shares_with_another(tables):
    tables["sources"]["dcs"] = {"format": "sparkplug", "period": "1m", "pattern": "plant/edge1/{asset}/{tag}"}
    tables["probes"]["p"]["labels"] = "dcs"
    driven = Driven(Engine(make_config(tables), keep=lambda _, record: record.asset == "B"))
    driven.read(spread("dcs", True, *analyser("A/y", "B/y"))).finish()
    assert (driven.monitor.asset, driven.monitor.state.labels) == ("B", list(range(MINUTES - 1)))


@pytest.mark.parametrize(("changes", "tags"), [(None, ("own", "x")), (False, ("x",))], ids=["changes", "whole rows"])
def test_a_second_devices_other_tags_are_kept_unless_its_message_is_a_whole_row(tables, changes, tags):
    tables["sources"]["dcs"] = {"format": "influx", "period": "1m", "changes": changes}
    first, second = series(influx, "A", "x", 1.0, range(5)), series(influx, "B", "own=2,x", -9.0, [1.5, 2.5])
    driven = start(tables).read(spread("dcs", True, first, second)).finish()
    assert tuple(tag.tag for tag in driven.engine.inputs.status("dcs").tags) == tags
    assert (len(driven.rejects), driven.alerts) == (2, [])
