"""The protocol's own reference servers, over stdio."""

import subprocess
import sys

from surefoot import Agent, Approve, Policy
from surefoot.mcp import MCPServer
from surefoot.testing import ScriptedModel, call


async def test_git_reads_freely_stages_by_policy_and_commits_once_approved(tmp_path):
    def git(*words):
        return subprocess.check_output(["git", "-C", tmp_path, *words], text=True)

    git("init", "-q")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    git("-c", "commit.gpgsign=false", "commit", "-q", "--allow-empty", "-m", "Begin")
    (tmp_path / "notes.txt").write_text("Buy tea\n")
    server = MCPServer(
        [sys.executable, "-m", "mcp_server_git", "--repository", tmp_path], reads=["git_status"]
    )
    at = {"repo_path": str(tmp_path)}
    model = ScriptedModel(
        [
            call("git_status", **at),
            call("git_add", files=["notes.txt"], **at),
            call("git_commit", message="Add notes", **at),
            "Committed.",
        ]
    )
    agent = Agent(model, tools=[server], policy=Policy.parse("[actions.git_add]"), journal=":memory:")

    async with server.connect():
        [request] = (await agent.run("Commit my notes", run_id="r")).requests
        assert "notes.txt" in model.prompts[1].messages[-1].text
        assert (request.action, git("status", "--short")) == ("git_commit", "A  notes.txt\n")
        result = await agent.run(run_id="r", answers={request.id: Approve()})
    assert (result.status, git("log", "--format=%s")) == ("completed", "Add notes\nBegin\n")


async def test_time_is_trusted_to_say_which_tools_only_read():
    server = MCPServer([sys.executable, "-m", "mcp_server_time"], trust_annotations=True)
    noon = {"source_timezone": "UTC", "time": "12:00"}
    calls = [call("convert_time", **noon, target_timezone=zone) for zone in ("Asia/Tokyo", "Mars/Olympus")]
    model = ScriptedModel([calls, "It is evening."])
    result = await Agent(model, tools=[server], journal=":memory:").run("What is noon UTC in Tokyo?")
    tokyo, mars = model.prompts[-1].messages[-2:]
    assert (result.status, list(result.actions)) == ("completed", [])
    assert "T21:00:00+09:00" in tokyo.text and not tokyo.is_error
    assert "Mars/Olympus" in mars.text and mars.is_error
