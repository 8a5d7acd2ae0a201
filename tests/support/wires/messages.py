"""Anthropic's Messages API."""

import json
import re
from uuid import uuid4

from tests.support.wires.content import text_of

PATH = "/v1/messages"
MCP_PREFIX = "mcp__gw__"
DEFERRED = re.compile(r"to load tool schemas before calling them:\n([\w\n-]+)")
ERRORS = {
    "quota": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
    "rate": (429, "rate_limit_error", "Too many requests."),
    "key": (403, "permission_error", "This key may not use the model."),
}


def parse(body):
    def said_by(role):
        return [message["content"] for message in body["messages"] if message["role"] == role]

    blocks = [
        block for content in said_by("user") if isinstance(content, list) for block in content
    ]
    said = "\n".join(text_of(message["content"]) for message in body["messages"])
    loaded = [tool["name"] for tool in body.get("tools", [])]
    deferred = [name for name in " ".join(DEFERRED.findall(said)).split() if name not in loaded]
    return {
        "model": body["model"],
        "system": "\n".join(map(text_of, [body.get("system"), *said_by("system")])),
        "prompt": "\n".join(map(text_of, said_by("user"))),
        "tools": loaded + deferred,
        "deferred": deferred,
        "results": [text_of(b.get("content")) for b in blocks if b["type"] == "tool_result"],
    }


def say(request, text, usage):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    return _message(request, block, delta, "end_turn", usage)


def call(request, name, arguments, usage):
    block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    return _message(request, block, delta, "tool_use", usage)


def error(kind):
    status, name, message = ERRORS[kind]
    return status, {"type": "error", "error": {"type": name, "message": message}}


def _message(request, block, delta, stop_reason, usage):
    used = {
        "input_tokens": usage["input"] - usage["cached"],
        "cache_read_input_tokens": usage["cached"],
        "output_tokens": usage["output"],
    }
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    return [
        {"type": "message_start", "message": message | {"model": request.model, "usage": used}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": used},
        {"type": "message_stop"},
    ]
