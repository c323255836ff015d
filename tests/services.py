"""A real PostgreSQL and a real Temporal development server on loopback, for tests and benchmarks.

Each starts when it is first asked for, once for a process, and is ended when that process exits.
"""

import atexit
import glob
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
import weakref
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

# Where .ci/services puts what it installs, and where Debian keeps PostgreSQL's programs.
PLACES = [
    os.path.expanduser("~/.cache/surefoot-services/*/bin"),
    "/usr/lib/postgresql/*/bin",
    "/usr/sbin",
]


def program(name):
    folders = [folder for place in PLACES for folder in sorted(glob.glob(place), reverse=True)]
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders])):
        return Path(found).resolve()
    pytest.skip(f"needs the program {name}; install it with: . .ci/services")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, what="the condition", patience=90):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Server:
    """A program that listens on a port, and keeps its data in a folder of its own across restarts."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="surefoot-server-"))
        self.port, self.process, self.account = free_port(), None, {}

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, **self.account
            )

        def up():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return self.answers()

        until(up, type(self).__name__)
        return self

    def crash(self):
        if self.process:
            self.process.send_signal(self.CRASH)
            self.process.wait()

    def restart(self):
        self.crash()
        self.start()

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(Server):
    CRASH = signal.SIGQUIT  # No checkpoint: the next start has to recover from the log.

    def __init__(self, *, fsync=False):
        self.programs = program("initdb").parent
        super().__init__()
        self.fsync = fsync
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["-Ddata", "-Usurefoot", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self.programs / "initdb", *options],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self.account,
        )

    def command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c fsync={self.fsync} -c unix_socket_directories="
        return [self.programs / "postgres", *options.split()]

    def url(self, database="postgres"):
        return f"postgresql://surefoot@127.0.0.1:{self.port}/{database}"

    def answers(self):
        import psycopg

        try:
            return sql(self.url(), "SELECT 1")
        except psycopg.OperationalError:
            return False

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Server):
    """In transaction mode, in front of the tests' PostgreSQL."""

    CRASH = signal.SIGQUIT

    def __init__(self):
        self.program, behind = program("pgbouncer"), running(Postgres)
        super().__init__()
        self.account = behind.account
        self.folder.chmod(0o755)
        (self.folder / "users").write_text('"surefoot" ""\n')
        (self.folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\n"
        )

    def command(self):
        return [self.program, "pool.ini"]

    def answers(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))

    def before(self, url):
        """The same database, reached through the pooler."""
        return url.replace(f":{running(Postgres).port}/", f":{self.port}/")


def sql(url, statement, parameters=None):
    """Run one statement behind Surefoot's back."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


class Temporal(Server):
    CRASH = signal.SIGKILL

    def __init__(self):
        self.program = program("temporal")
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        # Without the variable, the server asks its makers whether there is a newer version.
        self.account = {"env": os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}}

    def command(self):
        options = f"--headless --ip 127.0.0.1 --port {self.port} --db-filename temporal.db"
        return [self.program, "server", "start-dev", *options.split(), "--sqlite-pragma", "journal_mode=WAL"]

    def answers(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        ask = [self.program, "workflow", "count", "--address", self.address]
        return subprocess.run(ask, capture_output=True).returncode == 0


@cache
def running(kind):
    server = kind()
    atexit.register(server.remove)
    return server.start()


@pytest.fixture
def postgres_server():
    return running(Postgres)


@contextmanager
def closing_journals():
    """Closes each PostgreSQL journal that the block opens, even one with runs that were left locked as by a crash.

    Such a journal's thread would otherwise reconnect every few seconds, all through the tests that follow.
    """
    from surefoot.journal.postgres import PostgreSQL

    opened, init = [], PostgreSQL.__init__

    def recorded(database, *args, **options):
        init(database, *args, **options)
        opened.append((weakref.ref(database), database._locks))

    with mock.patch.object(PostgreSQL, "__init__", recorded):
        yield
    for reference, locks in opened:
        with locks._turn:
            locks._held.clear()
            locks.close()
        if database := reference():
            database.close()


@pytest.fixture
def postgres_url():
    """An empty database. Left behind, it would cost a vacuum each minute, and a replay after each crash."""
    server = running(Postgres)
    url = server.new_database()
    with closing_journals():
        yield url
    sql(server.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def temporal_server():
    return running(Temporal)
