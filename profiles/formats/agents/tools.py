"""The keys that list an agent's tools and servers, deny some, or put it in a mode."""

import fnmatch
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from profiles.choices import NativeTool
from profiles.formats.agents.definition import (
    DENIAL_KEY,
    NATIVE_OF,
    TOOLS_KEY,
    WHOLE,
    Definition,
    Keys,
    Power,
    ServerTool,
    slug_for,
)
from profiles.formats.agents.dialects import claude, copilot, cursor, gemini
from profiles.formats.agents.reach import CHECKOUT, Limit, Step
from profiles.formats.claude.specifiers import pattern_for
from profiles.formats.mcp.entries import offered_by
from profiles.formats.notes import Cosmetic, mentioning, naming

ENTRY = re.compile(r"""[^\s,()\[\]"']+(?:\s*\([^)]*\)?)?""")
BETWEEN_COMMAS = re.compile(r"(?:\([^)]*\)?|[^,\n(])+")
# A denial holds in any client's words.
EVERY_CLIENTS_TOOLS = {**gemini.QWEN_TOOLS, **cursor.DIALECT.tools, **copilot.TOOLS}
EXCEPTING = re.compile(r"(?i)[!-]\w.*|(except|excluding|but|no|not|never|without):?")
MOST_NAMES = 1_000
NOTEBOOKS = "*.ipynb"
READ_ONLY_KEY = re.compile(r"read[-_]?only", re.IGNORECASE)
MODE_KEY = re.compile(r"(permission|approval|sandbox)[-_]?mode", re.IGNORECASE)
READ_ONLY_MODES = {"plan", "read-only"}
ASKING_MODES = {"default", "manual", "dontask"}


class Entry(NamedTuple):
    """One item of a list of tools, such as `Bash(git:*)`."""

    written: str
    name: str
    specifier: str | None
    power: Power | None
    server_tool: ServerTool | None

    def pattern(self, *, denies: bool) -> str | None:
        """What a rule can make of its specifier."""
        if self.power not in WHOLE or not self.specifier or not self.written.endswith(")"):
            return None
        return pattern_for(WHOLE[self.power], self.specifier, denies=denies)


def names_in(key: str, value: Any) -> list[str]:
    """Names from a list or a string. Separators inside parentheses do not count."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValidationError(f"{key} must be a list of tool names.")
    names = [name for item in items for name in ENTRY.findall(item)]
    if len(names) > MOST_NAMES:
        raise ValidationError(f"{key} has more than {MOST_NAMES:,} entries.")
    return names


def read_list(agent: Definition, servers: Keys) -> Iterator[str]:
    """With no list, it has every native tool, the floor, and the servers that its file names."""
    lists = agent.take_all(TOOLS_KEY)
    key = "tools" if "tools" in lists else next(iter(lists), "")
    entries = _listed(agent, key, lists.pop(key)) if key else None
    yield from naming(f"Not read, since the file has {key} too", lists)
    if key not in {"", "tools"}:
        yield f"{agent.dialect.client} ignores {key}. It was read as tools."
    if entries is None or any(entry.name == "*" for entry in entries):
        wanted = [(title, "*") for title in servers]
        wanted += (entry.server_tool for entry in entries or () if entry.server_tool)
        agent.reach.grants += (grant for each in wanted for grant in _grants(agent, each, servers))
        return
    if not entries:
        yield Cosmetic(f"{key} is empty, so it gets no tools.")

    agent.reach.lists_its_tools, agent.reach.has_floor = True, False
    left_out = [e for native in NativeTool.values for e in _give_native(agent, native, entries)]
    for entry in entries:
        if entry.power is Power.DELEGATE:
            agent.reach.delegates_to += _subagents(entry.specifier)
        elif entry.server_tool and (granted := _grants(agent, entry.server_tool, servers)):
            agent.reach.grants += granted
        elif entry.power is None:
            left_out.append(entry)
    works_in_claude = agent.dialect is claude.DIALECT and any(entry.power for entry in entries)
    inert = [entry for entry in left_out if works_in_claude and claude.lacks(entry.name)]
    lost = set(left_out) - set(inert)
    yield from naming("Tools not carried over", (e.written for e in entries if e in lost))
    yield from mentioning("Left out, since Claude Code has no such tools", (e.name for e in inert))


def read_denials(agent: Definition) -> Iterator[str]:
    reach, steps = agent.reach, {native: list[Step]() for native in NativeTool.values}
    denials = agent.take_all(DENIAL_KEY).items()
    written = dict.fromkeys(name for key, value in denials for name in names_in(key, value))
    known = {**EVERY_CLIENTS_TOOLS, **agent.dialect.tools}
    entries = [_entry(agent, name) for name in written]
    whole = {WHOLE[e.power] for e in entries if e.power in WHOLE and e.specifier is None}
    had = set(reach.natives) - whole
    for entry in entries:
        tools = agent.dialect.tools if entry.server_tool or "*" in entry.name else known
        powers = {tools[name] for name in fnmatch.filter(tools, entry.name.lower())}
        pattern = NOTEBOOKS if entry.name.lower() == "notebookedit" else entry.pattern(denies=True)
        for native in {NATIVE_OF[power] for power in powers & NATIVE_OF.keys()}:
            steps[native].append(Step(Effect.DENY, broad=pattern))
            if not pattern and "*" not in entry.name and native in had:
                yield f"No rule can deny only {entry.written}, so it has no {native} tool."
        if Power.DELEGATE in powers:
            reach.delegates_to = []
        if Power.SKILLS in powers:
            agent.values["visible_skills"] = []
            yield Cosmetic("The file denies skills, so none is visible.")
        if server_tool := entry.server_tool or (("*", "*") if entry.name == "*" else None):
            yield from withhold(agent, server_tool)
    reach.limits += (Limit(native, each) for native, each in steps.items())


def read_modes(agent: Definition) -> Iterator[str]:
    reach = agent.reach
    for key, value in list(agent.keys.items()):
        mode = str(value).lower() if MODE_KEY.fullmatch(key) else ""
        if READ_ONLY_KEY.fullmatch(key) and str(value).lower() in {"false", "no", "off"}:
            del agent.keys[key]
        elif READ_ONLY_KEY.fullmatch(key) or mode in READ_ONLY_MODES:
            del agent.keys[key]
            note = f"With {key}: {value}, it has neither the edit tool nor the shell."
            yield note if "shell" in reach.natives else Cosmetic(note)  # Some commands only read.
            reach.shut("edit", "shell")
        elif mode in ASKING_MODES:  # The key stays, for export.
            asking = (native for native in ("edit", "shell") if native in reach.natives)
            reach.limits += [Limit.only(native, [], Effect.ASK) for native in asking]


def withhold(agent: Definition, denied: ServerTool) -> Iterator[str]:
    """Takes away whatever could cover the tool. Patterns are read as broadly as possible."""
    reach, (title, tool) = agent.reach, denied

    def could_cover(grant: str) -> bool:
        server, _, granted = grant.lower().partition(".")
        is_same_server = "*" in title or server == agent.server_named(title)
        return is_same_server and ("*" in granted + tool or granted == tool.lower())

    covering = list(filter(could_cover, reach.grants))
    reach.grants = [grant for grant in reach.grants if grant not in covering]
    lost = [grant for grant in covering if grant.endswith("*") and tool != "*"]
    if reach.has_floor and "*" not in title:
        lost.append("the read tier")
    reach.has_floor = False
    yield from naming(f"Left out, since they could cover a denied tool of {title}", lost)


def _listed(agent: Definition, key: str, value: Any) -> list[Entry]:
    """Spaces separate tools only where every word is one: `use instead of Bash` gives no shell."""
    if word := next(filter(EXCEPTING.fullmatch, names_in(key, value)), None):
        raise ValidationError(f"{key} has “{word}”. Put what it may not use in disallowedTools.")
    items = value if isinstance(value, list) else [value]
    # VS Code's lists have names such as `Azure MCP/search`.
    has_whole_names = isinstance(value, list) and agent.dialect is copilot.DIALECT
    entries: list[Entry] = []
    for piece in (piece for item in items for piece in BETWEEN_COMMAS.findall(item)):
        words = [_entry(agent, word) for word in ENTRY.findall(piece) if word != "-"]
        are_tools = all(word.power or word.server_tool for word in words) and not has_whole_names
        entries += words if len(words) < 2 or are_tools else [_entry(agent, piece.strip())]
    # With a specifier, it asks for less than a grant would give.
    unique = dict.fromkeys(entries)
    return [e if e.specifier is None else e._replace(server_tool=None) for e in unique]


def _entry(agent: Definition, written: str) -> Entry:
    name, bracket, rest = written.partition("(")
    name, specifier = name.strip(), rest.removesuffix(")").strip() if bracket else None
    power = agent.dialect.tools.get(name.lower())
    server_tool = None if power else claude.server_tool(name) or agent.dialect.server_tool(name)
    return Entry(
        written, name, None if written.lower() == "bash(*)" else specifier, power, server_tool
    )


def _give_native(agent: Definition, native: str, entries: list[Entry]) -> list[Entry]:
    """Gives as much of the tool as the entries ask for. Returns those that it cannot honour."""
    family = [entry for entry in entries if entry.power and NATIVE_OF.get(entry.power) == native]
    plain = {entry.power for entry in family if entry.specifier is None}
    if plain & WHOLE.keys():
        return []
    patterns = list(filter(None, (entry.pattern(denies=False) for entry in family)))
    if Power.WEB_SEARCH in plain and not patterns:
        agent.reach.only_searches_the_web = True
        return [entry for entry in family if entry.power is not Power.WEB_SEARCH]
    if Power.READ_CHECKOUT in plain:
        # The limit would bind the shell too, which may read anything.
        if not any(entry.power is Power.SHELL and entry.specifier is None for entry in entries):
            agent.reach.limits.append(Limit.only(native, [CHECKOUT, *patterns]))
        return []
    agent.reach.limits.append(Limit.only(native, patterns))
    return [entry for entry in family if not entry.pattern(denies=False)]


def _grants(agent: Definition, wanted: ServerTool, servers: Keys) -> list[str]:
    """A server in the agent's own file may list the only tools that it offers."""
    title, tool = wanted
    offered = offered_by(servers.get(title))
    tools = [tool] if offered is None else [each for each in offered if tool in {"*", each}]
    return list(filter(None, (agent.grant_for(title, each) for each in tools)))


def _subagents(specifier: str | None) -> list[str]:
    if specifier is None:
        return ["*"]
    return list(filter(None, map(slug_for, specifier.split(","))))
