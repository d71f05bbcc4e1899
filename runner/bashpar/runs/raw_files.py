"""Files as raw bytes over HTTP. Each transfer is a call of write_file or read_file."""

import errno
import os

from starlette.responses import Response

from bashpar.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from bashpar.runs.calls import RawReply
from bashpar.sandbox.sandbox import FILE_BYTES
from bashpar.wire import CallReply, CallRequest

RECEIPT_HEADER = "bashpar-receipt"


def write_call(path: str, content: bytes) -> CallRequest:
    try:
        return CallRequest("write_file", {"path": path, "content": content.decode()})
    except UnicodeDecodeError:
        return CallRequest("write_file", {"path": path, "raw": content})


def read_call(path: str) -> CallRequest:
    return CallRequest("read_file", {"path": path, "raw": True})


def succeeded(reply: CallReply) -> CallReply:
    """Raise a failure as an error, so that no client takes its message for a file's content."""
    if reply.exit_code is None:
        raise ConflictError(reply.notice or "the call didn't finish")
    if reply.exit_code:
        reason = reply.output.strip()
        is_missing = reason.endswith(os.strerror(errno.ENOENT))
        raise NotFoundError(reason) if is_missing else InvalidError(reason)
    if reply.truncated:
        raise TooLargeError(f"the file has {reply.size} bytes; the limit is {FILE_BYTES >> 20} MB")
    return reply


def content_response(reply: CallReply) -> Response:
    succeeded(reply)
    content = reply.raw if isinstance(reply, RawReply) else reply.output.encode()
    return file_response(content, f"{reply.seq} {reply.head}")


def file_response(content: bytes, receipt: str) -> Response:
    headers = {RECEIPT_HEADER: receipt, "cache-control": "no-store"}
    return Response(content, headers=headers, media_type="application/octet-stream")
