"""The Kubernetes backend: a pod for each sandbox, reached through the API's attach stream."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes_asyncio import client, config
from kubernetes_asyncio.stream import WsApiClient

from bashpar.sandbox import canary, pods
from bashpar.sandbox.attach_stream import AttachStream
from bashpar.sandbox.backend import (
    INSTALLATION_LABEL,
    Backend,
    FalseStartError,
    Fate,
    Image,
    NoRoomError,
    Receiver,
    Recipe,
    SandboxUnavailableError,
    Spec,
    Stream,
)
from bashpar.sandbox.cluster_images import ClusterImages
from bashpar.sandbox.cluster_settings import NO_REGISTRY, NO_ROOT_NAMESPACE, KubernetesSettings
from bashpar.settings import Settings

_REQUEST_S = 30
_START_S = 300
"""Long enough for a new node to pull the image."""
_SCHEDULE_S = 15
"""Long enough for an autoscaler to see a pod that no node has room for."""
_START_POLL_S = 0.2
_CANARY_LIFE = timedelta(minutes=10)


class KubernetesBackend(Backend):
    name = "kubernetes"
    isolation = "container"
    outlives_manager = True
    loopback_only = False
    logs_output = True

    def __init__(self, installation: str, general: Settings) -> None:
        settings = self._settings = KubernetesSettings()
        if not settings.image:
            raise SandboxUnavailableError(
                "set BASHPAR_KUBERNETES_IMAGE to the sandbox image, as NAME@sha256:DIGEST"
            )
        if settings.root_namespace == settings.namespace:
            raise SandboxUnavailableError(
                f"BASHPAR_KUBERNETES_ROOT_NAMESPACE must differ from {settings.namespace}, "
                "where no room may be root"
            )
        self._installation, self._image = installation, settings.image
        registry = settings.open_registry()
        self._own_images = ClusterImages(registry, general) if registry else None
        self._clients: tuple[client.ApiClient, WsApiClient] | None = None
        self._connecting = asyncio.Lock()
        self._proofs = {
            each: canary.Proof(partial(self._find_refusal, each))
            for each in (settings.namespace, settings.root_namespace)
            if each
        }

    async def build(self, context: Mapping[str, bytes] | None = None) -> str:
        return await self._images().build(context) if context else self._image

    async def build_own(self, recipe: Recipe) -> Image:
        self._root_namespace()
        return await self._images().build_own(recipe)

    async def has_image(self, image: str) -> bool:
        """A node pulls an image that has a name by itself."""
        if not _is_pin(image):
            return True
        return self._own_images is not None and await self._own_images.has(image)

    async def save_image(self, image: str, path: Path) -> None:
        await self._images().save(image, path)

    async def load_image(self, path: Path) -> None:
        await self._images().load(path)

    async def start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        namespace = self._settings.namespace if spec.root_mb is None else self._root_namespace()
        image = spec.image or self._image
        if _is_pin(image):
            image = await self._images().reference(image)
        body: Any = pods.manifest(name, image, spec, self._installation, self._settings)
        began = time.monotonic()
        with _our_fault(passing=FalseStartError):
            core = await self._core()
            pod = await core.create_namespaced_pod(namespace, body, _request_timeout=_REQUEST_S)
            while not pods.has_started(pod):
                waited_s = time.monotonic() - began
                causes = [each.message for each in pod.status.conditions or () if each.message]
                if waited_s > _SCHEDULE_S and pods.is_unschedulable(pod):
                    raise NoRoomError(" ".join(causes))
                if waited_s > _START_S:
                    raise FalseStartError(" ".join(["the pod is stuck.", *causes]))
                await asyncio.sleep(_START_POLL_S)
                pod = await core.read_namespaced_pod(name, namespace, _request_timeout=_REQUEST_S)
            return await self._attach(name, namespace, receiver)

    async def attach(self, name: str, receiver: Receiver) -> Stream:
        with _our_fault():
            return await self._attach(name, (await self._find(name)).metadata.namespace, receiver)

    async def fate(self, name: str) -> Fate:
        with _our_fault(), _may_be_gone():
            return pods.fate(await self._find(name))
        return "gone"

    async def destroy(self, name: str) -> None:
        for namespace in self._proofs:
            with _our_fault(), _may_be_gone():
                core = await self._core()
                await core.delete_namespaced_pod(name, namespace, _request_timeout=_REQUEST_S)
                return

    async def names(self) -> list[str]:
        """A canary at work belongs to no run, so it is kept from the reaper."""
        found = []
        for namespace in self._proofs:
            with _our_fault():
                listed = await (await self._core()).list_namespaced_pod(
                    namespace,
                    label_selector=f"{INSTALLATION_LABEL}={self._installation}",
                    _request_timeout=_REQUEST_S,
                )
            found += [pod.metadata for pod in listed.items]
        stale = datetime.now(UTC) - _CANARY_LIFE
        return [
            each.name
            for each in found
            if not each.name.startswith(canary.NAME_PREFIX) or each.creation_timestamp < stale
        ]

    async def refusal(self) -> str | None:
        return await self._proofs[self._settings.namespace].refusal()

    async def root_refusal(self) -> str | None:
        if not self._settings.root_namespace:
            return NO_ROOT_NAMESPACE
        if not self._own_images:
            return NO_REGISTRY
        return await self._proofs[self._settings.root_namespace].refusal()

    async def ranked_refusal(self) -> str | None:
        if "@sha256:" not in self._image:
            return "a tag can move; give BASHPAR_KUBERNETES_IMAGE as NAME@sha256:DIGEST"
        return None

    async def close(self) -> None:
        for proof in self._proofs.values():
            await proof.close()
        for each in self._clients or ():
            await each.close()
        if self._own_images:
            self._own_images.registry.close()

    def _images(self) -> ClusterImages:
        if not self._own_images:
            raise SandboxUnavailableError(NO_REGISTRY)
        return self._own_images

    def _root_namespace(self) -> str:
        if not self._settings.root_namespace:
            raise SandboxUnavailableError(NO_ROOT_NAMESPACE)
        return self._settings.root_namespace

    async def _find_refusal(self, namespace: str) -> str | None:
        is_root = namespace == self._settings.root_namespace
        with _our_fault(passing=FalseStartError):
            networking = client.NetworkingV1Api((await self._connect())[0])
            policies = await networking.list_namespaced_network_policy(
                namespace, _request_timeout=_REQUEST_S
            )
            if gap := canary.policy_gap(policies.items):
                return f"in the namespace {namespace}, {gap}"
            if is_root and await self._admits_more_than_baseline(namespace):
                return (
                    f"the namespace {namespace} admits privileged pods; label it "
                    "pod-security.kubernetes.io/enforce=baseline"
                )
            spec = canary.ROOT_SPEC if is_root else canary.SPEC
            return await canary.try_pods(self, spec, namespace, self._address_of)

    async def _admits_more_than_baseline(self, namespace: str) -> bool:
        """Ask by a dry run, which makes no pod. A label alone says nothing of exemptions."""
        name = f"{canary.NAME_PREFIX}dry-run"
        body: Any = pods.manifest(name, self._image, canary.SPEC, "none", self._settings)
        body["spec"]["hostPID"] = True
        try:
            await (await self._core()).create_namespaced_pod(
                namespace, body, dry_run="All", _request_timeout=_REQUEST_S
            )
        except client.ApiException as error:
            if error.status in (400, 403, 422) and not _is_quota(str(error.body)):
                return False
            raise
        return True

    async def _attach(self, name: str, namespace: str, receiver: Receiver) -> Stream:
        core = client.CoreV1Api((await self._connect())[1])
        opening: Any = await core.connect_get_namespaced_pod_attach(
            name, namespace, stdin=True, stdout=True, stderr=True, _preload_content=False
        )
        return AttachStream(await asyncio.wait_for(opening, _REQUEST_S), receiver)

    async def _address_of(self, name: str) -> str:
        return str((await self._find(name)).status.pod_ip)

    async def _find(self, name: str) -> client.V1Pod:
        """Another manager may have started the pod, so its namespace isn't known."""
        core, (*others, last) = await self._core(), self._proofs
        for namespace in others:
            with _may_be_gone():
                return await core.read_namespaced_pod(name, namespace, _request_timeout=_REQUEST_S)
        return await core.read_namespaced_pod(name, last, _request_timeout=_REQUEST_S)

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


def _is_pin(image: str) -> bool:
    return image.startswith("sha256:")


def _is_quota(cause: str) -> bool:
    """A full quota gives a 403, and pods that race for its last place may get a 409."""
    return "exceeded quota" in cause or "resourcequotas" in cause
