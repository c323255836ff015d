import os
import shutil
import subprocess

import pytest

from tests.builder.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Project(tmp_path / "project")


@pytest.fixture
def sandbox():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs bubblewrap and user namespaces: apt-get install bubblewrap")


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A bubblewrap that fails, as it does where user namespaces are turned off."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
