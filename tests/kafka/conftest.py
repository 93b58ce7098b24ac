import gc

import pytest


@pytest.fixture
def uncollected():
    """The daemon seldom collects cycles, so the collector must not be what closes a socket."""
    gc.disable()
    yield
    gc.enable()
