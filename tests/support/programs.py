"""Real programs for tests, on loopback."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from tools.broker import free_port
from tools.process import wait_for

__all__ = ["free_port", "missing", "open_sockets", "require_program", "wait_for"]


def missing(what):
    """Skip visibly, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_program(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))


def open_sockets():
    found = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            found.add(str(descriptor.readlink()))
    return {target for target in found if target.startswith("socket:")}
