"""Downloads, by the hub's real client in a fresh process, from a stand-in hub on loopback."""

import filecmp
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import hf_hub_download

from surefoot.models.local import convert, weights
from surefoot.models.local.weights import tiny_gguf

COMMIT = weights._TINY_REVISION


class Hub(BaseHTTPRequestHandler):
    """Serves `server.repositories`, {name: {file: path}}, and refuses any other repository."""

    def do_GET(self):
        parts = urlsplit(self.path).path.removeprefix("/api/models").strip("/").split("/")
        files = self.server.repositories.get("/".join(parts[:2]))
        self.server.requests.append((self.command, parts[-1]))
        if files is None:
            return self.send_error(403)
        if parts[2:3] != ["resolve"]:
            listing = {
                "id": "/".join(parts[:2]),
                "sha": COMMIT,
                "siblings": [{"rfilename": f} for f in files],
            }
            body = json.dumps(listing).encode()
            self.begin(len(body), "listing")
            return self.wfile.write(body)
        self.begin(os.path.getsize(files[parts[-1]]), parts[-1])
        if self.command == "GET":
            with open(files[parts[-1]], "rb") as file:
                shutil.copyfileobj(file, self.wfile)

    do_HEAD = do_GET

    def begin(self, length, name):
        self.send_response(200)
        self.send_header("Content-Length", length)
        self.send_header("ETag", hashlib.sha256(name.encode()).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repositories, server.requests = {}, []
        server.env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)


def start(hub, code):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=hub.env, text=True, **pipes)


FIND = """
from surefoot.errors import SurefootError
from surefoot.models.local.weights import find
for name in {}:
    try:
        print(find(name).name, find(name).path)
    except SurefootError as error:
        print(error)
"""

REPLY = """
import asyncio
from surefoot.core.messages import User
from surefoot.models.base import Prompt
from surefoot.models.local import LocalModel
model = LocalModel()
reply = asyncio.run(model.reply(Prompt(instructions="", messages=[User("Hi.")], max_output=2), None))
print(model.name, reply.tokens.output)
"""


def test_the_default_is_chosen_from_the_listing_downloaded_and_then_needs_no_hub(hub):
    files = ["README.md", "Qwen3-BF16.gguf", "Qwen3-Q8_0.gguf"]
    hub.repositories[weights.DEFAULT] = dict.fromkeys(files, tiny_gguf())
    hub.env["TQDM_POSITION"] = "-1"  # The hub client's switch for a progress bar where there is no terminal.
    out, err = start(hub, REPLY).communicate()
    assert out == f"local:{weights.DEFAULT} 2\n", err
    assert "100%" in err
    assert [file for method, file in hub.requests if method == "GET" and "." in file[-5:]] == [files[2]]

    hub.requests.clear()
    out, err = start(hub, FIND.format([""])).communicate()
    assert out.startswith(f"local:{weights.DEFAULT} ") and out.endswith(files[2] + "\n")
    assert (err, hub.requests) == ("", [])


def test_refused_the_default_two_processes_at_once_fall_back_to_one_copy_of_tiny(hub):
    sources = {name: hf_hub_download(weights.TINY, name, revision=COMMIT) for name in convert.SOURCES}
    hub.repositories[weights.TINY] = sources
    hub.env["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    for process in [start(hub, FIND.format([""])) for _ in range(2)]:
        out, err = process.communicate()
        assert out.startswith("local:tiny "), err
        assert filecmp.cmp(out.strip().split(" ", 1)[1], tiny_gguf(), shallow=False)
        (line,) = err.splitlines()
        assert "403" in line and "local:tiny" in line and "cannot reason" in line
    assert hub.requests.count(("GET", "model.safetensors")) == 1


def test_a_repository_that_was_named_never_falls_back(hub):
    hub.repositories["some/safetensors"] = {"model.safetensors": __file__}
    out, err = start(hub, FIND.format(["some/gated", "some/safetensors", "models/typo.gguf"])).communicate()
    gated, unconverted, typo = out.splitlines()
    assert gated.startswith("Cannot download some/gated (the hub answered 403)")
    assert unconverted.startswith("some/safetensors has no model in a single GGUF file")
    assert typo.startswith("models/typo.gguf: cannot read it")
    assert err == ""


@pytest.mark.parametrize(
    ("variant", "expected"),
    [("", "m-Q4_K_M.gguf"), ("q8_0", "m-Q8_0.GGUF"), ("Q6_K", None), ("IQ1", "m-IQ1.gguf")],
)
def test_the_file_chosen_is_a_whole_model_of_a_modest_size(variant, expected):
    files = ["m-IQ1.gguf", "m-Q8_0.GGUF", "mmproj-Q4_K_M.gguf", "m-Q6_K-00001-of-00002.gguf", "m-Q4_K_M.gguf"]
    assert weights.choose(files, variant) == expected
