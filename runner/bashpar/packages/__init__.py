"""Packages without a network: the proxy through which apt, pip, uv and npm work in a sandbox."""

from bashpar.packages.proxy import Packages, Proxy, Recorder
from bashpar.packages.recording import blobs_of
from bashpar.packages.registries import Registries, read_registries

__all__ = ["Packages", "Proxy", "Recorder", "Registries", "blobs_of", "read_registries"]
