"""What rented clusters need: another codec, their own topic settings, and their ways of logging in."""

import base64
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.net.sasl.oauth import SaslMechanismOAuth

from plantwatch.connectors.alertmanager import Member
from plantwatch.connectors.errors import UserError
from plantwatch.connectors.kafka import connect
from plantwatch.connectors.kafka.clients import fast, open_writer
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.history import TopicHistory
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.kafka.tokens import fetch_token
from plantwatch.connectors.kafka.trouble import KafkaTrouble
from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import Unavailable
from plantwatch.connectors.schema_registry import SchemaRegistry
from plantwatch.daemon.settings.loading import make_config

MONITOR = {"fault_monitors": {"m": {"inputs": "dcs"}}}


@contextmanager
def web_server(status, body, certificate=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.kafka
@pytest.mark.parametrize("client", ["default", "fast"])
def test_each_codec_is_written_and_read(broker, unique, client):
    codecs, headers = ("none", "gzip", "snappy", "lz4", "zstd"), [("name", b"value")]
    with Cluster(Connection(brokers=broker.address)) as cluster:
        cluster.ensure_topic(unique, 1)
    for codec in codecs:
        with open_writer(Connection(brokers=broker.address, client=client, compression=codec), unique) as writer:
            writer.commit([MessageBatch(unique, b"key", [codec.encode() * 100, None], headers=headers)])
    with TopicHistory(Connection(brokers=broker.address), unique) as history:
        found = [(message.key, message.value, message.headers) for message in history.messages(0)]
    assert found == [(b"key", value, headers) for codec in codecs for value in (codec.encode() * 100, None)]
    log = b"".join(path.read_bytes() for path in (broker.folder / "data" / f"{unique}-0").glob("*.log"))
    assert (b"none" * 100 in log, b"gzip" * 100 in log, b"\x1f\x8b\x08" in log) == (True, False, True)


def test_event_hubs_gets_gzip_unasked():
    assert (Connection(brokers="plant.servicebus.windows.net:9093").codec, Connection().codec) == ("gzip", "lz4")


@pytest.mark.kafka
def test_a_topic_whose_segment_size_is_refused_is_still_made_and_compacted(broker, unique):
    with Cluster(Connection(brokers=broker.address)) as cluster:
        assert cluster.ensure_topic(unique, 1, {"cleanup.policy": "compact", "segment.bytes": "1"}).partitions == 1
        with pytest.raises(KafkaTrouble, match=r"cleanup\.policy"):
            cluster.ensure_topic(f"{unique}.other", 1, {"cleanup.policy": "never"})
    admin = KafkaAdminClient(bootstrap_servers=broker.address)
    assert "compact" in str(admin.describe_configs([ConfigResource("topic", unique, ["cleanup.policy"])]))
    admin.close()


def test_msk_gets_a_token_signed_for_the_brokers_region(monkeypatch):
    for name, value in {
        "ACCESS_KEY_ID": "AKIDEXAMPLE",
        "SECRET_ACCESS_KEY": "x",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    connection = Connection(brokers="boot-1.c2.kafka-serverless.eu-north-1.amazonaws.com:9098", sasl="aws_msk_iam")
    signed = urlsplit(base64.urlsafe_b64decode(fetch_token(connection)[0] + "==").decode())
    assert (signed.hostname, connection.protocol) == ("kafka.eu-north-1.amazonaws.com", "SASL_SSL")
    assert parse_qs(signed.query)["X-Amz-Credential"][0].startswith("AKIDEXAMPLE/")
    assert (
        connect._security(connection)["sasl_mechanism"] == fast._options(connection)["sasl.mechanism"] == "OAUTHBEARER"
    )


def test_both_clients_send_the_oauth_extensions():
    with web_server(200, b'{"access_token": "t"}') as url:
        login = {"username": "plant", "password": "secret", "token_url": url}
        connection = Connection(sasl="OAUTHBEARER", extensions={"logicalCluster": "lkc-1"}, **login)
        sent = SaslMechanismOAuth(**connect._security(connection)).auth_bytes()
        assert sent == b"n,,\x01auth=Bearer t\x01logicalCluster=lkc-1\x01\x01"
        assert fast._options(connection)["oauth_cb"]("")[::3] == ("t", {"logicalCluster": "lkc-1"})


@pytest.mark.parametrize("signer", ["system", "plant", "stranger"])
def test_https_trusts_the_systems_store_and_the_plants_authority_alone(tmp_path, monkeypatch, signer):
    authorities = {name: trustme.CA() for name in ("system", "plant", "stranger")}
    for name, authority in authorities.items():
        authority.cert_pem.write_to_path(tmp_path / name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system"))
    certificate = authorities[signer].issue_cert("127.0.0.1")
    with web_server(200, b'{"access_token": "t"}', certificate) as url, web_server(200, b"[]", certificate) as registry:
        kafka = {
            "ca_file": tmp_path / "plant",
            "sasl": "OAUTHBEARER",
            "username": "a",
            "password": "b",
            "token_url": url,
        }
        config = make_config(
            {"kafka": kafka, "sources": {"dcs": {"format": "avro", "schema_registry": registry}}} | MONITOR
        )
        assert Member(url, ca_file=config.alertmanager_ca_file).send().up == (signer != "stranger")
        for call in lambda: fetch_token(config.kafka), SchemaRegistry(config.sources["dcs"]).probe:
            if signer == "stranger":
                with pytest.raises((UserError, Unavailable), match=r"(?i)certificate"):
                    call()
            else:
                call()


@pytest.mark.parametrize(("status", "body"), [(404, b"<html>Not Found</html>"), (404, b""), (200, b'{"hello": 1}')])
def test_another_web_server_is_not_taken_for_a_registry(status, body):
    with web_server(status, body) as url, pytest.raises(Unavailable, match="no schema registry"):
        SchemaRegistry(
            make_config({"sources": {"dcs": {"format": "avro", "schema_registry": url}}} | MONITOR).sources["dcs"]
        ).probe()


def test_the_group_follows_the_prefix_unless_it_is_set():
    tables = ({}, {"prefix": "north"}, {"prefix": "north", "group": "ours"})
    groups = [make_config({"kafka": kafka, "sources": {"dcs": {}}} | MONITOR).kafka.group for kafka in tables]
    assert groups == ["plantwatch", "north", "ours"]
