"""Real Ollama and llama.cpp servers on loopback, with SmolLM2-135M-Instruct on one thread.

`scripts/test-slow` provides all three. The model was never trained to call tools, so both chat
templates show it some calls to copy.
"""

import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.support.league import eventually
from tests.support.provider import loopback

TOOLS = Path(__file__).parent.parent.parent / ".tools"
MODEL = "smol"
_EXAMPLES = 3 * (
    "<|im_end|>\n<|im_start|>user\nBegin.<|im_end|>\n<|im_start|>assistant\n"
    '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'
)
_GO_TEMPLATE = """<|im_start|>system
{{ .System }}{{ if .Tools }}
Tools: {{ .Tools }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" -}}
<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{- end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}{{ if .Tools }}<|im_start|>assistant
OK.EXAMPLES<|im_end|>
<|im_start|>user
Begin.<|im_end|>
{{ end }}<|im_start|>assistant
""".replace("EXAMPLES", _EXAMPLES)
_JINJA_TEMPLATE = """{%- for message in messages -%}
<|im_start|>{{ 'user' if message.role == 'tool' else message.role }}
{{ message.content or '' }}
{%- if loop.first and tools %}
Tools: {{ tools | tojson }}EXAMPLES
{%- endif -%}
{%- for call in message.tool_calls or [] -%}
<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson -}}
}</tool_call>
{%- endfor -%}
<|im_end|>
{% endfor -%}
{%- if add_generation_prompt -%}
<|im_start|>assistant
{% endif -%}""".replace("EXAMPLES", _EXAMPLES)


def _free_port():
    with loopback() as (listener, _):
        return listener.getsockname()[1]


def _environment(folder, port):
    ollama = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    return {"HOME": str(folder), "PATH": os.defpath, "OMP_NUM_THREADS": "1"} | ollama


@contextmanager
def _serving(argv, folder, port, health_path):
    assert argv[0].exists(), f"{argv[0]} is missing; scripts/test-slow provides it"
    root, log = f"http://127.0.0.1:{port}", folder / "server.log"

    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(httpx2.RequestError):
            return http.get(health_path).is_success

    with (
        log.open("w") as output,
        httpx2.Client(base_url=root, timeout=280, trust_env=False) as http,
        subprocess.Popen(
            ["nice", *argv], env=_environment(folder, port), stdout=output, stderr=output
        ) as process,
    ):
        try:
            eventually(is_up, 120)
            yield http
        finally:
            process.terminate()


@contextmanager
def ollama(folder, context):
    """Yield a client, and the GGUF file into which Ollama converted the model."""
    program, port = TOOLS / "ollama/bin/ollama", _free_port()
    (folder / "Modelfile").write_text(
        f"FROM {(TOOLS / 'smollm2').resolve()}\nPARAMETER num_thread 1\n"
        "PARAMETER repeat_penalty 1\nPARAMETER num_predict 100\n"
        f'PARAMETER num_ctx {context}\nTEMPLATE """{_GO_TEMPLATE}"""\n'
    )
    with _serving([program, "serve"], folder, port, "/api/version") as http:
        create = [program, "create", MODEL, "--quantize", "q8_0"]
        subprocess.run(create, cwd=folder, env=_environment(folder, port), check=True)
        shown = http.post("/api/show", json={"model": MODEL}).json()["modelfile"]
        yield http, Path(re.search(r"^FROM (.+)", shown, re.MULTILINE)[1])


@contextmanager
def llama_cpp(folder, gguf, context):
    """Yield a client."""
    port, template = _free_port(), folder / "template.jinja"
    template.write_text(_JINJA_TEMPLATE)
    argv = [TOOLS / "llama.cpp/bin/llama-server", "--model", gguf, "--alias", MODEL, "--offline"]
    argv += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--parallel", "1"]
    argv += ["--ctx-size", str(context), "--metrics", "--chat-template-file", template]
    with _serving(argv, folder, port, "/health") as http:
        yield http
