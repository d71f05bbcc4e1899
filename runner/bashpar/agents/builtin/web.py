"""JSON over HTTP, with retries of failures that may pass."""

import json
import math
import time
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

T = TypeVar("T")
Json = dict[str, Any]
WAITS_S = (0.5, 1, 2, 4, 8, 15, 30, 60)
LONGEST_WAIT_S = 120
MAX_DEPTH = 64
_HEADERS = {"content-type": "application/json", "user-agent": "bashpar"}


class HttpError(Exception):
    def __init__(self, url: str, status: int | None, detail: str, wait_s: float = 0) -> None:
        super().__init__(f"{url} {f'answered {status}' if status else 'failed'}: {detail}")
        self.status = status
        self.detail = detail
        self.wait_s = wait_s

    @property
    def passing(self) -> bool:
        """A success counts, since it is an error only if its body was broken."""
        return self.status in (None, 408, 429) or not 300 <= (self.status or 0) < 500


def retrying(attempt: Callable[[], T]) -> T:
    """Raise HttpError once retrying is pointless."""
    for wait_s in WAITS_S:
        try:
            return attempt()
        except HttpError as error:
            if not error.passing:
                raise
            time.sleep(min(max(wait_s, error.wait_s), LONGEST_WAIT_S))
    return attempt()


def fetch(url: str, body: Json | None, headers: Mapping[str, str], timeout_s: float | None) -> Json:
    """POST the body, or GET if there is none. Raise HttpError unless a JSON object comes back."""
    request = Request(url, None if body is None else json.dumps(body).encode())
    for name, value in {**_HEADERS, **headers}.items():
        # A redirect must not carry the key to another host.
        request.add_unredirected_header(name, value)
    try:
        try:
            with urlopen(request, timeout=timeout_s) as response:
                status, text = response.status, response.read().decode("utf-8-sig", "replace")
        except HTTPError as error:
            with error:
                detail = error.read(2000).decode(errors="replace")
            asked = error.headers.get("retry-after", "")
            wait_s = float(asked) if asked.isdecimal() else 0
            raise HttpError(url, error.code, detail, wait_s) from None
    except (OSError, HTTPException, ValueError) as error:
        raise HttpError(url, None, str(error)) from None
    if not isinstance(reply := parse_json(text), dict):
        raise HttpError(url, status, f"not a JSON object: {text[:200]}")
    return reply


def parse_json(text: str) -> object:
    """Return a value that can be printed and sent on as strict JSON; None for broken JSON."""
    try:
        return _strict(json.loads(text, strict=False), MAX_DEPTH)
    except (ValueError, RecursionError):
        return None


def _strict(value: object, depth: int) -> object:
    match value:
        case _ if depth == 0:
            raise RecursionError
        case str():
            # Half of a surrogate pair, as a cut-off emoji leaves, has no UTF-8.
            return value.encode(errors="replace").decode()
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_strict(item, depth - 1) for item in value]
        case dict():
            return {_strict(key, depth): _strict(item, depth - 1) for key, item in value.items()}
    return value
