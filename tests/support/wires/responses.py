"""OpenAI's Responses API. A tool in a namespace is named `<namespace>/<tool>` here."""

import json
from uuid import uuid4

from tests.support.wires.content import text_of

PATH = "/v1/responses"
MCP_PREFIX = "mcp__gw/"
# Codex's newer models call every other tool from JavaScript that they give to this one.
SCRIPT_TOOL = "functions/exec"
ERRORS = {
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "key": (400, "invalid_api_key", "This key may not use the model."),
}


def parse(body):
    messages = [item for item in body["input"] if "role" in item and "content" in item]
    # For its newer models Codex sends the tools as an item of the input.
    tools = [tool for holder in [body, *body["input"]] for tool in holder.get("tools") or []]

    def said_by(role):
        return [text_of(item["content"]) for item in messages if item["role"] == role]

    return {
        "model": body["model"],
        "system": "\n".join([body.get("instructions", ""), *said_by("developer")]),
        "prompt": "\n".join(said_by("user")),
        "tools": [name for tool in tools for name in _names(tool)],
        "results": [
            text_of(item.get("output"))
            for item in body["input"]
            if item.get("type", "").endswith("_output")
        ],
    }


def say(request, text, usage):
    content = [{"type": "output_text", "text": text}]
    return _response({"type": "message", "role": "assistant", "content": content}, usage)


def call(request, name, arguments, usage):
    if name == "tool_search":
        search = {"type": "tool_search_call", "execution": "client", "arguments": arguments}
        return _response(search | {"call_id": f"call_{uuid4().hex}"}, usage)
    if SCRIPT_TOOL in request.tools:
        # Its own tools are not offered by name, so their names have been given the prefix too.
        own, served = name.removeprefix(MCP_PREFIX).replace("/", "__"), name.replace("/", "__")
        script = f"text(await (tools.{own} ?? tools.{served})({json.dumps(arguments)}))"
        name, item = SCRIPT_TOOL, {"type": "custom_tool_call", "input": script}
    else:
        item = {"type": "function_call", "arguments": json.dumps(arguments)}
    namespace, _, name = name.rpartition("/")
    item |= {"call_id": f"call_{uuid4().hex}", "name": name, "namespace": namespace or None}
    return _response(item, usage)


def error(kind):
    status, code, message = ERRORS[kind]
    return status, {"error": {"type": code, "code": code, "message": message}}


def _names(tool):
    if tool["type"] == "namespace":
        return [f"{tool['name']}/{each['name']}" for each in tool["tools"]]
    return [tool.get("name", tool["type"])]


def _response(item, usage):
    response = {"id": f"resp_{uuid4().hex}"}
    used = {
        "input_tokens": usage["input"],
        "input_tokens_details": {"cached_tokens": usage["cached"]},
        "output_tokens": usage["output"],
        "total_tokens": usage["input"] + usage["output"],
    }
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": used}},
    ]
