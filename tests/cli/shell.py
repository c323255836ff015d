"""Runs `surefoot` as a real process, on pipes."""

import json
import os
import subprocess
import sys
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
