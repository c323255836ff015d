"""Runs a shell command with a time limit, bounded output, no secrets to read and nothing left running."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surefoot.errors import ToolError
from surefoot.secrets import scrub
from surefoot.text import printable

_KEPT = 32_000  # Bytes, from each end of the output.
_REAPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")))
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WITHHELD = re.compile(
    r"^(OPENAI|ANTHROPIC|GEMINI|OPENROUTER|SUREFOOT|AWS|AZURE)_|^GIT_(DIR|WORK_TREE|INDEX_FILE|CONFIG_.*)$"
    r"|SECRET|PASSW|CREDENTIAL|MNEMONIC|WEBHOOK|(KEY|TOKEN)S?(_|\d|$)"
    r"|_(PASS|PWD|PAT|DSN|HEADERS)$|(^|_)(AUTH|PASSPHRASE|COOKIE)(_|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Finished:
    status: int | None  # None when the time ran out.
    output: str  # Both streams as they came, without the middle if there was too much.
    timeout: float

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        if self.status is None:
            return f"was stopped at its time limit of {self.timeout:g} seconds"
        return f"exited with status {self.status}"

    def report(self, limit: int, *, head: int = 0) -> str:
        """How it ended, then `limit` characters of output: the first `head`, and the rest from the end."""
        text = self.output
        if len(text) > limit:
            text = f"{text[:head]}\n[output cut]\n{text[head - limit :]}".lstrip()
        return f"{self.ending}:\n{text}" if text else f"{self.ending}, with no output"


def harmless_environment() -> dict[str, str]:
    """This process's environment, less each variable whose name or value looks like a secret."""
    kept = {name: value for name, value in os.environ.items() if not _WITHHELD.search(name)}
    if scrub(together := "\n".join(kept.values())) == together:
        return kept
    return {name: value for name, value in kept.items() if scrub(value) == value}


async def run_shell(
    command: str,
    *,
    cwd: str | Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    sandbox: Sequence[str] = (),
) -> Finished:
    """Run `command` with no input. `env` adds variables.

    `sandbox` is a command line to run the shell under. Everything in it must die when it is killed.
    """
    shell = shutil.which("bash") or "/bin/sh"
    output = _Output()
    lifeline, held = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(
            *(sandbox or _REAPER),
            *(shell, "-c", command),
            cwd=cwd,
            env={**harmless_environment(), **(env or {})},
            stdin=asyncio.subprocess.DEVNULL if sandbox else lifeline,
            stdout=output.inlet,
            stderr=output.inlet,
            start_new_session=True,
        )
    except BaseException as error:
        os.close(held)
        output.close()
        if isinstance(error, OSError | ValueError):
            raise ToolError(f"the command could not start: {error}") from None
        raise
    finally:
        os.close(lifeline)
    status = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                status = await process.wait()
    finally:
        os.close(held)  # The reaper takes this as its cue.
        try:
            if status is None:
                await _end(process, grace=0 if sandbox else 10)
        finally:
            output.close()
    return Finished(status, output.text(), timeout)


async def _end(process: asyncio.subprocess.Process, *, grace: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), grace)
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        await process.wait()


class _Output:
    """A pipe that keeps both ends of what is written to it. Nobody waits for its writers to close it."""

    def __init__(self) -> None:
        self._outlet, self.inlet = os.pipe()
        self._kept, self._dropped = bytearray(), 0
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self._take)

    def _take(self) -> None:
        with suppress(BlockingIOError):
            self._kept += os.read(self._outlet, 1 << 20)
        self._dropped += max(len(self._kept) - 2 * _KEPT, 0)
        del self._kept[_KEPT:-_KEPT]

    def close(self) -> None:
        self._take()
        asyncio.get_running_loop().remove_reader(self._outlet)
        os.close(self._outlet)
        os.close(self.inlet)

    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes cut]\n".encode() if self._dropped else b""
        text = (self._kept[:_KEPT] + gap + self._kept[_KEPT:]).decode(errors="replace")
        return printable(scrub(_COLOUR.sub("", text))).strip()
