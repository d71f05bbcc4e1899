"""One repository of an image registry, by the OCI distribution API. Every method blocks.

Nothing that the registry sends is believed until it has matched its digest.
"""

import base64
import contextlib
import hashlib
import re
from collections.abc import Iterator
from typing import IO, Any
from urllib.request import parse_http_list, parse_keqv_list

import httpx2

from bashpar.sandbox.backend import FalseStartError, SandboxUnavailableError

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
ADDRESS = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<host>[\w.-]+[.:][\w.:-]+|localhost|\[[\da-f:]+\](?::\d+)?)"
    r"/(?P<repository>[a-z\d]+(?:[._/-]+[a-z\d]+)*)",
    re.ASCII,
)
_CHUNK_BYTES = 1 << 20
_TIMEOUT = httpx2.Timeout(120, connect=10)


class Registry:
    def __init__(self, address: str, user: str | None, password: str) -> None:
        if not (parts := ADDRESS.fullmatch(address)):
            raise SandboxUnavailableError(
                "BASHPAR_KUBERNETES_REGISTRY must be HOST/REPOSITORY, with no user, tag or digest"
            )
        self.name = f"{parts['host']}/{parts['repository']}"
        """What a node pulls from."""
        self._scope = f"repository:{parts['repository']}:pull,push"
        origin = f"{parts['scheme'] or 'https'}://{parts['host']}"
        self._url = httpx2.URL(f"{origin}/v2/{parts['repository']}/")
        self._login = (user, password) if user else None
        self._authorization: dict[str, str] = {}
        # A redirect to another host, such as the registry's bucket, drops the authorization.
        self._client = httpx2.Client(timeout=_TIMEOUT, follow_redirects=True)

    def manifest(self, tag: str) -> bytes | None:
        with self._asking("GET", f"manifests/{tag}", {"Accept": MANIFEST_TYPE}, (404,)) as reply:
            return None if reply.status_code == 404 else reply.read()

    def put_manifest(self, tag: str, manifest: bytes) -> None:
        with self._asking("PUT", f"manifests/{tag}", {"Content-Type": MANIFEST_TYPE}, (), manifest):
            pass

    def download(self, digest: str, file: IO[bytes]) -> None:
        hashed = hashlib.sha256()
        with self._asking("GET", f"blobs/{digest}") as reply:
            for chunk in reply.iter_bytes(_CHUNK_BYTES):
                hashed.update(chunk)
                file.write(chunk)
        if f"sha256:{hashed.hexdigest()}" != digest:
            raise SandboxUnavailableError(f"the registry {self.name} has altered {digest}")

    def upload(self, file: IO[bytes]) -> dict[str, Any]:
        """Send a blob, unless it is there already, and return its digest and size."""
        file.seek(0)
        hashed = hashlib.sha256()
        while chunk := file.read(_CHUNK_BYTES):
            hashed.update(chunk)
        digest, size = f"sha256:{hashed.hexdigest()}", file.tell()
        with self._asking("HEAD", f"blobs/{digest}", allowed=(404,)) as reply:
            missing = reply.status_code == 404
        if missing:
            target = self._begin_upload().copy_add_param("digest", digest)
            headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
            with self._asking("PUT", target, headers, content=_Chunks(file)):
                pass
        return {"digest": digest, "size": size}

    def try_writing(self) -> None:
        """Begin an upload, and cancel it. One that can't be cancelled expires."""
        upload = self._begin_upload()
        with contextlib.suppress(SandboxUnavailableError), self._asking("DELETE", upload):
            pass

    def close(self) -> None:
        self._client.close()

    def _begin_upload(self) -> httpx2.URL:
        with self._asking("POST", "blobs/uploads/") as reply:
            return reply.url.join(reply.headers["Location"])

    @contextlib.contextmanager
    def _asking(
        self,
        method: str,
        path: str | httpx2.URL,
        headers: dict[str, str] | None = None,
        allowed: tuple[int, ...] = (),
        content: "bytes | _Chunks | None" = None,
    ) -> Iterator[httpx2.Response]:
        url = self._url.join(path)
        is_ours = (url.scheme, url.netloc) == (self._url.scheme, self._url.netloc)
        try:
            for is_last in not is_ours, True:
                sent = (headers or {}) | (self._authorization if is_ours else {})
                with self._client.stream(method, url, headers=sent, content=content) as reply:
                    if reply.status_code != 401 or is_last or reply.history:
                        self._check(reply, allowed)
                        yield reply
                        return
                self._log_in(reply.headers.get("WWW-Authenticate", ""))
        except httpx2.HTTPError as error:
            raise FalseStartError(f"the registry {self.name} doesn't answer: {error}") from None

    def _log_in(self, challenge: str) -> None:
        kind, _, rest = challenge.partition(" ")
        if kind.lower() == "basic" and self._login:
            secret = base64.b64encode(":".join(self._login).encode()).decode()
            self._authorization = {"Authorization": f"Basic {secret}"}
        elif kind.lower() == "bearer":
            try:
                self._authorization = {"Authorization": f"Bearer {self._token(rest)}"}
            except (AttributeError, KeyError, IndexError, ValueError, httpx2.InvalidURL):
                raise SandboxUnavailableError(f"the registry {self.name} gave no token") from None

    def _token(self, challenge: str) -> str:
        fields = parse_keqv_list(parse_http_list(challenge))
        realm = httpx2.URL(fields["realm"])
        if realm.scheme not in ("https", self._url.scheme):
            raise SandboxUnavailableError(f"the registry {self.name} asks for a login without TLS")
        asked = {"service": fields.get("service", ""), "scope": self._scope}
        reply = self._client.get(realm.copy_merge_params(asked), auth=self._login)
        self._check(reply)
        return str(reply.json().get("token") or reply.json()["access_token"])

    def _check(self, reply: httpx2.Response, allowed: tuple[int, ...] = ()) -> None:
        if reply.is_success or reply.status_code in allowed:
            return
        cause = reply.read()[:300].decode(errors="replace").strip()
        if reply.status_code in (401, 403):
            cause = "check BASHPAR_KUBERNETES_REGISTRY_USER and _PASSWORD, and the user's rights"
        may_pass = reply.is_server_error or reply.status_code == 429
        kind = FalseStartError if may_pass else SandboxUnavailableError
        raise kind(f"the registry {self.name} answers {reply.status_code}: {cause}")


class _Chunks:
    """A body that can be sent again, when a token has expired."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(lambda: self._file.read(_CHUNK_BYTES), b"")
