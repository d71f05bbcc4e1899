"""Building a task's images, and working out how its containers are run."""

import asyncio
import posixpath
import shlex

from bashpar.formats.harbor.compose import Service, read_service
from bashpar.formats.harbor.config import Artifact, Environment, Healthcheck
from bashpar.formats.harbor.pin import Container, Pin
from bashpar.formats.harbor.task import Files, Task, under
from bashpar.kit import Node
from bashpar.sandbox.backend import Limits, Recipe, WritableRoots
from bashpar.store.blobs import Blobs
from bashpar.store.trees import store_nodes

_CPUS, _MEMORY_MB, _STORAGE_MB, _PROCESSES = 2.0, 2048, 10_240, 4096
"""For a task that states none. Harbor would leave it unlimited."""
_LEAST_MEMORY_MB = 128
_ALWAYS_COLLECTED = "/logs/artifacts"


async def build(task: Task, backend: WritableRoots, blobs: Blobs) -> Pin:
    """Return a pin that nothing has been proven about."""
    config = task.config
    verifier, service = config.verifier, read_service(task.environment)
    environment = service.applied_to(config.environment)
    context = _context(environment, task.environment)
    room = await _container(backend, environment, service, context)
    if task.brings_own_tests:
        service = read_service(task.tests)
    settings = service.applied_to(verifier.environment or config.environment)
    tests = None
    if task.brings_own_tests:
        named = verifier.environment and verifier.environment.docker_image
        context = _context(settings, {}) if named else task.tests
    else:
        tests = (await asyncio.to_thread(store_nodes, blobs, "/tests", task.tests)).digest
    grading, artifacts = room, []
    if verifier.is_separate:
        grading = await _container(backend, settings, service, context)
        artifacts = list(config.artifacts)
        if all(each.source != _ALWAYS_COLLECTED for each in artifacts):
            artifacts.append(Artifact(source=_ALWAYS_COLLECTED))
    agent_network = config.agent.network_mode or environment.network_mode
    return Pin(
        name=task.name,
        instruction=task.instruction,
        digests=await asyncio.to_thread(task.digests),
        room=room,
        agent_user=config.agent.user,
        time_limit_s=config.agent.timeout_sec,
        room_has_packages=agent_network != "no-network",
        carry="artifacts" if verifier.is_separate else "files",
        artifacts=artifacts,
        collect=verifier.collect,
        verifier=grading,
        verifier_user=verifier.user,
        verifier_env=verifier.env,
        verifier_timeout_s=verifier.timeout_sec,
        verifier_has_packages=(verifier.network_mode or settings.network_mode) != "no-network",
        tests=tests,
    )


def _context(settings: Environment, files: Files) -> Files:
    """A named image wins over a Dockerfile. Without one, the files go to the working folder."""
    if not settings.docker_image:
        return files
    dockerfile = f"FROM {settings.docker_image}\n"
    copied = {} if "Dockerfile" in files else under("files", files)
    if copied:
        dockerfile += f'COPY ["files/", "{settings.workdir or "."}/"]\n'
    return copied | {"Dockerfile": Node("file", 0o644, dockerfile.encode())}


async def _container(
    backend: WritableRoots, settings: Environment, service: Service, context: Files
) -> Container:
    image = await backend.build_own(Recipe(context, settings.build_timeout_sec))
    healthcheck = settings.healthcheck
    if image.health_command and not healthcheck:
        # Docker's own default: three tries, thirty seconds apart.
        healthcheck = Healthcheck(command=shlex.join(image.health_command), start_period_sec=80)
    return Container(
        image=image.pin,
        limits=Limits(
            memory_mb=max(settings.memory_mb or _MEMORY_MB, _LEAST_MEMORY_MB),
            cpus=settings.cpus or _CPUS,
            processes=_PROCESSES,
            work_mb=1,
            tmp_mb=1,
        ),
        root_mb=settings.storage_mb or _STORAGE_MB,
        user=service.user or image.user,
        workdir=settings.workdir or posixpath.join("/", image.workdir),
        env=image.env | settings.env,
        entrypoint=service.start(image.entrypoint),
        healthcheck=healthcheck,
    )
