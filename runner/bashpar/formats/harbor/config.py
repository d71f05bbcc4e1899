"""A task's task.toml, in schema 1.4 and the older ones. As in Harbor, unknown keys are ignored."""

import posixpath
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_SIZE = re.compile(r"\s*(\d{1,12}(?:\.\d*)?)\s*([GMK])\s*", re.IGNORECASE)
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}
_DAY_S = 24 * 3600


def _without_host(env: dict[str, str]) -> dict[str, str]:
    """Harbor fills `${VAR}` from the machine that it runs on, which here holds others' secrets."""
    filled = {}
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name[:60]!r} can't be set in an environment")
        template = _FROM_HOST.fullmatch(value)
        if template and template[2] is None:
            raise ValueError(
                f"{name} is to be filled from the host's {template[1]}, which bashpar never "
                f"does; write its value, or a default as in ${{{template[1]}:-value}}"
            )
        filled[name] = template[2] if template else value
    return filled


def _absolute(path: str) -> str:
    if ".." in path.split("/") or re.search(r"[\0\\]", path):
        raise ValueError(f"{path[:100]!r} must be a Linux path without '..'")
    return posixpath.normpath("/" + path.lstrip("/"))


Env = Annotated[dict[str, str], AfterValidator(_without_host)]
User = Annotated[str, BeforeValidator(lambda user: str(user) if type(user) is int else user)]
Absolute = Annotated[str, Field(max_length=1000), AfterValidator(_absolute)]
Seconds = Annotated[float, Field(gt=0, le=7 * _DAY_S)]
Pause = Annotated[float, Field(ge=0, le=_DAY_S)]
Network = Literal["no-network", "public", "allowlist"]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Healthcheck(Table):
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = Field(3, ge=0, le=10_000)

    @property
    def longest_wait_s(self) -> float:
        """How long Harbor would go on trying."""
        return self.start_period_sec + self.interval_sec * max(self.retries - 1, 0)


class Environment(Table):
    build_timeout_sec: Seconds = 600
    docker_image: Annotated[str, Field(pattern=r"^([\w][\w.:/@-]*)?$")] | None = None
    os: Annotated[str, AfterValidator(str.lower)] = "linux"
    cpus: float | None = Field(None, ge=0.01, le=1024)
    memory_mb: int | None = Field(None, ge=1, le=1 << 22)
    storage_mb: int | None = Field(None, ge=1, le=1 << 22)
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    env: Env = {}
    healthcheck: Healthcheck | None = None
    workdir: Absolute | None = None
    network_mode: Network = "public"

    @model_validator(mode="before")
    @classmethod
    def _from_older_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        for old in "memory", "storage":
            if isinstance(text := table.get(old), str):
                if not (size := _SIZE.fullmatch(text)):
                    raise ValueError(
                        f"{old} = {text[:40]!r} is no size; write it as '2G' or '512M'"
                    )
                megabytes = int(float(size[1]) * _MEGABYTES[size[2].upper()])
                if table.setdefault(f"{old}_mb", megabytes) != megabytes:
                    raise ValueError(f"{old} and {old}_mb disagree; keep one")
        if not isinstance(allowed := table.get("allow_internet", True), bool):
            raise ValueError("allow_internet must be true or false")
        table.setdefault("network_mode", "public" if allowed else "no-network")
        return table


class Agent(Table):
    timeout_sec: Seconds | None = None
    user: User | None = None
    network_mode: Network | None = None


class Collect(Table):
    """A command that is run in the room before its files are taken."""

    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: User | None = None


class Verifier(Table):
    timeout_sec: Seconds = 600
    env: Env = {}
    user: User | None = None
    network_mode: Network | None = None
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @model_validator(mode="after")
    def _mode_agrees(self) -> Self:
        if self.environment_mode == "shared" and self.environment:
            raise ValueError("a shared verifier has no [verifier.environment]; remove one of them")
        return self

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Solution(Table):
    env: Env = {}


class Artifact(Table):
    source: Absolute
    exclude: list[str] = []
    service: str = "main"

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Config(Table):
    environment: Environment = Environment()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    artifacts: list[Artifact] = []
    steps: list[Any] = []

    def unsupported(self) -> str | None:
        """Name what the task needs that bashpar doesn't offer."""
        if self.steps:
            return "several steps"
        for each in filter(None, (self.environment, self.verifier.environment)):
            needs = {
                f"the operating system {each.os[:40]!r}": each.os != "linux",
                "a GPU": each.gpus,
                "a TPU": each.tpu,
                "MCP servers": each.mcp_servers,
            }
            if needed := [name for name, is_needed in needs.items() if is_needed]:
                return needed[0].replace("the operating system 'windows'", "Windows")
        services = [each.service for each in self.artifacts]
        services += [each.service for each in self.verifier.collect]
        return "several containers" if set(services) - {"main"} else None
