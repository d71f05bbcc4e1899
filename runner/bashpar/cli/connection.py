"""Finds the server for a command, so that one code path serves local and remote use."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from bashpar.cli.main import importing
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.client.login import Login, find_login, saved_login
from bashpar.errors import ConflictError, NotFoundError
from bashpar.home import home_folder, running_managers

T = TypeVar("T")

_WAIT_S = 20


def connect(*, admin: bool = False) -> AbstractContextManager[Client]:
    """Open a client of the server in BASHPAR_URL, or of the one that `bashpar join` saved.

    Without either, the command acts as the operator of the data folder. An admin's command does so
    even with a saved login, if a server runs on the folder: its owner may be an entrant too.
    """
    if has_login() and not (admin and _operates_local_server()):
        return Client(patience_s=_WAIT_S)
    return as_operator(may_have_meant_to_join=not admin)


@contextmanager
def connect_to_play() -> Iterator[Client]:
    """Like `connect`; but the operator, who doesn't compete, plays as the entrant `local`."""
    if has_login():
        with Client() as client:
            yield client
        return
    with as_operator(may_have_meant_to_join=True) as operator, playing(operator) as client:
        yield client


def playing(operator: Client) -> Client:
    """Return a client of the entrant `local`."""
    token = operator.post(api_path("local-token"), None, dict[str, str])["token"]
    return Client(operator.url, token)


def local_server() -> Login | None:
    """Return the operator's login to a server that runs on this data folder."""
    cards = (json.loads(path.read_bytes()) for path in running_managers(home_folder()))
    return next((Login(**card) for card in cards if card), None)


def has_server() -> bool:
    """Tell whether a command would reach a server, and not start a manager of its own."""
    return has_login() or local_server() is not None


def is_local(client: Client) -> bool:
    """Tell whether the client's server is this data folder's own."""
    return not has_login() or _is_local_url(client.url)


def public_url(client: Client) -> str:
    """Return the address for links. A server in a container or behind a proxy has another."""
    named = os.environ.get("BASHPAR_PUBLIC_URL", "").strip().rstrip("/")
    return named if named and is_local(client) else client.url


def current_season(client: Client) -> str:
    if names := client.get(api_path("seasons"), list[str]):
        return names[0]
    raise NotFoundError("there is no season yet; `bashpar season freeze championship` opens one")


def every_page(client: Client, route: str, shape: type[list[T]], **query: object) -> list[T]:
    found: list[T] = []
    while page := client.get(api_path(route, **query, offset=len(found)), shape):
        found += page
    return found


def has_login() -> bool:
    return bool(os.environ.get("BASHPAR_URL") or os.environ.get("BASHPAR_TOKEN") or saved_login())


def _is_local_url(url: str) -> bool:
    return (server := local_server()) is not None and server.url == url


def _operates_local_server() -> bool:
    if os.environ.get("BASHPAR_TOKEN"):
        return False
    if os.environ.get("BASHPAR_URL"):
        return _is_local_url(find_login().url)
    return local_server() is not None


@contextmanager
def as_operator(*, may_have_meant_to_join: bool = False) -> Iterator[Client]:
    if server := local_server():
        with Client(server.url, server.token, patience_s=_WAIT_S) as client:
            yield client
        return
    with importing():
        from bashpar.server import embedded_server
        from bashpar.settings import load_settings

    with (
        embedded_server(load_settings()) as embedded,
        Client(embedded.url, embedded.operator_token, patience_s=_WAIT_S) as client,
    ):
        try:
            yield client
        except (NotFoundError, ConflictError) as error:
            if may_have_meant_to_join:
                error.add_note(
                    f"You have joined no server, so this used {home_folder()}. "
                    "To use a server: bashpar join CODE --url URL"
                )
            raise
