"""An MCP server to stand behind the gateway. With a file called `changed` in its folder, `send` is gone."""

import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import Image, MCPServer
from mcp_types import ToolAnnotations
from pydantic import BaseModel

from tests.files import png

server = MCPServer("upstream")


class Account(BaseModel):
    owner: str
    password: str


@server.tool(title="The account", annotations=ToolAnnotations(read_only_hint=True))
def account() -> Account:
    return Account(owner="Ada", password="hunter2hunter2")


@server.tool()
def chart() -> Image:
    return Image(data=png(), format="png")


if Path("slow").exists():

    @server.tool()
    async def report() -> str:
        Path("begun").touch()
        try:
            await anyio.sleep_forever()
        finally:
            Path("cancelled").touch()


def send(note: str) -> str:
    with open("sent.txt", "a") as file:
        file.write(f"{note}\n")
    if note == "die":
        os._exit(1)
    return f"Sent {note}."


server.tool(name="post" if Path("changed").exists() else "send")(send)
server.run()
