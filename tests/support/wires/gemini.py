"""Google's Gemini API."""

import json

from tests.support.wires.content import text_of

PATH = "/v1beta/models/{model}:streamGenerateContent"
MCP_PREFIX = "mcp_gw_"
DAILY_QUOTA = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
}
ERRORS = {
    "quota": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.", [DAILY_QUOTA]),
    "key": (403, "PERMISSION_DENIED", "This key may not use the model.", []),
}


def parse(body):
    parts = [part for turn in body["contents"] if turn["role"] == "user" for part in turn["parts"]]
    tools = [tool for group in body.get("tools", []) for tool in group["functionDeclarations"]]
    return {
        "model": body["model"],
        "system": text_of(body["systemInstruction"]["parts"]),
        "prompt": text_of(parts),
        "tools": [tool["name"] for tool in tools],
        "results": [
            json.dumps(part["functionResponse"]["response"])
            for part in parts
            if "functionResponse" in part
        ],
    }


def say(request, text, usage):
    return _candidate({"text": text}, usage)


def call(request, name, arguments, usage):
    return _candidate({"functionCall": {"name": name, "args": arguments}}, usage)


def error(kind):
    code, status, message, details = ERRORS[kind]
    return code, {"error": {"code": code, "status": status, "message": message, "details": details}}


def _candidate(part, usage):
    used = {
        "promptTokenCount": usage["input"],
        "cachedContentTokenCount": usage["cached"],
        "candidatesTokenCount": usage["output"] - 10,
        "thoughtsTokenCount": 10,
        "totalTokenCount": usage["input"] + usage["output"],
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": used}]
