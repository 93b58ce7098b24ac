"""What every wire format must do. A new format needs a sender in `senders.py`."""

import json
import math
import random

import pytest

from plantwatch.connectors.formats import FORMATS, open_decoder
from plantwatch.connectors.parsing.documents import load_json
from plantwatch.connectors.parsing.times import EARLIEST, LATEST
from plantwatch.connectors.records import REJECT_REASONS, Message, Rejected
from plantwatch.daemon.settings.source import SourceSettings
from plantwatch.daemon.state import codec
from tests.feeds.plant import START
from tests.feeds.reading import build, decode, refusal, resolved
from tests.feeds.senders import JUNK, SENDERS

pytestmark = pytest.mark.parametrize("name", FORMATS)

ODD_VALUES = (None, True, -1, 2**63, 1e308, -0.5, "", "x", "NaN", "\0", "é" * 600, [], {}, [[]], [{}], {"Value": {}})


@pytest.fixture
def settings(name, registry):
    return {"format": name} | ({"schema_registry": registry.url} if name == "avro" else {})


def test_the_plant_gives_the_rows_of_its_clean_table(name, settings, plant, clean_rows):
    rows = build(decode(*SENDERS[name](plant[0]), **settings))
    assert rows == clean_rows
    assert all(JUNK not in row.values() for _, _, row in rows)


def test_a_restart_before_any_message_changes_nothing(name, settings, plant):
    messages, memory, records = SENDERS[name](plant[0][:12]), {}, []
    for message in messages:
        records += open_decoder(SourceSettings(**settings), memory).decode(message)
        memory = codec.loads(codec.dumps(memory))
    assert resolved(records, **settings) == decode(*messages, **settings)


def test_tags_are_chosen_renamed_and_held_to_their_ranges(name, settings, plant):
    settings |= {"tags": ["?", "ti*", "pressure", "SP104"], "rename": {"PI102": "pressure"}, "ranges": {"SP*": [0, 10]}}
    first = plant[0][0][1]
    found = {}
    for record in decode(*SENDERS[name](plant[0][:1]), **settings):
        found |= record.values
    assert found == {"TI101": first["TI101"], "pressure": first["PI102"], "SP104": None}


def test_the_names_of_a_historys_columns_do_not_disturb_the_topic(name, settings, plant):
    messages = SENDERS[name](plant[0][:3])
    columns = {"history": "export.csv", "time": ["Day", "Hour"], "tag": "PI Point", "value": "Archived"}
    assert decode(*messages, **settings, **columns) == decode(*messages, **settings)


def test_records_say_where_they_came_from(name, settings, plant):
    message = SENDERS[name](plant[0][:1])[0]._replace(offset=17, stamp=START + 5)
    assert {(record.offset, record.stamp, record.time) for record in decode(message, **settings)} == {
        (17, START + 5, START)
    }


def test_an_oversized_message_is_refused_unread(name, settings):
    rejected = refusal(Message(b"x" * 101, offset=3), **settings, max_message_bytes=100)
    assert (rejected.reason, rejected.offset) == ("too_large", 3)


def test_only_its_own_format_recognises_a_message(name, plant):
    message = SENDERS[name](plant[0][:1])[0]
    try:
        document = load_json(message.value)
    except Rejected:
        document = None
    recognised = [other for other in FORMATS if FORMATS[other].recognises(message, document)]
    assert recognised == ([] if name == "json" else [name])


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice((0, 1, 1, 5, 500))] = rng.choice(
            (b"", rng.randbytes(1), b"\xff" * 9, b'\\"', b"9" * 30)
        )
    return bytes(data)


def damage_document(document, rng):
    if isinstance(document, dict | list) and document and rng.random() < 0.85:
        key = rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
        if rng.random() < 0.15:
            del document[key]
        else:
            document[key] = damage_document(document[key], rng)
        return document
    return rng.choice(ODD_VALUES)


def test_a_damaged_message_gives_sound_records_or_is_rejected(name, settings, plant):
    rng, memory = random.Random(0), {}
    decoder = open_decoder(SourceSettings(**settings, timezone="Europe/Berlin"), memory)
    messages, reasons = SENDERS[name](plant[0][38:42]), set()
    for _ in range(2500):
        message = rng.choice(messages)
        if message.value.startswith(b"{") and rng.random() < 0.7:
            value = json.dumps(damage_document(json.loads(message.value), rng)).encode()
        else:
            kept = 5 if name == "avro" else 0  # each new schema id would be a request
            value = message.value[:kept] + damage_bytes(message.value[kept:], rng)
        key = damage_bytes(message.key, rng) if message.key and rng.random() < 0.1 else message.key
        try:
            records = decoder.decode(message._replace(value=value, key=key))
        except Rejected as rejected:
            reasons.add(rejected.reason)
            assert len(rejected.detail.encode()) < 2000
            records = rejected.kept
        for record in records:
            assert type(record.time) is int and EARLIEST <= record.time < LATEST
            for tag, reading in record.values.items():
                assert type(tag) is str
                assert reading is None or type(reading) is str or (type(reading) is float and math.isfinite(reading))
        codec.dumps(records)
    assert "malformed" in reasons and reasons <= set(REJECT_REASONS)
    assert codec.loads(codec.dumps(memory)) == memory
