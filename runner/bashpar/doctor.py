"""Tries each thing that bashpar needs from this machine, and says how to mend what fails."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import NullPool, create_engine, exc

from bashpar.agents.gateway.providers import PROVIDERS_FILE, read_providers
from bashpar.agents.hosted.policy import read_policy
from bashpar.client import Client
from bashpar.client.login import saved_login
from bashpar.errors import BashparError, ConflictError
from bashpar.formats.worlds.azerothcore.servers import SERVERS_FILE, check_servers
from bashpar.packages.registries import POLICY_FILE
from bashpar.sandbox.backend import root_refusal
from bashpar.sandbox.bubblewrap import missing_tools
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.cluster_settings import NO_REGISTRY, NO_ROOT_NAMESPACE, KubernetesSettings
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.registry import Registry
from bashpar.settings import Settings
from bashpar.store.blobs import open_blobs
from bashpar.store.database import postgres_url

Status = Literal["ok", "warning", "broken"]

_LOW_DISK_BYTES = 1 << 30
_UBUNTU_RULE = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_SANDBOX_FIXES = {
    # The first entry whose words are in the error applies.
    "docker": {
        "Permission denied": "Join the engine's group, then log in again: "
        "sudo usermod -aG docker $USER",
        "no Docker engine": "Start Docker, or install it (sudo apt install docker.io). "
        "For an engine elsewhere, set DOCKER_HOST.",
        "didn't build": "The build needs Debian's packages and a Debian 12 image. Name one that "
        "the engine can get in BASHPAR_BASE_IMAGE, or make one here:\n"
        "sudo mmdebstrap --variant=apt bookworm | docker import - bashpar-debian:bookworm",
        "self-test": "Make runc or crun the engine's default runtime.",
    },
    "bubblewrap": {
        "not installed": "On Debian or Ubuntu: sudo apt install bubblewrap",
        "Unknown option": "Install bubblewrap 0.8 or later, or use Docker.",
        "python3": "Sandboxes use the system's Python: sudo apt install python3",
        "bwrap:": "Allow unprivileged user namespaces on this machine, or use Docker.",
    },
    "kubernetes": {
        "kubelet configuration": "Restart each kubelet once you have changed its configuration.",
        "ImagePull": "Correct BASHPAR_KUBERNETES_IMAGE. For a private registry, give the default "
        "service account of each rooms namespace its imagePullSecrets.",
        "enforce its network": "Install a network plugin that enforces policies.",
        "": "Check KUBECONFIG and the BASHPAR_KUBERNETES_ settings, and that deploy/kubernetes "
        "has been applied.",
    },
}
_UBUNTU_FIX = """AppArmor keeps bubblewrap from making user namespaces. Load its profile:
sudo apt install apparmor-profiles
sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    """`broken` only if it stops the work that this machine is set up for."""
    detail: str
    fix: str | None = None


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    """Creates no installation and migrates no database. It may build the sandbox image."""
    yield _data_folder(settings.home)
    if settings.database_url:
        yield _database(settings.database_url)
    if settings.blob_url:
        yield _blobs(settings)
    for finding in _settings_files(settings.home):
        yield finding
    is_client = bool(os.environ.get("BASHPAR_URL") or saved_login())
    if is_client:
        yield _server()

    names = [settings.sandbox]
    if settings.sandbox == "auto":
        names = ["docker", "bubblewrap"] if sys.platform == "linux" else ["docker"]
    chosen = _chosen_backend(settings)
    for name in names:
        # An entrant who plays on someone else's server needs no sandbox here.
        needed = not is_client and chosen in (name, None)
        yield await _sandbox(settings, name, needed=needed, chosen=name == chosen)
    if chosen == "kubernetes":
        async for finding in _own_images(settings):
            yield finding


def _data_folder(home: Path) -> Finding:
    existing = next(path for path in (home, *home.parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        detail = f"{existing} can't be written to: {error.strerror}"
        return Finding("data folder", "broken", detail, "Set BASHPAR_HOME to a folder of yours.")
    free = shutil.disk_usage(existing).free
    detail = f"{home}, with {free / (1 << 30):.1f} GB free"
    if free < _LOW_DISK_BYTES:
        return Finding("data folder", "warning", detail, "Free some space: every run is kept.")
    if existing == home and home.stat().st_mode & 0o022:
        return Finding("data folder", "warning", f"others can write to {home}", f"chmod 700 {home}")
    return Finding("data folder", "ok", detail)


def _database(url: str) -> Finding:
    try:
        options = {"connect_timeout": 5}
        engine = create_engine(postgres_url(url), poolclass=NullPool, connect_args=options)
        with engine.connect() as connection:
            version = connection.exec_driver_sql("SHOW server_version").scalar_one()
    except ModuleNotFoundError:
        fix = "Install bashpar's `postgres` extra: pip install '.[postgres]'"
        return Finding("database", "broken", "the PostgreSQL driver is missing", fix)
    except (BashparError, exc.DBAPIError) as error:
        detail = str(getattr(error, "orig", error))
        return Finding("database", "broken", detail, "Correct BASHPAR_DATABASE_URL.")
    return Finding("database", "ok", f"PostgreSQL {version}")


def _blobs(settings: Settings) -> Finding:
    try:
        blobs = open_blobs(settings.home, settings.blob_url)
        blobs.get(blobs.put(b"bashpar doctor"))
    except BashparError as error:
        fix = "Correct BASHPAR_BLOB_URL, or the store's AWS_ variables."
        return Finding("blob store", "broken", str(error), fix)
    return Finding("blob store", "ok", "a blob was stored and read back")


def _settings_files(home: Path) -> Iterator[Finding]:
    """Each is otherwise first read when an entrant needs it."""
    readers: dict[str, Callable[[Path], object]] = {
        PROVIDERS_FILE: read_providers,
        POLICY_FILE: read_policy,
        SERVERS_FILE: check_servers,
    }
    for name, read in readers.items():
        if os.path.exists(home / name):
            check = name.removesuffix(".toml")
            try:
                read(home)
                faults = list(_unusable_models(home)) if name == PROVIDERS_FILE else []
            except BashparError as error:
                faults = [Finding(check, "broken", str(error), f"Correct {home / name}.")]
            yield from faults or [Finding(check, "ok", f"{name} is valid")]


def _unusable_models(home: Path) -> Iterator[Finding]:
    config = read_providers(home)
    for name, provider in config.providers.items():
        try:
            provider.key(home)
        except BashparError as error:
            fix = "A variable must be set where `bashpar serve` runs." if provider.key_env else None
            yield Finding("providers", "warning", f"{name}: {error}", fix)
    for model in sorted({model for each in config.providers.values() for model in each.models}):
        try:
            config.require_prices(model, home, holdout=False)
        except ConflictError as error:
            yield Finding("providers", "warning", str(error))


def _server() -> Finding:
    try:
        with Client(patience_s=0) as client:
            client.get("/healthz", dict[str, Any])
            if not client.token:
                detail = f"{client.url} answers, but there is no token for it"
                return Finding("server", "warning", detail, "Run `bashpar join` with your invite.")
            name = client.get("/v1/me", dict[str, Any])["name"]
    except BashparError as error:
        fix = "Correct BASHPAR_URL and BASHPAR_TOKEN, or run `bashpar join` with a new invite."
        return Finding("server", "broken", str(error), fix)
    return Finding("server", "ok", f"{client.url} knows you as {name}")


def _chosen_backend(settings: Settings) -> str | None:
    try:
        return choose_backend(settings, "doctor").name
    except BashparError:
        return None


async def _sandbox(settings: Settings, name: str, *, needed: bool, chosen: bool) -> Finding:
    try:
        refusal = await _try_backend(settings.model_copy(update={"sandbox": name}))
    except BashparError as error:
        detail = str(error).removesuffix("\n`bashpar doctor` has the fix").strip()
        return Finding(name, "broken" if needed else "warning", detail, _sandbox_fix(name, detail))
    detail = "passed the isolation self-test" + (", and is the one in use" if chosen else "")
    if refusal:
        return Finding(name, "warning", f"{detail}; ranked play is refused", refusal)
    if name == "bubblewrap":
        detail += "; seasons that ask for containers are practice only"
        if missing := " ".join(missing_tools()):
            fix = f"Some rooms need more tools in /usr/bin: sudo apt install {missing}"
            return Finding(name, "warning", detail, fix)
    return Finding(name, "ok", detail)


async def _try_backend(settings: Settings) -> str | None:
    sandboxes = Sandboxes(choose_backend(settings, f"doctor-{secrets.token_hex(4)}"))
    try:
        await sandboxes.prove()
        return await sandboxes.backend.ranked_refusal()
    finally:
        await sandboxes.close()


async def _own_images(settings: Settings) -> AsyncIterator[Finding]:
    """A cluster plays the shipped rooms with none of these."""
    cluster = KubernetesSettings()
    if not (registry := cluster.open_registry()):
        status: Status = "broken" if cluster.root_namespace else "warning"
        yield Finding("registry", status, "only the sandbox image can run", NO_REGISTRY)
        return
    with closing(registry):
        yield _registry(registry)
    yield await _builder()
    if cluster.root_namespace:
        yield await _root_rooms(settings, cluster)
    else:
        yield Finding("root rooms", "warning", "Harbor tasks are refused", NO_ROOT_NAMESPACE)


def _registry(registry: Registry) -> Finding:
    try:
        registry.try_writing()
    except BashparError as error:
        return Finding("registry", "broken", str(error), "Correct BASHPAR_KUBERNETES_REGISTRY.")
    return Finding("registry", "ok", f"images can be pushed to {registry.name}")


async def _builder() -> Finding:
    from bashpar.sandbox.builder import Builder

    try:
        await Builder().close()
    except BashparError as error:
        detail = f"only images that the registry has already can run, as {error}"
        return Finding("builder", "warning", detail, "Name an engine in DOCKER_HOST.")
    return Finding("builder", "ok", "a Docker engine answers")


async def _root_rooms(settings: Settings, cluster: KubernetesSettings) -> Finding:
    backend = choose_backend(settings, f"doctor-{secrets.token_hex(4)}")
    try:
        refusal = await root_refusal(backend)
    except BashparError as error:
        refusal = str(error)
    finally:
        await backend.close()
    if refusal:
        return Finding("root rooms", "broken", refusal, "Apply deploy/kubernetes/root-rooms.yaml.")
    detail = f"{cluster.root_namespace} admits no more than baseline pods, and cuts them off"
    if cluster.seccomp_profile:
        return Finding("root rooms", "ok", detail)
    fix = "Put bashpar's seccomp profile on the nodes, and set BASHPAR_KUBERNETES_SECCOMP_PROFILE."
    return Finding("root rooms", "warning", f"{detail}; sudo doesn't work there", fix)


def _sandbox_fix(name: str, error: str) -> str | None:
    restricted = _UBUNTU_RULE.exists() and _UBUNTU_RULE.read_text().strip() == "1"
    if name == "bubblewrap" and restricted and "bwrap:" in error:
        return _UBUNTU_FIX
    return next((fix for words, fix in _SANDBOX_FIXES[name].items() if words in error), None)
