"""The client gives a reply's whole body or an error, however the body is framed."""

import random
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bashpar.client.transport import Transport
from bashpar.errors import UnavailableError

BODY = random.Random(1).randbytes(3_000_000)


class Sized(BaseHTTPRequestHandler):
    """For /FRAMING/SIZE, it sends that much of BODY."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        _, framing, size = self.path.split("/")
        body = BODY[: int(size)]
        self.server.ports.add(self.client_address[1])
        self.send_response(200)
        if framing == "chunked":
            self.send_header("Transfer-Encoding", "chunked")
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        else:
            self.send_header(
                "Content-Length", len(body) + {"short": 1, "vast": 2**63}.get(framing, 0)
            )
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = framing in ("short", "vast")


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sized) as server:
        server.ports = set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def transport(server):
    with closing(Transport(f"http://127.0.0.1:{server.server_port}", None, 0)) as transport:
        yield transport


def test_bodies_of_any_size_come_whole_over_one_connection(server, transport):
    for size in len(BODY), 1, 65_536, 65_537, 200_000, 1:
        for framing in "sized", "chunked":
            assert transport.fetch("GET", f"/{framing}/{size}", b"", None) == BODY[:size]
    assert len(server.ports) == 1


@pytest.mark.parametrize("path", ["/short/10", "/short/3000000", "/vast/10"])
def test_a_body_that_is_cut_off_is_an_error(transport, path):
    with pytest.raises(UnavailableError, match="the connection was closed"):
        transport.fetch("GET", path, b"", None)
