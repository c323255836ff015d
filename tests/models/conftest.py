import os

import pytest

from surefoot.testing import FakeClock
from tests.models.desk import Desk
from tests.models.stand_in import PREFIXES, StandIn


@pytest.fixture
def direct(monkeypatch):
    """No proxy, CA bundle or Google key from the developer's own environment."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith(("SSL_CERT_", "GOOGLE_API")):
            monkeypatch.delenv(name)


@pytest.fixture
def server(direct):
    with StandIn() as server:
        yield server


@pytest.fixture(params=PREFIXES)
def prefix(request):
    return request.param


@pytest.fixture
def clock():
    with FakeClock() as clock:
        yield clock


@pytest.fixture
def desk(tmp_path, clock):
    return Desk(tmp_path)
