import pytest

from surefoot.journal.journal import store_of
from surefoot.journal.transaction import Transaction
from tests.external.desk import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(params=["new", "in use"])
def each_journal(request, monkeypatch):
    """A call through a journal that is in use takes a shorter path than the first call of a process."""
    make = Desk.__init__

    def in_use(desk, *args, **options):
        make(desk, *args, **options)
        database = store_of(desk.gate.journal)._database
        database.transact(Transaction.settings)
        assert database.is_ready()

    if request.param == "in use":
        monkeypatch.setattr(Desk, "__init__", in_use)
