"""A wrong address, token or saved login gets a message that names the fix."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bashpar.client import Client
from bashpar.errors import BashparError, InvalidError, NotFoundError
from tests.support.services import free_port


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:]))
        self.send_header("content-length", "6")
        self.end_headers()
        self.wfile.write(b"<html>")


@pytest.mark.parametrize("status", [200, 308, 404])
def test_another_site_is_not_taken_for_a_server(status):
    with HTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        client = Client(f"http://127.0.0.1:{site.server_port}")
        with client, pytest.raises(BashparError, match="check the address"):
            client.get(f"/{status}", dict)


def test_a_port_where_nothing_listens():
    with pytest.raises(BashparError, match=r"doesn't answer.*`bashpar serve`"):
        Client(f"http://127.0.0.1:{free_port()}").get("/healthz", dict)


def test_an_address_with_a_path(quick_league):
    with Client(f"{quick_league.url}/v1") as client, pytest.raises(NotFoundError, match="/v1/v1/"):
        client.open_run()


def test_a_token_pasted_with_curly_quotes():
    with pytest.raises(InvalidError, match="the token holds"):
        Client("http://127.0.0.1:1", "\u201cabc\u201d")


@pytest.mark.parametrize("content", [b"", b"[]", b'{"url": 1}', b"\xff"])
def test_a_damaged_login(content, tmp_path, monkeypatch):
    monkeypatch.setenv("BASHPAR_HOME", str(tmp_path))
    (tmp_path / "login.json").write_bytes(content)
    with pytest.raises(InvalidError, match=r"login\.json is damaged"):
        Client()
