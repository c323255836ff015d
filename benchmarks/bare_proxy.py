"""The least that an MCP proxy on the official SDK can do: python bare_proxy.py stdio|PORT COMMAND...

It hands each call to the server that COMMAND starts. On a port it takes the bearer token in PROBE_TOKEN.
"""

import os
import secrets
import sys

import anyio
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


class OneToken:
    async def verify_token(self, token):
        known = secrets.compare_digest(token, os.environ["PROBE_TOKEN"])
        return AccessToken(token=token, client_id="benchmark", scopes=[]) if known else None


def passing_on(upstream, listing):
    async def list_tools(context, params):
        return listing

    async def call_tool(context, params):
        return await upstream.session.call_tool(params.name, params.arguments)

    schema_of = {tool.name: tool.input_schema for tool in listing.tools}.get
    return Server("bare", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=schema_of)


async def main(front, program, *arguments):
    start = StdioServerParameters(command=program, args=[*arguments])
    async with Client(start, validate_tool_results=False) as upstream:
        server = passing_on(upstream, await upstream.list_tools())
        if front.isdigit():
            auth = AuthSettings(issuer_url="http://localhost", resource_server_url=None)
            app = server.streamable_http_app(auth=auth, token_verifier=OneToken())
            await uvicorn.Server(uvicorn.Config(app, port=int(front), log_level="error")).serve()
        else:
            async with stdio_server() as streams:
                await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
