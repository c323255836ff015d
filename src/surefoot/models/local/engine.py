"""llama.cpp in a child process, one for each set of weights, reached through a private Unix socket."""

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from surefoot.core.messages import Tokens
from surefoot.errors import SurefootError, needs_extra
from surefoot.models.base import ModelError
from surefoot.models.local.transcript import Turn
from surefoot.text import one_line

_PLACEHOLDER = "\ue000"
_LONGEST_TOKEN = 128  # Characters. Past this many for each place in the window, counting is pointless.

Encoded = list[str | int]  # The template's own markup as text, and everything else as token ids.


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    cut: bool
    tokens: Tokens


class Engine:
    def __init__(self, weights: Path, window: int) -> None:
        """Blocks until the weights are loaded."""
        with needs_extra("local", "The embedded model"):
            import xllamacpp  # noqa: F401  Only the child uses it, but here its absence can be explained.

        arguments = [str(window), str(threads())]
        # A socket's path may have about 100 bytes. mkdtemp's folder is closed to other users.
        self._folder = tempfile.mkdtemp(
            prefix="surefoot-", dir="/tmp" if len(tempfile.gettempdir()) > 60 else None
        )
        with tempfile.TemporaryFile() as log:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    Path(__file__).with_name("serve.py"),
                    weights,
                    self._folder,
                    *arguments,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, which may well carry on.
            )
            atexit.register(self.close)
            assert self.process.stdout is not None
            with self.process.stdout as announcements:
                ready = b"ready\n" in announcements
            if not ready:
                self.close()
                log.seek(0)
                raise SurefootError(
                    f"{weights}: llama.cpp cannot load it ({_first_error(log.read())}); "
                    "delete it and download it again, or choose another model"
                )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        atexit.unregister(self.close)
        if self.alive:  # Never so in a forked copy of this process, whose parent still needs the engine.
            self.process.kill()
            self.process.wait()
        if self.process.returncode:
            shutil.rmtree(self._folder, ignore_errors=True)
        assert self.process.stdin is not None
        self.process.stdin.close()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Connection"]:
        """Leaving, by cancellation too, closes the socket, and on that llama.cpp stops decoding."""
        connector = aiohttp.UnixConnector(str(Path(self._folder, "model.sock")), force_close=True)
        try:
            async with aiohttp.ClientSession(
                "http://engine", connector=connector, timeout=aiohttp.ClientTimeout(), read_bufsize=2**22
            ) as session:
                yield Connection(session)
        except aiohttp.ClientError as error:
            raise _lost() from error


class Connection:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def measure(self) -> tuple[int, int]:
        """The model's number of parameters, and its window."""
        async with self._session.get("/v1/models", raise_for_status=True) as response:
            facts = (await response.json())["data"][0]["meta"]
        return facts["n_params"], facts["n_ctx"]

    async def encode(self, turns: Sequence[Turn], window: int) -> Encoded:
        """Apply the model's chat template. It never sees the turns' text, so none of that can be markup."""
        if sum(len(piece) for turn in turns for piece in turn.pieces) > window * _LONGEST_TOKEN:
            raise _overflow()
        skeleton = await self._ask(
            "/apply-template",
            messages=[{"role": turn.role, "content": _PLACEHOLDER} for turn in turns],
            chat_template_kwargs={"enable_thinking": False},
        )
        opening, *markup = skeleton["prompt"].split(_PLACEHOLDER)
        if len(markup) != len(turns):
            raise ModelError("This model's chat template drops or repeats messages; choose another model")
        encoded: Encoded = [opening]
        for turn, closing in zip(turns, markup, strict=True):
            encoded += [*await self.tokenize(turn.pieces), closing]
        return encoded

    async def tokenize(self, pieces: Sequence[str]) -> list[int]:
        """As plain text, even where it spells a special token."""
        return list((await self._ask("/tokenize", content=pieces, parse_special=False))["tokens"])

    async def complete(
        self,
        prompt: Encoded,
        grammar: str,
        limit: int,
        on_text: Callable[[str], None] | None = None,
        *,
        stop: Sequence[str] = (),
    ) -> Completion:
        """Decode greedily under `grammar`, up to any text in `stop`. `on_text` is given all of the text so far."""
        request = {
            "prompt": prompt,
            "grammar": grammar,
            "n_predict": limit,
            "temperature": 0,
            "stream": True,
            "stop": stop,
        }
        text = ""
        async with self._session.post("/completion", json=request) as response:
            if not response.ok:
                _checked(await response.json())
            async for line in response.content:
                if not line.startswith(b"data: "):
                    continue
                chunk = _checked(json.loads(line[6:]))
                text += chunk["content"]
                if on_text:
                    on_text(text)
                if chunk["stop"]:
                    if chunk["truncated"]:
                        raise _overflow()
                    tokens = Tokens(input=chunk["tokens_evaluated"], output=chunk["tokens_predicted"])
                    return Completion(text, cut=chunk["stop_type"] not in ("eos", "word"), tokens=tokens)
        raise _lost()

    async def _ask(self, path: str, **request: Any) -> Any:
        async with self._session.post(path, json=request) as response:
            return _checked(await response.json())


_engines: dict[tuple[Path, int], Engine] = {}
_starting = threading.Lock()


def shared(weights: Path, window: int) -> Engine:
    """This process's engine for these weights, started if there is none or it has died."""
    key = weights.resolve(), window
    with _starting:
        if key in _engines and not _engines[key].alive:
            _engines.pop(key).close()
        if key not in _engines:
            _engines[key] = Engine(*key)
        return _engines[key]


def threads() -> int:
    """llama.cpp's threads spin while they wait, so one too many is far worse than one too few."""
    if setting := os.environ.get("SUREFOOT_THREADS", "").strip():
        if not re.fullmatch("[1-9][0-9]{0,2}", setting):
            raise SurefootError(f"SUREFOOT_THREADS must be a whole number from 1 to 999, not {setting!r}")
        return int(setting)
    if os.environ.get("CI"):
        return 1
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    idle = cpus - int(os.getloadavg()[0])
    return max(1, min(8, cpus // 2, idle))  # Half, because a core's second hardware thread adds nothing.


def _checked(body: Any) -> Any:
    if error := body.get("error"):
        if error.get("type") == "exceed_context_size_error":
            raise _overflow()
        raise ModelError(f"The embedded model failed: {one_line(str(error.get('message')))}")
    return body


def _overflow() -> ModelError:
    return ModelError(
        "The prompt does not fit the embedded model's window; shorten the task or the tools' results",
        overflow=True,
    )


def _lost() -> ModelError:
    return ModelError("The embedded model's process ended; is the machine out of memory?", transient=True)


def _first_error(log: bytes) -> str:
    lines = log.decode(errors="replace").splitlines() or ["it ended without a word"]
    errors = (line.partition(" E ")[2] for line in lines if " E " in line)
    return one_line(next(errors, lines[-1]), 160)
