"""The server and token that a client uses: from the environment, or saved by `bashpar join`."""

import os
from dataclasses import dataclass

import msgspec

from bashpar.errors import InvalidError
from bashpar.home import home_folder, write_private

DEFAULT_URL = "http://127.0.0.1:8470"
_FILE = "login.json"


@dataclass(frozen=True)
class Login:
    url: str
    token: str | None


def saved_login() -> Login | None:
    path = home_folder() / _FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Login) if path.exists() else None
    except ValueError as error:
        raise InvalidError(
            f"{path} is damaged ({error}); remove it, and set BASHPAR_URL and BASHPAR_TOKEN"
        ) from None


def save_login(login: Login) -> None:
    write_private(home_folder() / _FILE, msgspec.json.encode(login))


def find_login(url: str | None = None, token: str | None = None) -> Login:
    """A saved token goes only to the server that issued it."""
    saved = saved_login()
    url = url or os.environ.get("BASHPAR_URL") or (saved.url if saved else DEFAULT_URL)
    url = url.strip().rstrip("/")
    token = token or os.environ.get("BASHPAR_TOKEN", "").strip()
    return Login(url, token or (saved.token if saved and saved.url == url else None))
