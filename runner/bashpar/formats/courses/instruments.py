"""Answers a room's instruments. Live play, `room check`, replays and the audit all come here.

Nothing here reads a schema, since those of a bundle aren't trusted.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from bashpar.errors import InvalidError, TooLargeError
from bashpar.formats.courses.layout import RoomInstance
from bashpar.formats.courses.manifest import questions_in
from bashpar.judging.referees import RoomError
from bashpar.kit import Budget
from bashpar.sandbox.sandbox import OUTPUT_BYTES
from bashpar.wording import counted


class _Measured(msgspec.Struct):
    answers: list[str] = []
    """Each is JSON text."""
    invalid: str | None = None
    position: int = 0


class Instruments:
    """Those of one instance, and how much of each budget is spent. Make one call at a time."""

    def __init__(self, instance: RoomInstance, budgets: Mapping[str, Budget]) -> None:
        self.budgets = budgets
        self.used: Counter[str] = Counter()
        self._instance = instance
        self._hidden: bytes | None = None

    def left(self, name: str, failures: int) -> int:
        return self.budgets[name].total(failures) - self.used[name]

    async def ask(self, name: str, args: Mapping[str, Any], failures: int) -> str:
        """Answer a call whose arguments fit the schema, after this many failed attempts.

        Whatever it raises, none of the budget is spent.

        Raises:
            InvalidError, TooLargeError: The call is refused.
            RoomError, SandboxUnavailableError
        """
        questions, left = questions_in(args), self.left(name, failures)
        if len(questions) > left:
            refill = self.budgets[name].refill
            more = f"; each failed attempt adds {refill}" if refill else ""
            asked = counted(len(questions), "question")
            raise InvalidError(f"the call asks {asked}, and {name} has {left} left{more}")
        answers = ", ".join(await self._measure(name, questions) if questions else ())
        if len(answers) > OUTPUT_BYTES:
            raise TooLargeError(f"the answers are over {OUTPUT_BYTES >> 20} MB; ask fewer at once")
        self.used[name] += len(questions)
        answered = f'"answers": [{answers}]' if "batch" in args else f'"answer": {answers}'
        return f'{{{answered}, "left": {left - len(questions)}}}'

    async def _measure(self, name: str, questions: list[Any]) -> list[str]:
        if self._hidden is None:
            _, self._hidden = await self._instance.call("hidden_answer")
        request = {"instrument": name, "questions": questions, "used": self.used[name]}
        head, _ = await self._instance.call("measure", request, self._hidden)
        try:
            measured = msgspec.convert(head, _Measured)
        except ValueError as error:
            raise RoomError(f"the instrument's answer is malformed: {error}") from None
        if measured.invalid is not None:
            where = f"batch.{measured.position}: " if len(questions) > 1 else ""
            reason = measured.invalid[:500].encode(errors="replace").decode()
            raise InvalidError(f"{name} refuses the call, at no cost: {where}{reason}")
        return measured.answers
