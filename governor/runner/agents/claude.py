"""Claude Code. It keeps the user's own config folder, and with it their login."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from governor.runner.agents import claude_settings
from governor.runner.agents.base import (
    CALL_TIMEOUT_SECONDS,
    GATEWAY,
    TOKEN_VARIABLE,
    Adapter,
    Invocation,
    Job,
    tool_line,
)
from governor.runner.agents.limits import effort_of
from governor.runner.agents.transcripts import Transcripts, count, model_in, total
from governor.runner.outcomes import Failure, Line, Outcome, Request

# These reach nothing by themselves, and a sub-agent has only its parent's tools.
PLANNING_TOOLS = ["Agent", "TaskCreate", "TaskGet", "TaskList", "TaskStop", "TaskUpdate"]
QUOTA_ERRORS = {"rate_limit", "billing_error"}
# Left to itself, Claude Code retries a rate limit for minutes.
RETRIES_BEFORE_FALLBACK = 3


class Claude(Adapter):
    program = "claude"
    package = "@anthropic-ai/claude-code"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.conversation = job.conversation or str(uuid4())
        config = Path(job.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        self.config = config.absolute()
        own, sub_agents = f"*/{self.conversation}.jsonl", f"*/{self.conversation}/**/*.jsonl"
        self.transcripts = Transcripts(config / "projects", own, sub_agents)
        self.results: list[dict[str, Any]] = []
        self.api_error: str | None = None
        self._gave_up = False

    def out_of_quota(self) -> bool:
        return self._gave_up

    def prepare(self) -> Invocation:
        job, plan = self.job, self.job.plan
        claude_settings.require_no_managed_override(self.config)
        settings = claude_settings.settings_for(job, self.config)
        tools = [t for name in plan["native_tools"] for t in claude_settings.NATIVE_TOOLS[name]]
        tools += PLANNING_TOOLS + ["Workflow"] * (plan["execution_mode"] == "workflow")
        options = {
            "--resume" if job.conversation else "--session-id": self.conversation,
            "--model": plan["model"],
            "--effort": effort_of(plan),
            "--system-prompt-file": job.write_base_prompt(),
            "--append-system-prompt-file": self._file("prompt.md", plan["system_prompt"]),
            "--system-prompt-snapshot": job.conversation and "off",
            "--mcp-config": self._file("mcp.json", json.dumps(self._servers())),
            "--settings": self._file("settings.json", json.dumps(settings)),
            "--tools": ",".join(tools + ["AskUserQuestion"] * job.interactive),
            "--permission-mode": "manual",
        }
        flags, variables = ["--strict-mcp-config"], {}
        if not claude_settings.loads_checkout(job):
            options["--setting-sources"] = "user"
            if job.loads("project"):
                notes = claude_settings.project_instructions(job)
                options["--add-dir"] = self._file("project/CLAUDE.md", notes).parent
                variables["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        if not job.interactive:
            flags += ["--print", "--verbose", "--input-format=stream-json"]
            options |= {"--output-format": "stream-json", "--max-turns": plan["max_turns"]}
            if plan["native_tools_that_ask"]:
                options["--permission-prompt-tool"] = f"mcp__{GATEWAY}__run__permit"
            else:
                options["--permission-mode"] = "dontAsk"
        given = [f"{name}={value}" for name, value in options.items() if value]
        # Without the mark, @path in a prompt would attach any file, and /name run a command.
        message = {"role": "user", "content": job.prompt}
        prompt = {"type": "user", "message": message, "client_composed": True}
        return Invocation([*flags, *given], variables, json.dumps(prompt) + "\n")

    def read(self, event: dict[str, Any]) -> Iterator[Line]:
        match event:
            case {"type": "result"}:
                self.results.append(event)
            case {"type": "assistant", "error": str(error)}:
                self.api_error = error
            case {"type": "assistant", "message": {"content": blocks}}:
                for block in blocks:
                    if block["type"] == "text":
                        yield Line("message", block["text"])
                    elif block["type"] == "tool_use":
                        name = block["name"].removeprefix(f"mcp__{GATEWAY}__")
                        yield tool_line(name, block["input"])
            case {"type": "system", "subtype": "api_retry"}:
                yield Line("notice", f"The provider failed ({event.get('error')}). Trying again.")
                if event.get("error") in QUOTA_ERRORS and self._can_fall_back():
                    self._gave_up |= event["attempt"] >= RETRIES_BEFORE_FALLBACK

    def outcome(self, exit_code: int, stderr: str) -> Outcome:
        outcome = self._usage()
        if self._gave_up:
            return outcome.failed(Failure.QUOTA, "The provider keeps limiting this model.")
        if not self.results:
            if self.job.interactive and exit_code == 0:
                return outcome
            return outcome.failed(Failure.AGENT, stderr or f"claude exited with code {exit_code}.")
        last = self.results[-1]
        if not last["is_error"]:
            return replace(outcome, answer=last.get("result") or "")
        if last["subtype"] == "error_max_turns":
            return outcome.failed(Failure.TURNS, f"Stopped at {self.job.plan['max_turns']} turns.")
        reason = last.get("result") or " ".join(last.get("errors", [])) or last["subtype"]
        if self.api_error in QUOTA_ERRORS:
            return outcome.failed(Failure.QUOTA, reason)
        return outcome.failed(Failure.PROVIDER if self.api_error else Failure.AGENT, reason)

    def _can_fall_back(self) -> bool:
        chain = self.job.plan["retry"]["model_fallback"]
        return bool(chain) and self.job.plan["model"] != chain[-1]

    def _usage(self) -> Outcome:
        recorded = Outcome.using(self._requests())
        # The result of a resumed conversation counts its earlier runs too.
        if not self.results or self.job.conversation:
            return recorded
        # Workflow mode prints several results. The last has the totals, sub-agents included.
        models = self.results[-1].get("modelUsage", {}).values()
        cached = total(models, "cacheReadInputTokens")
        is_priced = all(model.get("costBasis") != "unknown" for model in models)
        return replace(
            recorded,
            turns=sum(result["num_turns"] for result in self.results),
            input_tokens=total(models, "inputTokens", "cacheCreationInputTokens") + cached,
            cached_tokens=cached,
            output_tokens=total(models, "outputTokens"),
            cost_usd=self.results[-1].get("total_cost_usd") if is_priced else None,
        )

    def _requests(self) -> list[Request]:
        replies = {}
        for event in self.transcripts.new_events():
            match event:
                case {"type": "assistant", "message": {"id": str(reply), "usage": dict(usage)}}:
                    read = count(usage, "cache_read_input_tokens")
                    written = count(usage, "cache_creation_input_tokens")
                    replies[reply] = Request(
                        model_in(event["message"].get("model")),
                        input_tokens=count(usage, "input_tokens") + read + written,
                        output_tokens=count(usage, "output_tokens"),
                        cached_tokens=read,
                        cache_write_tokens=written,
                        cache_write_1h_tokens=count(
                            usage.get("cache_creation"), "ephemeral_1h_input_tokens"
                        ),
                    )
        return list(replies.values())

    def _servers(self) -> dict[str, Any]:
        shared = {
            "type": "http",
            "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
            "timeout": CALL_TIMEOUT_SECONDS * 1000,
            "alwaysLoad": True,
        }
        return {"mcpServers": {n: shared | {"url": url} for n, url in self.job.servers.items()}}

    def _file(self, name: str, text: str) -> Path:
        (path := self.job.scratch / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path
