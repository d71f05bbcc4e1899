"""hosting.toml: what an admin allows hosted agents."""

from pathlib import Path

from pydantic import Field, HttpUrl

from bashpar.files import Strict, read_toml
from bashpar.sandbox.backend import Limits

POLICY_FILE = "hosting.toml"


class AgentLimits(Limits):
    memory_mb: int = Field(2048, ge=128)
    processes: int = Field(512, ge=16)
    work_mb: int = Field(768, ge=1)
    tmp_mb: int = Field(512, ge=1)
    files: int = Field(100_000, ge=100)


class Registries(Strict):
    """A build may download from these servers, and from no other."""

    pip: HttpUrl | None = None
    npm: HttpUrl | None = None
    others: tuple[HttpUrl, ...] = Field((), max_length=20)
    """The servers that those two link or redirect to."""


class Policy(Strict):
    full_image: str | None = None
    """In place of the image that the engine builds from sandbox-images/harnesses."""
    limits: AgentLimits = AgentLimits()
    max_live_runs: int = Field(8, ge=1)
    """For each entrant, apart from what an admin scheduled."""
    stored_mb: float = Field(1000, ge=0)
    """For all the versions of an entrant's agents."""
    continues: int = Field(20, ge=0)
    restarts: int = Field(4, ge=0)
    build_seconds: float = Field(600, gt=0)
    download_mb: float = Field(1000, ge=0)
    registries: Registries = Registries(
        pip=HttpUrl("https://pypi.org/simple/"),
        npm=HttpUrl("https://registry.npmjs.org/"),
        others=(HttpUrl("https://files.pythonhosted.org/"),),
    )


def read_policy(home: Path) -> Policy:
    path = home / POLICY_FILE
    return read_toml(path, Policy) if path.exists() else Policy()
