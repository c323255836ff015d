"""The services that a model string can name: their addresses, keys and habits."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

from surefoot.errors import SurefootError, did_you_mean


@dataclass(frozen=True, slots=True, kw_only=True)
class Provider:
    format: Literal["chat", "responses", "messages"]
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    seller: str | None  # Its id in genai-prices. None where the user runs the model, so no list price holds.
    max_output: int = 16_000
    # What the service refuses or silently ignores, by the names in each codec's `EXTRAS`.
    lacks: frozenset[str] = frozenset()


_PLAIN_CHAT = frozenset({"store", "max_completion_tokens", "strict", "format beside tools"})
_OPENAI = Provider(
    format="responses",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    seller="openai",
)

PROVIDERS = {
    "openai": _OPENAI,
    "openai-chat": replace(_OPENAI, format="chat"),
    "anthropic": Provider(
        format="messages",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        seller="anthropic",
    ),
    "gemini": Provider(
        format="chat",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable="GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        seller="google",
        lacks=_PLAIN_CHAT,
    ),
    "openrouter": Provider(
        format="chat",
        url="https://openrouter.ai/api/v1",
        url_variable="OPENROUTER_BASE_URL",
        key_variables=("OPENROUTER_API_KEY",),
        seller="openrouter",
        max_output=8192,
        lacks=_PLAIN_CHAT,
    ),
    "ollama": Provider(
        format="chat",
        url="http://localhost:11434/v1",
        url_variable="OLLAMA_HOST",
        key_variables=("OLLAMA_API_KEY",),
        seller=None,
        max_output=4096,
        lacks=_PLAIN_CHAT,
    ),
}


def split_name(model: str) -> tuple[str, str]:
    """The provider's prefix and its own name for the model."""
    prefix, colon, name = (part.strip() for part in model.partition(":"))
    if prefix.lower() == "local":
        raise SurefootError(f"{model!r} is not a hosted model; pass the string itself to Agent")
    if prefix.lower() not in PROVIDERS:
        hint = did_you_mean(prefix, [*PROVIDERS, "local"])
        if colon:
            raise SurefootError(f"model {model!r}: unknown provider {prefix!r}{hint}")
        raise SurefootError(f"model {model!r} names no provider; write it as PROVIDER:NAME{hint}")
    if not name:
        raise SurefootError(f"model {model!r} lacks the model's name; write it as {prefix.lower()}:NAME")
    return prefix.lower(), name


def variable(name: str) -> str:
    """An environment variable, without the spaces, CR or quotes that an env file leaves on it."""
    return os.environ.get(name, "").strip().strip("\"'")


@lru_cache(maxsize=256)
def locate(prefix: str, given: str) -> tuple[Provider, str]:
    """The provider as it behaves at the address that the user gave, if any, and its base URL."""
    provider = PROVIDERS[prefix]
    if not given:
        return provider, provider.url
    bare = prefix == "ollama" and "://" not in given  # OLLAMA_HOST is usually HOST or HOST:PORT.
    try:
        url = urlsplit(f"http://{given}" if bare else given)
        host, port = url.hostname, url.port
    except ValueError:
        host = None
    if not host or url.scheme not in ("http", "https") or not given.isprintable() or " " in given:
        # The value is not shown: a key pasted into the wrong variable ends up here.
        raise SurefootError(
            f"{provider.url_variable} (or base_url=) is not an http:// or https:// address; "
            f"it should look like {provider.url}"
        )
    if prefix == "ollama":
        url = url._replace(netloc=f"{url.netloc}:11434" if bare and not port else url.netloc)
        url = url._replace(path=url.path.rstrip("/") or "/v1")
    elif prefix == "openai-chat":
        provider = _compatible(host, port)
    return provider, url.geturl()


def _compatible(host: str, port: int | None) -> Provider:
    """`openai-chat:` reaches many servers. Those that ignore a field in silence are known by address."""
    openai = PROVIDERS["openai-chat"]
    if host.endswith(("api.openai.com", ".openai.azure.com")):
        return openai
    for preset in (PROVIDERS["gemini"], PROVIDERS["openrouter"]):
        if host == urlsplit(preset.url).hostname:
            return replace(preset, url_variable=openai.url_variable, key_variables=openai.key_variables)
    if port == 11434:
        return replace(openai, seller=None, max_output=4096, lacks=_PLAIN_CHAT)
    if host in ("api.deepseek.com", "api.mistral.ai"):
        return replace(openai, max_output=8192, lacks=_PLAIN_CHAT)
    # Self-hosted servers often have a small window, and decode every reply under `response_format`.
    return replace(openai, max_output=4096, lacks=frozenset({"format beside tools"}))
