"""Gemini CLI. It gets a home of its own, which borrows the user's login."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from governor.protocol.limits import effort_of
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner.agents import gemini_family
from governor.runner.agents.base import (
    Adapter,
    Invocation,
    Job,
    Transcripts,
    base_urls,
    google_cloud,
    link_login,
    skill_names,
    tool_line,
)
from governor.runner.dialects.gemini import GeminiDialect, reply_in
from governor.runner.dialects.transcripts import is_since, requests_of

NATIVE_TOOLS = {
    "read": ["read_file", "read_many_files", "list_directory", "glob", "grep_search"],
    "edit": ["replace", "write_file"],
    "shell": ["run_shell_command", "list_background_processes", "read_background_output"],
    "web": ["web_fetch", "google_web_search"],
}
RESOURCE_TOOLS = ["list_mcp_resources", "read_mcp_resource"]
BUILT_IN_SKILLS = ["antigravity-support", "skill-creator"]
LOGIN_FILES = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env"]
GOOGLE = ["https://generativelanguage.googleapis.com", "https://cloudcode-pa.googleapis.com"]
THINKING_BUDGETS = {"low": 2048, "high": 24576}
QUOTA = re.compile(r"quota|RESOURCE_EXHAUSTED|exhausted your|rate.?limit", re.IGNORECASE)


class Gemini(Adapter):
    program = "gemini"
    package = "@google/gemini-cli"
    dialect = GeminiDialect()

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._saying = self._answer = self._error = ""
        self._result: dict[str, Any] = {}
        self.transcripts: Transcripts = Transcripts(
            reply_in, job.scratch, "gemini/.gemini/tmp/*/chats/*.jsonl"
        )
        self._began = time.time()

    def prepare(self) -> Invocation:
        job, home = self.job, self.job.scratch / "gemini"
        theirs = Path(job.environment.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
        ours = home / ".gemini"
        for folder in gemini_family.untrusted_folders(job, ".gemini", theirs):
            if (folder / ".env").exists():
                raise gemini_family.untrusted(folder / ".env")
        link_login(theirs, ours, LOGIN_FILES)
        job.link_skills(ours / "skills")
        if job.skills:  # Otherwise it asks its person whether it may read there.
            trusted = {str(job.skills.path): "TRUST_FOLDER"}
            gemini_family.write_settings(ours / "trustedFolders.json", trusted)
        settings = ours / "settings.json"
        gemini_family.write_settings(settings, self._settings(gemini_family.users_settings(theirs)))
        gemini_family.write_prompt(theirs, ours, "GEMINI.md", job)
        policy = ours / "policy.toml"
        policy.write_text(tomli_w.dumps({"rule": list(self._rules())}), "utf-8")
        command = tomli_w.dumps({"prompt": gemini_family.COMMAND})
        return Invocation(
            [f"--policy={policy}", "--skip-trust", *gemini_family.shared_arguments(job)],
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
        self.conversation = self.conversation or gemini_family.latest_session(self.transcripts)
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
        events = self.transcripts.new_events()
        recent = (event for event in events if is_since(self._began, event))
        return Outcome.using(requests_of(map(reply_in, recent)))

    def _settings(self, theirs: dict[str, Any]) -> dict[str, Any]:
        job = self.job
        readable = [str(job.skills.path)] if job.skills and job.skills.has_files() else []
        has_key = "GEMINI_API_KEY" in job.environment
        auth = {"selectedType": "gemini-api-key"} if has_key else {}
        return gemini_family.QUIET | {
            "ui": theirs.get("ui", {}),
            "security": {"auth": auth | theirs.get("security", {}).get("auth", {})},
            "model": theirs.get("model", {}) | {"maxSessionTurns": job.plan["max_turns"]},
            "modelConfigs": {"customOverrides": list(self._thinking())},
            "advanced": {"ignoreLocalEnv": not job.trusts_checkout},
            "hooks": self.dialect.settings(gemini_family.hook(job), interactive=job.interactive),
            "context": {
                "fileName": gemini_family.context_files(job, "GEMINI.md"),
                "includeDirectories": readable,
            },
            "skills": {"enabled": bool(job.skills), "disabled": self._disabled_skills()},
            "mcpServers": {
                name: {"type": "http", "url": url, **gemini_family.SERVER}
                for name, url in job.servers.items()
            },
        }

    def _disabled_skills(self) -> list[str]:
        """A checkout's skill would outrank ours of that name, so only `skill.read` gives ours."""
        job = self.job
        documents = job.skills_beside_ours(".gemini/skills", ".agents/skills")
        in_checkout = [file for file in documents if file.is_relative_to(job.checkout[0])]
        ours = job.skills.names() if job.skills else []
        built_in = (name for name in BUILT_IN_SKILLS if name not in ours)
        return [*skill_names(in_checkout), *built_in, *job.unlisted_skills]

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
        for tool in [*tools, *RESOURCE_TOOLS, *["activate_skill"] * bool(self.job.skills)]:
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
