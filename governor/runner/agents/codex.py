"""Codex. It gets a config folder of its own, which borrows the user's login and provider."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import tomli_w

from governor.protocol.limits import effort_of
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner.agents.base import (
    CALL_TIMEOUT_SECONDS,
    TOKEN_VARIABLE,
    Adapter,
    Invocation,
    Job,
    Transcripts,
    base_urls,
    tool_line,
)
from governor.runner.dialects.codex import HOOK_FEATURES, CodexDialect, reply_in
from governor.runner.dialects.transcripts import requests_of
from governor.runner.hooks.helper import TIMEOUT_SECONDS
from governor.runner.locks.clis import Given, for_codex

BORROWED_SETTINGS = [
    "analytics", "chatgpt_base_url", "forced_login_method", "model", "model_provider",
    "model_providers", "model_reasoning_effort", "notice", "openai_base_url", "tui",
]  # fmt: skip
# Each brings tools that the gateway would not see.
FEATURES_OFF = ["apps", "browser_use", "computer_use", "image_generation", "plugins"]
OPENAI = ["https://api.openai.com", "https://auth.openai.com", "https://chatgpt.com"]
QUOTA_ERROR = re.compile(r"quota|usage limit|rate limit|\b429\b", re.IGNORECASE)


class Codex(Adapter):
    program = "codex"
    package = "@openai/codex"
    dialect = CodexDialect()

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.home = job.scratch / "codex"
        self.transcripts: Transcripts = Transcripts(reply_in, self.home / "sessions", "**/*.jsonl")
        self.answer, self.error, self.completed = "", "", False

    def prepare(self) -> Invocation:
        job = self.job
        theirs = Path(job.environment.get("CODEX_HOME") or Path.home() / ".codex").absolute()
        self.home.mkdir(exist_ok=True)
        for name, is_wanted in {"auth.json": True, "AGENTS.md": job.loads("global")}.items():
            # A link, not a copy: refreshing a login invalidates the old one.
            (self.home / name).unlink(missing_ok=True)
            if is_wanted and (theirs / name).exists():
                (self.home / name).symlink_to(theirs / name)
        (self.home / "hooks.json").unlink(missing_ok=True)  # An earlier attempt could leave one.
        job.link_skills(self.home / "skills")
        locks = for_codex(job.to_lock, job.hidden, has_network="web" in job.plan["native_tools"])
        config = _borrowed_settings(theirs / "config.toml") | self._settings() | self._access(locks)
        if not job.loads("project"):
            config["project_doc_max_bytes"] = 0
        if job.interactive:
            config |= _trust(job, theirs)
        (file := self.home / "config.toml").write_text(tomli_w.dumps(config), encoding="utf-8")

        resume = ["resume", job.conversation] if job.conversation else []
        # Otherwise it skips our hook until someone has reviewed it. A checkout's hooks stay out,
        # since we never let Codex trust a checkout that has any settings.
        unreviewed = "--dangerously-bypass-hook-trust"
        if job.interactive:
            arguments = ["--no-daemon", unreviewed, *resume]
        else:
            arguments = ["exec", "--json", "--skip-git-repo-check", unreviewed, *resume, "-"]
        variables = {"CODEX_HOME": str(self.home)}
        providers = _providers(config, job)
        return Invocation(arguments, variables, job.prompt, (file,), providers, locks.notices)

    def read(self, event: dict[str, Any]) -> Iterator[Line]:
        match event.get("type"), event.get("item"):
            case "thread.started", _:
                self.conversation = event["thread_id"]
            case "turn.completed", _:
                self.completed = True
            case "turn.failed", _:
                self.error = event["error"]["message"]
            case "item.completed", {"type": "agent_message", "text": text}:
                self.answer = text
                yield Line("message", text)
            case "item.started", {"type": "mcp_tool_call", "tool": tool, "arguments": arguments}:
                yield tool_line(tool, arguments)
            case "item.started", {"type": "command_execution", "command": command}:
                yield Line("tool", f"shell {command}")
            case "item.completed", {"type": "file_change", "changes": changes}:
                yield Line("tool", f"edit {' '.join(change['path'] for change in changes)}")

    def outcome(self, exit_code: int, stderr: str) -> Outcome:
        outcome = self._usage()
        if self.error:
            failure = Failure.QUOTA if QUOTA_ERROR.search(self.error) else Failure.PROVIDER
            return outcome.failed(failure, self.error)
        if exit_code or not (self.completed or self.job.interactive):
            reason = stderr.rpartition("\n")[2] or f"codex exited with code {exit_code}."
            return outcome.failed(Failure.AGENT if outcome.turns else Failure.LAUNCH, reason)
        return replace(outcome, answer=self.answer)

    def _usage(self) -> Outcome:
        """From the transcript, since Codex prints no usage for a run that fails or is stopped."""
        replies = []
        for event in self.transcripts.new_events():
            replies.append(reply_in(event))
            match event:
                case {"type": "session_meta", "payload": {"id": str(conversation)}}:
                    self.conversation = self.conversation or conversation
        return Outcome.using(requests_of(replies))

    def _settings(self) -> dict[str, Any]:
        plan = self.job.plan
        server = {
            "bearer_token_env_var": TOKEN_VARIABLE,
            "required": True,
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": CALL_TIMEOUT_SECONDS,
        }
        hook = {"command": self.job.hook.command, "timeout": TIMEOUT_SECONDS}
        settings = {
            "hooks": self.dialect.settings(
                hook, interactive=self.job.interactive, onFailure="block"
            ),
            "model": plan["model"],
            "model_reasoning_effort": effort_of(plan),
            "model_instructions_file": self.job.write_base_prompt(),
            "developer_instructions": plan["system_prompt"],
            "mcp_servers": {name: server | {"url": url} for name, url in self.job.servers.items()},
            "shell_environment_policy": {"exclude": [TOKEN_VARIABLE]},
            "agents": {"enabled": False},  # A sub-agent could be given any model.
            "skills": self._only_our_skills(),
        }
        return {"check_for_update_on_startup": False} | {k: v for k, v in settings.items() if v}

    def _only_our_skills(self) -> dict[str, Any]:
        theirs = self.job.skills_beside_ours(".agents/skills", ".codex/skills", "/etc/codex/skills")
        return {
            "bundled": {"enabled": False},
            "config": [{"path": str(file.resolve()), "enabled": False} for file in theirs],
            # It opens a SKILL.md with its shell. Without one, it has `skill.read`.
            "include_instructions": "shell" in self.job.plan["native_tools"],
        }

    def _access(self, locks: Given) -> dict[str, Any]:
        natives = self.job.plan["native_tools"]
        sandbox = {"extends": ":workspace" if "edit" in natives else ":read-only", **locks.sandbox}
        searches = "web" in natives and self.job.plan.get("may_search_unseen")
        return {
            "approval_policy": "never",  # The hook does the asking.
            "default_permissions": "run",
            "permissions": {"run": sandbox},
            "web_search": "live" if searches else "disabled",
            "features": dict.fromkeys(FEATURES_OFF, False)
            | HOOK_FEATURES
            | {"network_proxy": "domains" in locks.sandbox["network"]}
            | {"shell_tool": "shell" in natives, "view_image": "read" in natives},
        }


def _providers(config: dict[str, Any], job: Job) -> tuple[str, ...]:
    chosen = config.get("model_providers", {}).get(config.get("model_provider"), {})
    if url := chosen.get("base_url"):
        return (url, *(OPENAI if chosen.get("requires_openai_auth") else []))
    given = [config[name] for name in ("openai_base_url", "chatgpt_base_url") if name in config]
    return (*given, *base_urls(job.environment, "OPENAI_BASE_URL|CODEX_OSS_BASE_URL"), *OPENAI)


def _trust(job: Job, users_config: Path) -> dict[str, Any]:
    """Marks the checkout as trusted where that is safe, so that Codex does not ask at each start.

    In a trusted one, the repository's config can add servers and hooks.
    """
    folders = job.checkout
    has_config = any(config.exists() for config in {f / ".codex" for f in folders} - {users_config})
    if not has_config:
        return {"projects": {str(folder): {"trust_level": "trusted"} for folder in folders}}
    # Without trust, Codex leaves out AGENTS.md as well.
    files = [file for folder in folders if (file := folder / "AGENTS.md").is_file()]
    notes = [
        file.read_text(encoding="utf-8-sig", errors="replace")
        for file in files
        if job.loads("project")
    ]
    return {
        "projects": {str(folder): {"trust_level": "untrusted"} for folder in folders},
        "developer_instructions": "\n\n".join([job.plan["system_prompt"], *notes]),
    }


def _borrowed_settings(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise click.ClickException(f"Cannot read {path}: {error}") from None
    return {name: settings[name] for name in BORROWED_SETTINGS if name in settings}
