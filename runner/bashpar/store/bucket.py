"""Blobs in an S3-compatible store. Its address and credentials come from the AWS_ variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store


class Bucket:
    def __init__(self, url: str) -> None:
        # Callers that must wait out an outage retry by themselves; the others want an answer.
        retries = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        self._store = S3Store.from_url(url, retry_config=retries)  # type: ignore[arg-type]

    def put(self, name: str, content: bytes) -> None:
        with _as_os_error():
            self._store.put(name, content)

    def get(self, name: str) -> bytes:
        with _as_os_error():
            return self._store.get(name).bytes().to_bytes()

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
