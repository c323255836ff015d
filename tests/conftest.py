"""Keeps every test away from real providers, real journals and telemetry, and keeps the suite quick."""

import gc
import os
import shutil
import signal
import tempfile

import pytest

from surefoot import clock, secrets

os.environ.update(DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(
    LANGSMITH_TRACING="false", OPENAI_AGENTS_DISABLE_TRACING="1", LOGFIRE_SEND_TO_LOGFIRE="false"
)
# Or numpy starts a thread for each core, which spins, and pydantic reads every package's metadata.
os.environ.update(OPENBLAS_NUM_THREADS="1", PYDANTIC_DISABLE_PLUGINS="true")
# Or libpq reads the environment for Kerberos on a pool's thread, which can crash while a test changes it.
os.environ["PGGSSENCMODE"] = "disable"
# Or each process that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's `&` and `nohup` ignore these, and so would each process that a test starts and then signals.
for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)  # Unlike ignoring, a handler is not passed on to a new program.
CLOUDS = ("AZURE_", "AWS_", "GOOGLE_CLOUD_", "CLOUD_ML_", "CLOUDSDK_", "VERTEX_")
MEMORY = "/dev/shm"


def pytest_configure():
    """Scratch files go to memory if it has room, where a sync is free. Set TMPDIR to use a disk.

    The tests kill processes and never cut the power, so none of them can tell the difference.
    """
    if "TMPDIR" in os.environ or not os.access(MEMORY, os.W_OK):
        return
    if shutil.disk_usage(MEMORY).free > 4 * 2**30 and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        os.environ["TMPDIR"] = tempfile.tempdir = MEMORY


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks that the tests import last for the whole run, so the garbage collector can skip them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Garbage is collected between tests. Within one, call `gc.collect()` at the place that you mean to test.

    Otherwise the finalizers of earlier tests run at a random place in this one. If that is deep in a parser that
    is about to refuse nested input, they find no stack left, and pytest fails this test for it.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(0)  # Unlike `gc.disable`, this outlasts the code under test calling `gc.enable`.
    try:
        return (yield)
    finally:
        gc.set_threshold(*thresholds)


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    for name in list(os.environ):
        if name != "OPENAI_AGENTS_DISABLE_TRACING" and name.startswith(
            ("OPENAI_", "ANTHROPIC_", "GEMINI_", "OPENROUTER_", "OLLAMA_", "SUREFOOT_MODEL", *CLOUDS)
        ):
            monkeypatch.delenv(name)
    monkeypatch.setattr(
        secrets, "_registered", {*secrets._registered}
    )  # One test's must not mask the next's.
    token = clock.current.set(clock.Clock())  # A fake one that a test leaves behind must not reach the next.
    # Not one of pytest's folders: to number a new one, it lists all those that it has made.
    with tempfile.TemporaryDirectory(prefix="surefoot-journal-", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("SUREFOOT_JOURNAL", os.path.join(folder, "default.db"))
        yield
    clock.current.reset(token)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that a test needs, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped under CI: {report.longrepr[-1]}"
    return report
