"""The plant as each gateway would send it. A bad reading carries a number wherever the format lets it."""

import base64
import io
import json
import struct

import fastavro

from plantwatch.connectors.records import Message
from tests.feeds.plant import changes, iso

JUNK = 9999.0
GOOD, BAD = "The operation succeeded. StatusGood (0x0)", "Sensor failure. StatusBadSensorFailure (0x808C0000)"


def message(document, key=None, headers=(), **rest):
    value = document if isinstance(document, bytes | None) else json.dumps(document).encode()
    return Message(value, key and key.encode(), headers=headers, **rest)


def one_by_one(rows):
    return [(time, tag, value) for time, values in changes(rows) for tag, value in values.items()]


def shown(value):
    return JUNK if value is None else value


def plain(rows):
    return [message({"time": iso(time), **values}) for time, values in rows]


def telegraf(rows):
    return [
        message(
            {
                "name": "opcua",
                "tags": {"host": "gw1", "id": f"ns=2;s={tag}"},
                "fields": {tag: shown(value), "Quality": BAD if value is None else GOOD},
                "timestamp": time // 10**6,
            },
            tag,
        )
        for time, tag, value in one_by_one(rows)
    ]


def influx(rows):
    line = 'opcua,host=gw\\ 1,id=ns\\=2;s\\={0} {0}={1},Quality="{2}" {3}\n'
    return [
        message(line.format(tag, shown(value), BAD if value is None else "OK (0x0)", time * 1000).encode(), tag)
        for time, tag, value in one_by_one(rows)
    ]


def kepware(rows):
    return [
        message(
            {
                "timestamp": time // 1000 + 250,
                "values": [
                    {"id": tag, "v": shown(v), "q": v is not None, "t": time // 1000} for tag, v in sent.items()
                ],
            }
        )
        for time, sent in changes(rows)
    ]


def opcua(rows):
    def data_value(time, value):
        status = {"Status": {"Code": 0x408F0000}} if value is None else {}
        return {"UaType": 11, "Value": shown(value), "SourceTimestamp": iso(time), **status}

    return [
        message(
            {
                "MessageId": str(time),
                "MessageType": "ua-data",
                "Messages": [
                    {
                        "DataSetWriterId": 4,
                        "MessageType": "ua-deltaframe",
                        "Payload": {tag: data_value(time, value) for tag, value in sent.items()},
                    }
                ],
            }
        )
        for time, sent in changes(rows)
    ]


def umh(rows):
    return [
        message(
            {"value": shown(value), "timestamp_ms": time // 1000},
            f"umh.v1.acme.unit1._historian.{tag}",
            [("opcua_attr_statuscode", (BAD if value is None else GOOD).encode())],
        )
        for time, tag, value in one_by_one(rows)
    ]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(*fields):
    """Pairs of field number and value, written by hand, so that the decoder's own schema is put to the test."""
    data = b""
    for number, value in fields:
        if isinstance(value, float):
            data += varint(number << 3 | 1) + struct.pack("<d", value)
        elif isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            body = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(body)) + body
    return data


def quality_property(code):
    return 9, protobuf((1, "Quality"), (2, protobuf((1, 3), (3, code))))


def sparkplug_message(kind, time, *metrics, node="edge1"):
    payload = protobuf((1, time // 1000), *((2, protobuf(*metric)) for metric in metrics))
    return message(payload, f"spBv1.0/plant/{kind}/{node}")


def sparkplug(rows):
    aliases = {tag: alias for alias, tag in enumerate(rows[0][1])}
    messages = []
    for time, sent in changes(rows):
        metrics = [
            [
                *([] if messages else [(1, tag), (4, 10)]),
                *[(2, aliases[tag]), (3, time // 1000), (13, shown(value))],
                *([quality_property(500)] if value is None else []),
            ]
            for tag, value in sent.items()
        ]
        messages.append(sparkplug_message("NDATA" if messages else "NBIRTH", time, *metrics))
    return messages


def decimal(value, scale):
    return base64.b64encode(round(value * 10**scale).to_bytes(4, signed=True)).decode()


def connect(rows):
    stamp = {"field": "time", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"}
    number = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "4"}}
    schema = {"type": "struct", "fields": [stamp, *({"field": tag, **number} for tag in rows[0][1])]}
    return [
        message(
            {
                "schema": schema,
                "payload": {"time": time // 1000} | {tag: v and decimal(v, 4) for tag, v in values.items()},
            }
        )
        for time, values in rows
    ]


READING = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "tag", "type": "string"},
        {"name": "value", "type": ["null", "double"]},
        {"name": "quality", "type": {"type": "enum", "name": "Quality", "symbols": ["GOOD", "BAD"]}},
    ],
}


READING_JSON = json.dumps(READING)


def avro_body(schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return body.getvalue()


def avro(rows):
    """With READING as schema 42."""
    return [
        message(
            b"\0\0\0\0\x2a"
            + avro_body(
                READING,
                {"timestamp": time // 1000, "tag": tag, "value": shown(v), "quality": "BAD" if v is None else "GOOD"},
            ),
            tag,
        )
        for time, tag, v in one_by_one(rows)
    ]


SENDERS = {"json": plain} | {
    sender.__name__: sender for sender in (telegraf, influx, kepware, opcua, umh, sparkplug, connect, avro)
}
