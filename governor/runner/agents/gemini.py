"""Gemini CLI. It gets a home of its own, which borrows the user's login."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import tomli_w

from governor.protocol.limits import effort_of
from governor.protocol.native import Answer
from governor.protocol.outcomes import Failure, Line, Outcome, Request
from governor.runner.agents import gemini_family
from governor.runner.agents.base import (
    Adapter,
    Invocation,
    Job,
    Transcripts,
    base_urls,
    count,
    google_cloud,
    link_login,
    model_in,
    tool_line,
)
from governor.runner.agents.gemini_family import spellings
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Dialect, Json, McpTool

NATIVE_TOOLS = {
    "read": ["read_file", "read_many_files", "list_directory", "glob", "grep_search"],
    "edit": ["replace", "write_file"],
    "shell": ["run_shell_command", "list_background_processes", "read_background_output"],
    "web": ["web_fetch", "google_web_search"],
}
RESOURCE_TOOLS = ["list_mcp_resources", "read_mcp_resource"]
LOGIN_FILES = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env"]
GOOGLE = ["https://generativelanguage.googleapis.com", "https://cloudcode-pa.googleapis.com"]
THINKING_BUDGETS = {"low": 2048, "high": 24576}
QUOTA = re.compile(r"quota|RESOURCE_EXHAUSTED|exhausted your|rate.?limit", re.IGNORECASE)


class GeminiDialect(Dialect):
    before, after, prompt = "BeforeTool", "AfterTool", "BeforeAgent"

    def call(self, tool: str, given: Json) -> Call:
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
        return dialect.other(tool)

    def mcp_tool(self, payload: Json) -> McpTool | None:
        if not (context := payload.get("mcp_context")):
            return None
        return McpTool(context["server_name"], context["tool_name"], context.get("url") or "")

    def result(self, payload: Json) -> Any:
        return gemini_family.text_of_result(payload)

    def replacing(self, result: Any) -> Json:
        return {"decision": "deny", "reason": result}

    def answering(self, answer: Answer) -> Json:
        shown = {"systemMessage": answer["reason"]} if answer["effect"] == "ask" else {}
        return {"decision": answer["effect"], "reason": answer["reason"], **shown}


class Gemini(Adapter):
    program = "gemini"
    package = "@google/gemini-cli"
    dialect = GeminiDialect()

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._saying = self._answer = self._error = ""
        self._result: dict[str, Any] = {}
        self._transcripts = Transcripts(job.scratch, "gemini/.gemini/tmp/*/chats/*.jsonl")
        # In the transcript's format, so that times can be compared as text.
        self._began = datetime.now(UTC).isoformat(timespec="milliseconds")

    def prepare(self) -> Invocation:
        job, home = self.job, self.job.scratch / "gemini"
        theirs = Path(job.environment.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
        ours = home / ".gemini"
        for folder in gemini_family.untrusted_folders(job, ".gemini", theirs):
            if (folder / ".env").exists():
                raise gemini_family.untrusted(folder / ".env")
        link_login(theirs, ours, LOGIN_FILES)
        settings = ours / "settings.json"
        gemini_family.write_settings(settings, self._settings(gemini_family.users_settings(theirs)))
        gemini_family.write_prompt(theirs, ours, "GEMINI.md", job)
        policy = ours / "policy.toml"
        policy.write_text(tomli_w.dumps({"rule": list(self._rules())}), "utf-8")
        command = tomli_w.dumps({"prompt": gemini_family.COMMAND})
        return Invocation(
            [*gemini_family.shared_arguments(job), "--skip-trust", f"--policy={policy}"],
            # Trusting the workspace would let its settings replace our servers.
            {"GEMINI_CLI_HOME": str(home), "GEMINI_CLI_TRUST_WORKSPACE": ""}
            | gemini_family.base_prompt("GEMINI_SYSTEM_MD", job),
            gemini_family.as_command(job, ours / "commands", ".toml", command),
            (settings, policy),
            _providers(job, theirs),
        )

    def read(self, event: dict[str, Any]) -> Iterable[Line]:
        if event.get("type") == "message" and event["role"] == "assistant":
            self._saying += event["content"]
            return
        if self._saying.strip():
            self._answer, self._saying = self._saying.strip(), ""
            yield Line("message", self._answer)
        match event:
            case {"type": "init", "session_id": session}:
                self.conversation = session
            case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
                yield tool_line(name, arguments)
            case {"type": "error", "message": message}:
                self._error = message if event.get("severity") == "error" else self._error
                yield Line("notice", message)
            case {"type": "result"}:
                self._result = event

    def outcome(self, exit_code: int, stderr: str) -> Outcome:
        self.conversation = self.conversation or gemini_family.latest_session(self._transcripts)
        outcome = replace(self._usage(), answer=self._answer)
        finished = self.job.interactive or self._result.get("status") == "success"
        if exit_code == 0 and finished and not self._error:
            return outcome
        error = self._result.get("error", {}).get("message")
        reason = error or self._error or stderr[-400:] or f"Gemini CLI exited with {exit_code}."
        if exit_code in gemini_family.EXIT_CODES:
            return outcome.failed(gemini_family.EXIT_CODES[exit_code], reason)
        if error:
            return outcome.failed(Failure.QUOTA if QUOTA.search(error) else Failure.PROVIDER, error)
        return outcome.failed(Failure.AGENT if self.conversation else Failure.LAUNCH, reason)

    def _usage(self) -> Outcome:
        """From the transcript, since an interactive or interrupted CLI prints none."""
        replies = {}
        for event in self._transcripts.new_events():
            match event:
                # A reply is written again whenever one of its calls moves on, and on resuming.
                case {"id": str(reply), "tokens": dict(usage), "timestamp": str(at)}:
                    if at >= self._began:
                        replies[reply] = Request(
                            model_in(event.get("model")),
                            input_tokens=count(usage, "input"),
                            output_tokens=count(usage, "output", "thoughts"),
                            cached_tokens=count(usage, "cached"),
                        )
        return Outcome.using(list(replies.values()))

    def _settings(self, theirs: dict[str, Any]) -> dict[str, Any]:
        job = self.job
        has_key = "GEMINI_API_KEY" in job.environment
        auth = {"selectedType": "gemini-api-key"} if has_key else {}
        return gemini_family.QUIET | {
            "ui": theirs.get("ui", {}),
            "security": {"auth": auth | theirs.get("security", {}).get("auth", {})},
            "model": theirs.get("model", {}) | {"maxSessionTurns": job.plan["max_turns"]},
            "modelConfigs": {"customOverrides": list(self._thinking())},
            "advanced": {"ignoreLocalEnv": not job.trusts_checkout},
            "hooks": self.dialect.settings(gemini_family.hook(job), interactive=job.interactive),
            "context": {"fileName": gemini_family.context_files(job, "GEMINI.md")},
            "mcpServers": {
                name: {"type": "http", "url": url, **gemini_family.SERVER}
                for name, url in job.servers.items()
            },
        }

    def _thinking(self) -> Iterator[dict[str, Any]]:
        if not (effort := effort_of(self.job.plan)):
            return
        level = {"thinkingLevel": effort.upper()}
        budget = {"thinkingBudget": THINKING_BUDGETS[effort]}
        # Every chat model inherits from one of these two.
        for family, thinking in {"chat-base-3": level, "chat-base-2.5": budget}.items():
            config = {"generateContentConfig": {"thinkingConfig": thinking}}
            yield {"match": {"model": family}, "modelConfig": config}

    def _rules(self) -> Iterator[dict[str, object]]:
        """A tool that no later rule names is denied, and so never offered."""
        tools = gemini_family.native_tools(self.job, NATIVE_TOOLS)
        yield _rule("deny", 960, toolName="*")
        for server in self.job.servers:
            yield _rule("allow", 970, toolName="*", mcpName=server)
        for tool in [*tools, *RESOURCE_TOOLS]:
            yield _rule("allow", 970, toolName=tool, allowRedirection=True)
        if self.job.interactive:
            yield _rule("ask_user", 970, toolName="ask_user")
        for folder in self.job.hidden:
            pattern = re.escape(json.dumps(str(folder), ensure_ascii=False)[1:-1]) + r"\b"
            for tool in tools:
                yield _rule("deny", 980, toolName=tool, argsPattern=pattern)


def _providers(job: Job, theirs: Path) -> tuple[str, ...]:
    urls = base_urls(job.environment, r"GOOGLE_(GEMINI|VERTEX)_BASE_URL", theirs / ".env")
    region = job.environment.get("GOOGLE_CLOUD_LOCATION", "us-central1")
    return tuple(urls or [*GOOGLE, *google_cloud(region)])


def _rule(decision: str, priority: int, **conditions: object) -> dict[str, object]:
    return {"decision": decision, "priority": priority, **conditions}
