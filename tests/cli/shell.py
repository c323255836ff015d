"""Runs `surefoot` as a real process, on pipes or on a terminal."""

import io
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "surefoot"]
PATIENCE = 120


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def complaint(self):
        """The one line that says what was wrong."""
        assert self.status in (1, 2), self
        assert "Traceback" not in self.err, self.err
        [line] = [line for line in self.err.splitlines() if line.startswith("surefoot: ")]
        return line


def surefoot(*arguments, cwd=None, env=None, input=""):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=input if isinstance(input, bytes) else input.encode(),
        capture_output=True,
        timeout=PATIENCE,
    )
    return Ran(done.returncode, done.stdout.decode(), done.stderr.decode())


class Terminal:
    """`surefoot` as a real process on a pseudo-terminal."""

    def __init__(self, *arguments, env=None):
        import pexpect

        self._end = pexpect.EOF
        self.process = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *map(str, arguments)],
            env=os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""} | (env or {}),
            encoding="utf-8",
            timeout=PATIENCE,
            dimensions=(40, 120),
        )
        self.process.delaybeforesend = None
        self.process.ptyproc.delayafterclose = 0
        self.process.logfile_read = self._log = io.StringIO()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.close(force=True)

    @property
    def raw(self):
        return self._log.getvalue()

    def sees(self, text):
        self.process.expect_exact(text)

    def answers(self, prompt, typed):
        self.sees(prompt)
        self.process.sendline(typed)

    def hang_up(self):
        """Close the terminal, as a dropped connection does."""
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.process.child_fd)

    def ended(self):
        """Its exit, with all that it showed as `err`, less the escape codes."""
        self.process.expect(self._end)
        self.process.wait()
        shown = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw).replace("\r\n", "\n").replace("\r", "\n")
        return Ran(self.process.exitstatus, "", shown)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
