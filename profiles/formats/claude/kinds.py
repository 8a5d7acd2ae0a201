"""Telling an agent from the other Markdown files that have a name or a description."""

import re
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from profiles.formats.reading import Skipped

AGENT = "an agent"
COMMAND, RULES = "a command or a saved prompt", "instructions for every session"
OTHER = "a document"
BY_NAME = {
    AGENT: r".+\.(agent|chatmode)\.md",
    COMMAND: r".+\.prompt\.md",
    RULES: r".+\.instructions\.md|copilot-instructions\.md|"
    r"(AGENTS|CLAUDE|GEMINI|QWEN)(\.local)?\.md",
    OTHER: r"README\.md",
}
BY_FOLDER = {
    **dict.fromkeys(["agents", "agent", "subagents", "chatmodes"], AGENT),
    **dict.fromkeys(["commands", "command", "prompts", "workflows"], COMMAND),
    **dict.fromkeys(["rules", "instructions", "steering", "output-styles"], RULES),
    **dict.fromkeys(["skills", "memory", "agent-memory", "issue_template"], OTHER),
}
BY_KEY = {
    **dict.fromkeys(
        ["agent", "argument-hint", "user-invocable", "disable-model-invocation"], COMMAND
    ),
    **dict.fromkeys(["applyTo", "alwaysApply", "globs", "paths", "inclusion"], RULES),
    **dict.fromkeys(["about", "layout"], OTHER),
}
AGENT_KEYS = {"tools", "disallowedTools", "permissionMode", "permission", "readonly", "maxTurns"}
CLIENTS = {".claude", ".github", ".cursor", ".gemini", ".opencode", "opencode", ".qwen", ".kiro"}


def require_agent_location(path: PurePosixPath) -> None:
    """A file in a place such as `.claude/commands/` is not an agent, whatever its keys."""
    kind = _by_name(path) or _by_client_folder(path)
    if kind not in {AGENT, None}:
        raise Skipped(f"Going by its name and folder, it is {kind}, not an agent.")


def require_agent_keys(path: PurePosixPath, place: PurePosixPath, keys: dict[str, Any]) -> None:
    """`place` is the path from its checkout's folder on."""
    if not {"name", "description"} & keys.keys():
        raise Skipped("No front matter with a name or description, so not a subagent file.")
    by_path = {_by_name(path), _by_client_folder(path), BY_FOLDER.get(path.parent.name.lower())}
    if AGENT in by_path or keys.get("mode") in ("subagent", "primary", "all"):  # As in OpenCode.
        return
    folder = next((f for f in reversed(path.parent.parts) if f.lower() in BY_FOLDER), "")
    if BY_FOLDER.get(folder.lower()) == AGENT:  # Not the parent, so it may be a repository's name.
        folder = ""
    way_in = "If it is one, put it in a folder named “agents”."
    if key := next(filter(keys.__contains__, BY_KEY), None):
        raise Skipped(f"With “{key}”, it looks like {BY_KEY[key]}, not an agent. {way_in}")
    if keys.get("mode") in ("agent", "ask", "edit"):  # Copilot's prompts list tools too.
        raise Skipped(f"With that mode, it looks like {COMMAND}, not an agent. {way_in}")
    is_loaded_as_other = path.parent.name.lower() in {"commands", "command", "rules"}
    if AGENT_KEYS & keys.keys() and ("name" in keys or not folder) and not is_loaded_as_other:
        return
    if folder:
        kind = BY_FOLDER[folder.lower()]
        raise Skipped(f"In “{folder}”, it looks like {kind}, not an agent. {way_in}")
    if "name" not in keys:
        raise Skipped(f"It has no name, so it does not look like an agent. {way_in}")
    # Any document may have a name. Deep in a checkout, that alone must not earn it a shell.
    below = place.parts[1:]
    if (
        len(below) > 2
        and "agent" not in "/".join(below).lower()
        and not {"model", "color"} & {*keys}
    ):
        raise Skipped(f"Neither its keys nor its folder say that it is an agent. {way_in}")


def _by_name(path: PurePosixPath) -> str | None:
    return next((kind for kind, name in BY_NAME.items() if re.fullmatch(name, path.name)), None)


def _by_client_folder(path: PurePosixPath) -> str | None:
    """For a path such as `.claude/commands/git/commit.md`."""
    folders = [part.lower() for part in path.parent.parts]
    for outer, inner in reversed(list(pairwise(folders))):
        if outer in CLIENTS and inner in BY_FOLDER:
            return BY_FOLDER[inner]
    return None
