"""HTTP clients that follow the proxy and certificate variables. An error names a variable, never its value."""

import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from ..errors import HonchoError

_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Proxy:
    variable: str
    url: str = field(repr=False)


def proxy_for(address: str) -> Proxy | None:
    target = urlsplit(address)
    host = (target.hostname or "").rstrip(".")
    port = target.port or _PORTS.get(target.scheme)
    proxies = getproxies()
    scheme = target.scheme if target.scheme in proxies else "all"
    url = proxies.get(scheme, "").strip()
    if not url or _is_loopback(host):
        return None
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if any(_covers(entry, host, port) for entry in exempt) or proxy_bypass(host):
        return None
    names = [name for name, value in os.environ.items() if value and name.lower() == f"{scheme}_proxy"]
    variable = max(names, default="the system's settings")  # The one in lower case wins.
    return Proxy(variable, url if "://" in url else f"http://{url}")


def client_for(address: str, **options: Any) -> httpx.Client:
    """A client for this one address. httpx's own reading of the variables fails on ones that do not even apply."""
    proxy = proxy_for(address)
    secure_proxy = bool(proxy and proxy.url.lower().startswith("https:"))
    trusted = _certificates() if secure_proxy or urlsplit(address).scheme == "https" else None
    options |= {"verify": trusted or True, "trust_env": False}
    if not proxy:
        return httpx.Client(**options)
    try:
        through = httpx.Proxy(proxy.url, ssl_context=trusted if secure_proxy else None)
        if through.url.host and (through.url.port or 0) < 2**16:
            return httpx.Client(proxy=through, **options)
    except ImportError:
        raise HonchoError(
            f"The SOCKS proxy in {proxy.variable} needs socksio. Install that, or add {address}'s host to NO_PROXY."
        ) from None
    except (ValueError, httpx.InvalidURL):
        pass
    raise HonchoError(f"The proxy in {proxy.variable} is not an http://, https:// or socks5:// address. Correct it.")


def connection_fault(address: str, error: BaseException) -> str:
    """Why no connection was made, where that is not simply that the server is down."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        variable = _certificate_variable()
        fix = f"Check {variable}." if variable else "Name its authority's file in SSL_CERT_FILE."
        return f"The certificate shown for {address} is not trusted. {fix}"
    if proxy := proxy_for(address):
        return (
            f"Cannot reach {address} through the proxy in {proxy.variable}. "
            "Check that proxy, or add the server's host to NO_PROXY."
        )
    return ""


def _certificate_variable() -> str:
    return next(filter(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")), "")


def _certificates() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError:
        variable = _certificate_variable() or "certifi"
        raise HonchoError(f"No certificates can be read from {variable}. It must name a PEM file.") from None


def _is_loopback(host: str) -> bool:
    try:
        number = ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    number = getattr(number, "ipv4_mapped", None) or number
    return number.is_loopback or number.is_unspecified


def _covers(entry: str, host: str, port: int | None) -> bool:
    """The standard library knows only plain names, but NO_PROXY also holds wildcards, ranges, ports and URLs."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    try:
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        name = (named.hostname or "").lstrip("*").strip(".")
        return entry == "*" or (named.port in (None, port) and f".{host}".endswith(f".{name}"))
    except ValueError:
        return False
