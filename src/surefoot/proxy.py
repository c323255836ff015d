"""Whether a URL can be requested, and which proxy, if any, the environment names for it."""

from urllib.parse import unquote, urlsplit

from surefoot import secrets
from surefoot.errors import SurefootError


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def proxy_for(url: str, *, skip_socks: bool = False) -> str | None:
    """From HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. Raises SurefootError for one that is not HTTP.

    `skip_socks` passes over such a one in ALL_PROXY, for the clients that did not read that variable in 0.1.0.
    """
    import urllib.request  # It brings an HTTP client and a mail parser with it.

    target, proxies = urlsplit(url), urllib.request.getproxies()
    scheme = target.scheme if target.scheme in proxies else "all"
    if scheme not in proxies or urllib.request.proxy_bypass(target.netloc.rpartition("@")[2]):
        return None
    proxy = proxies[scheme].strip()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_url(proxy):
        if skip_socks and scheme == "all":
            return None
        raise SurefootError(
            f"{scheme.upper()}_PROXY is not an http:// or https:// proxy; name one, or add the host to NO_PROXY"
        )
    secrets.register(unquote(urlsplit(proxy).password or ""))
    return proxy
