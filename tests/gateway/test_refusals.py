import json

import pytest

from bashpar.agents.gateway.app import MAX_REQUEST_BYTES
from bashpar.errors import BashparError
from tests.support.provider import KEY, Reply

URL = "https://example.com/a"
INLINE = "data:image/png;base64,AA=="
BY_URL = {"type": "image", "source": {"type": "url", "url": URL}}
SEARCH = {"type": "web_search"}


def saying(*parts):
    return [{"role": "user", "content": list(parts)}]


REACHING_OUT = [
    ("messages", {"model": "other"}),
    ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("messages", {"tools": [{"type": "advisor_20260301"}]}),
    ("messages", {"mcp_servers": [{"url": URL}]}),
    ("messages", {"fallbacks": [{"model": "other"}]}),
    ("messages", {"speed": "fast"}),
    ("messages", {"messages": saying(BY_URL)}),
    ("messages", {"messages": saying({"type": "tool_result", "content": [BY_URL]})}),
    (
        "messages",
        {
            "messages": saying(
                {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}
            )
        },
    ),
    ("chat", {"web_search_options": {}}),
    ("chat", {"n": 50}),
    ("chat", {"messages": saying({"type": "image_url", "image_url": {"url": URL}})}),
    ("chat", {"messages": saying({"type": "text", "text": "x", "uuid": "1", "image_url": URL})}),
    ("chat", {"messages": saying({"type": "image_url", "image_url": {"url": INLINE, "URL": URL}})}),
    ("chat", {"messages": saying({"type": "file", "file": {"file_data": INLINE, "file_id": "f"}})}),
    ("chat", {"messages": [{"role": "assistant", "audio": {"id": "stored"}}]}),
    ("messages", {"messages": saying({"type": "text", "text": "x", "source": BY_URL["source"]})}),
    ("messages", {"messages": saying({"type": "image", "source": {"type": "base64", "url": URL}})}),
    ("responses", {"input": saying({"type": "input_text", "uuid": "1", "image_url": URL})}),
    ("responses", {"input": saying({"type": "input_file", "file_url": INLINE, "file_id": "f"})}),
    (
        "responses",
        {"input": [saying({"type": "input_image", "image_url": URL})[0] | {"type": "shell_call"}]},
    ),
    ("responses", {"instructions": saying({"type": "input_image", "image_url": URL})}),
    ("responses", {"background": True}),
    ("responses", {"previous_response_id": "resp_1"}),
    ("responses", {"prompt": {"id": "p"}}),
    ("responses", {"tools": [{"type": "mcp", "server_url": URL}]}),
    ("responses", {"tools": [{"type": "namespace", "tools": [SEARCH]}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("responses", {"input": [{"type": "additional_tools", "tools": [SEARCH]}]}),
    ("responses", {"input": [{"id": "msg_1"}]}),
    ("responses", {"input": saying({"type": "input_file", "file_url": URL})}),
    (
        "responses",
        {
            "input": [
                {
                    "type": "function_call_output",
                    "output": [{"type": "input_image", "image_url": URL}],
                }
            ]
        },
    ),
]


async def test_whatever_reaches_outward_is_refused(served, provider):
    for api, fields in REACHING_OUT:
        reply = await served.ask(api, **fields)
        assert reply.status_code == 403, fields
        assert reply.json()["error"]["message"].startswith("bashpar gateway: ")
    assert not provider.asked
    assert not served.run.entries


async def test_what_only_looks_like_it_passes(served):
    inline = {"type": "image_url", "image_url": {"url": INLINE}}
    argument = {"type": "tool_use", "id": "1", "name": "bash", "input": BY_URL}
    assert (await served.ask("chat", messages=saying(inline))).is_success
    assert (await served.ask("messages", messages=saying(argument))).is_success
    assert (await served.ask("responses", background=False, conversation=None)).is_success


async def test_a_route_that_the_meter_does_not_know_is_refused(served, provider):
    for route in ["POST /v1/embeddings", "POST /v1/messages/batches", "GET /v1/responses", "GET /"]:
        method, path = route.split()
        reply = await served.http.request(method, served.url + path, json={"model": "mock"})
        assert reply.status_code == 404
    assert not provider.asked


async def test_malformed_requests_get_a_clear_refusal(served, provider):
    def body(**fields):
        return json.dumps({"model": "mock"} | fields).encode()

    deep = b'{"model": "mock", "metadata": %s}'
    for content in [
        b"",
        b"[]",
        b'{"model": "\xff"}',
        b'{"model": "mock", "system": "\\ud800"}',
        b'{"model": "mock", "temperature": NaN}',
        deep % (b"[" * 100 + b"]" * 100),
        deep % (b"[" * 100_000 + b"]" * 100_000),
        body(max_tokens=-1),
        body(max_tokens=10**400),
        body(tools=[{"type": []}]),
        body(messages=[[BY_URL]]),
    ]:
        reply = await served.http.post(f"{served.url}/v1/messages", content=content)
        assert reply.status_code == 422, content[:60]
    too_large = b" " * (MAX_REQUEST_BYTES + 1)
    assert (
        await served.http.post(f"{served.url}/v1/messages", content=too_large)
    ).status_code == 413
    assert not provider.asked


async def test_only_listed_headers_pass_and_the_key_is_ours(served, provider):
    headers = {"authorization": "Bearer a", "x-api-key": "b", "openai-project": "c"}
    await served.ask("messages", headers | {"anthropic-beta": "new"})
    await served.ask("chat", headers)
    anthropic, openai = (asked.headers for asked in provider.asked)
    assert (anthropic["x-api-key"], anthropic["anthropic-beta"]) == (KEY, "new")
    assert openai["authorization"] == f"Bearer {KEY}"
    assert "authorization" not in anthropic
    assert not {"x-api-key", "openai-project"} & openai.keys()


@pytest.mark.parametrize(("status", "quoted"), [(400, KEY), (401, KEY[:12])])
async def test_an_error_that_quotes_the_key_is_cleaned(served, provider, status, quoted):
    provider.script = [Reply(status=status, error=f"bad key {quoted}")]
    reply = await served.ask("chat")
    assert reply.status_code == status
    assert quoted not in reply.text + json.dumps(served.run.entries)


async def test_a_provider_gets_only_its_formats_and_extra_fields(serve, provider, tmp_path):
    provider.configure(tmp_path, apis=["chat"], extra_fields=["chat_template_kwargs"])
    served = await serve()
    assert "use /v1/chat/completions" in (await served.ask("responses")).text
    assert (await served.ask("chat", chat_template_kwargs={"think": False})).is_success


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"models": ["mok"]}, "did you mean 'mock'"),
        ({}, {"holdout": True}, "approved for holdouts"),
        ({"holdout": True}, {}, "did you mean 'holdouts'"),
        ({"key_env": "A_KEY"}, {}, "not both"),
        ({"key_file": "absent"}, {}, "No such file"),
    ],
)
async def test_a_gateway_that_cannot_work_is_not_opened(
    serve, provider, tmp_path, settings, options, message
):
    provider.configure(tmp_path, **settings)
    with pytest.raises(BashparError, match=message):
        await serve(**options)


async def test_a_key_can_come_from_the_environment(serve, provider, tmp_path, monkeypatch):
    config = tmp_path / "providers.toml"
    config.write_text(config.read_text().replace('key_file = "mock.key"', 'key_env = "MOCK_KEY"'))
    with pytest.raises(BashparError, match="MOCK_KEY holds no usable key"):
        await serve()
    monkeypatch.setenv("MOCK_KEY", "from-env")
    await (await serve()).ask("chat")
    assert provider.asked[0].headers["authorization"] == "Bearer from-env"
