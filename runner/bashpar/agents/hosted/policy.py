"""hosting.toml: what an admin allows hosted agents."""

from pathlib import Path

from pydantic import Field, model_validator

from bashpar.files import Strict, read_toml
from bashpar.packages.registries import POLICY_FILE, PUBLIC, Registries
from bashpar.sandbox.backend import Limits

_WORK_MB = 1024


class AgentLimits(Limits):
    memory_mb: int = Field(2048, ge=128)
    processes: int = Field(512, ge=16)
    work_mb: int = Field(_WORK_MB, ge=1)
    tmp_mb: int = Field(512, ge=1)
    files: int = Field(100_000, ge=100)

    @model_validator(mode="before")
    @classmethod
    def _work_takes_what_is_left(cls, given: object) -> object:
        if isinstance(given, dict):
            sizes = {name: field.default for name, field in cls.model_fields.items()} | given
            memory, tmp = sizes["memory_mb"], sizes["tmp_mb"]
            if isinstance(memory, int) and isinstance(tmp, int) and memory * 3 // 4 > tmp:
                return {"work_mb": min(memory * 3 // 4 - tmp, _WORK_MB)} | given
        return given


class Policy(Strict):
    full_image: str | None = None
    """In place of the images that the engine builds from sandbox-images/python and harnesses."""
    limits: AgentLimits = AgentLimits()
    max_live_runs: int = Field(8, ge=1)
    """For each entrant, apart from what an admin scheduled."""
    stored_mb: float = Field(1000, ge=0)
    """For all the versions of an entrant's agents."""
    continues: int = Field(20, ge=0)
    restarts: int = Field(4, ge=0)
    build_seconds: float = Field(600, gt=0)
    download_mb: float = Field(1000, ge=0)
    registries: Registries = PUBLIC


def read_policy(home: Path) -> Policy:
    path = home / POLICY_FILE
    return read_toml(path, Policy) if path.exists() else Policy()
