"""One connection from a sandbox, spoken to as an HTTP proxy that ends TLS itself."""

import asyncio
import contextlib
import re
from http import HTTPStatus

import anyio
import h11
import httpx2
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from bashpar.errors import BashparError, ForbiddenError, InvalidError
from bashpar.packages.certificates import Authority
from bashpar.packages.replies import Reply, Source

_HEAD_BYTES = 16 << 10
_FIELD_BYTES = 2000
_TUNNEL = re.compile(rb"([\w.-]{1,253}|\[[0-9a-fA-F:]{2,39}\]):\d{1,5}")
_HUNG_UP = OSError, h11.ProtocolError, anyio.BrokenResourceError, anyio.EndOfStream


class _Wire(ByteStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if data := await self._reader.read(max_bytes):
            return data
        raise anyio.EndOfStream

    async def send(self, item: bytes) -> None:
        self._writer.write(item)
        await self._writer.drain()

    async def send_eof(self) -> None:
        self._writer.write_eof()

    async def aclose(self) -> None:
        self._writer.close()


async def serve(
    source: Source, authority: Authority, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """A tunnel leads nowhere: the requests inside it are answered, and refused, like any other."""
    wire = _Wire(reader, writer)
    with contextlib.suppress(*_HUNG_UP):
        if server := await _Conversation(wire, source).hold():
            context = authority.context_for(server.raw_host.decode())
            tls = await TLSStream.wrap(
                wire, server_side=True, ssl_context=context, standard_compatible=False
            )
            await _Conversation(tls, source, server).hold()


class _Conversation:
    def __init__(self, stream: ByteStream, source: Source, server: httpx2.URL | None = None):
        self._stream, self._source, self._server = stream, source, server
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=_HEAD_BYTES)

    async def hold(self) -> httpx2.URL | None:
        """Answer requests until one opens a tunnel, and return the server that it names."""
        while isinstance(request := await self._next(), h11.Request):
            whole = isinstance(await self._next(), h11.EndOfMessage)
            try:
                url = self._url(request, whole)
                if request.method == b"CONNECT":
                    await self._send(h11.Response(status_code=200, headers=[], reason="OK"))
                    return url
                async with self._source.get(url, _accept(request)) as reply:
                    await self._answer(request, reply)
            except BashparError as error:
                if self._http.our_state is not h11.SEND_RESPONSE:
                    # Hanging up tells the client that what it has is incomplete.
                    return None
                refusal = Reply.of(f"bashpar: {error}\n".encode(), status=error.status)
                await self._answer(request, refusal)
            if (self._http.our_state, self._http.their_state) != (h11.DONE, h11.DONE):
                return None
            self._http.start_next_cycle()
        return None

    def _url(self, request: h11.Request, whole: bool) -> httpx2.URL:
        target = request.target
        if request.method == b"CONNECT" and not self._server and _TUNNEL.fullmatch(target):
            target = b"https://" + target
        elif request.method not in (b"GET", b"HEAD") or not whole:
            raise ForbiddenError("a sandbox may only download, with GET or HEAD")
        if len(target) > _FIELD_BYTES:
            raise InvalidError(f"the limit for a URL is {_FIELD_BYTES} bytes")
        with contextlib.suppress(httpx2.InvalidURL, ValueError):
            if self._server:
                return self._server.copy_with(raw_path=target)
            if (url := httpx2.URL(target.decode())).host and url.scheme in ("http", "https"):
                return url
        raise InvalidError("this is a proxy: ask it for a whole http or https URL")

    async def _answer(self, request: h11.Request, reply: Reply) -> None:
        headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
        # Some versions of apt can't read a status line that has no reason.
        reason = next((each.phrase for each in HTTPStatus if each == reply.status), "Unknown")
        await self._send(h11.Response(status_code=reply.status, headers=headers, reason=reason))
        if request.method != b"HEAD":
            async for chunk in reply.body:
                await self._send(h11.Data(chunk))
        await self._send(h11.EndOfMessage())

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._stream.receive())
        return event

    async def _send(self, event: h11.Event) -> None:
        if data := self._http.send(event):
            await self._stream.send(data)


def _accept(request: h11.Request) -> str:
    accept = dict(request.headers).get(b"accept", b"*/*")
    return accept[:_FIELD_BYTES].decode("ascii", "ignore").strip()
