"""A mock of AzerothCore's SOAP console, which answers as the server's source does."""

import base64
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest

from bashpar.formats.worlds.azerothcore import soap

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
LOGINS = {"admin:pässword": 200, "player:pässword": 403}
SECOND = 0.1
"""The mock's clock runs ten times as fast, and so does the client's gap between bans."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        status, body = LOGINS.get(login, 401), ""
        if self.server.canned:
            status, body = self.server.canned
        elif status == 200:
            (command,) = request.findall(f"{{{SOAP}}}Body/{{urn:AC}}executeCommand/command")
            status, body = self.server.answer(command.text)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class MockConsole(HTTPServer):
    def __init__(self, characters):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.characters, self.online = set(characters), set(characters)
        self.bans, self.commands = {}, []
        self.passwords, self.gm_levels = {}, {}
        """By account, which is named after its character."""
        self.canned = None
        self.shutdowns = 0
        """This many commands get the fault of a server that is shutting down."""
        self._ban_keys = set()

    def answer(self, command):
        self.commands.append(command)
        status = 200
        body = "<ns1:executeCommandResponse><result>Done.</result></ns1:executeCommandResponse>"
        match command.split(" ", 4):
            case _ if self.shutdowns:
                self.shutdowns -= 1
                status, body = 500, _fault("Server", "Server is shutting down")
            case ["ban", "character", name, duration, reason] if name in self.characters:
                self._ban(name, duration, reason)
            case ["unban", "character", name] if name in self.characters:
                self.bans.pop(name, None)
            case ["pinfo", name] if name in self.characters:
                account = f"{name.upper()} (ID: 7), GMLevel: {self.gm_levels.get(name.upper(), 0)}"
                lines = f"¦ Player (offline) {name} (guid: 3)&#xD;\n¦ Account: {account}&#xD;\n"
                body = body.replace("Done.", lines)
            case ["account", "set", "password", account, twice] if _is_password(*twice.split()):
                self.passwords[account] = twice.split()[0]
            case _:
                status, body = 500, _fault("Client", f"Not found: {escape(command)}&#xD;\n")
        return status, (
            f'<SOAP-ENV:Envelope xmlns:SOAP-ENV="{SOAP}" xmlns:ns1="urn:AC">'
            f"<SOAP-ENV:Body>{body}</SOAP-ENV:Body></SOAP-ENV:Envelope>"
        )

    def _ban(self, name, duration, reason):
        """BanMgr::BanCharacter lifts the old ban, then inserts a row keyed by (guid, bandate).

        Lifted rows stay, and it never learns that an insert failed.
        """
        self.online.discard(name)
        self.bans.pop(name, None)
        if (key := (name, time.monotonic() // SECOND)) not in self._ban_keys:
            self._ban_keys.add(key)
            self.bans[name] = (duration, reason)


def _is_password(password, again):
    return password == again and len(password) <= 16


def _fault(side, text):
    fault = f"<faultcode>SOAP-ENV:{side}</faultcode><faultstring>{text}</faultstring>"
    return f"<SOAP-ENV:Fault>{fault}</SOAP-ENV:Fault>"


@contextmanager
def mock_console(*characters):
    with MockConsole(characters) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(soap, "BAN_GAP_SECONDS", soap.BAN_GAP_SECONDS * SECOND)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
