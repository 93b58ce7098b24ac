import os
import uuid

# Before NumPy loads, as in the product: more threads would only spin.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402

from tests.support.programs import missing  # noqa: E402
from tools.broker import Broker, missing_programs  # noqa: E402


@pytest.fixture(scope="session")
def new_broker(tmp_path_factory):
    """Makes a broker of a test's own, to stop or to secure."""
    if absent := missing_programs():
        missing(" and ".join(absent) + " for a real Kafka broker")
    return lambda **options: Broker(tmp_path_factory.mktemp("kafka"), **options)


@pytest.fixture(scope="session")
def broker(new_broker):
    """One real broker for all tests; `broker.address` is its host and port."""
    with new_broker() as running:
        yield running


@pytest.fixture
def unique():
    """A name for this test's topics, group and prefix."""
    return "t" + uuid.uuid4().hex[:10]
