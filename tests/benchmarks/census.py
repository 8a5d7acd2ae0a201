"""Counting what a collection holds, with none of the importer's code."""

import json
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import json5

INSTRUCTIONS = re.compile(
    r"/(AGENTS|CLAUDE|GEMINI)\.md$|instructions\.md$|\.mdc$|/\.cursorrules$|/rules/.*\.md$"
)
AGENT = re.compile(r"\.(agent|chatmode)\.md$|/((sub)?agents?|chatmodes)/.*\.md$")
NOT_AN_AGENT = re.compile(r"/(commands?|prompts)/")
NOT_OFFERED = {"node_modules", "fixtures"}
FRONT_MATTER = re.compile(r"\s*---.*?\n---[^\n]*\n", re.DOTALL)


@dataclass(frozen=True)
class Thing:
    kind: str
    path: Path
    count: int = 1
    """Of servers, since a file lists several."""

    def prose(self):
        """The longest line of its text, which must be found in what was stored."""
        if self.path.suffix not in {".md", ".mdc"}:
            return ""
        text = text_of(self.path)
        body = text[found.end() :] if (found := FRONT_MATTER.match(text)) else text
        lines = (line.strip() for line in body.splitlines() if not line.startswith("@"))
        return max(lines, key=len, default="")

    def bundled(self):
        if self.kind != "skill":
            return []
        folder = self.path.parent
        inner = [main.parent for main in folder.rglob("SKILL.md") if main != self.path]
        files = (path for path in folder.rglob("*") if path.is_file() and path != self.path)
        own = (path for path in files if not any(map(path.is_relative_to, inner)))
        return [path for path in own if "__pycache__" not in path.parts and path.stat().st_size]


def things_in(folder):
    files = sorted(p for p in folder.rglob("*") if p.is_file() and not NOT_OFFERED & {*p.parts})
    skills = {path.parent for path in files if path.name.upper() == "SKILL.MD"}
    for path in files:
        where = f"/{path.relative_to(folder)}"
        if path.name.upper() == "SKILL.MD":
            yield Thing("skill", path)
        elif skills & set(path.parents) or path.name.upper() == "README.MD":
            continue
        elif path.suffix in {".json", ".jsonc", ".toml"}:
            yield from _in_settings(path)
        elif INSTRUCTIONS.search(where):
            yield Thing("preset", path)
        elif AGENT.search(where) and not NOT_AN_AGENT.search(where):
            head = FRONT_MATTER.match(text_of(path))
            if head and re.search(r"\n(name|description):", head[0]):
                yield Thing("profile", path)


def text_of(path):
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _in_settings(path):
    text, document = text_of(path), None
    if not re.search(r'mcp|"servers"|"permissions"|developer_instructions|"agent"', text):
        return
    for parse in [tomllib.loads] if path.suffix == ".toml" else [json.loads, json5.loads]:
        with suppress(ValueError):
            document = document or parse(text)
    if not isinstance(document, dict):
        return

    def tables(*keys):
        found = (document[key] for key in keys if isinstance(document.get(key), dict))
        return [entry for table in found for entry in table.values() if isinstance(entry, dict)]

    entries = tables("mcpServers", "mcp_servers", "servers", "mcp")
    if servers := sum(bool({"command", "url", "httpUrl"} & entry.keys()) for entry in entries):
        yield Thing("mcp", path, servers)
    if "developer_instructions" in document and path.name != "config.toml":
        yield Thing("profile", path)
    elif path.stem == "opencode" and tables("agent"):
        yield Thing("profile", path, len(tables("agent")))
    permissions = document.get("permissions")
    is_claudes = "settings" in path.name and isinstance(permissions, dict)
    if is_claudes and (lists := sum(bool(permissions.get(e)) for e in ("deny", "ask", "allow"))):
        yield Thing("rule", path, lists)
