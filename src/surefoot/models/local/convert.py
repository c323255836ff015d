"""Rewrites a model that is published only as safetensors as the GGUF file that llama.cpp loads."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import ml_dtypes  # noqa: F401  Importing it teaches numpy the bfloat16 type.
import numpy as np
from huggingface_hub.utils.tqdm import tqdm
from safetensors import SafetensorError, safe_open

from surefoot.errors import SurefootError

_Kind = gguf.GGMLQuantizationType
_FOUR_BITS_FROM = 1_000_000_000  # Parameters. A smaller model loses too much at four bits a weight.
_ALWAYS_EIGHT_BITS = ("embed_tokens", "lm_head", "k_proj", "v_proj")
_BLOCK = 2**21  # Weights converted at a time, which bounds the memory.

# SmolLM3's own chat template puts today's date in the prompt, so that no result could be repeated, and leaves
# the system turn open. This one is plain ChatML, with the empty <think> block that turns long thinking off.
_SMOLLM3_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\n' }}"
    "{% if message.role == 'system' %}{{ 'Reasoning Mode: /no_think\n\n' }}"
    "{% elif message.role == 'assistant' %}{{ '<think>\n\n</think>\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n\n</think>\n' }}{% endif %}"
)


@dataclass(frozen=True, slots=True)
class _Family:
    architecture: gguf.MODEL_ARCH
    splitter: str  # The first step of its tokenizer, as tokenizer.json names it.
    pre_tokenizer: str  # llama.cpp's name for the same.
    template: str | None = None  # In place of the model's own.


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, "Digits", "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, "Split", "llama-bpe", _SMOLLM3_TEMPLATE),
}


class Unconvertible(SurefootError):
    """Why a model cannot be converted, as the end of a sentence."""


@dataclass(frozen=True, slots=True)
class _Tensor:
    shard: Path
    name: str
    shape: tuple[int, ...]
    kind: _Kind

    @property
    def bytes(self) -> int:
        weights, size = gguf.GGML_QUANT_SIZES[self.kind]
        return math.prod(self.shape) // weights * size


@dataclass(frozen=True, slots=True)
class Description:
    """All of a model but its weights."""

    family: _Family
    config: Mapping[str, Any]
    tokenizer: Mapping[str, Any]
    template: str


def describe(read: Callable[[str], Any]) -> Description:
    """`read` gives one of the model's JSON files. Raises `Unconvertible` for a model of an unknown kind."""
    config = read("config.json")
    if not (family := _FAMILIES.get(kind := config.get("model_type"))):
        raise Unconvertible(f"its architecture is {kind!r}")
    for feature in ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config"):
        if config.get(feature):
            raise Unconvertible(f"it is a {kind} model with {feature}")
    tokenizer = read("tokenizer.json")
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    if [step["type"] for step in steps] != [family.splitter, "ByteLevel"]:
        raise Unconvertible("its tokenizer is of another kind")
    if not (template := family.template or read("tokenizer_config.json").get("chat_template")):
        raise Unconvertible("it is not a chat model")
    try:  # A trial, so that a missing setting is not found only after the download.
        _describe_network(gguf.GGUFWriter(None, ""), config)
        _describe_vocabulary(gguf.GGUFWriter(None, ""), tokenizer, config)
    except (KeyError, TypeError) as error:
        raise Unconvertible(f"its description cannot be read ({error})") from None
    return Description(family, config, tokenizer, template)


def converted_bytes(source_bytes: int, config: Mapping[str, Any]) -> int:
    """About how large the result will be."""
    parameters = source_bytes // (4 if "float32" in (config.get("dtype"), config.get("torch_dtype")) else 2)
    return int(parameters * (1.08 if parameters < _FOUR_BITS_FROM else 0.65))


def bytes_done(target: Path) -> int:
    """How much an interrupted conversion has written."""
    partial = target.with_suffix(".partial")
    return partial.stat().st_size if partial.exists() else 0


def convert(model: Description, shards: Sequence[Path], target: Path) -> None:
    """Write `target`. If an earlier call was interrupted, the tensors that it finished are kept."""
    tensors = _list_tensors(shards)
    partial = target.with_suffix(".partial")
    header = _header(model, tensors, target.with_suffix(".header"))
    partial.touch()
    with partial.open("r+b") as file:
        finished = _keep_finished(file, header, tensors)
        sizes = [tensor.bytes for tensor in tensors]
        with (
            tqdm(  # type: ignore[no-untyped-call]
                desc="Converting",
                total=sum(sizes),
                initial=sum(sizes[:finished]),
                unit="B",
                unit_scale=True,
                disable=None,  # Shown only on a terminal.
            ) as progress
        ):
            for tensor in tensors[finished:]:
                for block in _quantized(tensor, _head_size(model.config)):
                    progress.update(file.write(block))
                file.write(_padding(tensor.bytes))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(target)


def _list_tensors(shards: Sequence[Path]) -> list[_Tensor]:
    shapes: list[tuple[Path, str, tuple[int, ...]]] = []
    for shard in shards:
        try:
            with safe_open(shard, "numpy") as file:
                names = sorted(file.keys())
                shapes += [(shard, name, tuple(file.get_slice(name).get_shape())) for name in names]
        except SafetensorError as error:
            raise SurefootError(f"{shard.resolve()} is damaged ({error}); delete it and try again") from None
    small = sum(math.prod(shape) for _, _, shape in shapes) < _FOUR_BITS_FROM

    def kind(name: str, shape: tuple[int, ...]) -> _Kind:
        if len(shape) == 1:
            return _Kind.F32
        return _Kind.Q8_0 if small or any(part in name for part in _ALWAYS_EIGHT_BITS) else _Kind.Q4_0

    return [_Tensor(shard, name, shape, kind(name, shape)) for shard, name, shape in shapes]


def _keep_finished(file: BinaryIO, header: bytes, tensors: Sequence[_Tensor]) -> int:
    """Cut the file back to its last whole tensor, and say how many it then holds."""
    if file.read(len(header)) != header:
        file.seek(0)
        file.write(header)
        file.truncate()
    length, end, finished = file.seek(0, os.SEEK_END), len(header), 0
    for tensor in tensors:
        if (after := end + tensor.bytes + len(_padding(tensor.bytes))) > length:
            break
        end, finished = after, finished + 1
    file.truncate(file.seek(end))
    return finished


def _padding(length: int) -> bytes:
    return bytes(-length % gguf.GGUF_DEFAULT_ALIGNMENT)


def _header(model: Description, tensors: Sequence[_Tensor], scratch: Path) -> bytes:
    """All of the file that comes before the weights. The library writes only to a path, hence `scratch`."""
    family, config = model.family, model.config
    writer = gguf.GGUFWriter(scratch, arch=gguf.MODEL_ARCH_NAMES[family.architecture])
    _describe_network(writer, config)
    _describe_vocabulary(writer, model.tokenizer, config)
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_chat_template(model.template)
    names = gguf.TensorNameMap(family.architecture, config["num_hidden_layers"])
    for tensor in tensors:
        if not (name := names.get_name(tensor.name, try_suffixes=(".weight",))):
            raise Unconvertible(f"it has a tensor of an unknown kind, {tensor.name}")
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), tensor.bytes, tensor.kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    header = scratch.read_bytes()
    scratch.unlink()
    return header + _padding(len(header))


def _describe_network(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    for key, record in {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
    }.items():
        record(config[key])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_vocabulary(
    writer: gguf.GGUFWriter, tokenizer: Mapping[str, Any], config: Mapping[str, Any]
) -> None:
    tokens = {number: (piece, gguf.TokenType.NORMAL) for piece, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    listed = [tokens.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(config["vocab_size"])]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE.
    writer.add_token_list([piece for piece, _ in listed])
    writer.add_token_types([kind for _, kind in listed])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(int(config["bos_token_id"]))
    writer.add_eos_token_id(int(config["eos_token_id"]))
    writer.add_add_bos_token(False)  # The chat template has it, if the model wants one.


def _quantized(tensor: _Tensor, head_size: int) -> Iterator[bytes]:
    """A few whole attention heads' worth of rows at a time."""
    length, width = tensor.shape[0], math.prod(tensor.shape[1:])
    step = max(1, _BLOCK // width // head_size) * head_size
    for start in range(0, length, step):
        # Opened anew each time, because what has been read of an open file counts as this process's memory.
        with safe_open(tensor.shard, "numpy") as file:
            rows = file.get_slice(tensor.name)[start : min(start + step, length)].astype(np.float32)
        if tensor.name.endswith(("q_proj.weight", "k_proj.weight")):
            # Within a head, the source rotates row i with row i + half; llama.cpp wants each pair side by side.
            rows = rows.reshape(-1, 2, head_size // 2, width).swapaxes(1, 2).reshape(-1, width)
        yield gguf.quantize(rows, tensor.kind).tobytes()


def _head_size(config: Mapping[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])
