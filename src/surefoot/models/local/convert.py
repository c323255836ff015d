"""Rewrites SmolLM2, which is published only as safetensors, as the GGUF file that llama.cpp loads."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0


def convert(sources: Mapping[str, Path], target: Path) -> None:
    """Write `target` from the files named in `SOURCES`, with matrices at eight bits a weight."""
    config, tokenizer, chat = (json.loads(sources[name].read_bytes()) for name in SOURCES[:3])
    writer = gguf.GGUFWriter(target, arch="llama")
    try:
        _describe_network(writer, config)
        _describe_vocabulary(writer, tokenizer, config)
        writer.add_chat_template(chat["chat_template"])
        _add_weights(writer, sources["model.safetensors"], config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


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
    pieces = {number: piece for piece, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(range(len(pieces)), gguf.TokenType.NORMAL)
    kinds.update({added["id"]: gguf.TokenType.CONTROL for added in tokenizer["added_tokens"]})
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE.
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([pieces[number] for number in kinds])
    writer.add_token_types(list(kinds.values()))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The chat template opens with it.


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: Mapping[str, Any]) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weights in _tensors(path):
        layer = source.removesuffix(".weight")
        if layer.endswith(("q_proj", "k_proj")):
            weights = weights[_rotary_order(len(weights), _head_size(config))]
        name = f"{names[layer]}.weight"
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, _EIGHT_BIT), raw_dtype=_EIGHT_BIT)
        else:
            writer.add_tensor(name, weights)


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """A safetensors file is the length of a JSON index, that index, and then the data: here, bfloat16."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        index.pop("__metadata__", None)
        data = file.tell()
        for name, entry in index.items():
            start, end = entry["data_offsets"]
            file.seek(data + start)
            raw = np.frombuffer(file.read(end - start), np.uint8)
            yield name, gguf.dequantize(raw, gguf.GGMLQuantizationType.BF16).reshape(entry["shape"])


def _head_size(config: Mapping[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _rotary_order(rows: int, head_size: int) -> list[int]:
    """Within a head, the source rotates row i with row i + half; llama.cpp wants each pair side by side."""
    half = head_size // 2
    return [
        head + i + shift for head in range(0, rows, head_size) for i in range(half) for shift in (0, half)
    ]
