"""Finds the GGUF file that a name stands for: on disk, in the hub's cache, or by downloading it."""

import fcntl
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from surefoot.errors import SurefootError, needs_extra
from surefoot.text import one_line

DEFAULT = "Qwen/Qwen3-1.7B-GGUF"
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
_TINY_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"  # The converter is written for exactly this.

_REPOSITORY = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<variant>[\w./-]+))?")
_BEST_FIRST = ("q4_k_m", "q5_k_m", "q4_k_s", "q6_k", "q8_0", "q4_0", "f16")
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|imatrix|-\d{5}-of-\d{5}")

_choosing = threading.Lock()


class Unavailable(SurefootError):
    """The hub refused a download, or could not be reached."""


@dataclass(frozen=True, slots=True)
class Weights:
    name: str  # The model string that names exactly these weights.
    path: Path


def find(name: str) -> Weights:
    """The weights for `local:NAME`. Blocks for as long as a download takes."""
    if not name:
        with _choosing:
            return _default()
    if name == "tiny":
        return Weights("local:tiny", tiny_gguf())
    path, match = Path(name).expanduser(), _REPOSITORY.fullmatch(name)
    if match and not path.is_file() and not match["repository"].lower().endswith(".gguf"):
        path = _from_repository(match["repository"], match["variant"] or "")
    return Weights(f"local:{name}", _checked(path))


def tiny_gguf() -> Path:
    """The tiny model's GGUF file, downloaded and converted on first use."""
    with needs_extra("local", "The embedded model"):
        from huggingface_hub import constants

    target = Path(constants.HF_ASSETS_CACHE, "surefoot", f"SmolLM2-135M-{_TINY_REVISION[:8]}-Q8_0.gguf")
    if target.exists():
        return target
    with needs_extra("local", "The embedded model"):
        from huggingface_hub import hf_hub_download

        from surefoot.models.local.convert import SOURCES, convert

    with _fetching(TINY), _alone(target.with_suffix(".lock")):
        if not target.exists():  # Another process may have made it while this one waited.
            sources = {name: Path(hf_hub_download(TINY, name, revision=_TINY_REVISION)) for name in SOURCES}
            partial = target.with_suffix(".partial")
            convert(sources, partial)
            partial.replace(target)
    return target


def choose(files: Iterable[str], variant: str = "") -> str | None:
    """The file to run from a repository's listing: a whole model, at a size that suits a laptop."""

    def rank(file: str) -> tuple[int, int, str]:
        places = (place for place, size in enumerate(_BEST_FIRST) if size in file.lower())
        return next(places, len(_BEST_FIRST)), len(file), file

    models = (file for file in files if file.lower().endswith(".gguf"))
    whole = (file for file in models if not _NOT_A_WHOLE_MODEL.search(file.lower()))
    return min((file for file in whole if variant.lower() in file.lower()), key=rank, default=None)


@cache  # A process asks the hub once, and hears of a fallback once.
def _default() -> Weights:
    try:
        return Weights(f"local:{DEFAULT}", _from_repository(DEFAULT, ""))
    except Unavailable as refusal:
        tiny = find("tiny")
        print(
            f"surefoot: {DEFAULT} is not available ({_cause(refusal.__cause__)}), so this is local:tiny, "
            "a 135M model that can pick from a short list but cannot reason or write a reliable answer.",
            file=sys.stderr,
        )
        return tiny


def _from_repository(repository: str, variant: str) -> Path:
    with needs_extra("local", "The embedded model"):
        from huggingface_hub import constants

    # A file appears in a snapshot only once it is complete, so one found there needs no network.
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    cached = {str(path.relative_to(snapshots)) for path in snapshots.rglob("*") if path.is_file()}
    if file := choose(cached, variant):
        return snapshots / file

    from huggingface_hub import hf_hub_download, model_info

    with _fetching(repository):
        listing = model_info(repository, timeout=20)
        if file := choose((entry.rfilename for entry in listing.siblings or ()), variant):
            return Path(hf_hub_download(repository, file, revision=listing.sha))
    wanted = f"GGUF file with {variant!r} in its name" if variant else "model in a single GGUF file"
    raise SurefootError(f"{repository} has no {wanted}; name a repository that has, such as local:{DEFAULT}")


def _checked(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise SurefootError(
            f"{path}: cannot read it ({error.strerror}); "
            "use local, local:tiny, local:OWNER/REPOSITORY or local:FILE.gguf"
        ) from None
    if magic != b"GGUF":
        raise SurefootError(f"{path}: not a GGUF file; download the model again, or use local:tiny")
    return path


@contextmanager
def _alone(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's types, which vary by release.
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise SurefootError(
                f"Cannot store {repository} ({error.strerror}); set HF_HOME to a folder with room for it"
            ) from error
        raise Unavailable(
            f"Cannot download {repository} ({_cause(error)}); "
            "check the name, the network and HF_TOKEN, or use local:FILE.gguf"
        ) from error


def _cause(error: BaseException | None) -> str:
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"the hub answered {status}"
    return one_line(str(error), 100) or type(error).__name__
