"""JSON over HTTP, with patience for failures that pass."""

import json
import time
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Json = dict[str, Any]
WAITS_S = (0.5, 1, 2, 4, 8, 15, 30, 60)
LONGEST_WAIT_S = 120


class HttpError(Exception):
    def __init__(self, url: str, status: int | None, detail: str, wait_s: float = 0) -> None:
        super().__init__(f"{url} {f'answered {status}' if status else 'failed'}: {detail}")
        self.status = status
        self.detail = detail
        self.wait_s = wait_s

    @property
    def passing(self) -> bool:
        return self.status is None or self.status in (408, 429) or self.status >= 500


def fetch(
    url: str,
    body: Json | None,
    headers: Mapping[str, str],
    *,
    timeout_s: float | None,
    patient: bool = True,
) -> Json:
    """POST the body, or GET if there is none. Raise HttpError once retrying is pointless."""
    for wait_s in WAITS_S if patient else ():
        try:
            return _fetch_once(url, body, headers, timeout_s)
        except HttpError as error:
            if not error.passing:
                raise
            time.sleep(min(max(wait_s, error.wait_s), LONGEST_WAIT_S))
    return _fetch_once(url, body, headers, timeout_s)


def _fetch_once(
    url: str, body: Json | None, headers: Mapping[str, str], timeout_s: float | None
) -> Json:
    request = Request(url, None if body is None else json.dumps(body).encode())
    for name, value in {
        "content-type": "application/json",
        "user-agent": "bashpar",
        **headers,
    }.items():
        # A redirect must not carry the key to another host.
        request.add_unredirected_header(name, value)
    try:
        with urlopen(request, timeout=timeout_s) as response:
            status, text = response.status, response.read().decode(errors="replace")
    except HTTPError as error:
        with error:
            detail = error.read(2000).decode(errors="replace")
        asked = error.headers.get("retry-after", "")
        raise HttpError(url, error.code, detail, int(asked) if asked.isdecimal() else 0) from None
    except (OSError, HTTPException) as error:
        raise HttpError(url, None, str(error)) from None
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise HttpError(url, status, f"not a JSON object: {text[:200]}") from None
