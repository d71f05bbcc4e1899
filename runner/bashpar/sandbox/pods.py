"""A sandbox as a Kubernetes pod: its manifest, and what its status means."""

from typing import Any

from kubernetes_asyncio.client import V1Pod

from bashpar.sandbox.backend import (
    BOOT_COMMAND,
    EXITS_OF_OURS,
    INSTALLATION_LABEL,
    USER_ID,
    FalseStartError,
    Fate,
    NoRoomError,
    SandboxUnavailableError,
    Spec,
)

_HOPELESS = {"ErrImagePull", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}
_HOPELESS |= {"CreateContainerConfigError"}
_LOG_SPACE = "512Mi"
"""The log is all that a pod writes to its node's disk. The kubelet trims it to about 50 MB."""
_NO_DEADLINE_S = 2**31 - 1
# The kubelet makes volumes as root, and git distrusts a repository that another user owns.
_ENVIRONMENT = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "/work",
}


def manifest(
    name: str, image: str, spec: Spec, installation: str, runtime_class: str | None
) -> dict[str, Any]:
    """Describe a pod that the `restricted` security level admits."""
    limits = spec.limits
    volumes = {path.rpartition("/")[2]: (path, size) for path, size in limits.mounts().items()}
    # All of both is reserved, or one run's appetite could get another evicted.
    reserved = {"memory": f"{limits.memory_mb}Mi", "ephemeral-storage": _LOG_SPACE}
    container = {
        "name": "room",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": BOOT_COMMAND,
        "stdin": True,
        "env": [{"name": key, "value": value} for key, value in _ENVIRONMENT.items()],
        # This is a file on the node that anyone may write to, so it goes where the agent can't.
        "terminationMessagePath": "/root/termination-log",
        "volumeMounts": [{"name": key, "mountPath": path} for key, (path, _) in volumes.items()],
        "resources": {
            "requests": {**reserved, "cpu": "10m"},
            "limits": {**reserved, "cpu": f"{round(limits.cpus * 1000)}m"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    return {
        "metadata": {"name": name, "labels": {INSTALLATION_LABEL: installation}},
        "spec": {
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
            "runtimeClassName": runtime_class,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": USER_ID,
                "runAsGroup": USER_ID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    }


def has_started(pod: V1Pod) -> bool:
    """Raise SandboxUnavailableError if it never will."""
    if pod.status.phase == "Failed" and pod.status.reason:
        # The node turned it away, as one does that is short of memory or disk.
        raise NoRoomError(f"the pod didn't start: {pod.status.message}")
    for container in pod.status.container_statuses or ():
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
