import pytest
from threadpoolctl import threadpool_limits

from plantwatch.models.soft.teacher import training
from tests.soft.plant import make_plant


@pytest.fixture(autouse=True)
def short_chains(request, monkeypatch):
    """These plants are easy, and a fraction of the usual sampling keeps the tests quick."""
    if "shipped_defaults" not in request.fixturenames:
        for name, value in {"_MOST_STEPS": 12, "_FRESH_STEPS": 60, "_DRAWS": 3, "_DRAWS_WHILE_FEW": 3}.items():
            monkeypatch.setattr(training, name, value)
    with threadpool_limits(1):
        yield


@pytest.fixture
def shipped_defaults():
    """A test that asks for this samples as the product does."""


@pytest.fixture
def plant():
    return make_plant()
