"""Gemini CLI."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from governor.protocol.native import Answer
from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, count, model_in
from governor.runner.dialects.unlisted import unlisted
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Dialect, Json, McpTool, trimmed


class GeminiDialect(Dialect):
    before, after, prompt = "BeforeTool", "AfterTool", "BeforeAgent"

    def call(self, tool: str, given: Json) -> Call:  # noqa: C901 (it is a table)
        match tool:
            case "run_shell_command":
                return dialect.shell(given["command"], given.get("dir_path"))
            case "read_file":
                return dialect.read(*spellings(given["file_path"]))
            case "read_many_files":
                return dialect.read(*given["include"])
            case "list_directory" | "glob":
                return dialect.listing(given.get("dir_path"), given.get("pattern", ""))
            case "grep_search":
                return dialect.search(given.get("dir_path"), given.get("include_pattern"))
            case "write_file":
                return dialect.edit(*spellings(given["file_path"]), change=given["content"])
            case "replace":
                path = given["file_path"]
                call = dialect.edit(*spellings(path), change=dialect.replacement(given))
                return replace(call, must_exist=path if given["old_string"] else "")
            case "web_fetch":
                words = f"{given.get('url', '')} {given.get('prompt', '')}".split()
                return dialect.fetch(*(word for word in words if "://" in word))
            case "google_web_search":
                return dialect.web_search(given["query"])
            case "activate_skill":
                return dialect.activation(tool, given["name"])
        return unlisted(tool, given, spellings)

    def mcp_tool(self, payload: Json) -> McpTool | None:
        if not (context := payload.get("mcp_context")):
            return None
        return McpTool(context["server_name"], context["tool_name"], context.get("url") or "")

    def result(self, payload: Json) -> Any:
        return text_of_result(payload)

    def replacing(self, result: Any) -> Json:
        return {"decision": "deny", "reason": result}

    def answering(self, answer: Answer) -> Json:
        shown = {"systemMessage": answer["reason"]} if answer["effect"] == "ask" else {}
        return {"decision": answer["effect"], "reason": answer["reason"], **shown}


def reply_in(event: Json) -> Reply | None:
    """A reply is written again whenever one of its calls moves on, and on resuming."""
    match event:
        case {"id": str(name), "tokens": dict(usage)}:
            request = Request(
                model_in(event.get("model")),
                input_tokens=count(usage, "input"),
                output_tokens=count(usage, "output", "thoughts"),
                cached_tokens=count(usage, "cached"),
            )
            return Reply(name, request)
    return None


def spellings(path: str) -> list[str]:
    """What the CLI may take the path to mean, since it tidies one only after its hook has run."""
    bare = re.sub(r"^@[/\\]*", "", trimmed(path.replace("\0", ""))).removeprefix("file://")
    return [path, bare, unquote(bare), re.sub(r"\\(.)", r"\1", bare)]


def text_of_result(payload: Mapping[str, Any]) -> str:
    content = payload["tool_response"].get("llmContent") or ""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(part if isinstance(part, str) else part.get("text", "") for part in parts)
