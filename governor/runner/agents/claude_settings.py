"""The settings that hold Claude Code to a plan. They outrank the user's and the repository's."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from governor.runner.agents.base import Job, settings_in
from governor.runner.agents.limits import effort_of

NATIVE_TOOLS = {
    "read": ["Read", "Glob", "Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "shell": ["Bash"],
    "web": ["WebFetch", "WebSearch"],
}
INSTRUCTION_FILES = ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "rules/**"]
IMPORT = re.compile(r"(?<!\S)@([\w./-]{1,200})")
STRICTER_SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


def loads_checkout(job: Job) -> bool:
    """Its settings can run commands. Only an interactive Claude Code asks before loading them."""
    return job.interactive or job.trusts_checkout


def settings_for(job: Job, config: Path) -> dict[str, Any]:
    """`config` is the user's own config folder."""
    settings = {
        "permissions": _permissions(job),
        "env": _variables(job),
        "ultracode": job.plan["execution_mode"] == "workflow",
        "claudeMdExcludes": _excluded_instructions(job, config),
    }
    sandbox = {} if loads_checkout(job) else _checkouts_sandbox(job)
    if job.plan["native_tools_that_ask"]:
        # Either would answer in a person's place.
        settings["disableAllHooks"], sandbox["autoAllowBashIfSandboxed"] = True, False
    return settings | ({"sandbox": sandbox} if sandbox else {})


def project_instructions(job: Job) -> str:
    """Stands in for the project's CLAUDE.md, which Claude Code leaves out with its settings."""
    parts = []
    for file in _instruction_files(job):
        # Headless, it imports nothing from above its directory. An import's path ends at a "#".
        if file.is_relative_to(job.directory) and "#" not in str(file):
            parts.append("@" + str(file).replace(" ", "\\ "))
        elif file.resolve().is_relative_to(job.checkout[0].resolve()):
            parts += _with_imports(file, job.directory.resolve(), seen=set())
    return "\n\n".join([*parts, "Where a subfolder has a CLAUDE.md, read it before working there."])


def _with_imports(file: Path, inside: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(file.resolve())
    yield (text := file.read_text("utf-8-sig", errors="replace"))
    for name in IMPORT.findall(text):
        other = (file.parent / name).resolve()
        if other not in seen and other.is_relative_to(inside) and other.is_file():
            yield from _with_imports(other, inside, seen)


def require_no_managed_override(config: Path) -> None:
    """An organisation's own policy can make Claude Code discard what we give it."""
    if (servers := MANAGED / "managed-mcp.json").exists():
        raise click.ClickException(
            f"{servers} decides which MCP servers Claude Code has, so it cannot be given this "
            "run's tools. Ask the machine's administrator to use allowedMcpServers instead."
        )
    # Later files outrank earlier ones. The last is a copy of what the organisation serves.
    files = [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]
    for file in reversed([*files, config / "remote-settings.json"]):
        if (is_set := settings_in(file).get("allowManagedPermissionRulesOnly")) is False:
            return
        if is_set:
            raise click.ClickException(
                f"{file} sets allowManagedPermissionRulesOnly, so Claude Code would ignore this "
                "profile's permissions. Ask its administrator to lift that, or use another agent."
            )


def _permissions(job: Job) -> dict[str, list[str]]:
    """Rules that deny or ask outrank any that the user's or the repository's settings allow."""
    plan = job.plan
    rules: dict[str, list[str]] = {
        "allow": ["Workflow", *(f"mcp__{name}" for name in job.servers)],
        "ask": [],
        "deny": [f"{tool}(/{path}/**)" for path in job.hidden for tool in ("Read", "Edit")],
    }
    for name, tools in NATIVE_TOOLS.items():
        if name not in plan["native_tools"]:
            rules["deny"] += tools
        elif name in plan["native_tools_that_ask"]:
            rules["ask"] += tools
        else:
            # Claude Code reads its own directory unasked, and edits should stay there too.
            rules["allow"] += {"read": [], "edit": ["Edit(./**)"]}.get(name, tools)
    if "Edit(./**)" not in rules["allow"]:
        rules["deny"].append("Agent(isolation:*)")  # It would add a worktree to the repository.
    if not loads_checkout(job):
        for effect, rule in _checkouts_restrictions(job):
            rules[effect].append(rule)
    return rules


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
    """It may also switch on Claude Code's sandbox and tighten it, but open nothing in it."""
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


def _variables(job: Job) -> dict[str, str]:
    """As a setting, because the user's `env` setting outranks the process's environment."""
    plan = job.plan
    # The profile's memory policy says what a run remembers.
    variables = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
    if effort := effort_of(plan):
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = effort  # It outranks --effort.
    if plan["origins"]["model"] == "profile (fixed)":
        variables["CLAUDE_CODE_SUBAGENT_MODEL"] = plan["model"]
        variables["CLAUDE_CODE_SUBAGENT_MODEL_FORCE"] = "1"
    return variables


def _instruction_files(job: Job) -> Iterator[Path]:
    for folder in job.checkout:
        own = [folder / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")]
        found = [file for file in own if file.is_file()] or [folder / "AGENTS.md"]
        yield from filter(Path.is_file, [*found, *sorted(folder.glob(".claude/rules/**/*.md"))])


def _excluded_instructions(job: Job, config: Path) -> list[str]:
    """Leaving out a source of settings would do it too, but would drop its deny rules."""
    folders = [] if job.loads("global") else [_as_glob(config)]
    if not job.loads("project"):
        above = [path for folder in job.directory.parents for path in (folder, folder / ".claude")]
        folders += [_as_glob(folder) for folder in above if folder != config]
        folders += [f"{_as_glob(job.directory)}/**"]
    return [f"{folder}/{name}" for folder in folders for name in INSTRUCTION_FILES]


def _as_glob(folder: Path) -> str:
    return re.sub(r"[][(){}*!+@|\\]", "?", str(folder)).rstrip("/")
