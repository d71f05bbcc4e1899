"""The runs that this manager owns: opening them, finding them, and taking over others'."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bashpar.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    UnavailableError,
)
from bashpar.league.admission import Application, check_course
from bashpar.league.freezer import Freezer
from bashpar.league.run_queries import RunQueries
from bashpar.league.run_table import RunTable
from bashpar.league.seasons import Season, Seasons
from bashpar.rules.access import Viewer, require_power
from bashpar.rules.entries import Called, require_reason
from bashpar.rules.signatures import Signer
from bashpar.runs.calls import Calls, recall
from bashpar.runs.journal import RunOverError
from bashpar.runs.live import LiveRun
from bashpar.runs.receipts import with_receipts
from bashpar.runs.views import view_of, view_of_row
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow
from bashpar.wire import CallReply, CallRequest, OpenRequest, RunView

logger = logging.getLogger(__name__)


class ElsewhereError(UnavailableError):
    """The run is live, and this manager doesn't have it."""

    def __init__(self, row: RunRow) -> None:
        super().__init__("the run is moving to another manager; try again")
        self.manager = row.manager


@dataclass(kw_only=True)
class RunManager:
    manager_id: str
    max_live: int
    seasons: Seasons
    freezer: Freezer
    queries: RunQueries
    table: RunTable
    ledgers: LedgerReader
    signer: Signer
    sandboxes: Callable[[], Sandboxes]
    prepare: Callable[[Season, RunRow], Calls]
    """Makes a run and its game, ready to begin."""
    checks: Sequence[Callable[[Season, Application], Awaitable[None]]]
    """Each may refuse a run, by raising, before it goes on record."""
    host_agent: Callable[[Calls], Awaitable[None]]
    """Called once a run's game is open, new or taken over, before its clock starts."""
    on_ended: Callable[[RunRow], None]

    def __post_init__(self) -> None:
        self.live: dict[str, Calls] = {}
        self.opening: set[str] = set()
        """Runs that are ours, and not yet in `live`."""
        self._stopping = False

    async def open_for(
        self, viewer: Viewer, request: OpenRequest, agent: dict[str, Any] | None = None
    ) -> RunView:
        require_power(viewer, "compete")
        if request.repeat_of:
            first = await asyncio.to_thread(self.queries.get, request.repeat_of)
            if first.entrant != viewer.name or first.mode != "ranked":
                raise ForbiddenError("only your own ranked runs can be repeated")
            season, course, mode = first.season, first.course, "ranked"
        else:
            season = request.season or await self.freezer.current_season()
            course, mode = request.course, request.mode
        if mode == "ranked" and request.seed is not None:
            raise InvalidError("nobody picks a ranked run's seed; send a nonce, or practise")
        seed_name = secrets.token_hex(4) if request.seed is None else str(request.seed)
        application = Application(
            entrant=viewer.name,
            season=season,
            course=course,
            mode="ranked" if mode == "ranked" else "practice",
            nonce=(request.nonce or "") if mode == "ranked" else seed_name,
            repeat_of=request.repeat_of,
            agent=agent,
        )
        if request.room is not None or request.dials:
            application = await self._for_one_room(application, request)
        return await view_of((await self.open(application)).run)

    async def open(self, application: Application) -> Calls:
        """Put a run on record and start it. If it can't start, it comes back void."""
        limit = self.max_live
        season = await self._season(application.season)
        check_course(season.manifest, application)
        await self.sandboxes().prove()
        if application.mode != "practice" and season.manifest.ranked:
            await self._require_isolation(season)
        for check in self.checks:
            await check(season, application)
        if self._stopping or len(self.live) + len(self.opening) >= limit:
            raise BusyError(f"this server is at its limit of {limit} live runs; try again")
        # Counted before anything else is awaited, so that opens which race can't pass the limit.
        self.opening.add(application.run_id)
        return await asyncio.shield(self._open(season, application))

    async def adopt(self, row: RunRow) -> None:
        """Take up a live run that is now ours."""
        self.opening.add(row.id)
        try:
            calls = self.prepare(await retry_in_thread(self.seasons.as_opened, row), row)
            await retry_in_thread(calls.run.journal.load)
            self._begin(calls)
        finally:
            self.opening.discard(row.id)

    async def view(self, viewer: Viewer, run_id: str) -> RunView:
        calls = self.live.get(run_id)
        if calls is None or calls.run.row.entrant != viewer.name or calls.run.row.agent:
            row = await asyncio.to_thread(self.queries.visible, viewer, "room", run_id)
            if row.status != "live":
                return view_of_row(row, await self._season(row.season), self.signer)
            if calls is None:
                raise ElsewhereError(row)
        return await view_of(calls.run)

    async def call(
        self, viewer: Viewer, run_id: str, request: CallRequest, key: str | None = None
    ) -> CallReply:
        calls = self.live.get(run_id)
        row = calls.run.row if calls else await asyncio.to_thread(self.queries.get, run_id)
        require_owner(viewer, row)
        if row.agent:
            raise ForbiddenError("a hosted run takes calls only from its own agent's container")
        if calls:
            return await calls.call(request.tool, request.args, key)
        if row.status == "live":
            raise ElsewhereError(row)
        called = Called(request.tool, request.args)
        if key and (last := await recall(self.ledgers, run_id, key, called)):
            reply = last.reply(row.status, None, None)
            return with_receipts(reply, self.signer, await self._season(row.season), row)
        raise RunOverError(row.status)

    async def give_up(self, viewer: Viewer, run_id: str, reason: str) -> RunView:
        row = await asyncio.to_thread(self.queries.get, run_id)
        require_owner(viewer, row)
        if row.mode == "holdout":
            raise ForbiddenError("a holdout run is its agent's alone to give up")
        if row.status != "live":
            raise RunOverError(row.status)
        if run_id not in self.live:
            raise ElsewhereError(row)
        return await give_up(self.live[run_id].run, reason)

    async def stop(self, *, hand_over: bool) -> None:
        """Leave live runs for the next manager where their containers outlive us; or void them."""
        self._stopping = True
        while self.opening:
            await asyncio.sleep(0.01)
        runs = [calls.run for calls in self.live.values()]
        for run in runs:
            if hand_over and self.sandboxes().backend.outlives_manager:
                run.let_go(on_record=True)
            else:
                run.end_soon("void", "the manager was stopped")
        await asyncio.gather(*(run.settled() for run in runs))

    async def _for_one_room(self, application: Application, request: OpenRequest) -> Application:
        if application.mode != "practice":
            raise InvalidError("a ranked run plays the whole course, at the season's dials")
        if request.room is None:
            raise InvalidError("dials belong to one room; name that room too")
        season = await self._season(application.season)
        check_course(season.manifest, application)
        course = season.courses[application.course]
        return replace(application, alone=course.pick(request.room, request.dials or {}))

    async def _season(self, name: str) -> Season:
        seasons = self.seasons
        return seasons.loaded.get(name) or await asyncio.to_thread(seasons.get, name)

    async def _open(self, season: Season, application: Application) -> Calls:
        try:
            row = await asyncio.to_thread(self.table.open, application, self.manager_id)
            if row.opened_under:
                season = await retry_in_thread(self.seasons.as_opened, row)
            calls = self.prepare(season, row)
            self._begin(calls)
        finally:
            self.opening.discard(application.run_id)
        return calls

    def _begin(self, calls: Calls) -> None:
        async def begin() -> None:
            run = calls.run
            resumed = run.journal.seq >= 0
            await run.begin(resumed=resumed)
            if resumed:
                await calls.resume()
            await self.host_agent(calls)
            run.start_play()

        _log("run opened" if calls.run.journal.seq < 0 else "run taken over", calls.run.row)
        self.live[calls.run.id] = calls
        calls.run.gone.add_done_callback(lambda _: self._forget(calls.run))
        calls.run.spawn(begin())

    def _forget(self, run: LiveRun) -> None:
        del self.live[run.id]
        if run.row.status != "live":
            _log("run ended", run.row)
            self.on_ended(run.row)

    async def _require_isolation(self, season: Season) -> None:
        backend, manifest = self.sandboxes().backend, season.manifest
        if manifest.isolation == "container" and backend.isolation != "container":
            raise ConflictError(
                f"{manifest.name} is ranked only in containers, and this server uses "
                f"{backend.name}; practice works"
            )
        if manifest.isolation == "container" and manifest.image is None:
            raise ConflictError(
                f"{manifest.name} was frozen without a container engine, so it pins no image; "
                "freeze a season under a new name"
            )
        if refusal := await backend.ranked_refusal():
            raise ConflictError(refusal)


async def give_up(run: LiveRun, reason: str) -> RunView:
    require_reason(reason)
    await run.end("gave_up", reason)
    return await view_of(run)


def _log(event: str, row: RunRow) -> None:
    facts = row.model_dump(include={"id", "entrant", "season", "course", "mode", "status"})
    logger.info(event, extra={"facts": facts})


def require_owner(viewer: Viewer, row: RunRow) -> None:
    if viewer.name != row.entrant:
        raise ForbiddenError("this is another entrant's run")
