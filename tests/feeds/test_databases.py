"""Kafka Connect, Debezium and Avro."""

import json
from uuid import UUID

import pytest

from plantwatch.connectors.formats import open_decoder
from plantwatch.connectors.records import HOUR, Message, Rejected, Unavailable
from plantwatch.daemon.settings.source import SourceSettings
from tests.feeds.plant import START
from tests.feeds.reading import decode, refusal, values
from tests.feeds.senders import READING_JSON, avro, avro_body, message

MS = START // 1000
ROW = {"id": 9, "drawn": MS, "point": "top", "c4": 1.5}


def event(op, after=None, before=None, hours=1):
    document = {"op": op, "before": before, "after": after, "source": {"ts_ms": MS + hours * 3_600_000}}
    return message(document, '{"id": 9}')


def lab(*messages, **settings):
    records = decode(*messages, format="connect", where={"point": "top"}, **settings)
    return [(r.time - START, r.values, r.key, r.withdrawn, r.known_at and r.known_at - START) for r in records]


def test_an_update_corrects_and_a_delete_withdraws():
    sent = [event("c", ROW), event("u", ROW | {"c4": 1.7}, hours=2), event("d", before={"id": 9}, hours=3)]
    assert lab(*sent, Message(None, b'{"id": 9}')) == [
        (0, {"c4": 1.5}, "9", False, HOUR),
        (0, {"c4": 1.7}, "9", False, 2 * HOUR),
        (0, {"c4": None}, "9", True, 3 * HOUR),
    ]


def test_a_delete_of_a_row_not_seen_is_made_from_its_last_contents():
    assert lab(event("d", before=ROW)) == [(0, {"c4": None}, "9", True, HOUR)]


def test_a_row_that_moves_is_withdrawn_from_where_it_was():
    assert lab(event("c", ROW), event("u", ROW | {"point": "bottom"}))[1:] == [(0, {"c4": None}, "9", True, HOUR)]
    moved = lab(event("c", ROW), event("u", ROW | {"drawn": MS + 1}))[1:]
    assert [(time, withdrawn) for time, _, _, withdrawn, _ in moved] == [(0, True), (1000, False)]


def test_a_correction_is_not_known_before_it_is_made():
    row = ROW | {"reported": MS + 1000}
    found = lab(event("r", row), event("c", row), event("u", row, hours=5), known_at="reported")
    assert [known for *_, known in found] == [1_000_000, 1_000_000, 5 * HOUR]


def test_flattened_events_and_their_tombstones():
    created = message(ROW | {"__op": "c"}, '{"id": 9}')
    for deletion in (message(ROW | {"__deleted": "true"}, '{"id": 9}'), Message(None, b'{"id": 9}')):
        assert [withdrawn for _, _, _, withdrawn, _ in lab(created, deletion)] == [False, True]


@pytest.mark.parametrize(
    ("own", "key"), [({}, '{"id": 9}'), ({}, "9"), ({"id": None, "sample_no": 9}, '{"sample_no": 9}')]
)
def test_flattening_that_adds_no_fields(own, key):
    row = ROW | own
    found = lab(message(row, key), message(row | {"c4": 1.7}, key), message(None, key), timezone="Europe/Berlin")
    assert [(time, values["c4"], key, gone) for time, values, key, gone, _ in found] == [
        (-HOUR, 1.5, "9", False),
        (-HOUR, 1.7, "9", False),
        (-HOUR, None, "9", True),
    ]


def test_a_delete_that_cannot_be_matched_is_reported_once():
    assert refusal(event("d", before={"id": 9}), format="connect").reason == "unknown_row"
    assert refusal(Message(None, b'{"id": 9}'), format="connect").reason == "unknown_row"
    elsewhere = event("c", ROW | {"point": "bottom"})
    assert lab(elsewhere, event("d", before={"id": 9}), Message(None, b'{"id": 9}')) == []


@pytest.mark.parametrize("first", ["B1ww", "AeJA", "E9aH/xQz"])
def test_a_decimal_with_no_padding_is_refused_and_so_is_the_rest_of_its_column(first):
    decoder = open_decoder(SourceSettings(format="connect"), {})
    for result in (first, "1234"):
        with pytest.raises(Rejected, match=r"decimal\.handling\.mode"):
            decoder.decode(event("c", {"drawn": MS, "analyte": "C4H8", "result": result}))
    assert values(event("c", {"drawn": MS, "analyte": "pH25", "result": "Pass"}), format="connect") == [
        {"pH25": "Pass"}
    ]


def test_an_ordinary_key_is_no_row_identity():
    assert lab(message({"drawn": MS, "point": "top", "pump_id": "a"}, '{"pump_id": "a"}'))[0][2] is None
    assert lab(message({"drawn": MS, "point": "top", "c4": 1}, "unit1")) == [(0, {"c4": 1}, None, False, None)]


@pytest.mark.parametrize(
    ("type_name", "drawn", "read"),
    [
        ("io.debezium.time.Timestamp", MS, START - HOUR),
        ("io.debezium.time.MicroTimestamp", START, START - HOUR),
        ("io.debezium.time.NanoTimestamp", START * 1000, START - HOUR),
        ("io.debezium.time.Date", MS // 86_400_000, START - 21 * HOUR),
        ("io.debezium.time.IsoTimestamp", "2026-01-12T20:00:00Z", START - HOUR),
        ("io.debezium.time.IsoDate", "2026-01-12Z", START - 21 * HOUR),
        ("io.debezium.time.ZonedTimestamp", "2026-01-12T20:00:00Z", START),
        ("org.apache.kafka.connect.data.Timestamp", MS, START - HOUR),
    ],
)
def test_debezium_types(type_name, drawn, read):
    decimal = {"field": "c4", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    variable = {"field": "c5", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
    row = {"field": "after", "type": "struct", "fields": [{"field": "drawn", "name": type_name}, decimal, variable]}
    after = {"drawn": drawn, "c4": "BNI=", "c5": {"scale": 1, "value": "/w=="}}
    sent = message({"schema": {"type": "struct", "fields": [row]}, "payload": {"op": "r", "after": after}})
    (record,) = decode(sent, format="connect", timezone="Europe/Berlin")
    assert (record.time, record.values) == (read, {"c4": 12.34, "c5": -0.1})


def test_without_its_schema_a_time_is_still_local_and_a_decimal_is_refused():
    assert lab(event("c", ROW), timezone="Europe/Berlin")[0][0] == -HOUR
    assert "decimal.handling.mode" in refusal(event("c", ROW | {"c4": "BNI="}), format="connect").detail
    assert lab(event("c", ROW | {"cost": "BNI="}), exclude="cost")[0][1] == {"c4": 1.5}


def test_an_id_field_lets_any_source_correct_itself():
    sent = [message({"time": MS, "sample": 2**60 + n, "c4": 1}) for n in (0, 1)]
    assert [record.key for record in decode(*sent, id="sample")] == [str(2**60), str(2**60 + 1)]


def avro_settings(registry, **more):
    return {"format": "avro", "schema_registry": registry.url, **more}


def test_a_registry_outage_changes_nothing_and_a_known_schema_outlasts_it(registry, plant):
    settings, memory, sent = SourceSettings(**avro_settings(registry)), {}, avro(plant[0][:1])[0]
    registry.status = 503
    with pytest.raises(Unavailable, match="503"):
        open_decoder(settings, memory).decode(sent)
    assert memory == {}
    registry.status = None
    records = open_decoder(settings, memory).decode(sent)
    registry.status = 503
    assert open_decoder(settings, memory).decode(sent) == records != []


def test_the_registry_gets_the_credentials_and_no_message_shows_them(registry, plant):
    settings = avro_settings(registry, registry_username="me", registry_password="hunter2")
    registry.status = 401
    with pytest.raises(Unavailable) as caught:
        decode(avro(plant[0][:1])[0], **settings)
    assert registry.requests == [("/schemas/ids/42", "Basic bWU6aHVudGVyMg==")]
    assert "hunter2" not in str(caught.value) + repr(SourceSettings(**settings))


def test_a_schema_id_in_a_header(registry, plant):
    guid, sent = UUID(int=5), avro(plant[0][:1])[0]
    registry.answers[f"/schemas/guids/{guid}"] = {"schema": READING_JSON}
    moved = sent._replace(value=sent.value[5:], headers=[("__value_schema_id", b"\1" + guid.bytes)])
    assert values(moved, **avro_settings(registry)) == values(sent, **avro_settings(registry))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "unknown_schema"),
        ({"schemaType": "PROTOBUF", "schema": ""}, "unknown_schema"),
        ({"schema": '{"type": "array", "items": "null"}'}, "unknown_schema"),
        ({"schema": '{"type": "record", "name": "N", "fields": [{"name": "n", "type": ["null", "N"]}]}'}, "too_deep"),
    ],
)
def test_a_schema_that_cannot_be_used(registry, answer, reason):
    registry.answers |= {"/schemas/ids/7": answer} if answer else {}
    assert refusal(Message(b"\0\0\0\0\7" + b"\xfe" * 8 + b"\0"), **avro_settings(registry)).reason == reason


def test_debezium_in_avro_with_a_referenced_schema(registry):
    drawn = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    c4 = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
    row = {"type": "record", "name": "Row", "fields": [{"name": "drawn", "type": drawn}, {"name": "c4", "type": c4}]}
    key = {"type": "record", "name": "lims.Key", "fields": [{"name": "id", "type": "int"}]}

    def envelope(row_type):
        fields = [{"name": "after", "type": ["null", row_type]}, {"name": "op", "type": "string"}]
        return {"type": "record", "name": "Envelope", "fields": fields}

    reference = {"name": "Row", "subject": "lims/row", "version": 1}
    registry.answers |= {
        "/schemas/ids/1": {"schema": json.dumps(key)},
        "/schemas/ids/2": {"schema": json.dumps(envelope("Row")), "references": [reference]},
        "/subjects/lims%2Frow/versions/1": {"schema": json.dumps(row)},
    }
    body = avro_body(envelope(row), {"op": "c", "after": {"drawn": START, "c4": b"\x04\xd2"}})
    key_bytes = b"\0\0\0\0\1" + avro_body(key, {"id": 9})
    sent = Message(b"\0\0\0\0\2" + body, key_bytes), Message(None, key_bytes)
    found = decode(*sent, **avro_settings(registry, timezone="Europe/Berlin"))
    assert [(r.time, r.values, r.key, r.withdrawn) for r in found] == [
        (START - HOUR, {"c4": 12.34}, "9", False),
        (START - HOUR, {"c4": None}, "9", True),
    ]
