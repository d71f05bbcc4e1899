"""The client behind a proxy. The server's name resolves nowhere, so only the proxy reaches it."""

import base64
import datetime
import os
import socketserver
import ssl
import threading
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bashpar.client import Client
from bashpar.client.proxy import proxy_for
from bashpar.errors import InvalidError, UnavailableError

HOST = "league.invalid"


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def trusted_context(path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    """It answers in the server's place, and keeps the head of each request."""
    context = trusted_context(tmp_path / "server.pem", monkeypatch)

    def note_head(connection):
        with connection.makefile("rb") as lines:
            server.heads.append(b"".join(iter(lines.readline, b"\r\n")).decode())
        return server.heads[-1]

    def answer(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n42")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = note_head(self.request)
            if "Proxy-Authorization" not in head:
                self.request.sendall(b"HTTP/1.1 407 Who are you\r\ncontent-length: 0\r\n\r\n")
            elif head.startswith("CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                with context.wrap_socket(self.request, server_side=True) as tunnel:
                    note_head(tunnel)
                    answer(tunnel)
            else:
                answer(self.request)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        server.heads, server.address = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_https_is_tunnelled_and_each_secret_goes_only_to_its_own(proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:p%40ss@{proxy.address}")
    with Client(f"https://{HOST}", "token") as client:
        assert client.get("/v1/me", int) == 42
    outer, inner = proxy.heads
    assert outer.startswith(f"CONNECT {HOST}:443 ")
    assert base64.b64encode(b"ada:p@ss").decode() in outer
    assert inner.startswith("GET /v1/me ")
    assert ("token" in outer, "token" in inner, "Proxy" in inner) == (False, True, False)


def test_a_certificate_of_an_unknown_authority_gets_its_own_advice(proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:pass@{proxy.address}")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(UnavailableError, match="set SSL_CERT_FILE"):
        Client(f"https://{HOST}").get("/v1/me", int)


def test_http_is_asked_for_by_its_whole_address(proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", f"ada:pass@{proxy.address}")
    with Client(f"http://{HOST}:8470/league") as client:
        assert client.get("/v1/me", int) == 42
    assert proxy.heads[0].startswith(f"GET http://{HOST}:8470/league/v1/me ")


def test_a_proxy_that_refuses_or_cannot_be_used_is_named(proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    with pytest.raises(UnavailableError, match=f"through the proxy {proxy.address}.*407"):
        Client(f"https://{HOST}").get("/v1/me", int)
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy.address}")
    with pytest.raises(InvalidError, match="HTTPS_PROXY must be http://"):
        Client(f"https://{HOST}")


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://a.league.invalid", "other.invalid, .league.invalid", False),
        ("https://league.invalid:8443", "league.invalid:8443", False),
        ("https://league.invalid", "*", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://localhost:8470", "", False),
        ("https://127.0.0.1:8470", "", False),
        ("https://[::1]:8470", "", False),
        ("http://league.invalid", "", False),
        ("https://bigleague.invalid", "league.invalid", True),
    ],
)
def test_which_servers_go_through_the_proxy(monkeypatch, url, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(proxy_for(urlsplit(url))) == proxied
