"""Finds the server for a command, so that one code path serves local and remote use."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.client.login import Login, find_login, saved_login
from bashpar.home import home_folder, running_managers

_PATIENCE_S = 20


@contextmanager
def connect(*, admin: bool = False) -> Iterator[Client]:
    """Yield a client of the server in BASHPAR_URL, or of the one that `bashpar join` saved.

    Without either, the command acts as the operator of the data folder. An admin's command does so
    even with a saved login, if the folder holds an installation: its owner may be an entrant too.
    """
    own = admin and _has_installation() and not os.environ.get("BASHPAR_TOKEN")
    if own and os.environ.get("BASHPAR_URL"):
        server = local_server()
        own = server is not None and server.url == find_login().url
    if _has_login() and not own:
        with Client(patience_s=_PATIENCE_S) as client:
            yield client
    else:
        with _as_operator() as client:
            yield client


@contextmanager
def connect_to_play() -> Iterator[Client]:
    """Like `connect`; but the operator, who doesn't compete, plays as the entrant `local`."""
    if _has_login():
        with Client() as client:
            yield client
        return
    with _as_operator() as operator:
        token = operator.post(api_path("local-token"), None, dict[str, str])["token"]
        with Client(operator.url, token) as client:
            yield client


def local_server() -> Login | None:
    """Return the operator's login to a server that runs on this data folder."""
    cards = (json.loads(path.read_bytes()) for path in running_managers(home_folder()))
    return next((Login(**card) for card in cards if card), None)


def has_server() -> bool:
    """Tell whether a command would reach a server, and not start a manager of its own."""
    return _has_login() or local_server() is not None


def _has_login() -> bool:
    return bool(os.environ.get("BASHPAR_URL") or os.environ.get("BASHPAR_TOKEN") or saved_login())


def _has_installation() -> bool:
    return (home_folder() / "managers").is_dir() or "BASHPAR_DATABASE_URL" in os.environ


@contextmanager
def _as_operator() -> Iterator[Client]:
    if server := local_server():
        with Client(server.url, server.token, patience_s=_PATIENCE_S) as client:
            yield client
        return
    from bashpar.server import embedded_server
    from bashpar.settings import load_settings

    with (
        embedded_server(load_settings()) as embedded,
        Client(embedded.url, embedded.operator_token, patience_s=_PATIENCE_S) as client,
    ):
        yield client
