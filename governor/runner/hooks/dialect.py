"""What a CLI's payloads mean, and how it takes an answer. Each adapter's module has a subclass."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from governor.protocol.native import Answer
from profiles.policy.footprint import EDIT, OTHER, OUTSIDE, READ, SHELL, WEB

Json = dict[str, Any]

SHOWN_OF_A_CHANGE = 20_000
WILDCARD = re.compile(r"[*?[{]")
BLANKS = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


@dataclass(frozen=True)
class Call:
    """A call to one of a CLI's tools, in the words that rules use."""

    tool: str
    arguments: Json
    directory: str = ""
    """Where it runs, if the call itself says so."""
    change: str = ""
    is_search: bool = False
    """It reads files that only its result will name."""
    must_exist: str = ""
    """If this file is not there, the CLI would take a namesake from another folder."""
    skill: str | None = None
    """The skill that it activates."""


@dataclass(frozen=True)
class McpTool:
    server: str
    name: str
    url: str | None = None
    """None if the CLI does not say where the server is. Empty if it is surely not ours."""


class Dialect(ABC):
    """As it stands, the shapes that Claude Code introduced and most other CLIs copied."""

    before: ClassVar[str] = "PreToolUse"
    after: ClassVar[str] = "PostToolUse"
    start: ClassVar[str] = "SessionStart"
    prompt: ClassVar[str | None] = "UserPromptSubmit"
    """None if the hook is not asked about prompts."""
    attaches: ClassVar[bool] = True
    """Whether `@path` in a prompt attaches that file."""
    replaces_results: ClassVar[bool] = True
    """Whether the hook sees a tool's result, and can change it."""

    @abstractmethod
    def call(self, tool: str, given: Json) -> Call:
        """For a tool of the CLI's own. Raising an error refuses the call."""

    @abstractmethod
    def replacing(self, result: Any) -> Json:
        """What makes the CLI give the model this, in place of a tool's own result."""

    def mcp_tool(self, payload: Json) -> McpTool | None:
        found = re.fullmatch(r"mcp__(.+?)__(.+)", payload["tool_name"], re.DOTALL)
        return McpTool(found[1], found[2]) if found else None

    def result(self, payload: Json) -> Any:
        """What the model gets to read of a tool's result. Masking would only spoil an image."""
        return payload["tool_response"]

    def search_result(self, text: str) -> Any:
        """A search's result that says only this."""
        return text

    def answering(self, answer: Answer) -> Json:
        """For a refusal or a question. An outright allow would skip the CLI's own checks."""
        decision = {
            "permissionDecision": answer["effect"],
            "permissionDecisionReason": answer["reason"],
        }
        return {"hookSpecificOutput": {"hookEventName": self.before, **decision}}

    def settings(
        self, handler: Mapping[str, Any], *, interactive: bool, **when_blocking: Any
    ) -> Json:
        """The `hooks` of the CLI's settings. With no matcher, a hook is run for every tool."""
        blocking = {**handler, **when_blocking}
        events = {self.start: handler, self.before: blocking, self.after: blocking}
        if interactive and self.prompt:  # A headless run's prompt is passed as plain text.
            events[self.prompt] = blocking
        return {name: [{"hooks": [{"type": "command", **each}]}] for name, each in events.items()}


def shell(command: str, directory: str | None = None) -> Call:
    return Call(SHELL, {"command": command}, directory or "")


def read(*paths: str) -> Call:
    return Call(READ, _one_or_many("path", paths))


def listing(folder: str | None, pattern: str = "") -> Call:
    """It shows only names, so it reads just the folder that its pattern starts in."""
    wildcard, folder = WILDCARD.search(pattern), trimmed(folder or "")
    start = posixpath.dirname(pattern[: wildcard.start()] if wildcard else pattern)
    return read(posixpath.join(folder or ".", start) if start else folder or ".")


def search(place: str | None, among: str | None) -> Call:
    """`among` is a glob that limits it to some of the files in `place`."""
    places = [place or ".", trimmed(place or "") or "."]
    paths = places + [posixpath.join(each, among) for each in places if among]
    return Call(READ, _one_or_many("path", paths), is_search=True)


def together(reads: list[Call]) -> Call:
    """One call that reads or searches in several places."""
    given = (call.arguments for call in reads)
    paths = [path for each in given for path in each.get("paths") or [each["path"]]]
    return Call(READ, _one_or_many("path", paths), is_search=reads[0].is_search)


def edit(*paths: str, change: str) -> Call:
    if (more := len(change) - SHOWN_OF_A_CHANGE) > 0:
        change = f"{change[:SHOWN_OF_A_CHANGE]}\n… and {more:,} more characters."
    return Call(EDIT, _one_or_many("path", paths), change=change)


def replacement(given: Json) -> str:
    """An edit that swaps one text for another, as a diff would show it."""
    sides = {"-": given["old_string"], "+": given["new_string"]}
    return "\n".join(sign + line for sign, text in sides.items() for line in text.splitlines())


def fetch(*urls: str) -> Call:
    return Call(WEB, _one_or_many("url", urls))


def web_search(query: str) -> Call:
    return Call(WEB, {"query": query})


def other(name: str) -> Call:
    """Its arguments are left out, since they could hold anything, a file's content included."""
    return Call(OTHER, {"name": name})


def activation(tool: str, skill: str, arguments: str | None = None) -> Call:
    """The CLI writes the arguments into the skill's text."""
    return Call(OTHER, {"name": tool}, change=arguments or "", skill=skill)


def outside(tool: McpTool, given: Json) -> Call:
    server, name = re.sub(r"[^!-\-/-~]", "_", tool.server), re.sub(r"[^!-~]", "_", tool.name)
    return Call(f"{OUTSIDE}.{server}.{name}", given)


def trimmed(path: str) -> str:
    """As JavaScript trims it, which the CLIs do to some paths after their hook has run."""
    return path.strip(BLANKS)


def _one_or_many(name: str, values: Iterable[str]) -> Json:
    match list(dict.fromkeys(values)):
        case []:
            raise ValueError(f"It names no {name}.")
        case [only]:
            return {name: only}
        case many:
            return {f"{name}s": many}
