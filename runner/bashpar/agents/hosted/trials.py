"""Trying out the built-in agent's model, so that one which can't play opens no ranked run."""

import asyncio
import logging
import time
from pathlib import Path
from typing import cast

from bashpar.agents.builtin import APIS, Agent, HttpError, Model, trial
from bashpar.agents.hosted import harnesses
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.errors import ConflictError
from bashpar.league.admission import Application

logger = logging.getLogger(__name__)

KEPT_S = 300
"""The server pays for a trial, so entrants share its result and can't ask for another."""
_TIMEOUT_S = 120


class Trials:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._made: dict[tuple[object, ...], tuple[float, asyncio.Task[str | None]]] = {}

    async def require_fit(self, manifest: AgentManifest, application: Application) -> None:
        """Raise ConflictError for a known fault. A provider that is merely down has none."""
        # A schedule's runs start together, so none of them may wait for a trial.
        if manifest.harness != "builtin" or application.mode == "practice" or application.schedule:
            return
        model = await asyncio.to_thread(self._model, manifest, application.mode == "holdout")
        key, now = (type(model), model.base_url, model.name, model.key), time.monotonic()
        if key not in self._made or now - self._made[key][0] >= KEPT_S:
            self._made[key] = now, asyncio.create_task(asyncio.to_thread(_fault, model))
        if fault := await asyncio.shield(self._made[key][1]):
            raise ConflictError(
                f"no run was opened, since {fault}; tell an admin, and try again "
                f"{KEPT_S // 60} minutes after it is mended"
            )

    def _model(self, manifest: AgentManifest, holdout: bool) -> Model:
        route = cast(harnesses.Route, harnesses.api_for(manifest, self._home, holdout=holdout))
        url, key = str(route.provider.base_url), route.provider.key(self._home)
        return APIS[route.api](url, str(manifest.model), key, timeout_s=_TIMEOUT_S)


def _fault(model: Model) -> str | None:
    """The provider's own words can hold its address or part of its key, so entrants get none."""
    try:
        fault = trial.context_fault(model, Agent.output_chars)
    except HttpError as error:
        return f"the provider of {model.name} answers {error.status} to the server's key"
    if fault:
        logger.warning("%s: %s", model.name, fault.replace(model.key or "[key]", "[key]"))
    return fault and f"the context of {model.name} is too small for a room"
