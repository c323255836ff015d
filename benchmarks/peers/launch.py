"""Starts each measurement in a fresh process, with a fresh folder."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATIENCE = 900  # Seconds for one process.


def measure(python, module, case, url, **options):
    """The figures of one case of `cases` or `alone`."""
    with tempfile.TemporaryDirectory() as folder:
        order = {"case": case, "url": url, "folder": folder, **options}
        if case == "payment":
            _run(python, module, order | {"resume": False}, status=-signal.SIGKILL)
            order["resume"] = True
        return json.loads(_run(python, module, order).splitlines()[-1])


def _run(python, module, order, status=0):
    # pip compiles the peers as it installs them. An editable Surefoot must be allowed its bytecode too.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [python, "-m", f"benchmarks.peers.{module}", json.dumps(order)]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=PATIENCE)
    if done.returncode != status:
        sys.exit(f"{done.stderr[-3000:]}\n{order} ended with status {done.returncode}, not {status}")
    return done.stdout
