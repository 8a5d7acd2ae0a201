"""Claude Code. It keeps the user's own config folder, and with it their login.

What holds it to the plan is a settings file of ours, which outranks the user's and the checkout's.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import click

from governor.protocol.limits import effort_of
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner.agents.base import (
    CALL_TIMEOUT_SECONDS,
    GATEWAY,
    TOKEN_VARIABLE,
    Adapter,
    Invocation,
    Job,
    Transcripts,
    base_urls,
    google_cloud,
    link_login,
    settings_in,
    skill_names,
    tool_line,
)
from governor.runner.dialects.claude import HOOKS_ON, PLUGIN, ClaudeDialect, reply_in
from governor.runner.dialects.transcripts import requests_of, total
from governor.runner.hooks.helper import TIMEOUT_SECONDS
from governor.runner.locks.clis import Given, for_claude

# These reach nothing by themselves, and a sub-agent has only its parent's tools.
PLANNING_TOOLS = ["Agent", "TaskCreate", "TaskGet", "TaskList", "TaskStop", "TaskUpdate"]
# These load deferred tools and read resources, and the gateway rules on all that they reach.
MCP_TOOLS = ["ToolSearch", "ListMcpResourcesTool", "ReadMcpResourceTool"]
QUOTA_ERRORS = {"rate_limit", "billing_error"}
# Left to itself, Claude Code retries a rate limit for minutes.
RETRIES_BEFORE_FALLBACK = 3
NATIVE_TOOLS = {
    "read": ["Read", "Glob", "Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "shell": ["Bash"],
    "web": ["WebFetch", "WebSearch"],
}
INSTRUCTION_FILES = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "rules/**"]
IMPORT = re.compile(r"(?<!\S)@([\w./-]{1,200})")
STRICTER_SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
# Managed settings that outrank ours, and what Claude Code would ignore because of each.
OVERRIDES = {
    "allowManagedPermissionRulesOnly": "this profile's permissions",
    "allowManagedHooksOnly": "the hook that applies your rules",
    "disableAllHooks": "the hook that applies your rules",
}
ANTHROPIC = ["https://api.anthropic.com", "https://platform.claude.com"]
BEDROCK = ["bedrock", "bedrock-runtime", "sts"]
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class Claude(Adapter):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    dialect = ClaudeDialect()

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.conversation = job.conversation or str(uuid4())
        self.config = _config_folder(job)
        own, sub_agents = f"*/{self.conversation}.jsonl", f"*/{self.conversation}/**/*.jsonl"
        self.transcripts: Transcripts = Transcripts(
            reply_in, self.config / "projects", own, sub_agents
        )
        self.results: list[dict[str, Any]] = []
        self.api_error: str | None = None
        self._gave_up = False

    @classmethod
    def in_sandbox(cls, job: Job) -> Job:
        link_login(_config_folder(job), ours := job.scratch / "claude", [".credentials.json"])
        return replace(job, environment={**job.environment, "CLAUDE_CONFIG_DIR": str(ours)})

    @classmethod
    def can_prompt(cls, job: Job) -> bool:
        """Not if another hook could answer the prompt in the person's place."""
        if not super().can_prompt(job):
            return False
        files = [settings_in(_config_folder(job) / "settings.json")]
        files += [settings for _, settings in _checkouts_settings(job)]
        return not any("PermissionRequest" in settings.get("hooks", {}) for settings in files)

    def out_of_quota(self) -> bool:
        return self._gave_up

    def prepare(self) -> Invocation:
        job, plan = self.job, self.job.plan
        _require_no_managed_override(self.config)
        locks = _locks_for(job, self.config)
        settings = self._file("settings.json", json.dumps(_settings_for(job, self.config, locks)))
        tools = [t for name in plan["native_tools"] for t in NATIVE_TOOLS[name]]
        tools += PLANNING_TOOLS + MCP_TOOLS + ["Workflow"] * (plan["execution_mode"] == "workflow")
        tools += ["Skill"] * bool(job.skills)
        options: dict[str, object] = {
            "--resume" if job.conversation else "--session-id": self.conversation,
            "--model": plan["model"],
            "--effort": effort_of(plan),
            "--system-prompt-file": job.write_base_prompt(),
            "--append-system-prompt-file": self._file("prompt.md", plan["system_prompt"]),
            "--system-prompt-snapshot": job.conversation and "off",
            "--mcp-config": self._file("mcp.json", json.dumps(self._servers())),
            "--settings": settings,
            "--plugin-dir": _as_plugin(job),
            "--tools": ",".join(tools + ["AskUserQuestion"] * job.interactive),
            "--permission-mode": "manual" if job.interactive else "dontAsk",
        }
        flags, variables = ["--strict-mcp-config"], dict(HOOKS_ON)
        if not _loads_checkout(job):
            options["--setting-sources"] = "user"
            if job.loads("project"):
                notes = _project_instructions(job)
                options["--add-dir"] = self._file("project/CLAUDE.md", notes).parent
                variables["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        if not job.interactive:
            flags += ["--print", "--verbose", "--input-format=stream-json"]
            options |= {"--output-format": "stream-json", "--max-turns": plan["max_turns"]}
        given = [f"{name}={value}" for name, value in options.items() if value]
        # Without client_composed, @path in a prompt would attach any file, and /name run a command.
        message = {"role": "user", "content": job.prompt}
        prompt = {"type": "user", "message": message, "client_composed": True}
        stdin, providers = json.dumps(prompt) + "\n", _providers(job.environment)
        return Invocation([*flags, *given], variables, stdin, (settings,), providers, locks.notices)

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
        # It reports a success when one of the person's own hooks has blocked the prompt.
        if not last["is_error"] and any(each.get("num_turns") != 0 for each in self.results):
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
        recorded = Outcome.using(requests_of(map(reply_in, self.transcripts.new_events())))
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

    def _servers(self) -> dict[str, Any]:
        shared = {
            "type": "http",
            "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
            "timeout": CALL_TIMEOUT_SECONDS * 1000,
        }
        servers = {name: shared | {"url": url} for name, url in self.job.servers.items()}
        for name in filter(self.job.is_kept_loaded, servers):
            servers[name]["alwaysLoad"] = True
        return {"mcpServers": servers}

    def _file(self, name: str, text: str) -> Path:
        (path := self.job.scratch / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path


def _as_plugin(job: Job) -> Path | None:
    if job.skills is None:
        return None
    (manifest := job.skills.root / ".claude-plugin/plugin.json").parent.mkdir(exist_ok=True)
    manifest.write_text(json.dumps({"name": PLUGIN}))
    return job.skills.root


def _only_our_skills(job: Job, config: Path) -> dict[str, Any]:
    """The hook refuses the model any other. These keep it from being told of them."""
    theirs = skill_names(job.skills_beside_ours(".claude/skills", str(config / "skills")))
    commands = [config / "commands", *(folder / ".claude/commands" for folder in job.checkout)]
    theirs += [file.stem for folder in commands for file in folder.glob("*.md")]
    return {
        "skillOverrides": dict.fromkeys([*theirs, "plugin-authoring"], "user-invocable-only"),
        "disableBundledSkills": True,
        "disableSkillShellExecution": True,
    }


def _config_folder(job: Job) -> Path:
    return Path(job.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def _require_no_managed_override(config: Path) -> None:
    """An organisation's own policy can make Claude Code discard what we give it."""
    if (servers := MANAGED / "managed-mcp.json").exists():
        raise click.ClickException(
            f"{servers} decides which MCP servers Claude Code has, so it cannot be given this "
            "run's tools. Ask the machine's administrator to use allowedMcpServers instead."
        )
    in_force = {
        name: (file, value)
        for file in _managed_files(config)
        for name, value in settings_in(file).items()
        if name in OVERRIDES and value is not None
    }
    for name, (file, is_set) in in_force.items():
        if is_set:
            raise click.ClickException(
                f"{file} sets {name}, so Claude Code would ignore {OVERRIDES[name]}. "
                "Ask its administrator to lift that, or use another agent."
            )


def _managed_files(config: Path) -> list[Path]:
    """Later files outrank earlier ones. The last is a copy of what the organisation serves."""
    files = [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]
    return [*files, config / "remote-settings.json"]


def _loads_checkout(job: Job) -> bool:
    """A checkout's settings can run commands, and only an interactive Claude Code asks first."""
    return job.interactive or job.trusts_checkout


def _providers(environment: Mapping[str, str]) -> tuple[str, ...]:
    urls = base_urls(environment, r"ANTHROPIC_(\w+_)?BASE_URL")
    if environment.get("CLAUDE_CODE_USE_BEDROCK"):
        region = environment.get("AWS_REGION", "us-east-1")
        urls += [f"https://{name}.{region}.amazonaws.com" for name in BEDROCK]
    if environment.get("CLAUDE_CODE_USE_VERTEX"):
        urls += google_cloud(environment.get("CLOUD_ML_REGION", "us-east5"))
    if resource := environment.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        urls.append(f"https://{resource}.services.ai.azure.com")
    return tuple(urls or ANTHROPIC)


def _locks_for(job: Job, config: Path) -> Given:
    """Not as Read or Edit rules, which refuse a call before the hook has seen and audited it."""
    if not job.to_lock:
        return Given()
    sources = [settings_in(file) for file in [config / "settings.json", *_managed_files(config)]]
    is_on = any(
        settings.get("sandbox", {}).get("enabled")
        for settings in [*sources, *(settings for _, settings in _checkouts_settings(job))]
    )
    environment = {**job.environment, **sources[0].get("env", {})}
    return for_claude(job.to_lock, job.scratch, environment, is_on=is_on)


def _settings_for(job: Job, config: Path, locks: Given) -> dict[str, Any]:
    """`config` is the user's own config folder."""
    python, *arguments = job.hook.arguments  # With `args`, no shell is started.
    hook = {"command": python, "args": arguments, "timeout": TIMEOUT_SECONDS}
    settings = {
        "hooks": Claude.dialect.settings(hook, interactive=job.interactive, onFailure="block"),
        "disableAllHooks": False,
        "permissions": _permissions(job),
        "env": _variables(job) | locks.variables,
        "ultracode": job.plan["execution_mode"] == "workflow",
        "claudeMdExcludes": _excluded_instructions(job, config),
    }
    if job.skills:
        settings |= _only_our_skills(job, config)
    sandbox = _joined({} if _loads_checkout(job) else _checkouts_sandbox(job), locks.sandbox)
    return settings | ({"sandbox": sandbox} if sandbox else {})


def _joined(theirs: Any, ours: Any) -> Any:
    """As Claude Code joins its sources of settings: lists add up."""
    if isinstance(theirs, dict):
        return theirs | {name: _joined(theirs.get(name), value) for name, value in ours.items()}
    return theirs + ours if isinstance(theirs, list) else ours


def _permissions(job: Job) -> dict[str, list[str]]:
    """Rules that deny or ask outrank any that the user's or the repository's settings allow."""
    plan = job.plan
    rules: dict[str, list[str]] = {
        "allow": ["Workflow", *MCP_TOOLS, *(f"mcp__{name}" for name in job.servers)],
        "ask": [],
        "deny": [f"{tool}(/{path}/**)" for path in job.hidden for tool in ("Read", "Edit")],
    }
    for name, tools in NATIVE_TOOLS.items():
        if name not in plan["native_tools"]:
            rules["deny"] += tools
        else:
            # Claude Code reads its own directory unasked, and edits should stay there too.
            rules["allow"] += {"read": [], "edit": ["Edit(./**)"]}.get(name, tools)
    if job.skills:
        rules["allow"] += [f"Skill({PLUGIN}:*)", f"Read(/{_as_glob(job.skills.root)}/**)"]
    if "Edit(./**)" not in rules["allow"]:
        rules["deny"].append("Agent(isolation:*)")  # It would add a worktree to the repository.
    if not _loads_checkout(job):
        for effect, rule in _checkouts_restrictions(job):
            rules[effect].append(rule)
    return rules


def _variables(job: Job) -> dict[str, str]:
    """These go in our settings, because the user's `env` setting outranks the environment."""
    plan = job.plan
    # The profile's memory policy says what a run remembers.
    variables = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"} | HOOKS_ON
    if effort := effort_of(plan):
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = effort  # It outranks --effort.
    if plan["model"] and plan["origins"]["model"] == "profile (fixed)":
        variables["CLAUDE_CODE_SUBAGENT_MODEL"] = plan["model"]
        variables["CLAUDE_CODE_SUBAGENT_MODEL_FORCE"] = "1"
    return variables


def _excluded_instructions(job: Job, config: Path) -> list[str]:
    """Named one by one, since leaving out a whole source of settings drops its deny rules too."""
    folders = [] if job.loads("global") else [_as_glob(config)]
    if not job.loads("project"):
        above = [path for folder in job.directory.parents for path in (folder, folder / ".claude")]
        folders += [_as_glob(folder) for folder in above if folder != config]
        folders += [f"{_as_glob(job.directory)}/**"]
    return [f"{folder}/{name}" for folder in folders for name in INSTRUCTION_FILES]


def _checkouts_restrictions(job: Job) -> Iterator[tuple[str, str]]:
    """Even an untrusted checkout may keep an agent from its own files, such as `.env`."""
    for folder, settings in _checkouts_settings(job):
        for effect in ("deny", "ask"):
            for rule in settings.get("permissions", {}).get(effect, []):
                # One slash starts at the settings' own project, and two at the root.
                if anchored := re.fullmatch(r"(Read|Edit)\((/[^/].*)\)", rule):
                    yield effect, f"{anchored[1]}(/{_as_glob(folder)}{anchored[2]})"
                else:
                    yield effect, rule


def _checkouts_sandbox(job: Job) -> dict[str, Any]:
    """An untrusted checkout may switch on and tighten Claude Code's sandbox, never loosen it."""
    sandbox: dict[str, Any] = {}
    for folder, settings in _checkouts_settings(job):
        theirs = settings.get("sandbox", {})
        sandbox |= {key: on for key, on in STRICTER_SANDBOX.items() if theirs.get(key) is on}
        for key in ("denyRead", "denyWrite"):
            for path in theirs.get("filesystem", {}).get(key, []):
                whole = path if path.startswith("~") else str(folder / path)
                sandbox.setdefault("filesystem", {}).setdefault(key, []).append(whole)
        for host in theirs.get("network", {}).get("deniedDomains", []):
            sandbox.setdefault("network", {}).setdefault("deniedDomains", []).append(host)
    return sandbox


def _checkouts_settings(job: Job) -> Iterator[tuple[Path, dict[str, Any]]]:
    for folder in job.checkout:
        for name in ("settings.json", "settings.local.json"):
            yield folder, settings_in(folder / ".claude" / name)


def _project_instructions(job: Job) -> str:
    """When Claude Code skips a checkout's settings it skips CLAUDE.md too. This replaces it."""
    parts = []
    for file in _instruction_files(job):
        # Headless, it imports nothing from above its directory. An import's path ends at a "#".
        if file.is_relative_to(job.directory) and "#" not in str(file):
            parts.append("@" + str(file).replace(" ", "\\ "))
        elif file.resolve().is_relative_to(job.checkout[0].resolve()):
            parts += _with_imports(file, job.directory.resolve(), seen=set())
    return "\n\n".join([*parts, "Where a subfolder has a CLAUDE.md, read it before working there."])


def _instruction_files(job: Job) -> Iterator[Path]:
    for folder in job.checkout:
        own = [folder / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")]
        found = [file for file in own if file.is_file()] or [folder / "AGENTS.md"]
        yield from filter(Path.is_file, [*found, *sorted(folder.glob(".claude/rules/**/*.md"))])


def _with_imports(file: Path, inside: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(file.resolve())
    yield (text := file.read_text("utf-8-sig", errors="replace"))
    for name in IMPORT.findall(text):
        other = (file.parent / name).resolve()
        if other not in seen and other.is_relative_to(inside) and other.is_file():
            yield from _with_imports(other, inside, seen)


def _as_glob(folder: Path) -> str:
    return re.sub(r"[][(){}*!+@|\\]", "?", str(folder)).rstrip("/")
