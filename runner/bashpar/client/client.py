"""A server, and a run on it. Refusals are raised as the errors in `bashpar.errors`."""

import io
import os
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from bashpar.client.login import find_login
from bashpar.client.transport import Transport
from bashpar.errors import (
    CHECK_ADDRESS,
    BashparError,
    ConflictError,
    InvalidError,
    UnavailableError,
)
from bashpar.home import home_folder
from bashpar.wire import (
    CallReply,
    CallRequest,
    DiskUsage,
    Match,
    Nomination,
    NominationRequest,
    OpenRequest,
    RoomView,
    RunView,
    SearchPage,
)

if TYPE_CHECKING:
    from bashpar.client.evals import Eval

T = TypeVar("T")


def api_path(*segments: str, **query: object) -> str:
    """Build `/v1/...`, so that a name stays one segment. A query value of None is left out."""
    given = {key: value for key, value in query.items() if value is not None}
    path = "/".join(["/v1", *(quote(segment, safe="") for segment in segments)])
    return f"{path}?{urlencode(given)}" if given else path


def receipts_path(run_id: str) -> Path:
    return home_folder() / "receipts" / f"{quote(run_id, safe='')}.jsonl"


class Client:
    """Safe to share between threads. It waits up to `patience_s` for a full or absent server."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience_s: float = 600
    ) -> None:
        login = find_login(url, token)
        self.url, self.token = login.url, login.token
        self._transport = Transport(login.url, login.token, patience_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A later request opens a new one."""
        self._transport.close()

    def open_run(
        self,
        course: str = "main",
        mode: Literal["practice", "ranked"] = "practice",
        *,
        seed: str | int | None = None,
        nonce: str | None = None,
        repeat_of: str | None = None,
        season: str | None = None,
        room: str | None = None,
        dials: dict[str, int] | None = None,
    ) -> "Run":
        """A ranked run gets a random nonce unless one is given. Practice may be of one room."""
        if mode == "ranked" and nonce is None:
            nonce = os.urandom(16).hex()
        request = OpenRequest(course, mode, seed, nonce, repeat_of, season, room, dials)
        return Run(
            self, self.post(api_path("runs"), request, RunView), None if repeat_of else nonce
        )

    def run(self, run_id: str) -> "Run":
        return Run(self, self.get(api_path("runs", run_id), RunView))

    def start_eval(self, *agents: str, **options: Any) -> "Eval":
        """Queue an eval. The options are the other fields of `rules.evals.EvalRequest`."""
        started = self.post(api_path("evals"), {"agents": agents, **options}, dict[str, Any])
        return self.eval(started["id"])

    def eval(self, eval_id: str) -> "Eval":
        # Imported here, because the rules take longer to import than the rest of the client.
        from bashpar.client.evals import Eval

        return Eval(self, eval_id)

    def search(self, text: str, page_size: int = 50, **wanted: str | None) -> Iterator[Match]:
        """Find text in the runs that you may read, newest first. Narrow it by `season`, `entrant`
        or `mode`.
        """
        after = None
        while True:
            path = api_path("search", text=text, limit=page_size, after=after, **wanted)
            page = self.get(path, SearchPage)
            yield from page.matches
            if (after := page.next) is None:
                return

    def disk_usage(self) -> DiskUsage:
        return self.get(api_path("me", "disk"), DiskUsage)

    def delete_run(self, run_id: str) -> None:
        """Delete a practice run of yours that is over, for good."""
        self.delete(api_path("runs", run_id))

    def delete_agent(self, version: str) -> None:
        """Delete a version of your agent, NAME@VERSION, that no run or schedule uses."""
        self.delete(api_path("agents", version))

    def nominate(self, agent: str) -> Nomination:
        """Choose who plays holdouts for you: NAME@VERSION, or NAME for its newest version."""
        return self.request("PUT", "/v1/me/nomination", NominationRequest(agent), Nomination)

    def nomination(self) -> Nomination:
        return self.get("/v1/me/nomination", Nomination)

    def withdraw_nomination(self) -> None:
        """Have your latest submission play holdouts for you again."""
        self.delete("/v1/me/nomination")

    def get(self, path: str, shape: type[T]) -> T:
        return self.request("GET", path, None, shape)

    def post(self, path: str, body: object, shape: type[T]) -> T:
        return self.request("POST", path, body, shape)

    def delete(self, path: str) -> None:
        self.request("DELETE", path, None, type(None))

    def request(
        self,
        method: str,
        path: str,
        body: object,
        shape: type[T],
        key: str | None = None,
    ) -> T:
        """Send bytes as they are and anything else as JSON; read the reply as JSON of a shape.

        With an idempotency key, the request is sent again if its fate is unknown.
        """
        content = self._transport.fetch(method, path, _encoded(body), key)
        try:
            return msgspec.json.decode(content or b"null", type=shape)
        except ValueError as error:
            raise UnavailableError(
                f"{self.url} doesn't answer as this bashpar would ({error}); {CHECK_ADDRESS}"
            ) from None

    def lines(self, method: str, path: str, body: object = None) -> Iterator[bytes]:
        """Yield a streamed reply's lines as they come, each with its line end."""
        line = bytearray()
        for chunk in self._transport.stream(method, path, _encoded(body)):
            for piece in io.BytesIO(chunk):
                line += piece
                if piece.endswith(b"\n"):
                    yield bytes(line)
                    line.clear()
        if line:
            yield bytes(line)

    def download(self, path: str, target: Path) -> None:
        """The target appears only when it is whole."""
        draft = target.with_name(f"{target.name}.part")
        try:
            with draft.open("wb") as file:
                file.writelines(self._transport.stream("GET", path, b""))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


class Run:
    """It keeps the receipt of every reply, in the file that `receipts_path` names."""

    def __init__(self, client: Client, view: RunView, nonce: str | None = None) -> None:
        self.id, self.status = view.id, view.status
        self._client, self._room = client, view.room
        self._calls_path = api_path("runs", view.id, "calls")
        path = receipts_path(view.id)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._receipts = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, self._receipts)
        self._note(view)
        if view.mode == "ranked" and nonce is not None:
            # An audit can then show that the seed came from this nonce, and that the run is listed.
            self._keep_receipt(
                view.seq, view.head, nonce=nonce, manifest_sha256=view.manifest_sha256
            )

    @property
    def live(self) -> bool:
        return self.status == "live"

    @property
    def room(self) -> RoomView:
        if self._room is None:
            raise ConflictError(f"the run is over: {self.status}")
        return self._room

    def view(self) -> RunView:
        return self._note(self._client.get(api_path("runs", self.id), RunView))

    def call(
        self, tool: str, args: Mapping[str, Any] | None = None, *, key: str | None = None
    ) -> CallReply:
        """Make a call exactly once, however often the network makes it necessary to send it."""
        request = CallRequest(tool, dict(args or {}))
        once = key or os.urandom(12).hex()
        try:
            reply = self._client.request("POST", self._calls_path, request, CallReply, once)
        except ConflictError:
            # The run may have ended between calls, and then its view holds the end's receipt.
            with suppress(BashparError):
                self.view()
            raise
        self._keep_receipts(reply)
        self.status = reply.status
        self._room = (reply.room or self._room) if self.live else None
        return reply

    def bash(self, command: str, timeout_s: float | None = None) -> CallReply:
        limit = {} if timeout_s is None else {"timeout_s": timeout_s}
        return self.call("bash", {"command": command, **limit})

    def read_file(self, path: str) -> CallReply:
        return self.call("read_file", {"path": path})

    def write_file(self, path: str, content: str) -> CallReply:
        return self.call("write_file", {"path": path, "content": content})

    def put_file(self, path: str, content: bytes) -> CallReply:
        """Write any bytes, as a call of `write_file`. A failure is raised."""
        route, key = api_path("runs", self.id, "files", path=path), os.urandom(12).hex()
        reply = self._client.request("PUT", route, bytes(content), CallReply, key)
        self._keep_receipt(reply.seq, reply.head)
        return reply

    def get_file(self, path: str) -> bytes:
        """Read any bytes, as a call of `read_file`. A failure is raised."""
        route, key = api_path("runs", self.id, "files", path=path), os.urandom(12).hex()
        headers, content = self._client._transport.fetch_file(route, key)
        seq, _, head = headers[b"bashpar-receipt"].decode().partition(" ")
        self._keep_receipt(int(seq), head)
        return content

    def submit(self, /, **args: Any) -> CallReply:
        """Call the room's goal action, which costs one Ƀash."""
        goal = next((tool.name for tool in self.room.tools if tool.goal), None)
        if goal is None:
            raise InvalidError("a world task has no goal action; its judge watches the character")
        return self.call(goal, args)

    def give_up(self, reason: str) -> RunView:
        path = api_path("runs", self.id, "give-up")
        return self._note(self._client.post(path, {"reason": reason}, RunView))

    def ledger(self) -> Iterator[bytes]:
        return self._client.lines("GET", api_path("runs", self.id, "ledger"))

    def _note(self, view: RunView) -> RunView:
        self.status, self._room = view.status, view.room
        if view.head:
            self._keep_receipts(view)
        return view

    def _keep_receipts(self, answer: CallReply | RunView) -> None:
        self._keep_receipt(answer.seq, answer.head)
        for each in answer.signed or ():
            self._keep_receipt(**vars(each))

    def _keep_receipt(self, seq: int, head: str, **more: str) -> None:
        os.write(self._receipts, msgspec.json.encode({"seq": seq, "head": head, **more}) + b"\n")


def _encoded(body: object) -> bytes:
    if body is None:
        return b""
    return body if isinstance(body, bytes) else msgspec.json.encode(body)
