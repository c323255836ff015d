"""The listening socket of an HTTP server."""

import socket


def open_listener(host: str, port: int) -> socket.socket:
    """A socket whose connections send each reply at once. Raises OSError."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit this, and asyncio does not set it for a socket from `create_server`. Without it, a
    # reply's body waits for the client to acknowledge its headers, which takes 40 ms on Linux.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
