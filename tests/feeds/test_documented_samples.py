"""Each format's sample in the manual, read with the config beside it."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from google.protobuf import text_format

from plantwatch.connectors.formats import FORMATS
from plantwatch.connectors.formats._sparkplug_schema import Payload
from plantwatch.connectors.records import REJECT_REASONS
from tests.feeds.reading import decode
from tests.feeds.senders import avro_body, message

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
SECTIONS = {
    title: (re.search(r"With the key `(.*)`", body), *re.findall(r"```\w+\n(.*?)```", body, re.DOTALL))
    for title, body in re.findall(r"^### (.*?)\n(.*?)(?=^#)", PAGE, re.DOTALL | re.MULTILINE)
    if PAGE.index(f"### {title}") < PAGE.index("## Files")
}
NEW_YEAR = 1_767_225_600_000_000


def source(config):
    return next(iter(tomllib.loads(config)["sources"].values()))


def test_every_format_and_reject_reason_is_there():
    assert {source(config).get("format", "json") for *_, config in SECTIONS.values()} == set(FORMATS)
    assert [reason for reason in REJECT_REASONS if f"`{reason}`" not in PAGE] == []


@pytest.mark.parametrize("title", SECTIONS)
def test_the_sample_is_read_by_its_config(title, registry):
    key, sample, config = SECTIONS[title]
    settings, messages = source(config), [message(sample.encode(), key and key[1], stamp=NEW_YEAR)]
    if settings.get("format") == "sparkplug":
        lines = (line.split(maxsplit=1) for line in sample.splitlines())
        messages = [message(text_format.Parse(body, Payload()).SerializeToString(), topic) for topic, body in lines]
    if settings.get("format") == "avro":
        settings["schema_registry"], registry.answers["/schemas/ids/1"] = registry.url, {"schema": sample}
        reading = {"timestamp": NEW_YEAR // 1000, "tag": "TI101", "value": 81.4}
        messages = [message(b"\0\0\0\0\1" + avro_body(json.loads(sample), reading))]
    record = decode(*messages, **settings)[0]
    assert record.time == NEW_YEAR
    assert (record.find("TI101"), record.find("C4")) in ((81.4, None), (None, 0.42))


@pytest.mark.parametrize(
    ("name", "line", "settings"),
    [
        ("opcua", 'opcua,host=gw,id=ns\\=2;s\\=Unit1.TI101.PV TI101=81.4,Quality="OK (0x0)"', {}),
        ("mqtt", "mqtt_consumer,host=gw,topic=plant/U1/TI101 value=81.4", {"pattern": "plant/{asset}/{tag}"}),
    ],
)
def test_what_a_bridge_recipe_makes_telegraf_write_is_read(name, line, settings):
    recipe = tomllib.loads((Path(__file__).parents[2] / "deploy" / "telegraf" / f"{name}.conf").read_text())
    (output,), (plugin,) = recipe["outputs"]["kafka"], recipe["inputs"]
    assert line.startswith(f"{plugin},{output['routing_tag']}=")
    (record,) = decode(message(f"{line} {NEW_YEAR}000\n".encode()), format=output["data_format"], **settings)
    assert (record.time, record.values) == (NEW_YEAR, {"TI101": 81.4})
