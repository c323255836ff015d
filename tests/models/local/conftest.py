import pytest

from surefoot.models.local import LocalModel


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("SUREFOOT_THREADS", "1")


@pytest.fixture
async def tiny(one_thread):
    model = LocalModel("tiny")
    await model.prepare()
    return model
