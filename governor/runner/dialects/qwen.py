"""Qwen Code, which began as a fork of Gemini CLI."""

from typing import Any

from governor.protocol.outcomes import Request
from governor.runner.dialects.gemini import spellings, text_of_result
from governor.runner.dialects.transcripts import Reply, count, model_in
from governor.runner.dialects.unlisted import unlisted
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Dialect, Json

# Either mode switches every hook off.
HOOKS_ON = {"QWEN_CODE_SAFE_MODE": "0", "QWEN_CODE_SIMPLE": "0"}
# The longest that it can be told to wait for a silent tool.
LONGEST_IDLE_MS = 60 * 60 * 1000


class QwenDialect(Dialect):
    def call(self, tool: str, given: Json) -> Call:  # noqa: C901 (it is a table)
        match tool:
            case "run_shell_command" | "monitor":
                return dialect.shell(given["command"], given.get("directory"))
            case "read_file" | "zoom_image":
                return dialect.read(*spellings(given["file_path"]))
            case "list_directory" | "glob":
                return dialect.listing(given.get("path"), given.get("pattern", ""))
            case "grep_search":
                return dialect.search(given.get("path"), given.get("glob"))
            case "write_file":
                return dialect.edit(*spellings(given["file_path"]), change=given["content"])
            case "edit":
                change = dialect.replacement(given)
                return dialect.edit(*spellings(given["file_path"]), change=change)
            case "notebook_edit":
                change = given.get("new_source", "")
                return dialect.edit(*spellings(given["notebook_path"]), change=change)
            case "web_fetch":
                return dialect.fetch(given["url"])
            case "web_search":
                return dialect.web_search(given["query"])
            case "skill":
                return dialect.activation(tool, given["skill"], given.get("args"))
        return unlisted(tool, given, spellings)

    def result(self, payload: Json) -> Any:
        return text_of_result(payload)

    def replacing(self, result: Any) -> Json:
        """It stops only this call, whose result the reason then becomes."""
        return {"continue": False, "stopReason": result}


def reply_in(event: Json) -> Reply | None:
    match event.get("uuid"), event.get("systemPayload"):
        case str(name), {"uiEvent": {"event.name": "qwen-code.api_response"} as usage}:
            request = Request(
                model_in(usage.get("model")),
                input_tokens=count(usage, "input_token_count"),
                output_tokens=count(usage, "output_token_count"),
                cached_tokens=count(usage, "cached_content_token_count"),
            )
            return Reply(name, request)
    return None
