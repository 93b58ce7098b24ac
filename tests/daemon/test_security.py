"""Each way of logging in, on a real broker that grants only the rights that the docs list."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from plantwatch.connectors.kafka.clients import open_writer
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.history import TopicHistory
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.kafka.trouble import KafkaTrouble
from plantwatch.connectors.kafka.writer import MessageBatch
from tests.support.programs import free_port

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("security")]
PASSWORD = "correct-horse-battery"
MODULES = "org.apache.kafka.common.security"


class TokenEndpoint(BaseHTTPRequestHandler):
    """Gives the unsigned tokens that a broker with no key set accepts."""

    def do_POST(self):
        known = self.headers["Authorization"] == "Basic " + base64.b64encode(f"plant:{PASSWORD}".encode()).decode()
        parts = {"alg": "none"}, {"sub": "plant", "iat": int(time.time()), "exp": int(time.time()) + 3600}
        token = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token + ".", "expires_in": 3600} if known else {}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def secured(new_broker, tmp_path_factory):
    """The broker, and the settings for each way in."""
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("plant", common_name="plant")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")

    def key(pair, encryption):
        loaded = serialization.load_pem_private_key(pair.private_key_pem.bytes(), None)
        return loaded.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)

    (folder / "client.key").write_bytes(key(client, serialization.BestAvailableEncryption(PASSWORD.encode())))
    (folder / "server.pem").write_bytes(key(server, serialization.NoEncryption()) + server.cert_chain_pems[0].bytes())
    listeners = {"TLS": ("SSL", free_port()), "MUTUAL": ("SSL", free_port()), "SASL": ("SASL_SSL", free_port())}
    jaas = "listener.name.sasl.{}.sasl.jaas.config".format
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]+).*/$1/,DEFAULT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        jaas("plain"): f'{MODULES}.plain.PlainLoginModule required user_plant="{PASSWORD}";',
        jaas("scram-sha-256"): f"{MODULES}.scram.ScramLoginModule required;",
        jaas("scram-sha-512"): f"{MODULES}.scram.ScramLoginModule required;",
        jaas(
            "oauthbearer"
        ): f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="x";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=plant,password={PASSWORD}]" for bits in (256, 512)]
    tokens = ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint)
    server.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    tokens.socket = context.wrap_socket(tokens.socket, server_side=True)
    threading.Thread(target=tokens.serve_forever, daemon=True).start()

    def way(listener, **more):
        return {"brokers": f"127.0.0.1:{listeners[listener][1]}", "ca_file": folder / "ca.pem", **more}

    login = {"username": "plant", "password": PASSWORD}
    ways = {sasl: way("SASL", sasl=sasl, **login) for sasl in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")}
    ways["OAUTHBEARER"] = way("SASL", sasl="OAUTHBEARER", token_url=f"https://127.0.0.1:{tokens.server_port}", **login)
    ways["OAUTHBEARER"]["extensions"] = {"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
    ways["tls"] = way("TLS")
    ways["mutual"] = way(
        "MUTUAL", cert_file=folder / "client.pem", key_file=folder / "client.key", key_password=PASSWORD
    )
    with new_broker(listeners=listeners, properties=properties, format_options=users) as broker:
        yield broker, ways
    tokens.shutdown()
    tokens.server_close()


def grant(broker, name, inputs=()):
    """The table in docs/operations.md."""
    literal, prefixed = ACLResourcePatternType.LITERAL, ACLResourcePatternType.PREFIXED
    rights = [(ResourceType.TOPIC, topic, literal, "READ") for topic in inputs]
    rights += [(ResourceType.TOPIC, f"{name}.", prefixed, operation) for operation in ("CREATE", "WRITE")]
    rights += [(ResourceType.TOPIC, f"{name}.state", literal, "READ")]
    rights += [
        (ResourceType.GROUP, name, literal, "READ"),
        (ResourceType.TRANSACTIONAL_ID, f"{name}.", prefixed, "WRITE"),
    ]
    admin = KafkaAdminClient(bootstrap_servers=broker.address)
    admin.create_acls(
        [
            ACL("User:plant", "*", ACLOperation[right[3]], ACLPermissionType.ALLOW, ResourcePattern(*right[:3]))
            for right in rights
        ]
    )
    admin.close()


@pytest.mark.parametrize("client", ["default", "fast"])
@pytest.mark.parametrize("way", ["tls", "mutual", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_each_way_in_can_write_and_read(secured, unique, way, client):
    broker, ways = secured
    grant(broker, unique)
    connection, topic = Connection(**ways[way], client=client, group=unique), f"{unique}.state"
    with Cluster(connection) as cluster:
        cluster.ensure_topic(topic, 1)
    with open_writer(connection, f"{unique}.0") as writer:
        writer.commit([MessageBatch(topic, b"k", [b"v"])])
    with open_writer(connection, f"{unique}.0"), TopicHistory(connection, topic) as history:
        assert [message.value for message in history.messages(0)] == [b"v"]


@pytest.mark.parametrize(
    ("way", "change", "cause"),
    [
        ("SCRAM-SHA-512", {"password": "wrong-secret"}, "(?i)authentication"),
        ("OAUTHBEARER", {"password": "wrong-secret"}, "status 401"),
        ("tls", {"ca_file": None, "tls": True}, "(?i)certificate"),
        ("mutual", {"cert_file": None, "key_file": None}, "cannot reach Kafka"),
    ],
)
def test_a_refused_login_is_explained_without_the_secret(secured, monkeypatch, caplog, way, change, cause):
    monkeypatch.setattr("plantwatch.connectors.kafka.connect.BOOTSTRAP_SECONDS", 3)
    with pytest.raises(KafkaTrouble, match=cause) as raised:
        Cluster(Connection(**secured[1][way] | change))
    assert "wrong-secret" not in str(raised.value) + caplog.text


def test_the_daemon_needs_no_more_than_the_documented_rights(secured, new_site):
    broker, ways = secured
    site = new_site(broker).keep_only("fault_monitors")
    site.send("events", [])
    site.send("dcs", site.messages("dcs")[:50])
    grant(broker, site.name, [f"{site.name}.dcs", f"{site.name}.events"])
    daemon = site.daemon(**{f"KAFKA__{name.upper()}": value for name, value in ways["SCRAM-SHA-512"].items()}).start()
    site.wait_until_read(daemon)
    shown = daemon.get("/metrics").text + daemon.get("/readyz").text + daemon.get("/").text
    assert daemon.stop() == 0
    daemon.start().wait_until("serving")
    assert len(site.output("predictions")) == 50
    assert PASSWORD not in shown + daemon.log
    assert all(PASSWORD.encode() not in path.read_bytes() for path in daemon.state.iterdir())
