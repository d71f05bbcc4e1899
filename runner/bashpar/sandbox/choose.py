"""Picks the backend that the settings name. A backend's library loads only if it is picked."""

from bashpar.sandbox.backend import Backend, SandboxUnavailableError
from bashpar.sandbox.bubblewrap import BubblewrapBackend
from bashpar.settings import Settings


def choose_backend(settings: Settings, installation: str) -> Backend:
    """With `auto`, that is Docker where an engine answers, and bubblewrap otherwise."""
    if settings.sandbox == "bubblewrap":
        return BubblewrapBackend()
    if settings.sandbox == "kubernetes":
        return _kubernetes(settings, installation)
    from bashpar.sandbox.builder import UnfitEngineError
    from bashpar.sandbox.docker import DockerBackend

    try:
        return DockerBackend(installation, settings.home, settings.base_image)
    except SandboxUnavailableError as error:
        if settings.sandbox == "docker" or isinstance(error, UnfitEngineError):
            raise
    try:
        return BubblewrapBackend()
    except SandboxUnavailableError as error:
        raise SandboxUnavailableError(
            f"no Docker engine answers, and {error}; `bashpar doctor` has the fix"
        ) from None


def _kubernetes(settings: Settings, installation: str) -> Backend:
    try:
        from bashpar.sandbox.kubernetes import KubernetesBackend
    except ModuleNotFoundError:
        raise SandboxUnavailableError(
            "the Kubernetes backend needs bashpar's `kubernetes` extra: pip install '.[kubernetes]'"
        ) from None
    return KubernetesBackend(installation, settings)
