"""Tools from Model Context Protocol servers, over the official SDK."""

from surefoot.mcp.config import servers_from
from surefoot.mcp.server import MCPServer

__all__ = ["MCPServer", "servers_from"]
