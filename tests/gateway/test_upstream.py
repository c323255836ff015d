"""`surefoot serve --mcp-config`: other people's servers behind a policy."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, suppress

import pytest
from mcp import Client, StdioServerParameters

from surefoot import Approve, Done, Gate, Journal
from surefoot.gateway.server import Gateway
from surefoot.mcp import MCPServer
from surefoot.mcp.remote import Remote
from tests.gateway.serving import (
    ERAS,
    ROOT,
    command,
    configured,
    listening,
    over_http,
    over_stdio,
    text,
    until,
)

UPSTREAM = {
    "command": sys.executable,
    "args": ["-m", "tests.gateway.upstream"],
    "env": {"PYTHONPATH": str(ROOT)},
}
MASKED = """
from surefoot import Gate
from surefoot.guards import mask_secrets

gate = Gate(guards=[mask_secrets()])
"""


def upstream(folder, policy="[actions.send]"):
    return configured(folder, policy, upstream=UPSTREAM | {"reads": ["account", "chart"]})


async def test_schemas_annotations_and_results_are_passed_on(tmp_path):
    async def seen(client):
        tools = sorted((await client.list_tools()).tools, key=lambda tool: tool.name)
        results = [
            await client.call_tool(*call)
            for call in [("account", {}), ("chart", {}), ("send", {"note": "hi"})]
        ]
        return tools, [(result.content, result.structured_content, result.is_error) for result in results]

    async with Client(StdioServerParameters(**UPSTREAM, cwd=tmp_path)) as direct:
        expected = await seen(direct)
    async with over_stdio(tmp_path, *upstream(tmp_path)) as client:
        assert await seen(client) == expected
    assert expected[1][1][0][0].type == "image" and expected[0][0].output_schema


async def test_a_mask_covers_the_structured_result_too(tmp_path):
    (tmp_path / "masked.py").write_text(MASKED)
    async with over_stdio(tmp_path, "masked.py", *upstream(tmp_path)) as client:
        result = await client.call_tool("account", {})
    assert result.structured_content == {"owner": "Ada", "password": "[secret]"} and "hunter2" not in repr(
        result
    )


@pytest.mark.parametrize(("transport", "era"), [("stdio", "auto"), ("stdio", "legacy"), ("http", "auto")])
async def test_a_read_that_its_client_gives_up_is_cancelled_and_stored(tmp_path, transport, era):
    (tmp_path / "slow").touch()
    arguments = configured(tmp_path, "", upstream=UPSTREAM | {"reads": ["account", "report"]})
    with ExitStack() as stack:
        if transport == "http":
            connection = over_http(stack.enter_context(listening(tmp_path, *arguments)), era=era)
        else:
            connection = over_stdio(tmp_path, *arguments, era=era)
        async with connection as client:
            call = asyncio.create_task(client.call_tool("report", {}))
            await until((tmp_path / "begun").exists)
            call.cancel()
            await until((tmp_path / "cancelled").exists)
            await until(Journal(tmp_path / "runs.db").runs)
            assert not (await client.call_tool("account", {})).is_error


async def test_a_read_that_its_client_gives_up_is_cancelled_only_once(tmp_path, monkeypatch):
    """The SDK cancels a handler again at every await, so one that waited for the journal would spin."""
    begun, cancellations = asyncio.Event(), asyncio.Queue()

    async def send(*_):
        begun.set()
        try:
            await asyncio.Future()
        finally:
            for _ in range(10):
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0)
            cancellations.put_nowait(asyncio.current_task().cancelling())

    monkeypatch.setattr(Remote, "send", send)
    monkeypatch.setattr("gc.freeze", lambda: None)
    server = MCPServer([UPSTREAM["command"], *UPSTREAM["args"]], env=UPSTREAM["env"], reads=["account"])
    gateway = Gateway(Gate(tools=[server], journal=tmp_path / "runs.db"), lambda _: ("c", None))
    async with gateway.running(), Client(gateway.server, mode="legacy") as client:
        call = asyncio.create_task(client.call_tool("account", {}))
        await begun.wait()
        call.cancel()
        assert await cancellations.get() == 1


async def test_a_server_that_dies_or_changes_its_tools_gets_no_second_call(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    async with over_stdio(tmp_path, *upstream(tmp_path), "--wait", 0) as client:
        for _ in range(2):
            result = await client.call_tool("send", {"note": "die"})
            assert result.is_error and "not known whether send took effect" in text(result)
        (tmp_path / "changed").touch()
        journal.answer(journal.requests()[0].id, Done("Sent."))
        assert (await client.call_tool("send", {"note": "die"})).structured_content == {"result": "Sent."}
        await client.call_tool("send", {"note": "die"}, meta={"surefoot/idempotencyKey": "a repeat"})
        journal.answer(journal.requests()[0].id, Approve())
        await until(
            lambda: [request for request in journal.requests() if request.reason == "unknown_outcome"]
        )
        changed = await client.call_tool("send", {"note": "hi"})
        assert changed.is_error and "tools have changed" in text(changed) and "actions.send" in text(changed)
    assert (
        tmp_path / "sent.txt"
    ).read_text() == "die\ndie\n"  # The second was a repeat that a person approved.


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_gateway_that_is_killed_during_a_git_commit_commits_once(tmp_path, transport, era):
    repository, journal = tmp_path / "repository", Journal(tmp_path / "runs.db")

    def git(*words):
        return subprocess.run(
            ["git", "-C", repository, *words], check=True, capture_output=True, text=True
        ).stdout

    repository.mkdir()
    git("init")
    git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "start")
    (repository / "a.txt").write_text("a")
    # The hook runs once the commit is made, and keeps the server from answering until it is let go.
    hook = repository / ".git/hooks/post-commit"
    hook.write_text(
        f"#!/bin/sh\ntouch {tmp_path}/committed\nwhile [ ! -e {tmp_path}/go ]; do sleep 0.05; done\n"
    )
    hook.chmod(0o755)
    server = {"command": sys.executable, "args": ["-m", "mcp_server_git"], "reads": ["git_status"]}
    policy = "[actions.git_add]\n[actions.git_commit]\nallow_repeats = true\n[actions.git_reset]\ndecision = 'deny'"
    arguments = (*configured(tmp_path, policy, git=server), "--wait", 0)
    where = {"repo_path": str(repository)}

    @asynccontextmanager
    async def gateway():
        if transport == "stdio":
            async with over_stdio(tmp_path, *arguments, era=era) as client:
                yield client
        else:
            with listening(tmp_path, *arguments) as url:
                async with over_http(url, era=era) as client:
                    yield client

    try:
        async with gateway() as client:
            assert "a.txt" in text(await client.call_tool("git_status", where))
            assert "forbids git_reset" in text(await client.call_tool("git_reset", where))
            await client.call_tool("git_add", where | {"files": ["a.txt"]})
            commit = asyncio.create_task(client.call_tool("git_commit", where | {"message": "Add a"}))
            await until((tmp_path / "committed").exists)
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
            (tmp_path / "go").touch()
            await asyncio.gather(commit, return_exceptions=True)
    except ExceptionGroup:  # After the kill, the client finds its server gone.
        if not (tmp_path / "go").exists():
            raise

    async with gateway() as client:
        for message in ("Add a", "Add a.txt"):
            retry = await client.call_tool("git_commit", where | {"message": message})
            assert retry.is_error and "not known" in text(retry)
        journal.answer(journal.requests()[0].id, Done("Committed."))
        assert text(await client.call_tool("git_commit", where | {"message": "Add a"})) == "Committed."
    assert git("log", "--format=%s").splitlines() == ["Add a", "start"]


def test_it_names_the_tools_that_are_marked_read_only_and_would_need_approval(tmp_path):
    started = command(tmp_path, *configured(tmp_path, "[actions.send]", upstream=UPSTREAM))
    ran = subprocess.run(started, input="", capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "warning: each call of account will need approval" in ran.stderr
