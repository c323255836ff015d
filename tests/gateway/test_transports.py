"""The gateway's HTTP listener."""

import socket

from surefoot.gateway.transports import listen


def test_a_reply_does_not_wait_for_the_client_to_acknowledge_its_headers():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
