import json
import os
import pty
import subprocess
import sys

import pytest

from surefoot.builder import builder
from surefoot.cli.app import invoke
from surefoot.testing import ScriptedModel
from tests.builder.project import feature, worker


@pytest.fixture
def build(project, monkeypatch, capsys):
    def run(*arguments, model=None):
        monkeypatch.setattr(builder, "resolve", lambda name: model or worker())
        code = invoke(["build", "--dir", str(project.folder), "--trust", *arguments])
        return code, *capsys.readouterr()

    return run


def test_the_exit_status_is_zero_only_when_every_feature_passes(project, build):
    project.plan("a", feature("b", description="\x1b[2J[red]Make b"))
    code, out, err = build("--shifts", "1")
    assert code == 3 and "1 of 2 features pass" in out and "[0/2 features, $0.00] shift 1: a" in err
    code, out, _ = build("--status")
    assert (
        code == 3 and "passing  a" in out and "failing  b   \\x1b[2J[red]Make b" in out and "1 shift," in out
    )
    assert build("--steps", "2")[0] == 3
    code, out, _ = build("--json")
    assert (code, json.loads(out)["status"], json.loads(out)["shifts"]) == (0, "completed", 2)
    assert build("--status")[0] == 0


def test_a_blocked_feature_fails_the_job_and_is_named(project, build):
    project.plan(feature("a", status="blocked"))
    code, out, _ = build()
    assert code == 1 and "blocked  a" in out


def test_a_misspelt_protected_path_is_pointed_out(project, build):
    project.plan(feature("a", protect=["tests", "tests/*.sh", "tests/tset.sh"]))
    project.put({"tests/test.sh": ""})
    assert "no committed file matches the protected tests/tset.sh\n" in build("--shifts", "0")[2]


def test_what_the_job_will_not_see_or_cannot_protect_is_pointed_out(project, build):
    project.plan(feature("a", verify="sh ./test_a.sh test_b.sh test_c.sh app.sh", protect=["test_b.sh"]))
    project.put({"test_a.sh": "", "test_b.sh": "", "app.sh": ""})
    build("--shifts", "0")
    project.put({"test_c.sh": "", "notes.txt": ""})
    assert [line.rpartition("] ")[2] for line in build("Make more", "--shifts", "0")[2].splitlines()] == [
        "The spec is not read, because the job already has its features.json.",
        "verifiers will not find the uncommitted test_c.sh",
        "a shift could rewrite the unprotected test_a.sh",
    ]


@pytest.mark.parametrize("spec", ["Make a.txt", "my spec.md"])
def test_a_spec_is_text_or_a_file(project, build, tmp_path, monkeypatch, spec):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my spec.md").write_text("Make a.txt")
    build(spec, "--shifts", "0", model=ScriptedModel([json.dumps({"features": [feature(1)], "more": False})]))
    assert (project / "SPEC.md").read_text() == "Make a.txt\n"


@pytest.mark.parametrize(
    ("arguments", "why"),
    [(["spek.md"], "cannot read it"), ([], "give a spec"), (["--status"], "has no features")],
)
def test_bad_input_gets_one_line(project, build, arguments, why):
    code, _, err = build(*arguments)
    assert code == 1 and why in err and err.count("\n") == 1 and not project.folder.exists()


ON_A_TERMINAL = """
from surefoot.builder import builder
from surefoot.cli import main
from tests.builder.project import shell, worker

builder.resolve = lambda name: worker(a=[[shell("touch a")]])
main()
"""


def test_a_terminal_gets_a_bar_and_the_questions(project, no_sandbox, request):
    project.plan("a")
    ours, theirs = pty.openpty()
    line = [sys.executable, "-c", ON_A_TERMINAL, "build", "--dir", project.folder]
    env, shown = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}, b""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(line, cwd=request.config.rootpath, env=env, **streams) as child:
        os.close(theirs)
        os.write(ours, b"y\ny\n")
        while b"steps" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert child.returncode == 0 and shown.count(b"Allow it?") == 2 and b"touch a" in shown
    assert "━".encode() in shown and b"0/1 features, $0.00" in shown
