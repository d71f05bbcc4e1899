"""Proves that a cluster confines sandboxes. Its API accepts a policy that nothing enforces."""

import asyncio
import contextlib
import dataclasses
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence

from kubernetes_asyncio.client import V1NetworkPolicy

from bashpar.sandbox import kubelet
from bashpar.sandbox.backend import (
    Backend,
    FalseStartError,
    Limits,
    NoRoomError,
    SandboxUnavailableError,
    SandboxWreckedError,
    Spec,
)
from bashpar.sandbox.link import Link
from bashpar.sandbox.sandbox import Sandbox

NAME_PREFIX = "bashpar-canary-"
SPEC = Spec(None, Limits(memory_mb=128, work_mb=1, tmp_mb=1), judging=True)
ROOT_SPEC = dataclasses.replace(SPEC, user="0", root_mb=16)
_PORT = 7070
_PROOF_HOLDS_S, _REFUSAL_HOLDS_S = 600.0, 15.0
_LISTEN = f"""python3 -c 'import os, socket, time
listener = socket.create_server(("", {_PORT}), family=socket.AF_INET{{}})
os.fork() or time.sleep(120)'"""


class Proof:
    """Remembers for a while what was found about one namespace."""

    def __init__(self, find_refusal: Callable[[], Awaitable[str | None]]) -> None:
        self._find_refusal = find_refusal
        self._proving = asyncio.Lock()
        self._refusal: str | None = None
        self._proved_until = 0.0
        self._renewal: asyncio.Task[None] | None = None

    async def refusal(self) -> str | None:
        left_s = self._proved_until - time.monotonic()
        if left_s <= 0:
            async with self._proving:
                if time.monotonic() >= self._proved_until:
                    await self._prove()
        elif left_s < _PROOF_HOLDS_S / 2 and not self._refusal and not self._renewal:
            # Renewed ahead of time, a proof holds up no run.
            self._renewal = asyncio.create_task(self._renew())
        return self._refusal

    async def close(self) -> None:
        if self._renewal:
            await self._renewal

    async def _prove(self) -> None:
        try:
            self._refusal = await self._find_refusal()
        except FalseStartError as error:
            if self._proved_until and not self._refusal:
                # The canary has passed here, so the cluster is crowded or its API is away.
                raise NoRoomError(str(error)) from None
            raise
        holds_s = _REFUSAL_HOLDS_S if self._refusal else _PROOF_HOLDS_S
        self._proved_until = time.monotonic() + holds_s

    async def _renew(self) -> None:
        async with self._proving:
            with contextlib.suppress(SandboxUnavailableError):
                await self._prove()
        self._renewal = None


def policy_gap(policies: Sequence[V1NetworkPolicy]) -> str | None:
    """Say what keeps a namespace's policies from denying all traffic, if anything does."""
    for policy in policies:
        if policy.spec.ingress or policy.spec.egress:
            return f"the network policy {policy.metadata.name} lets traffic through"
    for policy in policies:
        selector = policy.spec.pod_selector
        everyone = not (selector and (selector.match_labels or selector.match_expressions))
        if everyone and {"Ingress", "Egress"} <= set(policy.spec.policy_types):
            return None
    return "no network policy denies all ingress and egress to every pod"


async def try_pods(
    backend: Backend, spec: Spec, namespace: str, address_of: Callable[[str], Awaitable[str]]
) -> str | None:
    """Start two pods of our own, and say what they can do that they mustn't, if anything."""
    links = [Link(backend, NAME_PREFIX + secrets.token_hex(6)) for _ in range(2)]
    async with contextlib.AsyncExitStack() as stack:
        for link in links:
            stack.push_async_callback(backend.destroy, link.name)
            stack.callback(link.close)
        starts = (link.start(spec) for link in links)
        for outcome in await asyncio.gather(*starts, return_exceptions=True):
            if outcome:
                raise outcome
        target, caller = (Sandbox(link, lambda _: None) for link in links)
        try:
            if await _connects(caller, target, await address_of(target.name)):
                return (
                    f"the cluster doesn't enforce its network policy in {namespace}: one canary "
                    "pod reached another. Install a network plugin that does, such as Calico or "
                    "Cilium"
                )
            return await kubelet.missing_setting(caller)
        except SandboxWreckedError as error:
            raise FalseStartError(f"a canary pod broke: {error}") from None


async def _connects(caller: Sandbox, target: Sandbox, address: str) -> bool:
    await target.bash(_LISTEN.format("6" if ":" in address else ""), timeout_s=20)
    connect = f": </dev/tcp/{address}/{_PORT}"
    # Without this control, a listener that never came up would pass for a policy at work.
    if (await target.bash(connect, timeout_s=20)).exit_code != 0:
        raise FalseStartError("the canary pod can't reach its own listener")
    return (await caller.bash(connect, timeout_s=3)).exit_code == 0
