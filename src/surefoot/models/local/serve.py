"""The child process that holds the weights: `python serve.py WEIGHTS FOLDER WINDOW THREADS`.

llama.cpp takes over SIGINT and SIGTERM, writes to stderr and aborts on some errors, so it is kept out of the
user's process. It lives until its standard input closes, which happens however the parent ends.
"""

import os
import shutil
import sys
import threading
from pathlib import Path


def main(weights: str, folder: str, window: str, threads: str) -> None:
    import xllamacpp

    orphaned = threading.Thread(target=_leave_with_parent, args=(folder,), daemon=True)
    orphaned.start()
    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.hostnames = [str(Path(folder, "model.sock"))]  # A name that ends so is a Unix socket: no port.
    params.n_ctx = int(window)
    params.n_parallel = 1  # Replies take turns; each run's prompt waits in the cache meanwhile.
    params.cache_ram_mib = 1024
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    params.ui = params.warmup = False
    params.verbosity = 1  # Errors only.
    server = xllamacpp.Server(params)
    print("ready", flush=True)
    orphaned.join()
    del server


def _leave_with_parent(folder: str) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # An orderly shutdown would wait for the reply being decoded.


if __name__ == "__main__":
    main(*sys.argv[1:])
