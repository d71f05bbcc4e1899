"""The decorator that makes a function an action."""

import asyncio
import inspect
import json
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import (
    Annotated,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    TypeAlias,
    TypeVar,
    cast,
    overload,
)

from pydantic import Field
from pydantic_core import to_jsonable_python
from starlette.concurrency import run_in_threadpool

from bashpar.errors import BashparError, InvalidError
from bashpar.league import admin_log
from bashpar.rules.access import Power, Viewer, require_power
from bashpar.service import Service

P = ParamSpec("P")
R = TypeVar("R")

_Function: TypeAlias = (
    Callable[Concatenate[Any, Viewer, P], R]
    | Callable[Concatenate[Any, Any, Viewer, P], R]
    | Callable[Concatenate[Any, Any, Any, Viewer, P], R]
    | Callable[Concatenate[Any, Any, Any, Any, Viewer, P], R]
    | Callable[Concatenate[Any, Any, Any, Any, Any, Viewer, P], R]
)
"""Of one to five of the service's parts, the viewer, and the arguments that a caller gives."""

Upload = Annotated[bytes, "A request's whole body, which the log leaves out."]

Offset = Annotated[int, Field(ge=0, le=2**31 - 1)]
Limit = Annotated[int, Field(ge=1, le=200)]

_SECRET_NAME = re.compile("password|secret|login|token$|key$")


class Action(Generic[R]):
    """What a route needs of an action."""

    def __init__(self, function: Callable[..., Any], power: Power | None, logged: bool) -> None:
        self.function, self.power, self.logged = function, power, logged
        self.blocks = not inspect.iscoroutinefunction(function)
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        viewer_at = [each.annotation for each in parameters].index(Viewer)
        self._needs = {each.name: each.annotation for each in parameters[:viewer_at]}
        if any(Service.__annotations__.get(name) != kind for name, kind in self._needs.items()):
            raise TypeError(f"{function.__name__} asks for something that is no part of Service")
        self.signature = signature.replace(parameters=parameters[viewer_at + 1 :])
        """Without the service's parts and the viewer."""

    async def perform(
        self,
        service: Service,
        viewer: Viewer | None,
        arguments: Mapping[str, Any],
        details: Mapping[str, object],
    ) -> R:
        """Act, with the details for the log given apart: a route logs them as they were sent."""
        parts = [getattr(service, name) for name in self._needs]
        act = partial(self.function, *parts, viewer, **arguments)
        async with self._attempt(service, viewer, details):
            return cast(R, await (run_in_threadpool(act) if self.blocks else act()))

    async def refuse(
        self, service: Service, viewer: Viewer | None, details: Mapping[str, object], reason: str
    ) -> None:
        """Authorise and log an attempt whose arguments couldn't be read."""
        with suppress(InvalidError):
            async with self._attempt(service, viewer, details):
                raise InvalidError(reason)

    @asynccontextmanager
    async def _attempt(
        self, service: Service, viewer: Viewer | None, details: Mapping[str, object]
    ) -> AsyncIterator[None]:
        viewer = require_power(viewer, self.power)
        if not self.logged:
            yield
            return
        shown = {name: "…" if _SECRET_NAME.search(name) else each for name, each in details.items()}
        entry = self.function.__name__.replace("_", " "), json.dumps(shown, ensure_ascii=False)
        row = await asyncio.to_thread(admin_log.record, service.database, viewer.name, *entry)
        try:
            yield
        except BashparError as error:
            await asyncio.to_thread(admin_log.conclude, service.database, row, f"refused: {error}")
            raise
        await asyncio.to_thread(admin_log.conclude, service.database, row, "accepted")


class CallableAction(Action[R], Generic[P, R]):
    """Await it with the service, the viewer and the function's own arguments."""

    async def __call__(
        self, service: Service, viewer: Viewer | None, /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        arguments = self.signature.bind(*args, **kwargs).arguments
        return await self.perform(service, viewer, arguments, _details_of(arguments))


@dataclass(frozen=True)
class action:
    """Decorates a function of the service's parts that it names, the viewer, and its arguments.

    The viewer must have the power, or without one any token. What needs the power to administer
    goes into the admins' log, under the function's name. A function that isn't async gets a thread.
    """

    power: Power | None = None
    only_reads: bool = False
    """Keeps an admin's action out of the log."""

    @overload
    def __call__(self, function: _Function[P, Coroutine[Any, Any, R]]) -> CallableAction[P, R]: ...

    @overload
    def __call__(self, function: _Function[P, R]) -> CallableAction[P, R]: ...

    def __call__(self, function: Callable[..., Any]) -> CallableAction[..., Any]:
        logged = self.power == "administer" and not self.only_reads
        return CallableAction(function, self.power, logged)


def _details_of(arguments: Mapping[str, object]) -> dict[str, object]:
    """A record's fields stand beside the other arguments, as a body's do in a route's entry."""
    details: dict[str, object] = {}
    for name, argument in arguments.items():
        if not isinstance(argument, bytes):
            value = to_jsonable_python(argument)
            details |= value if isinstance(value, dict) else {name: value}
    return details
