import io
import shutil
import sys
from pathlib import Path

import pytest

from surefoot.cli.app import invoke
from tests.cli.shell import Ran
from tests.models.stand_in import KEY, StandIn


class Desk:
    """The folder that holds app.py."""

    def __init__(self, folder):
        self.folder = folder

    @property
    def ledger(self):
        path = self.folder / "ledger.txt"
        return path.read_text().splitlines() if path.exists() else []

    def hold(self, point):
        (self.folder / "hold").write_text(point)

    def is_held(self):
        return (self.folder / "held").exists()

    def release(self):
        self.hold("")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    folder = tmp_path / "desk"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("desk.py"), folder / "app.py")
    monkeypatch.chdir(folder)
    return Desk(folder)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, for what needs no process of its own. Nothing it imports stays."""

    def run(*arguments, input=b""):
        with monkeypatch.context() as patch:
            patch.chdir(Path.cwd())
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "dont_write_bytecode", True)
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
            capsys.readouterr()
            before = set(sys.modules)
            status = invoke([str(argument) for argument in arguments])
        for name in sys.modules.keys() - before:
            if str(tmp_path) in str(getattr(sys.modules[name], "__file__", "")):
                del sys.modules[name]
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def server(monkeypatch):
    """A scripted Chat Completions server, which is also the default model."""
    with StandIn() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("SUREFOOT_MODEL", "openai-chat:gpt-4o-mini")
        yield server
