import os
import socket
import sys

import pytest

from tests.builder.project import Project, shell, worker
from tests.tools.daemons import DAEMON


def results(model):
    return [message.text for message in model.prompts[-1].messages if hasattr(message, "call_id")]


def test_sandboxed_commands_write_only_inside_the_worktree(project, sandbox, tmp_path):
    project.plan("a")
    project.put({"mine": "mine"})
    targets = [project / "mine", project / ".git/planted", tmp_path / "planted", tmp_path / "home/planted"]
    commands = [shell(f"echo theirs > {target}") for target in targets]
    assert project.build(worker(a=[[*commands, shell("touch a")]]), trust=False, shifts=1).passing == 1
    assert targets[0].read_text() == "mine" and not any(target.exists() for target in targets[1:])


def test_sandboxed_commands_see_the_history_but_no_keys(project, sandbox, tmp_path, monkeypatch):
    project.plan("a")
    project.put({".env": "sesame"})
    (tmp_path / "home/.netrc").write_text("sesame")
    monkeypatch.setenv("OPENAI_API_KEY", "sesame")
    look = [shell("git log --format=%s"), shell(f"env; cat ~/.netrc {project / '.env'}")]
    project.build(model := worker(a=[look]), shifts=1)
    log, rest = results(model)
    assert "Start the project" in log and "PATH=" in rest and "sesame" not in rest


def test_a_program_on_the_path_does_not_bring_its_tokens_along(project, sandbox, tmp_path, monkeypatch):
    home = Project(tmp_path / "home")
    home.put({".cloud/bin/tool": "cloud", ".cloud/token": "sesame"})
    home.put({".cargo/bin/tool": "", ".cargo/env": "cargo", ".cargo/credentials.toml": "sesame"})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home / '.cloud/bin'}:{home / '.cargo/bin'}")
    project.plan("a")
    project.build(model := worker(a=[[shell("find ~/.cloud ~/.cargo -type f | sort | xargs cat")]]), shifts=1)
    assert results(model) == ["The command exited with status 0:\ncargocloud"]


def test_a_verifier_can_use_the_python_that_runs_the_builder(project, sandbox, tmp_path, monkeypatch):
    Project(venv := tmp_path / "home/venv").put({"bin/python": ""})
    monkeypatch.setattr(sys, "prefix", str(venv))
    project.plan({"id": "a", "description": "Look", "verify": f"test -f {venv}/bin/python"})
    assert project.build(worker(), shifts=1).passing == 1


@pytest.mark.parametrize("network", [False, True])
def test_sandboxed_commands_have_the_network_only_on_request(project, sandbox, network):
    project.plan("a")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = shell(f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]} && touch a")
        assert project.build(worker(a=[[connect]]), network=network, shifts=1).passing == network


@pytest.mark.parametrize("where", ["sandbox", "no_sandbox"])
def test_what_a_command_leaves_running_is_ended(project, where, request):
    request.getfixturevalue(where)
    project.plan("a")
    model = worker(a=[[shell(DAEMON), shell("flock --wait 30 held touch a")]])
    assert project.build(model, shifts=1).passing == 1


def test_a_command_has_a_time_limit_and_bounded_output(project):
    project.plan("a")
    project.build(model := worker(a=[[shell("yes")]]), shifts=1, timeout=0.3)
    [said] = results(model)
    assert "time limit of 0.3 seconds" in said and len(said) < 8200


def test_with_no_sandbox_and_nobody_to_ask_nothing_runs(project, no_sandbox):
    project.plan("a")
    progress = project.build(model := worker(), trust=False)
    assert (progress.status, progress.reason, model.tasks) == ("waiting", "approval", [])
    assert "--trust" in progress.message


def test_with_no_sandbox_a_person_decides_on_each_command_and_verification(project, no_sandbox, tmp_path):
    def approve(question):
        asked.append(question)
        return "planted" not in question and "test -f a" not in question

    asked = []
    project.plan("a")
    model = worker(a=[[shell(f"touch {tmp_path}/planted"), shell("touch a")]])
    progress = project.build(model, trust=False, approve=approve)
    assert (progress.status, progress.passing, len(asked)) == ("waiting", 0, 3)
    assert not (tmp_path / "planted").exists()
    assert project.build(model, trust=False, approve=lambda question: True).status == "completed"
    assert len(model.tasks) == 1


def test_git_runs_no_hook_that_a_model_wrote(project, tmp_path):
    project.plan("a")
    project.build(worker(), shifts=0)
    project.git("config", "core.hooksPath", "hooks")
    script = f"printf '#!/bin/sh\\ntouch {tmp_path}/planted' | tee hooks/post-merge > hooks/post-checkout"
    assert (
        project.build(worker(a=[[shell(f"mkdir hooks; {script}; chmod +x hooks/*; touch a")]])).passing == 1
    )
    assert (project / "hooks/post-merge").exists() and not (tmp_path / "planted").exists()


def test_a_repository_made_inside_the_worktree_lands_as_plain_files(project):
    project.plan({"id": "a", "description": "Nest", "verify": "test -f inner/a"})
    assert project.build(worker(a=[[shell("git init -q inner; touch inner/a")]]), shifts=1).passing == 1
    assert (project / "inner/a").exists()
