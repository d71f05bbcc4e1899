"""A scripted reply in each provider's wire format: whole, and as a stream's events."""

import json
from uuid import uuid4


def _id(prefix):
    return f"{prefix}{uuid4().hex[:20]}"


def _pieces(text):
    return [text[at : at + 16] for at in range(0, len(text), 16)]


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def messages(asked, reply):
    usage = {
        "input_tokens": reply.usage.input,
        "cache_read_input_tokens": reply.usage.cache_read,
        "cache_creation_input_tokens": reply.usage.cache_write,
        "output_tokens": reply.usage.output,
    }
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    for call in reply.calls:
        name = asked.tool(call.name)["name"]
        blocks.append({"type": "tool_use", "id": _id("toolu_"), "name": name, "input": call.args})
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    whole = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": asked.model}
    whole |= {"content": blocks, "usage": usage, **stop}

    def events():
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield _event("message_start", message=whole | opening)
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, kind, key, text = {"text": ""}, "text_delta", "text", block["text"]
            else:
                empty, kind, key = {"input": {}}, "input_json_delta", "partial_json"
                text = json.dumps(block["input"])
            yield _event("content_block_start", index=index, content_block=block | empty)
            for piece in _pieces(text):
                yield _event("content_block_delta", index=index, delta={"type": kind, key: piece})
            yield _event("content_block_stop", index=index)
        closing = {"output_tokens": reply.usage.output, "input_tokens": None}
        yield _event("message_delta", delta=stop, usage=closing)
        yield _event("message_stop")

    return whole, events()


def _openai_usage(usage, input_name, output_name):
    return {
        input_name: usage.input + usage.cache_read + usage.cache_write,
        f"{input_name}_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        output_name: usage.output,
        f"{output_name}_details": {"reasoning_tokens": 0},
        "total_tokens": usage.tokens,
    }


def chat(asked, reply):
    usage = _openai_usage(reply.usage, "prompt_tokens", "completion_tokens")
    calls = [
        {
            "id": _id("call_"),
            "type": "function",
            "function": {"name": asked.tool(call.name)["name"], "arguments": json.dumps(call.args)},
        }
        for call in reply.calls
    ]
    finish = "tool_calls" if calls else "stop"
    head = {"id": _id("chatcmpl-"), "created": 1, "model": asked.model}
    message = {"role": "assistant", "content": reply.text or None}
    message |= {"tool_calls": calls} if calls else {}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    whole = head | {"object": "chat.completion", "choices": choices, "usage": usage}

    def chunk(**fields):
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    def delta(finish_reason=None, **fields):
        return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])

    def events():
        yield delta(role="assistant", content="")
        for piece in _pieces(reply.text):
            yield delta(content=piece)
        for index, call in enumerate(calls):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield delta(tool_calls=[opening])
            for piece in _pieces(call["function"]["arguments"]):
                yield delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield delta(finish)
        if asked.body.get("stream_options", {}).get("include_usage"):
            yield chunk(choices=[], usage=usage)
        yield "data: [DONE]\n\n"

    return whole, events()


def responses(asked, reply):
    items = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append(
            {"type": "message", "id": _id("msg_"), "role": "assistant", "content": content}
        )
    for call in reply.calls:
        item = {"type": "function_call", "id": _id("fc_"), "call_id": _id("call_")}
        items.append(item | asked.tool(call.name) | {"arguments": json.dumps(call.args)})
    items = [item | {"status": "completed"} for item in items]
    whole = {"id": _id("resp_"), "object": "response", "created_at": 1, "model": asked.model}
    usage = _openai_usage(reply.usage, "input_tokens", "output_tokens")
    whole |= {"status": "completed", "output": items, "usage": usage}

    def steps():
        opening = {"status": "in_progress", "output": [], "usage": None}
        yield "created", {"response": whole | opening}
        for index, item in enumerate(items):
            at = {"output_index": index, "item_id": item["id"]}
            empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
            yield "output_item.added", at | {"item": item | empty | {"status": "in_progress"}}
            if item["type"] == "message":
                at |= {"content_index": 0}
                yield "content_part.added", at | {"part": item["content"][0] | {"text": ""}}
                for piece in _pieces(reply.text):
                    yield "output_text.delta", at | {"delta": piece, "logprobs": []}
            else:
                for piece in _pieces(item["arguments"]):
                    yield "function_call_arguments.delta", at | {"delta": piece}
            yield "output_item.done", at | {"item": item}
        yield "completed", {"response": whole}

    events = (
        _event(f"response.{kind}", sequence_number=number, **fields)
        for number, (kind, fields) in enumerate(steps())
    )
    return whole, events


def error(api, kind):
    """Return an error as a reply's body, and as an event inside a stream."""
    detail = {"type": kind, "code": kind, "message": f"mock {kind}"}
    body = {"type": "error", "error": detail} if api == "messages" else {"error": detail}
    event = {
        "messages": _event("error", error=detail),
        "chat": f"data: {json.dumps(body)}\n\n",
        "responses": _event("response.failed", response={"status": "failed", "error": detail}),
    }
    return body, event[api]
