"""Serve the web application on threads of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from waitress.server import create_server

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.service.hub import Hub
from plantwatch.daemon.web.probes import probes


def create_app(hub: Hub) -> Flask:
    app = Flask(__name__)
    app.register_blueprint(probes(hub))
    return app


@contextmanager
def serving(hub: Hub) -> Iterator[str]:
    """Yields the address, as a URL."""
    listen = hub.config.http.listen
    host, _, port = listen.rpartition(":")
    try:
        server = create_server(
            create_app(hub), host=host.strip("[]"), port=int(port), threads=6, max_request_body_size=1 << 16, ident=""
        )
    except (OSError, ValueError) as error:
        raise UserError(f"cannot listen on {listen} ({error}); set another http.listen") from None
    threading.Thread(target=server.run, name="http", daemon=True).start()
    yield f"http://{host}:{getattr(server, 'effective_port', port)}"
