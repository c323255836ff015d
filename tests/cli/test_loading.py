import sys
from pathlib import Path

import pytest

from surefoot.cli.loading import names_agent

AGENT = (
    "from surefoot import Agent\nfrom surefoot.testing import ScriptedModel\n"
    "only = Agent(ScriptedModel([WORD]))\n"
)


@pytest.mark.parametrize("text", ["app.py:agent", "app.py", "../a/b.py:flow", "shop.desk:agent"])
def test_these_name_an_agent(text):
    assert names_agent(text)


@pytest.mark.parametrize(
    "text", ["Explain app.py", "Explain app.py:main", "hello", "Note: this", "12:30", "https://a.example", ""]
)
def test_these_are_tasks(text):
    assert not names_agent(text)


@pytest.mark.parametrize("target", ["my src/shop/desk.py:only", "my src/shop/desk.py"])
def test_a_file_in_a_package_has_its_relative_imports(cli, desk, target):
    package = Path("my src/shop")
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("WORD = 'found'")
    (package / "desk.py").write_text("from . import WORD\nprint('loading')\n" + AGENT)
    assert cli("run", target, "Hi").out == "found\n"


def test_a_file_named_like_a_standard_module_does_not_displace_it(cli, desk):
    Path("json.py").write_text("import json\nWORD = json.loads('\"found\"')\n" + AGENT)
    assert cli("run", "json.py", "Hi").out == "found\n"
    assert hasattr(sys.modules["json"], "JSONDecoder")


@pytest.mark.parametrize(
    ("target", "source", "told"),
    [
        ("ap.py:agent", "", "ap.py: no such file; check the path (did you mean 'app.py'?)"),
        ("app.py:agnet", "", "has no agent or workflow 'agnet' (did you mean 'agent'?)"),
        ("app.py:policy", "", "is a Policy; name an Agent or a workflow (there is: agent, flow,"),
        ("absent.desk:agent", "", "there is no module 'absent' here"),
        ("bad.py", "x = 1", "has no agent or workflow"),
        ("bad.py:agent", "\nif True print()", "bad.py, line 2: invalid syntax"),
        ("bad.py:agent", "import os\nos.environ['ABSENT']", "bad.py, line 2: KeyError: 'ABSENT'"),
        ("bad.py:agent", "raise SystemExit(0)", "it exits when imported"),
    ],
)
def test_what_does_not_load_is_explained(cli, desk, target, source, told):
    Path("bad.py").write_text(source)
    assert told in cli("run", target, "Hi").complaint
