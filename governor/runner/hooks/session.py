"""One CLI's conversation, as the helper sees it: each payload from its hook, and the reply."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from agentsettings.common.characters import storable
from agentsettings.common.masks import mask
from governor.protocol.native import Answer, Question
from governor.runner.hooks.dialect import Call, Dialect, Json, McpTool, outside, read
from governor.runner.hooks.helper import KeepAlive
from governor.runner.hooks.skills import OVER_BUDGET, SkillGuard, cut, length_of
from profiles.policy.footprint import OUTSIDE, SHELL, Footprint
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of

# A search names a file in a heading, or before each line: `name:match` and `name-context`.
HEADING, AFTER_NAME = "File: ", re.compile(r"[:-]")
LONGEST_NAME = 1000
MENTION = re.compile(r"""(?<!\w)@(?:"([^"\n]{1,1000})"|((?:\\.|[^\s,;:()\[\]]){1,1000}))""")

EDITOR_SETTINGS = ("/.vscode/settings.json", ".code-workspace")
HOOK_SWITCH = re.compile(r"use(?:Claude)?Hooks|hookFilesLocations")
SWITCHES_HOOKS = "it may switch VS Code's hooks off"


@dataclass(frozen=True)
class Session:
    dialect: Dialect
    machine: Machine
    judge: Callable[[Question, KeepAlive], Answer]
    servers: Mapping[str, str]
    """Our own MCP servers' URLs, by name. The gateway judges their calls as they arrive.

    Most CLIs tell a hook only the name, so list one only if no other server can have it.
    """
    can_prompt: bool
    skills: SkillGuard | None = None

    def respond(self, payload: Json, keep_alive: KeepAlive) -> Json:
        event = payload["hook_event_name"]
        if event == self.dialect.start:
            return {}
        if event == self.dialect.prompt:
            return self._before_prompt(payload, keep_alive) if self.dialect.attaches else {}
        try:
            if (call := self._call_in(payload)) is None:
                return {}
            if event == self.dialect.after:
                return self._after(call, payload, keep_alive)
            answer = self._ask(call, payload, keep_alive, can_prompt=self.can_prompt)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            if event == self.dialect.after:
                raise
            reason = f"Refused, because Agent Settings did not understand this call: {error!r}"
            answer = {"effect": "deny", "reason": reason}
        if answer["effect"] == "ask" and not self.can_prompt:  # Codex would take it for a yes.
            answer = {**answer, "effect": "deny"}
        return {} if answer["effect"] == "allow" else self.dialect.answering(answer)

    def _call_in(self, payload: Json) -> Call | None:
        """None for a call to one of our own servers."""
        if tool := self.dialect.mcp_tool(payload):
            return None if self._is_ours(tool) else outside(tool, payload["tool_input"])
        return self.dialect.call(payload["tool_name"], payload["tool_input"])

    def _is_ours(self, tool: McpTool) -> bool:
        return tool.server in self.servers and tool.url in {None, self.servers[tool.server]}

    def _ask(self, call: Call, payload: Json, keep_alive: KeepAlive, *, can_prompt: bool) -> Answer:
        directory = posixpath.join(payload["cwd"], call.directory)
        if call.must_exist and not self._files_among([call.must_exist], [directory]):
            return {"effect": "deny", "reason": f"There is no file {call.must_exist}."}
        machine = self._machine_for(call, payload)
        # The same command does something else in another folder, so whoever approves it is told.
        is_elsewhere = call.tool == SHELL and machine.directory != machine.checkout
        where = {"directory": machine.directory} if is_elsewhere else {}
        footprint = footprint_of(call.tool, call.arguments, machine)
        if _may_switch_hooks(call, footprint, payload):
            footprint = replace(footprint, doubts=(SWITCHES_HOOKS, *footprint.doubts))
        question: Question = {
            "tool": call.tool,
            "arguments": call.arguments | where,
            "footprint": footprint_as_json(footprint),
            "can_prompt": can_prompt,
        }
        if call.change:
            question["change"] = storable(call.change)
        if self.skills is None:
            return self.judge(question, keep_alive)

        # Other calls are charged for the text that their results turn out to hold.
        is_attached = payload["hook_event_name"] == self.dialect.prompt
        whole = call.skill is not None or is_attached or not self.dialect.replaces_results
        if objection := self.skills.objection(call, footprint, machine, whole=whole):
            question["objection"] = objection
        answer = self.judge(question, keep_alive)
        if whole and answer["effect"] != "deny":
            size = self.skills.size_shown(call, footprint)
            if (room := self.skills.charge(size)) < size:  # Another call took it meanwhile.
                return {"effect": "deny", "reason": f"Refused: {OVER_BUDGET.format(room)}."}
        return answer

    def _machine_for(self, call: Call, payload: Json) -> Machine:
        directory = posixpath.join(payload["cwd"], call.directory)
        return replace(self.machine, directory=self.machine.real_path(directory))

    def _before_prompt(self, payload: Json, keep_alive: KeepAlive) -> Json:
        """The CLI attaches each `@path` without calling a tool."""
        names = {quoted or bare for quoted, bare in MENTION.findall(payload["prompt"])}
        names |= {re.sub(r"\\(.)", r"\1", name) for name in names}
        names |= {re.sub(r"#.*|\W{1,9}$", "", name) for name in names}
        homed = (re.sub(r"^~(?=/)", lambda _: self.machine.home, name) for name in names)
        if files := self._files_among(homed, [payload["cwd"]]):
            answer = self._ask(read(*files), payload, keep_alive, can_prompt=False)
            if answer["effect"] != "allow":
                return {"decision": "block", "reason": answer["reason"]}
        return {}

    def _after(self, call: Call, payload: Json, keep_alive: KeepAlive) -> Json:
        result = self.dialect.result(payload)
        if call.is_search and (files := self._files_quoted(call, result, payload["cwd"])):
            answer = self._ask(read(*files), payload, keep_alive, can_prompt=False)
            if answer["effect"] != "allow":
                notice = f"The matches were withheld. {answer['reason']} Search fewer files."
                return self.dialect.replacing(self.dialect.search_result(notice))
        # By shape alone: code that only speaks of a password must stay exact, or edits would fail.
        masked = mask(result, by_name=False)
        shown = self._within_skill_budgets(call, payload, masked)
        return {} if shown == result else self.dialect.replacing(shown)

    def _within_skill_budgets(self, call: Call, payload: Json, result: Any) -> Any:
        if not (self.skills and self.skills.may_be_read_by(call, payload["cwd"])):
            return result
        footprint = footprint_of(call.tool, call.arguments, self._machine_for(call, payload))
        wanted = min(
            length_of(result), self.skills.size_shown(replace(call, skill=None), footprint)
        )
        room = self.skills.charge(wanted)
        return result if room == wanted else cut(result, room)

    def _files_quoted(self, call: Call, result: Any, directory: str) -> list[str]:
        places = call.arguments.get("paths") or [call.arguments["path"]]
        folders = [directory, *(posixpath.join(directory, place) for place in places)]
        folders = list(filter(self.machine.is_folder, folders))
        files_called = cache(lambda name: self._files_among([name], folders))
        quoted = set()
        for line in {line for text in _texts_in(result) for line in text.split("\n")}:
            if line.startswith(HEADING):
                quoted.update(files_called(line.removeprefix(HEADING)))
            elif not files_called(line):  # A name by itself quotes nothing.
                names = [line[: end.start()] for end in AFTER_NAME.finditer(line, 0, LONGEST_NAME)]
                # The longest, since `.env-sample:` is not a line of `.env`.
                quoted.update(next(filter(None, map(files_called, reversed(names))), []))
        return sorted(quoted)

    def _files_among(self, names: Iterable[str], folders: list[str]) -> list[str]:
        paths = {posixpath.normpath(posixpath.join(f, name)) for name in names for f in folders}
        return sorted(filter(self.machine.is_file, paths))


def _may_switch_hooks(call: Call, footprint: Footprint, payload: Json) -> bool:
    """Agents often edit VS Code's settings, so a rule on the whole file would be in the way."""
    paths = footprint.reads if call.tool.startswith(f"{OUTSIDE}.") else footprint.writes
    return any(path.lower().endswith(EDITOR_SETTINGS) for path in paths) and any(
        map(HOOK_SWITCH.search, _texts_in(payload.get("tool_input")))
    )


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
