"""The Kubernetes backend: a pod for each sandbox, reached through the API's attach stream."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio import client, config
from kubernetes_asyncio.stream import WsApiClient
from pydantic_settings import BaseSettings, SettingsConfigDict

from bashpar.sandbox import canary, pods
from bashpar.sandbox.backend import (
    INSTALLATION_LABEL,
    FalseStartError,
    Fate,
    Isolation,
    NoRoomError,
    Receiver,
    SandboxUnavailableError,
    Spec,
    Stream,
)

_REQUEST_S = 30
_START_S = 300
"""Long enough for a new node to pull the image."""
_SCHEDULE_S = 15
"""Long enough for an autoscaler to see a pod that no node has room for."""
_START_POLL_S = 0.2
_PROOF_HOLDS_S, _REFUSAL_HOLDS_S = 600.0, 15.0
_CANARY_LIFE = timedelta(minutes=10)
_STDIN, _STDOUT = b"\0", b"\1"
_NO_IMAGE_FILES = "on Kubernetes, images stay in your registry"


class KubernetesSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BASHPAR_KUBERNETES_", env_ignore_empty=True)

    image: str | None = None
    """The image of sandbox-images/base, in a registry that the nodes can pull from."""
    namespace: str = "bashpar-rooms"
    runtime_class: str | None = None


class KubernetesBackend:
    name = "kubernetes"
    isolation: Isolation = "container"
    outlives_manager = True
    loopback_only = False
    logs_output = True

    def __init__(self, installation: str, settings: KubernetesSettings) -> None:
        if not settings.image:
            raise SandboxUnavailableError(
                "set BASHPAR_KUBERNETES_IMAGE to the sandbox image, as NAME@sha256:DIGEST"
            )
        self._installation, self._settings = installation, settings
        self._image, self._namespace = settings.image, settings.namespace
        self._clients: tuple[client.ApiClient, WsApiClient] | None = None
        self._connecting, self._proving = asyncio.Lock(), asyncio.Lock()
        self._refusal: str | None = None
        self._proved_until = 0.0
        self._renewal: asyncio.Task[None] | None = None

    async def build(self, context: Mapping[str, bytes] | None = None) -> str:
        if context:
            raise SandboxUnavailableError("Kubernetes can't build a Dockerfile; use Docker")
        return self._image

    async def has_image(self, image: str) -> bool:
        """A node pulls an image by its name. A bare id means something to one engine only."""
        return not image.startswith("sha256:")

    async def save_image(self, image: str, path: Path) -> None:
        raise SandboxUnavailableError(_NO_IMAGE_FILES)

    async def load_image(self, path: Path) -> None:
        raise SandboxUnavailableError(_NO_IMAGE_FILES)

    async def start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        image, runtime_class = spec.image or self._image, self._settings.runtime_class
        body: Any = pods.manifest(name, image, spec, self._installation, runtime_class)
        began = time.monotonic()
        with _our_fault(passing=FalseStartError):
            core = await self._core()
            pod = await core.create_namespaced_pod(
                self._namespace, body, _request_timeout=_REQUEST_S
            )
            while not pods.has_started(pod):
                waited_s = time.monotonic() - began
                causes = [each.message for each in pod.status.conditions or () if each.message]
                if waited_s > _SCHEDULE_S and pods.is_unschedulable(pod):
                    raise NoRoomError(" ".join(causes))
                if waited_s > _START_S:
                    raise FalseStartError(" ".join(["the pod is stuck.", *causes]))
                await asyncio.sleep(_START_POLL_S)
                pod = await self._read(name)
            return await self._attach(name, receiver)

    async def attach(self, name: str, receiver: Receiver) -> Stream:
        with _our_fault():
            return await self._attach(name, receiver)

    async def fate(self, name: str) -> Fate:
        with _our_fault(), _may_be_gone():
            return pods.fate(await self._read(name))
        return "gone"

    async def destroy(self, name: str) -> None:
        with _our_fault(), _may_be_gone():
            core = await self._core()
            await core.delete_namespaced_pod(name, self._namespace, _request_timeout=_REQUEST_S)

    async def names(self) -> list[str]:
        """A canary at work belongs to no run, so it is kept from the reaper."""
        with _our_fault():
            found = await (await self._core()).list_namespaced_pod(
                self._namespace,
                label_selector=f"{INSTALLATION_LABEL}={self._installation}",
                _request_timeout=_REQUEST_S,
            )
        stale = datetime.now(UTC) - _CANARY_LIFE
        return [
            each.name
            for each in (pod.metadata for pod in found.items)
            if not each.name.startswith(canary.NAME_PREFIX) or each.creation_timestamp < stale
        ]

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

    async def ranked_refusal(self) -> str | None:
        if "@sha256:" not in self._image:
            return "a tag can move; give BASHPAR_KUBERNETES_IMAGE as NAME@sha256:DIGEST"
        return None

    async def close(self) -> None:
        if self._renewal:
            await self._renewal
        for each in self._clients or ():
            await each.close()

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

    async def _find_refusal(self) -> str | None:
        with _our_fault(passing=FalseStartError):
            networking = client.NetworkingV1Api((await self._connect())[0])
            policies = await networking.list_namespaced_network_policy(
                self._namespace, _request_timeout=_REQUEST_S
            )
            if gap := canary.policy_gap(policies.items):
                return f"in the namespace {self._namespace}, {gap}"
            if await canary.pods_can_connect(self, self._address_of):
                return (
                    "the cluster doesn't enforce its network policy: one canary pod reached "
                    "another. Install a network plugin that does, such as Calico or Cilium"
                )
        return None

    async def _attach(self, name: str, receiver: Receiver) -> Stream:
        core = client.CoreV1Api((await self._connect())[1])
        opening: Any = await core.connect_get_namespaced_pod_attach(
            name, self._namespace, stdin=True, stdout=True, stderr=True, _preload_content=False
        )
        return _AttachStream(await asyncio.wait_for(opening, _REQUEST_S), receiver)

    async def _address_of(self, name: str) -> str:
        return str((await self._read(name)).status.pod_ip)

    async def _read(self, name: str) -> client.V1Pod:
        core = await self._core()
        return await core.read_namespaced_pod(name, self._namespace, _request_timeout=_REQUEST_S)

    async def _core(self) -> client.CoreV1Api:
        return client.CoreV1Api((await self._connect())[0])

    async def _connect(self) -> tuple[client.ApiClient, WsApiClient]:
        async with self._connecting:
            if self._clients is None:
                settings = client.Configuration()
                if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
                    config.load_incluster_config(client_configuration=settings)
                else:
                    await config.load_kube_config(
                        os.environ.get("KUBECONFIG"), None, settings, persist_config=False
                    )
                # Every live sandbox holds a connection, so their number has no cap here.
                settings.connection_pool_maxsize = 0
                self._clients = client.ApiClient(settings), WsApiClient(settings)
            return self._clients


class _AttachStream:
    """Each message of the websocket starts with the number of its channel."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, receiver: Receiver) -> None:
        self._socket, self._receiver = socket, receiver
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._tasks = asyncio.create_task(self._read()), asyncio.create_task(self._write())

    def write(self, data: bytes) -> None:
        self._outbox.put_nowait(_STDIN + data)

    def close(self) -> None:
        self._outbox.put_nowait(None)

    async def _write(self) -> None:
        with contextlib.suppress(aiohttp.ClientError, OSError):
            while message := await self._outbox.get():
                await self._socket.send_bytes(message)
        await self._socket.close()

    async def _read(self) -> None:
        async for message in self._socket:
            if message.type is aiohttp.WSMsgType.BINARY:
                data = memoryview(message.data)
                if data[:1] == _STDOUT:
                    self._receiver.data_received(data[1:])
                else:
                    self._receiver.stderr_received(data[1:])
        self.close()
        self._receiver.connection_lost()


@contextlib.contextmanager
def _may_be_gone() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status != 404:
            raise


@contextlib.contextmanager
def _our_fault(passing: type[SandboxUnavailableError] = SandboxUnavailableError) -> Iterator[None]:
    """Raise `passing` for a fault that may well be over by the next try."""
    try:
        yield
    except client.ApiException as error:
        cause = error.reason
        with contextlib.suppress(KeyError, TypeError, ValueError):
            cause = json.loads(error.body or "")["message"]
        if error.status == 429 or (error.status in (403, 409) and _is_quota(str(cause))):
            raise NoRoomError(f"Kubernetes: {cause}") from None
        kind = passing if (error.status or 0) >= 500 else SandboxUnavailableError
        raise kind(f"Kubernetes: {cause}") from None
    except config.ConfigException as error:
        raise SandboxUnavailableError(f"Kubernetes: {error}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise passing(f"Kubernetes: {str(error) or 'no answer'}") from None


def _is_quota(cause: str) -> bool:
    """A full quota gives a 403, and pods that race for its last place may get a 409."""
    return "exceeded quota" in cause or "resourcequotas" in cause
