"""Qwen Code. It gets a home of its own, which borrows the user's login and provider."""

import json
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from governor.protocol.limits import effort_of
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner.agents import gemini_family
from governor.runner.agents.base import (
    Adapter,
    Invocation,
    Job,
    Transcripts,
    base_urls,
    link_login,
    settings_in,
    skill_names,
    tool_line,
)
from governor.runner.dialects.qwen import HOOKS_ON, LONGEST_IDLE_MS, QwenDialect, reply_in
from governor.runner.dialects.transcripts import requests_of

NATIVE_TOOLS = {
    "read": ["read_file", "grep_search", "glob", "list_directory", "zoom_image"],
    "edit": ["edit", "write_file", "notebook_edit"],
    "shell": ["run_shell_command", "monitor"],
    "web": ["web_fetch", "web_search"],
}
# These change the checkout, publish, or start work that the profile has not allowed.
NEVER = [
    "agent", "artifact", "cron_create", "enter_worktree", "exit_worktree", "loop_wakeup",
    "send_message", "workflow",
]  # fmt: skip
# Our own settings replace these, so an untrusted checkout may have them.
HARMLESS_SETTINGS = {"$schema", "$version", "mcpServers"}
VARIABLE = re.compile(r"^(?:export\s+)?([\w.-]+)\s*[=:]", re.MULTILINE)
QWEN = [
    "https://chat.qwen.ai", "https://portal.qwen.ai", "https://dashscope.aliyuncs.com",
    "https://api.openai.com",
]  # fmt: skip
SILENCE_SECONDS = 2
ENDINGS = ("api_response", "api_error")
QUOTA = re.compile(r"\b(402|429)\b|quota|credits|rate.?limit", re.IGNORECASE)


class Qwen(Adapter):
    program = "qwen"
    package = "@qwen-code/qwen-code"
    dialect = QwenDialect()

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.home = job.scratch / "qwen"
        self.theirs = Path(job.environment.get("QWEN_HOME") or "~/.qwen").expanduser()
        self._result: dict[str, Any] = {}
        self.transcripts: Transcripts = Transcripts(reply_in, self.home, "projects/*/chats/*.jsonl")
        self._last_heard = time.monotonic()
        self._gave_up = False

    def out_of_quota(self) -> bool:
        """Out of quota, Qwen Code retries for the best part of an hour and prints nothing."""
        if not self.job.interactive and time.monotonic() > self._last_heard + SILENCE_SECONDS:
            self._last_heard = time.monotonic()
            self._gave_up |= "quota" in self._refusal().lower()
        return self._gave_up

    def prepare(self) -> Invocation:
        job = self.job
        self._require_harmless_checkout()
        self.home.mkdir(mode=0o700, exist_ok=True)
        job.link_skills(self.home / "skills")
        login, variables = self.login()
        gemini_family.write_settings(self.home / "settings.json", login)
        # Only system settings outrank the repository's.
        gemini_family.write_settings(system := self.home / "system.json", self._settings())
        gemini_family.write_prompt(self.theirs, self.home, "QWEN.md", job)
        variables |= gemini_family.base_prompt("QWEN_SYSTEM_MD", job)
        variables |= {"QWEN_HOME": str(self.home), "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(system)}
        variables["QWEN_RUNTIME_DIR"] = str(self.home)
        prompt = gemini_family.as_command(job, self.home / "commands", ".md", gemini_family.COMMAND)
        arguments = gemini_family.shared_arguments(job)
        providers = self._providers(login, {**job.environment, **variables})
        return Invocation(arguments, variables | HOOKS_ON, prompt, (system,), providers)

    def login(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings and variables that reach the user's provider. Keys go in the variables."""
        environment = self.job.environment
        link_login(self.theirs, self.home, ["oauth_creds.json", ".env"])
        theirs = gemini_family.users_settings(self.theirs)
        auth, keys = theirs.get("security", {}).get("auth", {}), theirs.get("env", {})
        if "apiKey" in auth:
            keys["SAVED_API_KEY"], auth["apiKey"] = auth["apiKey"], "$SAVED_API_KEY"
        if "OPENAI_API_KEY" in environment:
            auth.setdefault("selectedType", "openai")
        settings = {key: theirs[key] for key in ("modelProviders", "model", "ui") if key in theirs}
        variables = {name: value for name, value in keys.items() if name not in environment}
        return settings | {"security": {"auth": auth}}, variables

    def read(self, event: dict[str, Any]) -> Iterable[Line]:
        self._last_heard = time.monotonic()
        self.conversation = event.get("session_id", self.conversation)
        if event.get("type") == "result":
            self._result = event
        for block in event["message"]["content"] if event.get("type") == "assistant" else []:
            match block:
                case {"type": "text", "text": text} if text.strip():
                    yield Line("message", text)
                case {"type": "tool_use", "name": name, "input": arguments}:
                    yield tool_line(name, arguments)

    def outcome(self, exit_code: int, stderr: str) -> Outcome:
        self.conversation = gemini_family.latest_session(self.transcripts) or self.conversation
        result = self._result
        outcome = replace(self._usage(), answer=result.get("result", ""))
        if exit_code == 0 and (self.job.interactive or result.get("is_error") is False):
            return outcome
        error = self._refusal()
        said = result.get("error", {}).get("message")
        reason = said or stderr[-400:] or f"Qwen Code exited with {exit_code}."
        if exit_code in gemini_family.EXIT_CODES:
            return outcome.failed(gemini_family.EXIT_CODES[exit_code], reason)
        if error:
            return outcome.failed(Failure.QUOTA if QUOTA.search(error) else Failure.PROVIDER, error)
        return outcome.failed(Failure.AGENT if self.conversation else Failure.LAUNCH, reason)

    def _providers(self, login: dict[str, Any], environment: dict[str, str]) -> tuple[str, ...]:
        urls = base_urls(environment, "(OPENAI|ANTHROPIC)_BASE_URL", self.theirs / ".env")
        urls += re.findall(r'"baseUrl": "([^"]+)"', json.dumps(login))
        return tuple(urls or QWEN)

    def _usage(self) -> Outcome:
        """From the transcript, since an interactive or stopped CLI prints no usage."""
        return Outcome.using(requests_of(map(reply_in, self.transcripts.new_events())))

    def _refusal(self) -> str:
        """The provider's error, if that is how the latest request ended."""
        error = ""
        for event in self.transcripts.new_events():
            match event.get("systemPayload"):
                case {"uiEvent": {"event.name": str(name)} as request} if name.endswith(ENDINGS):
                    error = str(request.get("error_message", ""))
        return error

    def _require_harmless_checkout(self) -> None:
        for folder in gemini_family.untrusted_folders(self.job, ".qwen", self.theirs):
            if (folder / ".env").exists():
                raise gemini_family.untrusted(folder / ".env")
            if names := sorted(settings_in(folder / "settings.json").keys() - HARMLESS_SETTINGS):
                raise gemini_family.untrusted(folder / "settings.json", f"“{names[0]}” from ")

    def _untrusted_variables(self) -> list[str]:
        """The names in an untrusted checkout's `.env`. Qwen Code cannot skip the file itself."""
        folders = gemini_family.untrusted_folders(self.job, ".qwen", self.theirs)
        files = [file for folder in folders if (file := folder.parent / ".env").is_file()]
        text = "\n".join(file.read_text("utf-8", errors="replace") for file in files)
        lines = (line.strip() for line in text.replace("\ufeff", " ").splitlines())
        return VARIABLE.findall("\n".join(lines))

    def _settings(self) -> dict[str, Any]:
        job = self.job
        offered = gemini_family.native_tools(job, NATIVE_TOOLS)
        withheld = [t for tools in NATIVE_TOOLS.values() for t in tools if t not in offered]
        (offered if job.skills else withheld).append("skill")
        theirs = skill_names(Path.home().glob(".agents/skills/*/SKILL.md"))
        hidden = [f"{verb}(/{folder}/**)" for folder in job.hidden for verb in ("Read", "Edit")]
        model: dict[str, object] = {"maxSessionTurns": job.plan["max_turns"]}
        if effort := effort_of(job.plan):
            model["reasoningEffort"] = effort
        server = gemini_family.SERVER | {"discoveryTimeoutMs": 60_000}
        return gemini_family.QUIET | {
            "model": model,
            "tools": {"disabled": withheld + NEVER},
            "permissions": {"allow": [*offered, "read_mcp_resource"], "deny": hidden},
            "hooks": self.dialect.settings(gemini_family.hook(job), interactive=job.interactive),
            "disableAllHooks": False,
            "skills": {
                "disabledLevels": ["project", "extension", "bundled"],
                "disabled": [*theirs, *job.unlisted_skills],
            },
            "advanced": {"excludedEnvVars": self._untrusted_variables()},
            "context": {"fileName": gemini_family.context_files(job, "QWEN.md")},
            "memory": dict.fromkeys(
                ["enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"], False
            ),
            "mcp": {"toolIdleTimeoutMs": LONGEST_IDLE_MS},
            "mcpServers": {
                name: {"httpUrl": url, "alwaysLoadTools": job.is_kept_loaded(name), **server}
                for name, url in job.servers.items()
            },
        }
