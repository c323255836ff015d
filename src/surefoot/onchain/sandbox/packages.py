"""Fetches anvil and the protocols' bytecode from their makers' npm packages, pinned by hash.

Nothing is shipped with Surefoot (Morpho's code is GPL), and no fetched JavaScript is run.
"""

import base64
import hashlib
import json
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from surefoot.errors import SurefootError, needs_extra
from surefoot.text import one_line

AAVE = "@aave/core-v3@1.19.3"
MORPHO = "@morpho-org/morpho-blue-bundlers@1.1.2"
ANVIL = "@foundry-rs/anvil-{}@1.7.1"
SHA512 = {
    AAVE: "Xr7+VcoU5b4mPwM4IUCnskw3lciwrnL4Xloyad8GOddYeixnri2lZYobNmErm1LwE50vqjI0O+9QGNKY2TDkeQ==",
    MORPHO: "LdxnmFXZKS0kqr6BbFD3tGh0ECuNBT8N5iKrMs9ijstbs4t9pa+pEMd4msX5PVNCWAx377eJQ+SGNgnGjnJqug==",
    ANVIL.format("linux-amd64"):
        "+XmShybEaxfCrr0OUUZwYEy2OnYZt5pHH9TzBtLv3+VrK0O/ANuNSVEahqNhKHlgX7GRJ59383ofNhxkRWIYTg==",
    ANVIL.format("linux-arm64"):
        "ykHJmFOGdBR8+9smOKBm9ZZDCCCkLQctiHOAddLvmYx9mPeBDMfq6jP51hKYsO5MG8ClPLSlWe+JpiXPjoXgBQ==",
    ANVIL.format("darwin-amd64"):
        "OgwzwY+FsGrsPyDv4mmbhOwARO8s37YHrm2qaNzgSH4VlKnXgJCrnoT7bpgOhLyBPtxXjBT8L2E3b79deesXRg==",
    ANVIL.format("darwin-arm64"):
        "JNeu3+A3f/npXLn8SR8EahVcqE7BpO9VQZMcPvSIy27/RNc1GsoEBvSLR99aSvt8sGKWAgNg/EzrtjAPq6mxcA==",
}  # fmt: skip

Artifact = dict[str, Any]  # As Hardhat writes it: "abi", "bytecode" and perhaps "linkReferences".


def anvil_binary() -> Path:
    machine = platform.machine()
    system = f"{platform.system().lower()}-{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(machine, machine) }"
    if (spec := ANVIL.format(system)) not in SHA512:
        raise SurefootError(f"the sandbox has no anvil for {system}; it runs on Linux and macOS")
    return _cached("anvil", SHA512[spec], lambda: unpack(spec, "/bin/anvil$")["anvil"])


def artifacts() -> dict[str, Artifact]:
    """Every contract that the sandbox deploys, by name."""
    here = Path(__file__).parent
    sources = {name: (here / f"{name}.vy").read_text() for name in ("comet", "feed")}
    return {
        **_cached_json("aave", SHA512[AAVE], _aave),
        **_cached_json("morpho", SHA512[MORPHO], _morpho),
        **_cached_json("stand-ins", str(sources), lambda: {n: _compile(s) for n, s in sources.items()}),
    }


def unpack(spec: str, pattern: str) -> dict[str, bytes]:
    """The files of a pinned package whose paths match `pattern`, by their base names."""
    archive = _cached(re.sub(r"\W+", "-", spec[1:]), SHA512[spec], lambda: _download(spec))
    if base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode() != SHA512[spec]:
        archive.unlink()
        raise SurefootError(
            f"{spec} does not have its pinned hash, so it was discarded; check npm's registry"
        )
    with tarfile.open(archive) as tar:
        wanted = (member for member in tar if re.search(pattern, member.name))
        return {Path(m.name).name: file.read() for m in wanted if (file := tar.extractfile(m))}


def _download(spec: str) -> bytes:
    if not (npm := shutil.which("npm")):
        raise SurefootError("the sandbox fetches anvil and the contracts with npm; install Node.js first")
    with tempfile.TemporaryDirectory() as folder:
        command = [npm, "pack", "--ignore-scripts", "--no-update-notifier", "--loglevel=error", spec]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SurefootError(
                f"npm could not fetch {spec} ({one_line(done.stderr, 160)}); check the network"
            )
        return next(Path(folder).glob("*.tgz")).read_bytes()


def _cached(name: str, version: str, make: Callable[[], bytes]) -> Path:
    folder = platformdirs.user_cache_path("surefoot") / "sandbox"
    path = folder / f"{name}-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    if not path.exists():
        data = make()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # So a reader never sees half a file.
            whole = Path(scratch, name)
            whole.write_bytes(data)
            whole.chmod(0o700)
            whole.replace(path)
    return path


def _cached_json(name: str, version: str, make: Callable[[], dict[str, Artifact]]) -> dict[str, Artifact]:
    return dict(json.loads(_cached(name, version, lambda: json.dumps(make()).encode()).read_bytes()))


def _aave() -> dict[str, Artifact]:
    files = unpack(AAVE, r"/artifacts/contracts/.*/\w+\.json$")
    return {name.removesuffix(".json"): json.loads(data) for name, data in files.items()}


def _morpho() -> dict[str, Artifact]:
    found = {}
    for name, data in unpack(
        MORPHO, r"/(Morpho|MetaMorpho|AdaptiveCurveIrm|OracleMock)__factory\.js$"
    ).items():
        abi, code = re.findall(r'(?s)const _abi = (\[.*?\]);\s+const _bytecode = "(\w+)"', data.decode())[0]
        quoted = re.sub(r"(?m)^\s*(\w+):", r'"\1":', abi)  # From a JavaScript literal to JSON.
        found[name.split("__")[0]] = {
            "abi": json.loads(re.sub(r",\s*([]}])", r"\1", quoted)),
            "bytecode": code,
        }
    return found


def _compile(source: str) -> Artifact:
    with needs_extra("onchain", "the sandbox"):
        import vyper
    return dict(vyper.compile_code(source, output_formats=["abi", "bytecode"]))
