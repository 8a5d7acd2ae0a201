"""Codex."""

import json
import re
from typing import Any

from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, count, model_in
from governor.runner.dialects.unlisted import unlisted
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Dialect, Json

PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)")
# With a terminal, the model could type into a shell that it has started, and no hook sees that.
HOOK_FEATURES = {"hooks": True, "unified_exec_tty": False}


class CodexDialect(Dialect):
    attaches = False

    def call(self, tool: str, given: Json) -> Call:
        match tool:
            case "Bash":  # The payload's `cwd` is already the command's own.
                return dialect.shell(given["command"])
            case "apply_patch":
                lines = given["command"].split("\n")
                headers = (PATCHED_FILE.match(line.strip()) for line in lines)
                paths = [header[1].strip() for header in headers if header]
                return dialect.edit(*paths, change=given["command"])
            case "view_image":
                return dialect.read(given["path"])
        return unlisted(tool, given)

    def result(self, payload: Json) -> str:
        text = "" if payload["tool_name"] == "view_image" else payload["tool_response"]
        return text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)

    def replacing(self, result: Any) -> Json:
        return {"decision": "block", "reason": result}


def reply_in(event: Json) -> Reply | None:
    match event.get("payload") if event.get("type") == "token_usage_record" else None:
        case {"response_id": str(name), "usage": dict(usage), **record}:
            request = Request(
                model_in(record.get("model")),
                input_tokens=count(usage, "input_tokens"),
                output_tokens=count(usage, "output_tokens"),
                cached_tokens=count(usage, "cached_input_tokens"),
                cache_write_tokens=count(usage, "cache_write_input_tokens"),
            )
            return Reply(name, request)
    return None
