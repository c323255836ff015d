import pytest

from surefoot.journal.journal import Journal
from tests.services import postgres_server, postgres_url  # noqa: F401


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """An empty journal, on each store in turn."""
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def journal(url):
    with Journal(url) as opened:
        yield opened


@pytest.fixture
def database(journal):
    return journal._database
