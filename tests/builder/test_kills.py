"""Real builder processes, ended by real signals."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from surefoot import Journal, RunBusy
from surefoot.builder import repository, status
from tests.builder.project import worker
from tests.tools.daemons import DAEMON, eventually, is_free

CHILD = """
import os, sys
from pathlib import Path
from surefoot.builder.repository import Repository
from surefoot.testing import ScriptedModel
from tests.builder.project import Project, feature, shell, worker, write

folder, moment, command = sys.argv[1:]

def land(self, commit, *, base, real=Repository.land):
    if moment == "after landing":
        real(self, commit, base=base)
    os.kill(os.getpid(), 9)

Repository.land = land
if os.path.exists(folder):
    Project(Path(folder)).build(worker(a=[[write("first"), shell(command)]]))
else:
    Project(Path(folder)).build(ScriptedModel([{"features": [feature("a")], "more": False}]), "A spec")
"""


@pytest.fixture
def builder(project, request):
    @contextmanager
    def start(moment, command):
        line = [sys.executable, "-c", CHILD, project.folder, moment, command]
        with subprocess.Popen(line, cwd=request.config.rootpath, stderr=subprocess.DEVNULL) as child:
            try:
                yield child
            finally:
                child.kill()

    return start


@pytest.mark.parametrize("moment", ["between verifying and committing", "after landing"])
def test_finished_work_survives_a_kill_and_is_not_paid_for_again(project, builder, moment):
    project.plan("a", "b")
    with builder(moment, "touch a") as child:
        assert child.wait() == -signal.SIGKILL
    assert (project / "a").exists() == (moment == "after landing")
    assert project.build(model := worker()).status == "completed"
    assert [task[:9] for task in model.tasks] == ["Feature b"] and (project / "first").exists()
    assert project.git("log", "--format=%s").count("a: Make") == 1 and not project.refs
    assert not project.git("status", "--porcelain")


def test_a_kill_as_the_plan_lands_leaves_nothing_to_plan_again(project, builder):
    with builder("after landing", "") as child:
        assert child.wait() == -signal.SIGKILL
    assert project.build(worker()).status == "completed" and not project.refs


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "SIGINT"])
def test_an_interrupted_shift_is_discarded_but_stays_charged(project, builder, tmp_path, ending, monkeypatch):
    monkeypatch.setattr(repository, "_LOCK_WAIT", 0.1)
    project.plan("a")
    with builder("never", f"{DAEMON}; sleep 200") as child:
        [started] = eventually(lambda: list(tmp_path.glob("home/**/builds/*/started")))
        assert (status(project.folder).status, status(project.folder).message) == ("running", "shift 1: a")
        with pytest.raises(RunBusy, match="another build"):
            project.build(worker())
        with open(started.with_name("held")) as held:
            child.send_signal(ending)
            assert child.wait(60) == -ending and eventually(lambda: is_free(held))
    progress = project.build(worker())
    assert (progress.status, progress.usage.steps) == ("completed", 4) and not (project / "first").exists()
    assert [run.status for run in Journal().runs()] == ["completed", "stopped"]
