"""OpenAI's Chat Completions API, which Qwen's providers and OpenRouter also speak."""

import json
import re
from uuid import uuid4

from tests.support.wires.content import text_of

PATH = "/v1/chat/completions"
MCP_PREFIX = "mcp__gw__"
DEFERRED = re.compile(r'^- "([\w-]+)": "', re.MULTILINE)
ERRORS = {
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "key": (403, "permission_denied", "This key may not use the model."),
}


def parse(body):
    def said_by(role):
        return [text_of(each["content"]) for each in body["messages"] if each["role"] == role]

    loaded = [tool["function"]["name"] for tool in body.get("tools", [])]
    deferred = [name for name in DEFERRED.findall("\n".join(said_by("user"))) if name not in loaded]
    return {
        "model": body["model"],
        "system": "\n".join(said_by("system")),
        "prompt": "\n".join(said_by("user")),
        "tools": loaded + deferred,
        "deferred": deferred,
        "results": said_by("tool"),
    }


def say(request, text, usage):
    return _chunks(request, {"content": text}, "stop", usage)


def call(request, name, arguments, usage):
    if name in request.deferred:
        name, arguments = "tool_call", {"name": name, "arguments": arguments}
    function = {"name": name, "arguments": json.dumps(arguments)}
    made = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
    return _chunks(request, {"tool_calls": [made]}, "tool_calls", usage)


def error(kind):
    status, code, message = ERRORS[kind]
    return status, {"error": {"type": code, "code": code, "message": message}}


def _chunks(request, delta, finish_reason, usage):
    used = {
        "prompt_tokens": usage["input"],
        "prompt_tokens_details": {"cached_tokens": usage["cached"]},
        "completion_tokens": usage["output"],
        "total_tokens": usage["input"] + usage["output"],
    }
    chunk = {"id": uuid4().hex, "object": "chat.completion.chunk", "model": request.model}
    last = {"index": 0, "delta": {}, "finish_reason": finish_reason}
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        chunk | {"choices": [last], "usage": used},
        "[DONE]",
    ]
