"""From a repository's name to one GGUF file: found on disk, downloaded, or downloaded and converted."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from surefoot.errors import SurefootError, needs_extra
from surefoot.models.local import hub

_BEST_FIRST = ("q4_k_m", "q5_k_m", "q4_k_s", "q6_k", "q8_0", "q4_0", "f16")
_NOT_A_WHOLE_MODEL = re.compile(r"mmproj|imatrix|-\d{5}-of-\d{5}")
_SHARD = re.compile(r"model(?:-\d{5}-of-(?P<count>\d{5}))?\.safetensors")
_DESCRIPTION = ("config.json", "tokenizer.json")  # Only some models need tokenizer_config.json too.
_WORKING_MEMORY = 700_000_000  # Bytes that llama.cpp needs beside the weights, at the least.


def fetch(repository: str, variant: str = "") -> Path:
    """Blocks for as long as the download and the conversion take."""
    if path := on_disk(repository, variant):
        return path
    revision, files = hub.listing(repository)
    if name := choose(files, variant):
        file = hub.describe(repository, revision, name)
        _check_room(repository, download=file.bytes_missing, conversion=0, loaded=file.size)
        _say(
            f"downloading {repository}, once: {_size(file.bytes_missing)} into {hub.cache_folder(repository)}"
        )
        return hub.download(file)
    if variant or not (shards := _shards(files)) or not set(_DESCRIPTION) <= set(files):
        wanted = f"GGUF file with {variant!r} in its name" if variant else "model in a single GGUF file"
        raise SurefootError(f"{repository} has no {wanted}; name a repository that has")
    return converted(repository, revision, shards, _conversion_path(repository, revision))


def on_disk(repository: str, variant: str = "") -> Path | None:
    """The model, if it can be had with no network. Safetensors that were downloaded earlier are converted."""
    # A file appears in a snapshot only once it is complete.
    snapshots = hub.cache_folder(repository) / "snapshots"
    cached = {str(path.relative_to(snapshots)) for path in snapshots.rglob("*") if path.is_file()}
    if file := choose(cached, variant):
        return snapshots / file
    if variant:
        return None
    if made := sorted(_conversion_path(repository, "any").parent.glob("*.gguf")):
        return made[0]
    for snapshot in sorted(snapshots.glob("*")):
        files = [path.name for path in snapshot.glob("*") if path.is_file()]
        if (shards := _shards(files)) and set(_DESCRIPTION) <= set(files):
            return converted(repository, snapshot.name, shards, _conversion_path(repository, snapshot.name))
    return None


def choose(files: Iterable[str], variant: str = "") -> str | None:
    """The file to run from a repository's listing: a whole model, at a size that suits a laptop."""

    def rank(file: str) -> tuple[int, int, str]:
        places = (place for place, size in enumerate(_BEST_FIRST) if size in file.lower())
        return next(places, len(_BEST_FIRST)), len(file), file

    models = (file for file in files if file.lower().endswith(".gguf"))
    whole = (file for file in models if not _NOT_A_WHOLE_MODEL.search(file.lower()))
    return min((file for file in whole if variant.lower() in file.lower()), key=rank, default=None)


def converted(
    repository: str, revision: str, shards: Sequence[str], target: Path, *, quiet: bool = False
) -> Path:
    """Make `target` from safetensors. All that can rule the model out is checked before they are downloaded."""
    with needs_extra("local", "The embedded model"):
        from surefoot.models.local import convert

    snapshot = hub.cache_folder(repository) / "snapshots" / revision

    def read(name: str) -> Any:
        return json.loads(hub.small_file(repository, revision, name).read_bytes())

    with _explaining(repository, convert.Unconvertible), hub.locked(target.with_suffix(".lock")):
        if target.exists():  # Another process made it while this one waited.
            return target
        model = convert.describe(read)
        here = [snapshot / name for name in shards if (snapshot / name).is_file()]
        remote = [hub.describe(repository, revision, name) for name in shards if snapshot / name not in here]
        source = sum(path.stat().st_size for path in here) + sum(file.size for file in remote)
        download, size = (
            sum(file.bytes_missing for file in remote),
            convert.converted_bytes(source, model.config),
        )
        _check_room(repository, download=download, conversion=size - convert.bytes_done(target), loaded=size)
        if not quiet:
            first = f"downloading {_size(download)} and " if download else ""
            _say(
                f"preparing {repository}, once: {first}converting it to about {_size(size)} in {target.parent}"
            )
        convert.convert(model, sorted(here + [hub.download(file) for file in remote]), target)
    return target


def _shards(files: Iterable[str]) -> list[str]:
    """The files that hold the weights, if all of them are there."""
    found = [match for file in sorted(files) if (match := _SHARD.fullmatch(file))]
    return [match[0] for match in found] if found and len(found) == int(found[0]["count"] or 1) else []


def _conversion_path(repository: str, revision: str) -> Path:
    return hub.assets_folder() / repository.replace("/", "--") / f"{revision}.gguf"


def _check_room(repository: str, *, download: int, conversion: int, loaded: int) -> None:
    """Each figure is in bytes."""
    folders = hub.cache_folder(repository), hub.assets_folder()
    disks = [next(parent for parent in folder.absolute().parents if parent.exists()) for folder in folders]
    one_disk = disks[0].stat().st_dev == disks[1].stat().st_dev
    for disk, needed in zip(disks, (download + conversion * one_disk, conversion), strict=True):
        if needed > (free := shutil.disk_usage(disk).free):
            raise hub.cannot_store(repository, f"it needs {_size(needed)}, and {disk} has {_size(free)} free")
    if (needed := loaded + _WORKING_MEMORY) > (memory := _memory()):
        raise SurefootError(
            f"{repository} needs about {_size(needed)} of memory, and this machine has {_size(memory)}; "
            "choose a smaller model, such as local:tiny"
        )


def _memory() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container may have less.
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical


@contextmanager
def _explaining(repository: str, unconvertible: type[Exception]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise hub.cannot_store(repository, error.strerror) from error
    except (unconvertible, json.JSONDecodeError, KeyError) as error:
        cause = error if isinstance(error, unconvertible) else f"its description cannot be read ({error})"
        raise SurefootError(
            f"{repository} has no GGUF file, and cannot be converted: {cause}. SmolLM2 and SmolLM3 chat models "
            "can be; for any other, name a repository of GGUF files"
        ) from None


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _say(message: str) -> None:
    print(f"surefoot: {message}", file=sys.stderr)
