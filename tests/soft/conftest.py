import pytest
from threadpoolctl import threadpool_limits

from plantwatch.models.soft.teacher import training
from tests.soft.plant import make_plant


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    """These plants are easy, and a fraction of the usual sampling keeps the tests quick."""
    for name, value in {"_MOST_MOVES": 4, "_FRESH_MOVES": 12, "_DRAWS": 2}.items():
        monkeypatch.setattr(training, name, value)
    with threadpool_limits(1):
        yield


@pytest.fixture
def plant():
    return make_plant()
