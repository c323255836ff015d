import pytest

from tests.console.desk import Desk


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    with desk.journal:
        yield desk
