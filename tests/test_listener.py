"""A reply's body does not wait for the client to acknowledge its headers."""

import socket
from pathlib import Path

import surefoot
from surefoot import Journal
from surefoot.console import Console
from surefoot.gateway.transports import listen


def sends_at_once(connection):
    return bool(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))


def accepted(listener):
    with socket.create_connection(listener.getsockname()):
        return listener.accept()[0]


def test_the_gateway_sends_at_once():
    with listen("127.0.0.1", 0) as listener, accepted(listener) as connection:
        assert sends_at_once(connection)


def test_the_console_sends_at_once_on_its_usual_port_and_on_another(tmp_path):
    journal = Journal(tmp_path / "runs.db")
    with Console(journal)._socket as usual, Console(journal)._socket as other:
        for listener in (usual, other):
            with accepted(listener) as connection:
                assert sends_at_once(connection)


def test_no_other_module_makes_a_listener_of_its_own():
    files = Path(surefoot.__file__).parent.rglob("*.py")
    assert [file.name for file in files if "socket.create_server(" in file.read_text()] == ["listener.py"]
