"""A live room's instruments. The ledger is the only record of what has been spent."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any, cast

from bashpar.errors import ConflictError, InternalError
from bashpar.fair_share import on_behalf_of
from bashpar.formats.courses.ask_server import ASK_PATH, serve_ask
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, RoomInstance
from bashpar.judging.referees import RoomError
from bashpar.rules.entries import Answered
from bashpar.runs.calls import Calls
from bashpar.runs.game import Answer, Call
from bashpar.sandbox.sandbox import Sandbox
from bashpar.serving.shares import CountedLoans


class LiveInstruments(Instruments):
    def __init__(self, calls: Calls, index: int, instance: RoomInstance, layout: Layout) -> None:
        super().__init__(instance, layout.budgets)
        self._calls, self._run, self._index, self._room = calls, calls.run, index, instance.room
        self._turn = asyncio.Lock()

    async def open(self, sandbox: Sandbox, *, resumed: bool) -> None:
        """Let the room's scripts ask, and after a takeover find what has been spent."""
        if not self.budgets:
            return
        if resumed:
            await asyncio.to_thread(self._recall)
        counted = partial(CountedLoans, self._calls.share)
        await serve_ask(sandbox, self.budgets, self._ask_for_script, counted)

    async def perform(self, call: Call) -> Answer:
        run, name = self._run, call.tool
        self._room.manifest.instruments[name].check(name, call.args)
        # The turn lasts until the call's task has recorded its result, so that the ledger holds
        # the answers in the order in which they were paid for.
        await self._turn.acquire()
        task = cast("asyncio.Task[object]", asyncio.current_task())
        task.add_done_callback(lambda _: self._turn.release())
        failures = run.play.rooms[self._index].outcomes.count("failed")
        try:
            with on_behalf_of(run.row.entrant):
                output = await self.ask(name, call.args, failures)
        except RoomError as error:
            # Not void: an entrant who found such a question could retry any run for free.
            await run.tell_admin(f"{self._room.name} crashed on call {call.seq}: {error}")
            refusal = Answered(f"{name} could not answer this call, which cost nothing")
            return Answer(refusal, {"refused": InternalError.code})
        meta = {"instrument": name, "used": self.used[name]}
        return Answer(Answered(output, exit_code=0, size=len(output)), meta)

    def terms(self) -> Iterable[str]:
        """Return the paragraphs that the brief gains."""
        for name, budget in self.budgets.items():
            refill = f", and each failed attempt adds {budget.refill} more" if budget.refill else ""
            yield (
                f"`{name}` is an instrument: a question to it is no attempt, but its budget of "
                f"questions is {budget.first}{refill}. Each reply says how many are `left`. Send "
                'one question\'s arguments, or several as {"batch": [ARGS, ...]}; an empty batch '
                f"is free. A script in the room can ask too: `{ASK_PATH} {name} 'JSON'`, or from "
                f'Python in /tmp, `from ask import ask` and `ask("{name}", **args)["answer"]`.'
            )

    async def _ask_for_script(self, name: str, args: dict[str, Any], key: str | None) -> str:
        reply = await self._calls.call(name, args, key)
        if not reply.output:
            raise ConflictError("the room is over")
        return reply.output

    def _recall(self) -> None:
        journal = self._run.journal
        start = journal.room_opened_at()
        for entry in journal.ledgers.entries(self._run.id, start, payloads=False):
            meta = entry.header.meta
            # A call made in the room before may be answered after this one has opened.
            if "instrument" in meta and meta["call"] > start:
                self.used[meta["instrument"]] = meta["used"]
