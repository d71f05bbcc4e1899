"""The least that a recorded call can cost: what the rules demand, and nothing else.

The manager is a bare ASGI app on uvicorn. It commits twice, syncs a large payload while another
thread hashes it, and blocks on the engine's attach stream, which takes a file ahead of its call.
The client is a socket, and each command's shell has already started. Nothing is checked or limited,
and it serves one run.
"""

import multiprocessing
import os
import re
import socket
import sqlite3
import struct
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from hashlib import sha256
from urllib.parse import urlsplit

import docker
import msgspec
import pybase64
import uvicorn

from bashpar.agents.gateway.wires import WIRES
from bashpar.home import sync_path
from benchmarks.race.workloads import Box

_INLINE_BYTES = 128 << 10
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_IN_CONTAINER = """
import os, select, subprocess, sys
read, out = sys.stdin.buffer.read, sys.stdout.buffer
def start_shell():
    waiting = ["bash-static", "-c", 'read -N 99 line; eval "$line"']
    return subprocess.Popen(waiting, stdin=-1, stdout=-1, pipesize=1 << 20, bufsize=0)
shell = start_shell()
while step := read(1):
    body, reply = read(int.from_bytes(read(4), "big")), b""
    if step == b"w":
        read(1)
        with open(os.open("/tmp/large", os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(body)
    elif step == b"r":
        with open("/tmp/large", "rb") as file:
            reply = file.read()
    else:
        reply, _ = shell.communicate(body)
    out.write(len(reply).to_bytes(4, "big"))
    out.write(reply)
    out.flush()
    if shell.returncode is not None:
        select.select([0], [], [], 0.005)
        shell = start_shell()
"""


class Ledger:
    def __init__(self, folder):
        self._folder, self._hasher = folder, ThreadPoolExecutor(1)
        self._database = sqlite3.connect(
            f"{folder}/ledger", isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE ledger (hash)"
        )

    def record(self, content, encode):
        """Return what was hashed."""

        def seal():
            return (encoded := encode(content)), sha256(encoded).digest()

        if len(content) <= _INLINE_BYTES:
            encoded, digest = seal()
            self.commit(digest)
            return encoded
        sealing = self._hasher.submit(seal)
        with tempfile.NamedTemporaryFile(dir=self._folder, buffering=0, delete=False) as file:
            file.write(content)
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        sync_path(self._folder)
        encoded, digest = sealing.result()
        self.commit(digest)
        return encoded

    def commit(self, digest):
        self._database.execute("INSERT INTO ledger VALUES (?)", [digest])


def _as_json(output):
    return msgspec.json.encode(output.decode())


def _send(sock, head, body):
    for piece in [head, body] if len(body) > _INLINE_BYTES else [head + body]:
        sock.sendall(piece)


def _read_message(file):
    """Return the head of an HTTP message, without its last line, and its body."""
    head = b"".join(iter(file.readline, b"\r\n"))
    return head, file.read(int(_LENGTH.search(head)[1]))


def _manage(listening, container, folder):
    ledger, stream = Ledger(folder), container.makefile("rb", 1 << 18)
    sender = ThreadPoolExecutor(1)

    def piece():
        return stream.read(struct.unpack(">4xI", stream.read(8))[0])

    def call(step, body):
        head = step + len(body).to_bytes(4)
        if step == b"w":
            sending = sender.submit(_send, container, head, body)
            ledger.record(body, pybase64.b64encode)
            sending.result()
            container.sendall(b"!")
        else:
            ledger.record(body, bytes)
            _send(container, head, body)
        first = piece()
        pieces, left = [first[4:]], int.from_bytes(first[:4]) + 4 - len(first)
        while left:
            pieces.append(piece())
            left -= len(pieces[-1])
        reply, is_file = b"".join(pieces), step in b"wr"
        encoded = ledger.record(reply, pybase64.b64encode if is_file else _as_json)
        return reply if is_file else encoded

    async def app(scope, receive, send):
        messages = [await receive()]
        while messages[-1]["more_body"]:
            messages.append(await receive())
        reply = call(scope["raw_path"][1:], b"".join(each["body"] for each in messages))
        length = b"content-length", b"%d" % len(reply)
        await send({"type": "http.response.start", "status": 200, "headers": [length]})
        await send({"type": "http.response.body", "body": reply})

    quick = {"lifespan": "off", "access_log": False, "proxy_headers": False, "log_config": None}
    uvicorn.Server(uvicorn.Config(app, timeout_keep_alive=3600, **quick)).run([listening])


class Floor(Box):
    def __init__(self, manager):
        manager.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._manager, self._replies = manager, manager.makefile("rb")

    def _ask(self, step, body=b""):
        head = b"POST /%b HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (step, len(body))
        _send(self._manager, head, body)
        return _read_message(self._replies)[1]

    async def bash(self, command):
        return msgspec.json.decode(self._ask(b"c", command.encode()))

    async def write(self, path, text):
        await self.put(path, text.encode())

    def as_file(self, text):
        return text.encode()

    async def put(self, path, content):
        self._ask(b"w", content)

    async def get(self, path):
        return self._ask(b"r")


@asynccontextmanager
async def floor(image):
    container = docker.from_env().containers.run(
        image,
        ["python3", "-c", _IN_CONTAINER],
        detach=True,
        stdin_open=True,
        network_mode="none",
        log_config={"type": "none"},
        tmpfs={"/tmp": ""},
        environment=_REUSE_MEMORY,
    )
    attached = container.attach_socket(params={"stdin": 1, "stdout": 1, "stream": 1})
    attached._sock.settimeout(None)
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as folder:
        manager = multiprocessing.get_context("spawn").Process(
            target=_manage, args=(server, attached._sock, folder)
        )
        os.environ.update(_REUSE_MEMORY)
        manager.start()
        try:
            yield Floor(socket.create_connection(server.getsockname()))
        finally:
            manager.kill()
            manager.join()
            container.remove(force=True)


def relay(listening, provider_url, folder):
    """The least that a gateway can do: vet a request, commit its parts' hashes, and pass it on."""
    ledger, address = Ledger(folder), urlsplit(provider_url)
    provider = socket.create_connection((address.hostname, address.port))
    provider.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        agent, _ = listening.accept()
        agent.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_relay_requests, args=(agent, provider, ledger)).start()


def _relay_requests(agent, provider, ledger):
    requests = agent.makefile("rb")
    while requests.peek(1):
        head, body = _read_message(requests)
        WIRES["messages"].vet(request := msgspec.json.decode(body))
        # Unless each message is known again, the ledger has to store them all for each request.
        messages = list(map(msgspec.json.encode, request["messages"]))
        ledger.commit([sha256(each).digest() for each in messages][-1])
        # What is sent on is what was parsed, or a provider could read a field that wasn't vetted.
        body = msgspec.json.encode(request | {"messages": list(map(msgspec.Raw, messages))})
        head = _LENGTH.sub(b"Content-Length: %d" % len(body), head)
        provider.sendall(b"%b\r\n%b" % (head, body))
        piece = b""
        while not piece.endswith(b"0\r\n\r\n"):
            agent.sendall(piece := provider.recv(1 << 16))
