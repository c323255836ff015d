"""A script that runs one command and then ends every process that the command started.

The command is also ended when this script's input closes, as it does if the caller is killed.
It runs without site-packages, and imports little because it starts once for each command.
"""

import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _kill(target: int) -> bool:
    try:
        os.kill(target, signal.SIGKILL)
    except OSError:
        return False
    return True


def _main(argv: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        # Orphans become our children, so one that has left the process group is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    shell = os.posix_spawn(
        argv[0],
        argv,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and a child would inherit that.
    )
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == shell:
            break
        if not ended:
            if woken in select.select([0, woken], [], [])[0]:
                os.read(woken, 4096)
            else:
                _kill(-shell)
                status = signal.SIGKILL
                break
    _kill(-shell)
    while killed := [child for child in _children() if _kill(child)]:
        for child in killed:
            os.waitpid(child, 0)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
