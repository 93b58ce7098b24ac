"""Real programs for tests, on loopback."""

import os
import shutil
import socket
import time

import pytest


def missing(what):
    """Skip visibly, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_program(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", patience=180):
    """The first true value of `condition()`. The patience only ends a hang, and is no measure of speed."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value
