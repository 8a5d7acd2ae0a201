"""Claude Code."""

import re
from dataclasses import replace
from typing import Any

from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, count, model_in
from governor.runner.dialects.unlisted import unlisted
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Dialect, Json, McpTool

# Either mode switches every hook off.
HOOKS_ON = {"CLAUDE_CODE_SAFE_MODE": "0", "CLAUDE_CODE_SIMPLE": "0"}
# A launched run gets its skills as a plugin, whose name no skill of the person's can take.
PLUGIN = "agentsettings"


class ClaudeDialect(Dialect):
    def call(self, tool: str, given: Json) -> Call:  # noqa: C901 (it is a table)
        match tool:
            case "Monitor" if given.get("ws") and not given.get("command"):
                return dialect.fetch(given["ws"]["url"])
            case "Bash" | "Monitor" | "PowerShell":
                return dialect.shell(given["command"])
            case "Read":
                return dialect.read(given["file_path"])
            case "Glob":
                return dialect.listing(given.get("path"), given["pattern"])
            case "Grep":
                return dialect.search(given.get("path"), given.get("glob"))
            case "Write":
                return dialect.edit(given["file_path"], change=given["content"])
            case "Edit":
                return dialect.edit(given["file_path"], change=dialect.replacement(given))
            case "NotebookEdit":
                return dialect.edit(given["notebook_path"], change=given.get("new_source", ""))
            case "Artifact" if given.get("out_dir"):
                return dialect.edit(given["out_dir"], change="")
            case "WebFetch":
                return dialect.fetch(given["url"])
            case "WebSearch":
                return dialect.web_search(given["query"])
            case "Skill":
                plugin, _, name = given["skill"].strip().removeprefix("/").partition(":")
                return dialect.activation(tool, name if plugin == PLUGIN else "", given.get("args"))
        return unlisted(tool, given)

    def mcp_tool(self, payload: Json) -> McpTool | None:
        """Ours come from `--mcp-config`, and so are "dynamic"."""
        if not (server := payload.get("mcp_server")):
            return super().mcp_tool(payload)
        prefix = f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server['name'])}__"
        tool = McpTool(server["name"], payload["tool_name"].removeprefix(prefix))
        return tool if server["source"] == "dynamic" else replace(tool, url="")

    def result(self, payload: Json) -> Any:
        match payload["tool_response"]:
            case {"type": "image" | "pdf" | "parts"} | {"isImage": True}:
                return None
        return payload["tool_response"]

    def replacing(self, result: Any) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.after, "updatedToolOutput": result}}

    def search_result(self, text: str) -> Json:
        """Claude Code ignores a replacement that lacks the shape of the tool's own result."""
        return {"mode": "content", "numFiles": 0, "filenames": [], "content": text}


def reply_in(event: Json) -> Reply | None:
    """It writes a line for each block of a reply."""
    match event:
        case {"type": "assistant", "message": {"id": str(name), "usage": dict(usage)} as message}:
            read = count(usage, "cache_read_input_tokens")
            written = count(usage, "cache_creation_input_tokens")
            request = Request(
                model_in(message.get("model")),
                input_tokens=count(usage, "input_tokens") + read + written,
                output_tokens=count(usage, "output_tokens"),
                cached_tokens=read,
                cache_write_tokens=written,
                cache_write_1h_tokens=count(
                    usage.get("cache_creation"), "ephemeral_1h_input_tokens"
                ),
            )
            return Reply(name, request, is_whole=bool(message.get("stop_reason")))
    return None
