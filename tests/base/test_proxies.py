import socket
import sys

import pytest

from support.fake_server import FakeServer
from support.helpers import OPERATOR

NAME = "honcho.lan.test"


@pytest.fixture
def proxy():
    """The fake answers a proxy's kind of request too."""
    fake = FakeServer()
    yield fake
    fake.stop()


@pytest.fixture
def flush(still, cli, server, configure, monkeypatch):
    """Delivers a turn to the fake under any name: each one leads to loopback."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _host, *more, **named: resolve("127.0.0.1", *more, **named))

    def run(host, scheme="http", **variables):
        configure(base_url=f"{scheme}://{host}:{server.port}")
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        still.remember(OPERATOR, "I keep bees.", "")
        return cli("flush")

    return run


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("exempt", ["", "[::1]", "an.test", f"{NAME}:1", "10.0.0.0/8,[,a:b"])
def test_a_proxy_is_used(flush, proxy, variable, exempt):
    flush(NAME, NO_PROXY=exempt, **{variable: proxy.url})
    assert proxy.texts() == ["I keep bees."]


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "honcho.localhost", "[::1]"])
def test_loopback_is_never_proxied(flush, server, proxy, host):
    flush(host, HTTP_PROXY=proxy.url, ALL_PROXY="socks5://127.0.0.1:1", SSL_CERT_FILE="missing.pem")
    assert server.texts() == ["I keep bees."]


@pytest.mark.parametrize(
    ("host", "exempt"),
    [
        *((NAME, exempt) for exempt in ("*", "a, *", "LAN.test", ".lan.test", "*.lan.test", f"a {NAME}")),
        (NAME, f"{NAME}:PORT"),
        (NAME, f"http://{NAME}"),
        ("192.0.2.7", "192.0.2.0/24"),
        *(("[2001:db8::7]", exempt) for exempt in ("2001:db8::7", "[2001:db8::7]:PORT", "2001:db8::/32")),
    ],
)
def test_no_proxy_is_honoured(flush, server, proxy, host, exempt):
    flush(host, HTTP_PROXY=proxy.url, NO_PROXY=exempt.replace("PORT", str(server.port)))
    assert server.texts() == ["I keep bees."]


@pytest.mark.parametrize(
    "value", ["socks5://AT", "ftp://AT", "http://AT", "AT", "http://ann:swordfish@[", "http://AT0000", "http://"]
)
def test_a_proxy_that_cannot_be_used_is_named(flush, proxy, monkeypatch, value):
    monkeypatch.setitem(sys.modules, "socksio", None)
    proxy.stop()
    outcome = flush(NAME, ALL_PROXY=value.replace("AT", f"ann:swordfish@127.0.0.1:{proxy.port}"))
    assert outcome.code == 3
    assert "ALL_PROXY" in outcome.err
    assert "swordfish" not in outcome.err


@pytest.mark.parametrize("fault", [407, "proxy", "page", "reset"])
def test_a_proxy_that_fails_is_named(flush, proxy, fault):
    proxy.fail(fault)
    assert "HTTP_PROXY" in flush(NAME, HTTP_PROXY=proxy.url).err


def test_a_proxy_that_refuses_a_tunnel_is_named(flush, proxy):
    assert "HTTPS_PROXY" in flush(NAME, "https", HTTPS_PROXY=proxy.url).err


@pytest.mark.parametrize("file", ["missing.pem", __file__])
def test_unreadable_certificates_are_named(flush, file):
    assert "SSL_CERT_FILE" in flush("localhost", "https", SSL_CERT_FILE=file).err
