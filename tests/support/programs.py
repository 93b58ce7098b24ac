"""Real programs for tests, on loopback."""

import os
import shutil

import pytest

from tools.broker import free_port
from tools.process import wait_for

__all__ = ["free_port", "missing", "require_program", "wait_for"]


def missing(what):
    """Skip visibly, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_program(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))
