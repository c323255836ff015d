"""Downloads, by the hub's real client in a fresh process, from a stand-in hub on loopback."""

import filecmp
import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import gguf
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from surefoot.models.local import repository, weights
from surefoot.models.local.weights import tiny_gguf

COMMIT = weights._TINY_REVISION
SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@functools.cache
def checksum(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        path, start = files[parts[-1]], int(self.headers.get("Range", "=0").split("=")[1].rstrip("-"))
        size = self.server.sizes.get(parts[-1]) or os.path.getsize(path)
        self.begin(size - start, checksum(path), start)
        if self.command == "GET":
            with open(path, "rb") as file:
                self.server.starts[parts[-1]] = file.seek(start)
                if count := self.server.stall_after.pop(parts[-1], 0):
                    self.wfile.write(file.read(count))
                    return self.rfile.read()  # Until the client has gone.
                shutil.copyfileobj(file, self.wfile)

    do_HEAD = do_GET

    def begin(self, length, etag, start=0):
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{start + length - 1}/{start + length}")
        self.send_header("Content-Length", length)
        self.send_header("ETag", etag)
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repositories, server.requests = {}, []
        server.sizes, server.starts, server.stall_after = {}, {}, {}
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
    assert err.startswith(f"surefoot: downloading {weights.DEFAULT}, once: 145 MB") and "100%" in err
    assert [file for method, file in hub.requests if method == "GET" and "." in file[-5:]] == [files[2]]

    hub.requests.clear()
    out, err = start(hub, FIND.format([""])).communicate()
    assert out.startswith(f"local:{weights.DEFAULT} ") and out.endswith(files[2] + "\n")
    assert (err, hub.requests) == ("", [])


def test_refused_the_default_two_processes_at_once_fall_back_to_one_copy_of_tiny(hub):
    sources = {name: hf_hub_download(weights.TINY, name, revision=COMMIT) for name in SOURCES}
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
    assert repository.choose(files, variant) == expected


def publish(hub, folder, name, **config):
    """A two-layer model with random weights, in two shards. Returns the weights."""
    import ml_dtypes  # Slow to import, so not at the top, where every worker would.

    folder.mkdir()
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 4}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 256}
    rest = {"rope_theta": 1e4, "rms_norm_eps": 1e-6, "bos_token_id": 2, "eos_token_id": 2}
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {"a": 0, "aa": 1}, "merges": [["a", "a"]]},
        "added_tokens": [{"id": 2, "content": "<|im_end|>", "special": True}],
    }
    described = [{"model_type": "smollm3"} | sizes | heads | rest | config, tokenizer, {}]
    for file, content in zip(SOURCES, described, strict=False):
        (folder / file).write_text(json.dumps(content))
    shapes = {"self_attn.q_proj": (64, 64), "mlp.up_proj": (96, 64), "input_layernorm": (64,)}
    random, everything = np.random.default_rng(0), {}
    for layer in range(2):
        tensors = {
            f"model.layers.{layer}.{part}.weight": random.normal(size=shape).astype(ml_dtypes.bfloat16)
            for part, shape in shapes.items()
        }
        save_file(tensors, folder / f"model-0000{layer + 1}-of-00002.safetensors")
        everything |= tensors
    hub.repositories[name] = {path.name: path for path in folder.iterdir()}
    return everything


def weights_fetched(hub):
    return [file for method, file in hub.requests if method == "GET" and file.endswith(".safetensors")]


def test_safetensors_are_converted_once_and_then_preferred_to_the_tiny_model(hub, tmp_path):
    name = weights.CAPABLE[0]
    source = publish(hub, tmp_path / "source", name)
    out, err = start(hub, FIND.format([name, name, ""])).communicate()
    (line,) = set(out.splitlines())
    assert line.startswith(f"local:{name} ") and len(weights_fetched(hub)) == 2
    announced, fallback = err.splitlines()
    assert announced.startswith(f"surefoot: preparing {name}, once: downloading")
    assert "403" in fallback and f"so this is local:{name}" in fallback

    made = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(line.split()[1]).tensors}
    assert len(made) == len(source)
    up, query = (source[f"model.layers.1.{part}.weight"] for part in ("mlp.up_proj", "self_attn.q_proj"))
    assert np.allclose(made["blk.1.ffn_up.weight"], up.astype(float), atol=0.03)
    assert np.allclose(
        made["blk.1.attn_q.weight"][[0, 1, 2, 33]], query[[0, 16, 1, 48]].astype(float), atol=0.03
    )


def test_what_rules_a_model_out_is_said_before_its_weights_are_downloaded(hub, tmp_path):
    publish(hub, tmp_path / "a", "some/mamba", model_type="mamba")
    publish(hub, tmp_path / "b", "some/huge")
    hub.sizes["model-00001-of-00002.safetensors"] = 10**16
    out, err = start(hub, FIND.format(["some/mamba", "some/huge"])).communicate()
    unknown, huge = out.splitlines()
    assert "cannot be converted: its architecture is 'mamba'" in unknown, err
    assert huge.startswith("Cannot store some/huge (it needs 13250000.0 GB, and ") and "HF_HOME" in huge

    hub.sizes.clear()
    small_machine = "from surefoot.models.local import repository; repository._memory = lambda: 5 * 10**8"
    out, err = start(hub, small_machine + FIND.format(["some/huge"])).communicate()
    assert out.startswith("some/huge needs about 700 MB of memory, and this machine has 500 MB"), err
    assert weights_fetched(hub) == []


@pytest.mark.parametrize("config", [{"rope_theta": None}, {"num_attention_heads": "2"}])
def test_a_description_that_cannot_be_used_is_refused_before_the_download(hub, tmp_path, config):
    from surefoot.models.local import convert

    publish(hub, folder := tmp_path / "source", "some/model", **config)
    with pytest.raises(convert.Unconvertible, match="its description cannot be read"):
        convert.describe(lambda name: json.loads((folder / name).read_text()))


def test_a_conversion_that_was_interrupted_goes_on_with_no_hub(hub, tmp_path):
    publish(hub, tmp_path / "source", name := weights.CAPABLE[0])
    dies = "import os; from surefoot.models.local import convert; convert._quantized = lambda *_: os._exit(9)"
    (process := start(hub, dies + FIND.format([name]))).communicate()
    assert process.returncode == 9
    hub.repositories.clear()
    out, err = start(hub, FIND.format([""])).communicate()
    assert out.startswith(f"local:{name} "), err


def test_a_download_that_was_killed_goes_on_from_where_it_stopped(hub, tmp_path):
    hub.repositories["some/model"] = {"m.gguf": tiny_gguf()}
    hub.stall_after["m.gguf"] = 50_000_000
    process = start(hub, FIND.format(["some/model"]))
    while not any(path.stat().st_size for path in tmp_path.rglob("*.partial")):
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.communicate()
    out, err = start(hub, FIND.format(["some/model"])).communicate()
    assert filecmp.cmp(out.split()[1], tiny_gguf(), shallow=False), err
    assert 0 < hub.starts["m.gguf"] <= 50_000_000


@pytest.mark.parametrize("cut", [100, 9_000, -1])
def test_an_interrupted_conversion_keeps_its_whole_tensors(hub, tmp_path, cut):
    from surefoot.models.local import convert

    publish(hub, folder := tmp_path / "source", "some/model")
    model = convert.describe(lambda name: json.loads((folder / name).read_text()))
    shards, target = sorted(folder.glob("*.safetensors")), tmp_path / "m.gguf"
    convert.convert(model, shards, target)
    whole, first = bytearray(target.read_bytes()), gguf.GGUFReader(target).tensors[0].data_offset
    if cut != 100:
        whole[first] ^= 1  # Were the first tensor written again, this mark would go.
    target.unlink()
    target.with_suffix(".partial").write_bytes(whole[:cut])
    convert.convert(model, shards, target)
    assert target.read_bytes() == whole
