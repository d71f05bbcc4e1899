"""A docker-compose.yaml with only the service `main`, which adjusts the task's one container.

What isn't known is refused, since the task may depend on it.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from bashpar.errors import InvalidError
from bashpar.files import Strict
from bashpar.formats.harbor.config import Absolute, Env, Environment, Healthcheck
from bashpar.kit import Node

FILE = "docker-compose.yaml"
_MAX_BYTES = 32 << 10
_KEEP_ALIVE = ["sh", "-c", "sleep infinity"]
_VARIABLE = re.compile(r"\$(?:(?P<dollar>\$)|[A-Za-z_]\w*|\{\w+(?::?-(?P<default>[^{}]*))?\})")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([kmg]?)b?", re.IGNORECASE)
_WITHOUT_EFFECT = {
    *("container_name", "expose", "init", "labels", "platform", "ports", "pull_policy"),
    *("restart", "stdin_open", "stop_grace_period", "stop_signal", "tty"),
}


def _filled(value: Any) -> Any:
    """Fill in variables as Compose does on a host that has none, and drop what is left empty."""
    if isinstance(value, dict):
        return {key: filled for key, each in value.items() if (filled := _filled(each)) != ""}
    if isinstance(value, list):
        return list(map(_filled, value))
    return _VARIABLE.sub(lambda found: found["dollar"] or found["default"] or "", value)


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _variables(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return dict(each.split("=", 1) for each in value if isinstance(each, str) and "=" in each)


def _seconds(value: Any) -> float:
    if not isinstance(value, str) or _DURATION.sub("", value):
        raise ValueError("write a duration as in 1m30s")
    return sum(float(count) * _SECONDS[unit] for count, unit in _DURATION.findall(value))


def _megabytes(value: Any) -> int:
    if not isinstance(value, str) or not (size := _SIZE.fullmatch(value)):
        raise ValueError("write a size as in 512M")
    return int(float(size[1]) * 1024 ** " kmg".index(size[2].lower() or " ")) >> 20


Words = Annotated[list[str], BeforeValidator(_words)]
Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=3600)]
Megabytes = Annotated[int, BeforeValidator(_megabytes), Field(ge=1, le=1 << 22)]
Cpus = Annotated[float, Field(ge=0.01, le=1024)]


class _Build(Strict):
    context: Literal[".", "./"] = "."
    dockerfile: Literal["Dockerfile"] = "Dockerfile"


class _Limits(Strict):
    cpus: Cpus | None = None
    memory: Megabytes | None = None


class _Resources(Strict):
    limits: _Limits = _Limits()


class _Deploy(Strict):
    resources: _Resources = _Resources()


class _Check(Strict):
    test: str | Annotated[list[str], Field(min_length=2)]
    interval: Duration = 30
    timeout: Duration = 30
    start_period: Annotated[float, BeforeValidator(_seconds), Field(le=3600)] = 0
    retries: int = Field(3, ge=0, le=10_000)

    def as_harbors(self) -> Healthcheck:
        kind, *words = ["CMD-SHELL", self.test] if isinstance(self.test, str) else self.test
        return Healthcheck(
            command=shlex.join(words) if kind == "CMD" else " ".join(words),
            interval_sec=self.interval,
            timeout_sec=self.timeout,
            # Docker's first try comes after an interval.
            start_period_sec=self.start_period + self.interval,
            retries=self.retries,
        )


class Service(Strict):
    build: Literal[".", "./"] | _Build = "."
    image: str | None = None
    """Only names what is built."""
    entrypoint: Words | None = None
    command: Words = _KEEP_ALIVE
    user: str | None = None
    working_dir: Absolute | None = None
    environment: Annotated[Env, BeforeValidator(_variables)] = Field(default_factory=dict)
    healthcheck: _Check | None = None
    network_mode: Literal["none", "bridge"] = "bridge"
    cpus: Cpus | None = None
    mem_limit: Megabytes | None = None
    deploy: _Deploy = _Deploy()

    def applied_to(self, settings: Environment) -> Environment:
        """As in Harbor, the service's limits win, and task.toml's folder and variables do."""
        limits = self.deploy.resources.limits
        check = self.healthcheck.as_harbors() if self.healthcheck else None
        changes = {
            "cpus": limits.cpus or self.cpus or settings.cpus,
            "memory_mb": limits.memory or self.mem_limit or settings.memory_mb,
            "workdir": settings.workdir or self.working_dir,
            "env": self.environment | settings.env,
            "healthcheck": settings.healthcheck or check,
            "network_mode": "no-network" if self.network_mode == "none" else settings.network_mode,
        }
        return settings.model_copy(update=changes)

    def start(self, images_entrypoint: list[str]) -> list[str]:
        """Return an entrypoint, which will be given the command that keeps a container alive."""
        entrypoint = images_entrypoint if self.entrypoint is None else self.entrypoint
        if self.command == _KEEP_ALIVE:
            return entrypoint
        return ["sh", "-c", f"exec {shlex.join(entrypoint + self.command)}"]


def read_service(files: Mapping[str, Node]) -> Service:
    """Return one that changes nothing if there is no such file. Raise InvalidError."""
    if FILE not in files:
        return Service()
    if len(content := files[FILE].content) > _MAX_BYTES:
        raise InvalidError(f"{FILE} is longer than the limit of {_MAX_BYTES >> 10} KB")
    try:
        # This loader makes only text, lists and tables.
        document = yaml.load(content, yaml.BaseLoader)
        services = document.get("services") if isinstance(document, dict) else None
        if not isinstance(services, dict):
            raise InvalidError(f"{FILE} lists no services")
        if services.keys() - {"main"} or "include" in document:
            raise InvalidError("it needs several containers, which bashpar doesn't offer")
        # A few aliases can stand for more text than memory holds.
        if any(isinstance(each, yaml.AliasEvent) for each in yaml.parse(content, yaml.BaseLoader)):
            raise InvalidError(f"{FILE} has an alias; write out what it stands for")
        main = _filled(services.get("main", "")) or {}
        if not isinstance(main, dict):
            raise InvalidError(f"{FILE}: main is not a table")
        return Service.model_validate({key: main[key] for key in main.keys() - _WITHOUT_EFFECT})
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidError(f"{FILE} is not valid YAML: {str(error)[:300]}") from None
    except ValidationError as error:
        faults = [(str(each["loc"][0])[:60], each) for each in error.errors()]
        key, fault = min(faults, key=lambda each: each[0])
        if fault["type"] == "extra_forbidden":
            key = ".".join(map(str, fault["loc"]))[:100]
            raise InvalidError(f"{FILE} sets {key}, which bashpar doesn't offer") from None
        raise InvalidError(f"{FILE}: {key}: {fault['msg']}") from None
