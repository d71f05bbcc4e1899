"""What is fixed about a task once it has been proven: all that playing and grading it need."""

from typing import Literal

from bashpar.formats.harbor.config import Artifact, Collect, Healthcheck, Table
from bashpar.packages import blobs_of
from bashpar.sandbox.backend import Limits, Spec
from bashpar.store.blobs import Blobs
from bashpar.store.trees import Tree

Carry = Literal["artifacts", "files", "daemons"]

_CARRIED = {
    "files": "every file that you have changed. Processes that you started don't carry over",
    "daemons": (
        "every file that you have changed. Programs that you left running in the background are "
        "started there again, with the same command line, folder, user and environment"
    ),
}


class Container(Table):
    image: str
    limits: Limits
    root_mb: int
    user: str
    """The image's own, who runs its entrypoint and its health check."""
    workdir: str
    env: dict[str, str]
    entrypoint: list[str]
    healthcheck: Healthcheck | None

    def spec(self, user: str | None) -> Spec:
        return Spec(
            self.image,
            self.limits,
            user=user or self.user,
            workdir=self.workdir,
            env=tuple(self.env.items()),
            root_mb=self.root_mb,
        )


class Guards(Table):
    """Each is on unless the reference solution passes only without it."""

    private_logs: bool = True
    """Only the test script and what inherits its descriptors can reach /logs/verifier."""
    own_bash: bool = True
    """The test script runs in a bash that the attempt can't have replaced."""
    pytest_report: bool = True
    pytest_isolated: bool = True
    """pytest reads no configuration or conftest.py from outside /tests."""


class Pin(Table):
    """It names the tests and holds the verifier's variables, so it is as secret as they are."""

    version: Literal[1] = 1
    name: str
    instruction: str
    digests: dict[str, str]
    proven: bool = False

    room: Container
    agent_user: str | None
    time_limit_s: float | None
    room_has_packages: bool
    solution_packages: str | None = None
    """The recording of what the solution downloaded, for rooms that may reach nothing else."""

    carry: Carry
    artifacts: list[Artifact]
    collect: list[Collect]

    verifier: Container
    verifier_user: str | None
    verifier_env: dict[str, str]
    verifier_timeout_s: float
    verifier_has_packages: bool
    verifier_packages: str | None = None
    tests: str | None
    """The snapshot of /tests, unless the verifier's image has them."""
    tools: str | None = None
    """The snapshot of what the test script's installs leave behind."""
    guards: Guards = Guards()
    required_tests: tuple[str, ...] = ()
    """Those that pytest must report as passed."""

    @property
    def brief(self) -> str:
        paths = ", ".join(each.source for each in self.artifacts)
        return (
            f"{self.instruction.rstrip()}\n\nEach attempt is graded in a fresh container, which "
            f"gets {_CARRIED.get(self.carry) or f'only these paths: {paths}'}. "
            "You are told only whether it passed."
        )

    @property
    def images(self) -> set[str]:
        return {self.room.image, self.verifier.image}

    def grading_blobs(self, blobs: Blobs) -> set[str]:
        """Return the hash of every blob that grading reads, besides the attempt's. It blocks."""
        found = set(blobs_of(blobs, self.verifier_packages) if self.verifier_packages else ())
        return found.union(
            *(Tree(blobs, each).blobs() for each in (self.tests, self.tools) if each)
        )
