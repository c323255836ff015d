"""The verifier that accepts an answer only while a command, such as a test suite, passes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from surefoot import clock
from surefoot.core.verdicts import Reject
from surefoot.errors import SurefootError
from surefoot.guards.guard import Guard, guard
from surefoot.secrets import scrub
from surefoot.tools.command import run_shell
from surefoot.tools.files import existing_folder


def command_passes(
    command: str,
    *,
    cwd: str | Path = ".",
    timeout: clock.Duration = 300,
    env: Mapping[str, str] | None = None,
) -> Guard:
    """An output guard that runs a shell command, and sends the answer back with its output if it fails.

    The command gets this process's environment without its secrets, and then `env`. It is not sandboxed.
    """
    if not isinstance(command, str) or not command.strip():
        raise SurefootError(f'command_passes needs a shell command such as "pytest -q", not {command!r}')
    folder, limit = existing_folder(cwd), clock.seconds(timeout, "timeout")

    # The command's own limit has to come first, so that the model sees what it printed.
    @guard("output", timeout=limit + 30)
    async def command_passes(run: object, answer: object) -> Reject | None:
        finished = await run_shell(command, cwd=folder, timeout=limit, env=env)
        return None if finished.passed else Reject(f"`{scrub(command)}` {finished.report(3000)}")

    return replace(command_passes, effects=True)
