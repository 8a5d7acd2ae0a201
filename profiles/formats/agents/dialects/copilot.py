"""Copilot's custom agents and VS Code's chat modes: `*.agent.md`, `*.chatmode.md`."""

import re
from collections.abc import Iterator
from typing import Any

from agentsettings.common.text import one_line
from profiles.formats.agents.definition import (
    SERVERS_KEY,
    Definition,
    Dialect,
    Power,
    ServerTool,
    slug_for,
    vocabulary,
)
from profiles.formats.agents.dialects import claude
from profiles.formats.notes import Cosmetic, naming
from profiles.schemas import ACTIONS

# GitHub's aliases, the CLI's names, and VS Code's tools and tool sets, old and new.
OWN_TOOLS = vocabulary(
    {
        Power.READ: "readFile read_file view",
        Power.READ_CHECKOUT: "search codebase textSearch grep_search semantic_search",
        Power.SOME_READING: """
            fileSearch file_search listDirectory list_dir usages changes searchResults rg
            findTestFiles searchSubagent getNotebookSummary readNotebookCellOutput viewImage
        """,
        Power.EDIT: """
            editFiles str_replace str_replace_editor apply_patch replace_string_in_file
            insert_edit_into_file
        """,
        Power.SOME_EDITING: """
            create createFile create_file createDirectory editNotebook createJupyterNotebook rename
            new newWorkspace getProjectSetupInfo multi_replace_string_in_file
        """,
        Power.SHELL: "execute shell powershell runCommands runInTerminal run_in_terminal",
        Power.SOME_RUNNING: """
            runTasks runTask createAndRunTask getTaskOutput runTests testFailure runNotebooks
            runNotebookCell runCell getTerminalOutput get_terminal_output awaitTerminal killTerminal
            sendToTerminal terminalLastCommand terminalSelection
        """,
        Power.WEB: "web fetch web_fetch fetch_webpage",
        Power.SOME_FETCHING: "githubRepo githubTextSearch",
        Power.WEB_SEARCH: "web_search",
        Power.DELEGATE: "custom-agent runSubagent",
        Power.BOOKKEEPING: "todo todos manage_todo_list think askQuestions ask_user",
    }
)
READING = {Power.READ, Power.READ_CHECKOUT}
# What each set's tools may give. `browser/execute` is some server's tool, and no shell.
TOOL_SETS: dict[str, set[Power]] = {
    **dict.fromkeys(["read", "search"], READING),
    **dict.fromkeys(["execute", "runcommands"], {Power.SHELL}),  # noqa: RUF024
    "edit": {Power.EDIT},
    "web": {Power.WEB, Power.WEB_SEARCH},
    "agent": {Power.DELEGATE},
    **{each: set() for each in ("vscode", "browser", "todo", "new", "runtasks", "runnotebooks")},
}
GIVING = set[Power]().union(*TOOL_SETS.values())
UNQUALIFIED = claude.TOOLS | OWN_TOOLS
TOOLS = {
    **UNQUALIFIED,
    **{
        f"{each}/{name}": power
        for each, own in TOOL_SETS.items()
        for name, power in OWN_TOOLS.items()
        if power in own or power not in GIVING
    },
    **{f"{each}/*": UNQUALIFIED[each] for each in TOOL_SETS.keys() & UNQUALIFIED.keys()},
}
# The built-in profiles that do what VS Code's own agents do.
BUILT_IN_AGENTS = {"agent": "coder", "edit": "coder", "ask": "explorer", "plan": "planner"}
# On github.com these two are built in, and get less than the same names would get here.
CONFINED_SERVERS = {"github", "playwright"}
# An extension's tools are written like a server's, but exist only in VS Code.
EXTENSION = re.compile(r"(ms-[\w-]+|github|redhat|vscjava|vscode)\.[\w.-]+", re.IGNORECASE)


def _server_tool(name: str) -> ServerTool | None:
    server, _, tool = name.rpartition("/")
    is_vs_codes = server.lower() in TOOL_SETS or EXTENSION.fullmatch(server)
    return (server, tool) if server and not is_vs_codes else None


def _own_keys(agent: Definition) -> Iterator[str]:
    if isinstance(listed := agent.keys.get("tools"), str) and "(" not in listed:
        listed = agent.keys["tools"] = re.split(r"\s*,\s*" if "," in listed else r"\s+", listed)
    if isinstance(listed, list) and agent.keys.get("target") == "github-copilot":
        own = {t for key, each in agent.keys.items() if SERVERS_KEY.fullmatch(key) for t in each}
        wild = {f"{server}/*" for server in CONFINED_SERVERS - set(map(str, own))}
        confined = [name for name in listed if str(name).lower() in wild]
        agent.keys["tools"] = [name for name in listed if name not in confined]
        yield from naming("Left out, since github.com gives an agent only part of them", confined)
    if (subagents := agent.keys.pop("agents", "*")) not in ("*", ["*"]):
        names = subagents if isinstance(subagents, list) else str(subagents).split(",")
        agent.reach.only_subagents = [slug_for(str(name)) for name in names]
        if listed is None:
            agent.reach.delegates_to = ["*"]
    yield from _handoffs(agent)


def _handoffs(agent: Definition) -> Iterator[str]:
    if not isinstance(given := agent.keys.pop("handoffs", None) or [], list):
        yield "handoffs is not a list, so it was not read."
        given = []
    handoffs = [each if isinstance(each, dict) else {"agent": each} for each in given]
    agent.values["actions"] = [_action(each) for each in handoffs[: ACTIONS["maxItems"]]]
    if len(handoffs) > ACTIONS["maxItems"]:
        yield f"Only its first {ACTIONS['maxItems']} hand-offs became actions."
    elif handoffs:
        yield Cosmetic("Its hand-offs became actions, which are offered when a run ends.")
    with_models = (str(each.get("label")) for each in handoffs if each.get("model"))
    yield from naming("These hand-offs use their profile's model, not their own", with_models)


def _action(handoff: dict[str, Any]) -> dict[str, str]:
    target = one_line(str(handoff.get("agent", "")))
    label = one_line(str(handoff.get("label") or target))[:100]
    action = {"label": label, "prompt": str(handoff.get("prompt") or label).strip()}
    if not target:
        return action
    return action | {"profile": BUILT_IN_AGENTS.get(target.lower()) or slug_for(target)}


DIALECT = Dialect(
    client="Copilot",
    tools=TOOLS,
    server_tool=_server_tool,
    telltale_keys=frozenset(
        {"handoffs", "mcp-servers", "infer", "user-invocable", "user-invokable", "argument-hint"}
    ),
    read_own_keys=_own_keys,
)
