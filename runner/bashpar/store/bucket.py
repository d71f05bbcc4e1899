"""Blobs in an S3-compatible store. Its address and credentials come from the AWS_ variables."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from bashpar.store.storage import CHUNK_BYTES

_UPLOADS_AT_ONCE = 16
_CONNECTION_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "connect_timeout"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes"),
)


class Bucket:
    def __init__(self, url: str, drafts: Path) -> None:
        self.drafts = drafts
        # Callers that must wait out an outage retry by themselves; the others want an answer.
        retries = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        self._store = S3Store.from_url(url, retry_config=retries)  # type: ignore[arg-type]
        # A request's time limit covers its whole body, which is read as slowly as it is used.
        # Options that are given displace all those of the environment, so these are handed on.
        given = {key: os.environ.get(f"AWS_{key.upper()}") for key in _CONNECTION_OPTIONS}
        options = {key: value for key, value in given.items() if value} | {"timeout": "30m"}
        self._streaming = S3Store.from_url(url, retry_config=retries, client_options=options)  # type: ignore[arg-type]

    def put(self, name: str, content: bytes) -> None:
        with _as_os_error():
            self._store.put(name, content)

    def put_then_name(self, folder: str, pieces: Iterable[bytes], name: Callable[[], str]) -> None:
        self.put(f"{folder}/{name()}".lstrip("/"), b"".join(pieces))

    def get(self, name: str) -> bytes:
        with _as_os_error():
            return self._store.get(name).bytes().to_bytes()

    def adopt(self, drafts: Path, folder: str) -> None:
        def upload(names: list[str]) -> None:
            for name in names:
                self._store.put(f"{folder}/{name}".lstrip("/"), drafts / name, max_concurrency=2)

        small: list[str] = []
        large: list[str] = []
        for each in os.scandir(drafts):
            (small if each.stat().st_size <= CHUNK_BYTES else large).append(each.name)
        with _as_os_error(), ThreadPoolExecutor(_UPLOADS_AT_ONCE) as threads:
            list(threads.map(upload, [small[n::_UPLOADS_AT_ONCE] for n in range(_UPLOADS_AT_ONCE)]))
            # Upload one at a time, since each upload holds its parts in memory.
            upload(large)

    def read(self, name: str) -> Iterator[bytes]:
        def pieces() -> Iterator[bytes]:
            with _as_os_error():
                yield from map(bytes, found.stream(min_chunk_size=CHUNK_BYTES))

        with _as_os_error():
            found = self._streaming.get(name)
        return pieces()

    def names(self) -> Iterator[str]:
        with _as_os_error():
            for page in self._store.list():
                yield from (each["path"] for each in page)

    def remove(self, folder: str) -> None:
        with _as_os_error():
            for page in self._store.list(folder, chunk_size=1000):
                self._store.delete([each["path"] for each in page])


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from None
