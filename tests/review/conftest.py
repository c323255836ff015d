import pytest

from surefoot import Journal
from surefoot.testing import FakeClock


@pytest.fixture
def journal():
    with Journal(":memory:") as opened:
        yield opened


@pytest.fixture
def clock():
    with FakeClock() as fake:
        yield fake
