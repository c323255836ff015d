"""A process that detaches itself, and holds a file lock for as long as it lives."""

import fcntl
import time

DAEMON = "(setsid flock held sh -c 'touch started; sleep 100' &); until [ -e started ]; do sleep 0.01; done"


def eventually(condition, wait=60):
    deadline = time.monotonic() + wait
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def has_started(folder):
    return eventually((folder / "started").exists)


def is_free(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def has_ended(folder, wait=30):
    with open(folder / "held") as file:
        return eventually(lambda: is_free(file), wait)
