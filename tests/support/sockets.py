"""Requests on bare sockets, for what a well-behaved client never does."""

import json
import socket
from http.client import HTTPResponse


def connect(url):
    """Its receive buffer is small, so that a reply which it doesn't read stays with the server."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    connection.settimeout(280)
    connection.connect(("127.0.0.1", int(url.rpartition(":")[2])))
    return connection


def request(method, path, token=None, body=b"", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"host": "x", "content_length": len(body), **headers}
    if token:
        headers["authorization"] = f"Bearer {token}"
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


def send(url, data):
    connection = connect(url)
    connection.sendall(data)
    return connection


def answer(connection):
    """Read one reply, close the connection, and return the status and the body."""
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()
