"""Picks the backend that the settings name."""

from bashpar.sandbox.backend import Backend, SandboxUnavailableError
from bashpar.sandbox.bubblewrap import BubblewrapBackend
from bashpar.sandbox.docker import DockerBackend
from bashpar.settings import Settings


def choose_backend(settings: Settings, installation: str) -> Backend:
    """With `auto`, that is Docker where an engine answers, and bubblewrap otherwise."""
    if settings.sandbox == "bubblewrap":
        return BubblewrapBackend()
    try:
        return DockerBackend(installation, settings.base_image)
    except SandboxUnavailableError:
        if settings.sandbox == "docker":
            raise
    try:
        return BubblewrapBackend()
    except SandboxUnavailableError as error:
        raise SandboxUnavailableError(
            f"no Docker engine answers, and {error}; `bashpar doctor` has the fix"
        ) from None
