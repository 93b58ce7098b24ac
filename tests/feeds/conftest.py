import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from plantwatch.connectors.records import Record
from plantwatch.daemon.cli import cli
from tests.feeds.plant import simulate
from tests.feeds.reading import build
from tests.feeds.senders import READING_JSON


@pytest.fixture(scope="session")
def plant():
    return simulate()


@pytest.fixture(scope="session")
def clean_rows(plant):
    return build([Record(time, values) for time, values in plant[0]])


@pytest.fixture
def registry():
    """A schema registry's read-only API on loopback. `answers` maps a path to a body, and `status` overrides all."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Authorization"]))
            self.send_response(server.status or (200 if self.path in server.answers else 404))
            self.end_headers()
            self.wfile.write(json.dumps(server.answers.get(self.path, {"error_code": 40403})).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answers, server.status, server.requests = {"/schemas/ids/42": {"schema": READING_JSON}}, None, []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def command():
    return lambda *arguments: CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
