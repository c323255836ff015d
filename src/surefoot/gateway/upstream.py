"""The tools that a gateway offers, kept in step with the MCP servers that they come from."""

import warnings
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import mcp_types

from surefoot.errors import SurefootError
from surefoot.external.gate import Gate, connected
from surefoot.mcp.remote import CONTEXT, MCPTool
from surefoot.mcp.shared import SharedConnection
from surefoot.tools.tool import Callee, Tool

# The servers' own results during one request, by run and tool. The journal has only what the guards passed.
raw_results: ContextVar[dict[tuple[str, str], mcp_types.CallToolResult]] = ContextVar("raw_results")


class Upstream:
    """For use while `connected(gate)` holds the servers open."""

    gate: Gate[Any]  # With the servers' tools in place of the servers, so that no call has to list them.
    tools: dict[str, Tool]

    def __init__(self, gate: Gate[Any]) -> None:
        self._declared = gate
        self._listings: dict[SharedConnection, list[mcp_types.Tool]] = {}

    async def load(self) -> None:
        """Raises if the policy or the guards do not fit the tools that the servers list now."""
        async with connected(self._declared) as toolbox:
            servers = {tool.remote.connection for tool in toolbox.tools.values() if isinstance(tool, MCPTool)}
            listings = {server: (await server.connection()).listed for server in servers}
        tools = {name: _keeping_raw(tool) for name, tool in toolbox.tools.items()}
        self.gate = self._declared.replace(tools=[*tools.values()])
        self.tools, self._listings = tools, listings
        listed = toolbox.policy.rules.actions
        if names := [
            name for name, tool in tools.items() if _is_marked_read_only(tool) and name not in listed
        ]:
            warnings.warn(
                f"each call of {', '.join(names)} will need approval, though marked as read-only; if you trust"
                ' that mark, add "reads": [...] with those names to their server\'s settings',
                stacklevel=1,
            )

    async def refresh(self, name: str | None = None) -> None:
        """Load the tools again if they have changed. Given a known tool's name, no server is asked for its list."""
        tool = self.tools.get(name or "")
        servers = [tool.remote.connection] if isinstance(tool, MCPTool) else [] if tool else [*self._listings]
        changed = False
        for server in servers:
            with suppress(SurefootError):  # The calls to a server that is down say so themselves.
                connection = await server.connection()
                if tool is None:
                    await connection.list_again()
                if connection.listed == self._listings[server]:
                    self._listings[server] = connection.listed  # The same objects are quick to compare.
                else:
                    changed = True
        if changed:
            await self.load()


def _is_marked_read_only(tool: Tool) -> bool:
    """Whether it is an action here, though its server says that it only reads."""
    marks = tool.remote.entry.annotations if isinstance(tool, MCPTool) else None
    return tool.kind == "action" and bool(marks and marks.read_only_hint)


def _keeping_raw(tool: Tool) -> Tool:
    if not isinstance(tool, MCPTool):
        return tool

    async def call(**arguments: Any) -> Any:
        context = arguments.pop(CONTEXT)
        raw = raw_results.get({})[context.run_id, tool.name] = await tool.remote.send(arguments, context.key)
        return tool.remote.value(raw)

    return replace(tool, callee=Callee(call, CONTEXT))
