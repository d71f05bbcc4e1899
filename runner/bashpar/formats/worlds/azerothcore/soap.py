"""The SOAP console of an AzerothCore server, through which characters are let in and kept out."""

import asyncio
import re
import secrets
import time
from collections import defaultdict
from http import HTTPStatus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import httpx2

from bashpar.errors import InvalidError, UnavailableError

BAN_GAP_SECONDS = 2.0
"""A second, and as much again for the server's queue of database writes."""
_TIMEOUT_SECONDS = 10
_BAN_SECONDS = 10 * 365 * 24 * 3600
_MAX_NAME_LETTERS = 12
_MAX_REASON_CHARACTERS = 200
_ACCOUNT_LINE = re.compile(r"Account: (\S+) \(ID: \d+\), GMLevel: (\d+)")
_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/" xmlns:ac="urn:AC">'
    "<soap:Body><ac:executeCommand><command>{}</command></ac:executeCommand></soap:Body>"
    "</soap:Envelope>"
)


class ConsoleAwayError(UnavailableError):
    """The game server's console didn't answer. The same command can succeed later."""


class CommandRefusedError(InvalidError):
    """The server understood the command, and has no such character or account."""


def new_password() -> str:
    """The game takes at most 16 characters, and ignores their case."""
    return secrets.token_hex(8).upper()


class Console:
    """Sends a fixed set of commands, each of which is safe to repeat.

    Every method raises:
        ConsoleAwayError: The server didn't answer.
        InvalidError: The name, login or URL is wrong, or the server refused the command.
    """

    def __init__(self, url: str, username: str, password: str) -> None:
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL:
            self._url = httpx2.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InvalidError("the URL of the game's console must look like http://HOST:7878/")
        self._username, self._password = username, password
        self._name = f"the game's console at {self._url.netloc.decode()}"
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._next_ban_at: defaultdict[str, float] = defaultdict(float)

    async def keep_out(self, name: str, reason: str) -> None:
        """Save and disconnect the character, and refuse its logins until `let_in`."""
        command = f"ban character {_checked(name)} {_BAN_SECONDS}s {_plain(reason)}"
        async with self._turns[name]:
            # The server lifts the old ban, and then stores the new one under the current second.
            # If that key is taken, it reports success and leaves the character unbanned.
            await asyncio.sleep(self._next_ban_at[name] - time.monotonic())
            await self._execute_on(name, command)

    async def let_in(self, name: str) -> None:
        command = f"unban character {_checked(name)}"
        async with self._turns[name]:
            await self._execute_on(name, command)

    async def account_of(self, name: str) -> str:
        """Name the character's account. One that could give commands is refused."""
        if not (found := _ACCOUNT_LINE.search(await self._execute(f"pinfo {_checked(name)}"))):
            raise InvalidError(f"{self._name} names no account in `pinfo`; it must speak English")
        if int(found[2]):
            raise InvalidError(f"{name}'s account has GM level {found[2]}; use a player's account")
        return found[1]

    async def set_password(self, account: str, password: str) -> None:
        await self._execute(f"account set password {account}", hidden=f" {password} {password}")

    async def _execute_on(self, name: str, command: str) -> None:
        try:
            await self._execute(command)
        finally:
            # Also after an unban, which may lift a ban that another manager has only just made,
            # and after a failure, since the command may have run all the same.
            self._next_ban_at[name] = time.monotonic() + BAN_GAP_SECONDS

    async def _execute(self, command: str, hidden: str = "") -> str:
        """Return the server's answer. `hidden` ends the command, and is left out of errors."""
        # No proxy from the environment: the request carries an administrator's password.
        async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=False) as client:
            try:
                response = await client.post(
                    self._url,
                    content=_ENVELOPE.format(escape(command + hidden)).encode(),
                    headers={"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'},
                    auth=(self._username, self._password),
                )
            except httpx2.RequestError as error:
                raise ConsoleAwayError(
                    f"{self._name} is away ({str(error) or type(error).__name__}); "
                    "it needs a running server with SOAP.Enabled = 1"
                ) from None
        return self._answer(response, command)

    def _answer(self, response: httpx2.Response, command: str) -> str:
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            raise InvalidError(f"{self._name} refused the login; check the account and password")
        if response.status_code == HTTPStatus.FORBIDDEN:
            raise InvalidError(
                f"{self._name} refused {self._username!r}; give it GM level 3 on realm -1"
            )
        try:
            reply = ElementTree.fromstring(response.content)
        except ElementTree.ParseError:
            reply = ElementTree.Element("unreadable")
        if (fault := reply.findtext(".//{*}faultstring")) is not None:
            # SOAP blames a fault on the server or the client, and a shutdown is the server's.
            if reply.findtext(".//{*}faultcode", "").strip().endswith("Server"):
                raise ConsoleAwayError(f"{self._name} is away ({_plain(fault)})")
            raise CommandRefusedError(f"{self._name} refused `{command}`: {_plain(fault)}")
        if response.is_server_error:
            raise ConsoleAwayError(f"{self._name} is away (HTTP {response.status_code})")
        if (answer := reply.find(".//{*}executeCommandResponse")) is None:
            raise InvalidError(f"{self._name} doesn't answer in SOAP; check the URL and SOAP.Port")
        return "".join(answer.itertext())


def _checked(name: str) -> str:
    # A blank would add arguments, and the server reads digits as another character's guid.
    if not (name.isalpha() and len(name) <= _MAX_NAME_LETTERS):
        raise InvalidError(
            f"{name[:40]!r} is not a character's name, which has 1 to {_MAX_NAME_LETTERS} letters"
        )
    return name


def _plain(text: str) -> str:
    """Make one short line, without the `|` that starts the game's chat markup."""
    kept = "".join(
        c if c.isprintable() and c != "|" else " " for c in text[:_MAX_REASON_CHARACTERS]
    )
    return " ".join(kept.split()) or "no reason given"
