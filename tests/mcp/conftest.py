import json
import os
import sys
from pathlib import Path

import pytest

from surefoot.mcp import MCPServer


class Shop:
    """A folder for shop.py, and what the server did there."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-S", str(Path(__file__).with_name("shop.py")), str(folder)]
        folder.mkdir()
        self.plan()

    def plan(self, **plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))
        return self

    def server(self, **options):
        return MCPServer(self.command, **options)

    def _lines(self, name):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    @property
    def orders(self):
        return self._lines("orders")

    @property
    def starts(self):
        return [note for note in map(json.loads, self._lines("seen")) if "pid" in note]

    @property
    def calls(self):
        notes = map(json.loads, self._lines("seen"))
        return [note["params"] for note in notes if note.get("method") == "tools/call"]

    @property
    def running(self):
        return [start["pid"] for start in self.starts if alive(start["pid"])]


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


@pytest.fixture
def other_shop(tmp_path):
    return Shop(tmp_path / "other")
