"""A sandbox as a Kubernetes pod: its manifest, and what its status means."""

from typing import Any

from kubernetes_asyncio.client import V1Pod

from bashpar.sandbox.backend import (
    BOOT_COMMAND,
    INSTALLATION_LABEL,
    USER_ID,
    Fate,
    Limits,
    SandboxUnavailableError,
)

_HOPELESS = {"ErrImagePull", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}
_HOPELESS |= {"CreateContainerConfigError", "CreateContainerError"}
# The kubelet makes volumes as root, and git distrusts a repository that another user owns.
_ENVIRONMENT = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "/work",
}


def manifest(
    name: str, image: str, limits: Limits, installation: str, runtime_class: str | None
) -> dict[str, Any]:
    """Describe a pod that the `restricted` security level admits."""
    volumes = {path.rpartition("/")[2]: (path, size) for path, size in limits.mounts().items()}
    memory = f"{limits.memory_mb}Mi"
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
            # All the memory is reserved, or one run's appetite could get another evicted.
            "requests": {"memory": memory, "cpu": "10m"},
            "limits": {"memory": memory, "cpu": f"{round(limits.cpus * 1000)}m"},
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
    for container in pod.status.container_statuses or ():
        waiting, ended = container.state.waiting, container.state.terminated
        if cause := ended or (waiting and waiting.reason in _HOPELESS and waiting):
            raise SandboxUnavailableError(f"the pod didn't start: {cause.reason}: {cause.message}")
    if pod.status.phase == "Failed":
        raise SandboxUnavailableError(f"the pod didn't start: {pod.status.message}")
    return bool(pod.status.phase == "Running")


def fate(pod: V1Pod) -> Fate:
    """A pod that the cluster evicted or deleted is gone: that isn't the entrant's doing."""
    disrupted = any(each.type == "DisruptionTarget" for each in pod.status.conditions or ())
    if disrupted or pod.status.reason or pod.metadata.deletion_timestamp:
        return "gone"
    for container in pod.status.container_statuses or ():
        if container.state.running:
            return "running"
        # With 255, the runtime says that it lost track of the container, as after a reboot.
        if container.state.terminated and container.state.terminated.exit_code != 255:
            return "exited"
    return "gone"
