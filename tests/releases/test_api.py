"""The check that `make lint` runs against the last release can fail, and watches all that the docs use."""

import re
import runpy
from pathlib import Path

import pytest

import surefoot
from surefoot.cli.commands import answers

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def api():
    return runpy.run_path(str(ROOT / ".ci/api.py"))


@pytest.fixture
def broken(api):
    """What has been broken since the test began."""
    released = api["surface"]()
    return lambda: api["breakages"](released, api["surface"]())


def test_a_removed_name_fails(broken, monkeypatch):
    monkeypatch.setattr(surefoot, "__all__", [name for name in surefoot.__all__ if name != "Budget"])
    assert broken() == ["surefoot.Budget: Public object was removed"]


def test_a_removed_parameter_fails_and_a_new_option_does_not(broken, monkeypatch):
    monkeypatch.setattr(surefoot.Journal, "stop", lambda self, run_id, *, by=None, gently=False: None)
    assert broken() == ["surefoot.Journal.stop(why): Parameter was removed"]


def test_an_option_removed_from_a_decorator_fails(broken, monkeypatch):
    from surefoot.tools.tool import ActionOptions

    monkeypatch.delitem(ActionOptions.__annotations__, "resends")
    assert broken() == ["surefoot.action(resends): Parameter was removed"]


def test_a_removed_flag_or_command_fails(broken, monkeypatch):
    def stop(run: str, why: str = "", journal: str = "") -> None: ...

    monkeypatch.setattr(answers, "register", lambda app: app.command()(stop))
    assert {
        "commands.surefoot_stop(__by): Parameter was removed",
        "commands.surefoot_approve: Public object was removed",
    } <= set(broken())


def test_a_removed_file_key_or_policy_function_fails(broken, monkeypatch):
    from surefoot.policy import file, functions

    monkeypatch.delitem(file.Rule.model_fields, "otherwise")
    monkeypatch.delitem(functions.FUNCTIONS, "links")
    assert set(broken()) == {
        "policy_file.actions.rules.keys(otherwise): Parameter was removed",
        "policy_names.links: Public object was removed",
    }


def test_the_docs_and_examples_import_only_what_is_public(api):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    for page in pages:
        for module, names in re.findall(r"^from (surefoot\S*) import (.*)", page.read_text(), re.MULTILINE):
            assert module in api["MODULES"], page.name
            assert {name.partition(" as ")[0] for name in names.split(", ")} <= set(
                api["import_module"](module).__all__
            ), page.name


def test_the_manual_lists_the_public_modules(api):
    rows = re.findall(
        r"^\| `(surefoot[a-z._]*)` \|", (ROOT / "docs/compatibility.md").read_text(), re.MULTILINE
    )
    assert sorted(rows) == api["MODULES"]
