"""The server and token that a client uses: from the environment, or saved by `bashpar join`."""

import json
import os
from dataclasses import dataclass

from bashpar.home import home_folder, write_private

DEFAULT_URL = "http://127.0.0.1:8470"
_FILE = "login.json"


@dataclass(frozen=True)
class Login:
    url: str
    token: str | None


def saved_login() -> Login | None:
    path = home_folder() / _FILE
    return Login(**json.loads(path.read_bytes())) if path.exists() else None


def save_login(login: Login) -> None:
    write_private(home_folder() / _FILE, json.dumps(vars(login)).encode())


def find_login(url: str | None = None, token: str | None = None) -> Login:
    """A saved token goes only to the server that issued it."""
    saved = saved_login()
    url = url or os.environ.get("BASHPAR_URL") or (saved.url if saved else DEFAULT_URL)
    url = url.strip().rstrip("/")
    token = token or os.environ.get("BASHPAR_TOKEN", "").strip()
    return Login(url, token or (saved.token if saved and saved.url == url else None))
