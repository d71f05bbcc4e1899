"""How each kind of agent is started, and told to continue."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import tomlkit

from bashpar.agents.gateway.providers import Provider, read_providers
from bashpar.agents.gateway.wires.base import Api
from bashpar.agents.hosted import folder, launcher
from bashpar.agents.hosted.manifest import AgentManifest, Harness
from bashpar.agents.hosted.upload import File
from bashpar.content import PACKAGE
from bashpar.errors import InvalidError
from bashpar.runs.game import COMMANDS_FOLDER

PORT = 7000
ROOT_URL = f"http://127.0.0.1:{PORT}"
PROGRAMS = {"claude-code": "claude", "codex": "codex", "opencode": "opencode"}
PROMPT = """\
You are an entrant in a competition, and nobody will answer questions. Play it with the tools of \
the MCP server "bashpar", starting with `room`. The game is reached only through those tools: \
your own shell and files are on another machine. Exploring is free, but every goal action counts \
against your score, so check your work first. Keep going until a reply says that the run is over. \
If you are sure that you can't get further, call `give_up` with your reason."""
NUDGE = """\
The run is not over. Call `room` to see where you are, and carry on. If you are sure that you \
can't get further, call `give_up` with your reason."""

_BASE_URL = f"{ROOT_URL}/v1"
_NO_KEY = "the-gateway-holds-the-key"
_OWN_FOLDER = ".bashpar"
# A call may take an hour, and an outage holds requests open for longer.
_TIMEOUT_S = 86_400
_APIS: dict[Harness, tuple[Api, ...]] = {"claude-code": ("messages",), "codex": ("responses",)}
_ANY_API: tuple[Api, ...] = ("messages", "responses", "chat")
_OPENCODE_SDKS = {"messages": "anthropic", "responses": "openai", "chat": "openai-compatible"}
_UNKNOWN_CONTEXT_TOKENS = 128_000
_OPENCODE_OUTPUT_TOKENS = 32_000


@dataclass(frozen=True)
class Route:
    """How an agent reaches its model, and how much the model holds."""

    provider: Provider
    api: Api
    context_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Start:
    """One start of an agent's command."""

    manifest: AgentManifest
    run_id: str
    route: Route | None
    number: int
    """From 0."""
    has_session: bool
    """An earlier start ended well, so there is a conversation to continue."""

    @property
    def run_url(self) -> str:
        return f"{_BASE_URL}/runs/{self.run_id}"

    @property
    def mcp_url(self) -> str:
        return f"{self.run_url}/mcp"

    @property
    def model_route(self) -> Route:
        """Only a custom agent can do without a model."""
        return cast(Route, self.route)

    @property
    def model(self) -> str:
        return self.manifest.model or ""

    @property
    def prompt(self) -> str:
        """Whole each time, since a harness that crashed may have kept nothing."""
        parts = [NUDGE if self.number else None, PROMPT, self.manifest.instructions]
        return "\n\n".join(filter(None, parts))

    def effort(self, *words: str) -> list[str]:
        """Return the arguments that set the effort, with `{}` standing for it; or none."""
        return [word.format(self.manifest.effort) for word in words if self.manifest.effort]


Launch = tuple[list[str], dict[str, str]]
"""A harness's arguments, and the variables that it needs beyond those of every agent."""


def api_for(manifest: AgentManifest, home: Path, *, holdout: bool) -> Route | None:
    """Pick the format in which the agent reaches its model. It blocks.

    Raises:
        InvalidError, ForbiddenError: No provider serves the model to this harness and kind of run.
    """
    if manifest.model is None:
        return None
    spoken = _APIS.get(manifest.harness, _ANY_API)
    config = read_providers(home)
    providers, *_ = [config.offering(model, holdout=holdout) for model in manifest.all_models]
    for name, provider in providers.items():
        if api := next((api for api in provider.apis if api in spoken), None):
            listed = config.tariff(home, name, manifest.model)
            context = provider.context_tokens or listed.context_tokens or _UNKNOWN_CONTEXT_TOKENS
            output = min(provider.max_output_tokens, listed.output_tokens or context)
            return Route(provider, api, context, output)
    raise InvalidError(
        f"{manifest.harness} speaks only the `{spoken[0]}` format, in which no provider here "
        f"serves {manifest.model}; choose another harness or model"
    )


def own_files(manifest: AgentManifest) -> dict[str, File]:
    """The built-in agent is copied into each version, so that an upgrade changes none."""
    sources = (PACKAGE / "agents/builtin").glob("*.py") if manifest.harness == "builtin" else ()
    return {
        f"{_OWN_FOLDER}/builtin/{each.name}": File(each.read_bytes(), False) for each in sources
    }


def command(start: Start) -> str:
    """Return the bash that has the launcher run the agent, with the prompt on its stdin."""
    argv, own = _HARNESSES[start.manifest.harness](start)
    shared = {
        "BASHPAR_URL": ROOT_URL,
        "BASHPAR_RUN": start.run_id,
        "BASHPAR_RUN_URL": start.run_url,
        "BASHPAR_MCP_URL": start.mcp_url,
        "BASHPAR_MODEL": start.model,
        "BASHPAR_MODELS": " ".join(start.manifest.all_models),
        "BASHPAR_EFFORT": start.manifest.effort or "",
        "BASHPAR_START": str(start.number),
        "ANTHROPIC_BASE_URL": ROOT_URL,
        "ANTHROPIC_API_KEY": _NO_KEY,
        "OPENAI_BASE_URL": _BASE_URL,
        "OPENAI_API_KEY": _NO_KEY,
    }
    job = {
        "argv": argv,
        "environment": folder.ENVIRONMENT | shared | own,
        "prompt": start.prompt,
        "folder": folder.FOLDER,
        "bin": [*folder.BIN, COMMANDS_FOLDER],
        "port": PORT,
    }
    program = shlex.quote(Path(launcher.__file__).read_text())
    return f"printf %s {shlex.quote(json.dumps(job))} | python3 -I -S -c {program}"


def _custom(start: Start) -> Launch:
    return ["bash", "-c", str(start.manifest.command)], {}


def _builtin(start: Start) -> Launch:
    argv = ["python3", "-Pm", "builtin", "--run-url", start.run_url, "--base-url", _BASE_URL]
    argv += ["--model", start.model, "--api", start.model_route.api]
    argv += start.effort("--effort", "{}")
    return argv, {"PYTHONPATH": f"{folder.FOLDER}/{_OWN_FOLDER}"}


def _claude_code(start: Start) -> Launch:
    servers = {"mcpServers": {"bashpar": {"type": "http", "url": start.mcp_url}}}
    argv = ["claude", "--print", "--verbose", "--output-format=stream-json"]
    argv += ["--permission-mode=bypassPermissions", "--disallowedTools=WebSearch,WebFetch"]
    argv += [f"--mcp-config={json.dumps(servers)}", "--model", start.model]
    argv += [*start.effort("--effort", "{}"), *["--continue"] * start.has_session]
    sizes = ("FABLE", "OPUS", "SONNET", "HAIKU")
    models = [*(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in sizes), "CLAUDE_CODE_SUBAGENT_MODEL"]
    waits = ("API_TIMEOUT_MS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT")
    switches = {"IS_SANDBOX": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    switches |= {"ENABLE_TOOL_SEARCH": "false"}
    values = dict.fromkeys(models, start.model) | dict.fromkeys(waits, f"{_TIMEOUT_S}000")
    return argv, switches | values


def _codex(start: Start) -> Launch:
    settings: dict[str, str | int | list[str]] = {
        "web_search": "disabled",
        "model_provider": "gateway",
        "model_providers.gateway.name": "gateway",
        "model_providers.gateway.base_url": _BASE_URL,
        "model_providers.gateway.wire_api": "responses",
        "model_providers.gateway.env_key": "OPENAI_API_KEY",
        "model_providers.gateway.supports_websockets": False,
        "model_providers.gateway.stream_idle_timeout_ms": _TIMEOUT_S * 1000,
        "mcp_servers.bashpar.url": start.mcp_url,
        "mcp_servers.bashpar.required": True,
        # Otherwise the model has to search for the run's tools before it can call them.
        "mcp_servers.bashpar.omit_tools_from": ["deferred"],
        "mcp_servers.bashpar.startup_timeout_sec": 120,
        "mcp_servers.bashpar.tool_timeout_sec": _TIMEOUT_S,
    }
    argv = ["codex", "exec", *["resume", "--last"] * start.has_session]
    argv += ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
    argv += ["--model", start.model, *start.effort("-c", "model_reasoning_effort={}")]
    for key, value in settings.items():
        argv += ["-c", f"{key}={tomlkit.item(value).as_string()}"]
    return [*argv, "-"], {}


def _opencode(start: Start) -> Launch:
    model = f"gateway/{start.model}"
    route, effort = start.model_route, start.manifest.effort
    # It compacts only if it knows the context, and sets the reply's limit aside from that.
    output = min(route.output_tokens, route.context_tokens // 4, _OPENCODE_OUTPUT_TOKENS)
    settings: dict[str, object] = {"limit": {"context": route.context_tokens, "output": output}}
    if effort:
        # It has variants of its own only for the models that it knows, and ignores any other.
        variants = {
            "messages": {"effort": effort},
            "responses": {"reasoningEffort": effort, "forceReasoning": True},
            "chat": {"reasoningEffort": effort},
        }
        settings |= {"reasoning": True, "variants": {effort: variants[route.api]}}
    gateway = {
        "npm": f"@ai-sdk/{_OPENCODE_SDKS[route.api]}",
        "options": {"baseURL": _BASE_URL, "apiKey": _NO_KEY, "timeout": False},
        "models": {start.model: settings},
    }
    server = {"type": "remote", "url": start.mcp_url, "oauth": False, "timeout": _TIMEOUT_S * 1000}
    config = {
        "provider": {"gateway": gateway},
        "small_model": model,
        "mcp": {"bashpar": server},
        "permission": {"websearch": "deny", "webfetch": "deny"},
        "autoupdate": False,
    }
    argv = ["opencode", "run", "--dangerously-skip-permissions"]
    argv += [f"--model={model}", "--title=bashpar", *start.effort("--variant={}")]
    argv += ["--continue"] * start.has_session
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    return argv, offline | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}


_HARNESSES: dict[Harness, Callable[[Start], Launch]] = {
    "custom": _custom,
    "builtin": _builtin,
    "claude-code": _claude_code,
    "codex": _codex,
    "opencode": _opencode,
}
