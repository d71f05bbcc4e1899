"""A sandbox as a Kubernetes pod: its manifest, and what its status means."""

from typing import Any

from kubernetes_asyncio.client import V1Pod

from bashpar.content import shipped
from bashpar.sandbox.backend import (
    EXITS_OF_OURS,
    INSTALLATION_LABEL,
    ROOT_CAPABILITIES,
    RUNTIME_FOLDER,
    USER_ID,
    FalseStartError,
    Fate,
    NoRoomError,
    SandboxUnavailableError,
    Spec,
)
from bashpar.sandbox.cluster_settings import KubernetesSettings

_HOPELESS = {"ErrImagePull", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}
_HOPELESS |= {"CreateContainerConfigError"}
_LOG_MB = 512
"""With a read-only root, all that a pod writes to its node. The kubelet trims it to about 50 MB."""
_ROOT_MARGIN_MB = 512
"""For the runtime, and for what a room writes past its limit before the wrapper stops it."""
_UNPRIVILEGED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
}
_NO_DEADLINE_S = 2**31 - 1
# The kubelet makes volumes as root, and git distrusts a repository that another user owns.
_ENVIRONMENT = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "/work",
}


def manifest(
    name: str, image: str, spec: Spec, installation: str, settings: KubernetesSettings
) -> dict[str, Any]:
    """Describe a pod that the `restricted` level admits, or with a writable root `baseline`."""
    limits = spec.limits
    volumes = {path.rpartition("/")[2]: (path, size) for path, size in spec.mounts().items()}
    disk_mb = _LOG_MB + (0 if spec.root_mb is None else spec.root_mb + _ROOT_MARGIN_MB)
    # All of both is reserved, or one run's appetite could get another evicted.
    reserved = {"memory": f"{limits.memory_mb}Mi", "ephemeral-storage": f"{disk_mb}Mi"}
    environment = (_ENVIRONMENT if spec.root_mb is None else {}) | spec.boot_environment()
    container: dict[str, Any] = {
        "name": "room",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": spec.boot_command(),
        "stdin": True,
        "env": [{"name": key, "value": _literal(value)} for key, value in environment.items()],
        # This is a file on the node that anyone may write to, so it goes where the agent can't.
        "terminationMessagePath": "/root/termination-log",
        "volumeMounts": [{"name": key, "mountPath": path} for key, (path, _) in volumes.items()],
        "resources": {
            "requests": {**reserved, "cpu": "10m"},
            "limits": {**reserved, "cpu": f"{round(limits.cpus * 1000)}m"},
        },
        "securityContext": _UNPRIVILEGED,
    }
    pod: dict[str, Any] = {
        "containers": [container],
        "volumes": [
            {"name": key, "emptyDir": {"medium": "Memory", "sizeLimit": f"{size}Mi"}}
            for key, (_, size) in volumes.items()
        ],
        "hostname": "room",
        "restartPolicy": "Never",
        # A pod with any deadline counts against the quota whose scope is `Terminating`.
        "activeDeadlineSeconds": _NO_DEADLINE_S if spec.judging else None,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "runtimeClassName": settings.runtime_class,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    if spec.root_mb is not None:
        _give_root(pod, container, spec, settings)
    return {"metadata": {"name": name, "labels": {INSTALLATION_LABEL: installation}}, "spec": pod}


def _give_root(
    pod: dict[str, Any], room: dict[str, Any], spec: Spec, settings: KubernetesSettings
) -> None:
    runtime = {"name": "runtime", "mountPath": RUNTIME_FOLDER}
    script = (shipped() / "sandbox-images/runtime/fill.sh").read_text()
    pod["volumes"].append({"name": "runtime", "emptyDir": {}})
    pod["initContainers"] = [
        {
            "name": "runtime",
            "image": settings.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", _literal(script)],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [runtime],
            "resources": room["resources"],
            "securityContext": _UNPRIVILEGED,
        }
    ]
    # A look-up then fails at once, as it does with no network. The cluster's would time out.
    pod |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    room["volumeMounts"].append(runtime | {"readOnly": True})
    # Root can write it wherever it is. Here, unlike in /dev, it counts towards the room's disk.
    room["terminationMessagePath"] = "/.termination-log"
    room["securityContext"] = {
        "runAsNonRoot": False,
        "runAsUser": 0,
        "runAsGroup": 0,
        "capabilities": {"drop": ["ALL"], "add": ROOT_CAPABILITIES},
    }
    if settings.seccomp_profile and not spec.commands_are_roots():
        profile = {"type": "Localhost", "localhostProfile": settings.seccomp_profile}
        room["securityContext"]["seccompProfile"] = profile


def _literal(text: str) -> str:
    """The kubelet expands $(NAME) and $$ in commands and variables."""
    return text.replace("$", "$$")


def has_started(pod: V1Pod) -> bool:
    """Raise SandboxUnavailableError if it never will."""
    if pod.status.phase == "Failed" and pod.status.reason:
        # The node turned it away, as one does that is short of memory or disk.
        raise NoRoomError(f"the pod didn't start: {pod.status.message}")
    preparing = [
        each
        for each in pod.status.init_container_statuses or ()
        if not each.state.terminated or each.state.terminated.exit_code
    ]
    for container in *preparing, *(pod.status.container_statuses or ()):
        waiting, ended = container.state.waiting, container.state.terminated
        if waiting and waiting.reason in _HOPELESS:
            raise SandboxUnavailableError(
                f"the pod didn't start: {waiting.reason}: {waiting.message}"
            )
        if cause := ended or (waiting and waiting.reason == "CreateContainerError" and waiting):
            raise FalseStartError(f"the pod didn't start: {cause.reason}: {cause.message}")
    return bool(pod.status.phase == "Running")


def is_unschedulable(pod: V1Pod) -> bool:
    return any(each.reason == "Unschedulable" for each in pod.status.conditions or ())


def fate(pod: V1Pod) -> Fate:
    """A pod that the cluster took away is gone, unless it was evicted for its own appetite."""
    if any(each.type == "DisruptionTarget" for each in pod.status.conditions or ()):
        return "gone"
    # The kubelet speaks of a limit only when a pod or one of its volumes has passed its own.
    if pod.status.reason == "Evicted" and "limit" in (pod.status.message or ""):
        return "exited"
    if pod.status.reason or pod.metadata.deletion_timestamp:
        return "gone"
    for container in pod.status.container_statuses or ():
        if container.state.running:
            return "running"
        ended = container.state.terminated
        if ended and ended.reason != "ContainerStatusUnknown":
            return "gone" if ended.exit_code in EXITS_OF_OURS else "exited"
    return "gone"
