"""A profile as a Claude Code subagent file, with no tool that the profile lacks."""

import re
from dataclasses import replace
from typing import Any

import yaml

from agentsettings.common.autonomy import Effect
from capabilities.agents import Agent
from capabilities.inventory import as_tool, builtin_tools
from capabilities.mcps.selectors import servers_of
from capabilities.tools import RESERVED_SERVER_NAMES, Kind, Tier, Tool
from profiles.access.resolution import resolve_access
from profiles.choices import Effort
from profiles.formats.agents.definition import DENIAL_KEY, SERVERS_KEY, TOOLS_KEY, typed
from profiles.formats.agents.dialects.claude import COLORS
from profiles.formats.agents.profile import FOREIGN
from profiles.formats.claude.specifiers import Specifiers, reached_by
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.writing import (
    Exported,
    natives_bound_by,
    own_restrictions,
    settings_in_use,
    shared_rules_left_out,
)
from profiles.models import Profile
from profiles.policy import Access, decide, decide_native, grants, natives_offered
from profiles.policy.rules import Rule, RuleSet
from profiles.policy.rules.rule import Approver
from profiles.prompt.templates import instructions_of
from profiles.validators import MODEL_ID

NATIVE_TOOLS = {
    "read": ["Read", "Glob", "Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "shell": ["Bash"],
    "web": ["WebFetch", "WebSearch"],
}
# A subagent that lists no tool gets them all, and one whose tools do not exist does not start.
# This one is always there, and can only stop a task that was started in the background.
HARMLESS_TOOL = "TaskStop"
# These keys give powers beyond `tools`. Each is exported only if the profile has these tools.
NEEDS = {"hooks": {"shell"}, "memory": {"read", "edit"}, "isolation": {"edit"}}
ASKING_MODES = ("default", "manual", "dontAsk")
WRITTEN = {"name", "description", "color", "model", "effort", "maxTurns"}
CARRIED = {
    *["slug", "description", "persona", "instructions", "native_tools", "capability_allowlist"],
    *["reasoning_effort", "max_turns", "allow_as_subagent", "name"],
    *["fragments", "instructions_are_template"],
}


def write(profile: Profile) -> Exported:
    access = resolve_access(profile.workspace, profile)
    specifiers, offered = Specifiers(), natives_offered(access)
    foreign = profile.foreign.get(FOREIGN, {})
    rules = (rule for rule in own_restrictions(profile) if not _is_in_its_mode(rule, foreign))
    unwritten = [rule for rule in rules if not specifiers.take_rule(rule, offered)]
    natives = [native for native in offered if native not in natives_bound_by(unwritten)]
    # The file cannot hold these rules' conditions, so here each refuses its tools outright.
    outright = (Rule(rule.name, Effect.DENY, rule.tools) for rule in unwritten)
    access = replace(access, rules=RuleSet([*access.rules, *outright]))
    by_grant = {g: _mcp_tools(profile, access, g) for g in profile.capability_allowlist}
    tools = [t for n in natives for t in specifiers.entries(n, denies=False) or NATIVE_TOOLS[n]]
    denials = [entry for n in reached_by(natives) for entry in specifiers.entries(n, denies=True)]
    is_limited = bool(denials or specifiers.only.keys() & natives)
    tools += [tool for names in by_grant.values() for tool in names]
    color = next((name for name, value in COLORS.items() if value == profile.color), None)
    model = _model(profile)
    effort = (
        Effort.LOW.value if profile.reasoning_effort == Effort.MINIMAL else profile.reasoning_effort
    )
    keys = {
        "name": profile.slug,
        "description": profile.description or profile.name,
        "tools": ", ".join(tools or [HARMLESS_TOOL]),
        "disallowedTools": ", ".join(denials),
        "model": model,
        "effort": effort,
        "maxTurns": profile.max_turns,
        "color": color,
    }
    # A hook, say, would run outside the limits.
    unlimited = [] if is_limited or specifiers.only_searches else natives
    kept = {key: typed(v) for key, v in sorted(foreign.items()) if _is_safe(key, v, unlimited)}
    stated = {key: value for key, value in keys.items() if value} | kept
    front_matter = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True, width=10**6)
    body = "\n\n".join(filter(None, [profile.persona, instructions_of(profile).text]))

    carried = {*CARRIED, *(["color"] if color else []), *(MODEL if model else [])}
    unheld = [grant for grant, names in by_grant.items() if not names and grant != grants.BASELINE]
    unsafe = sorted(foreign.keys() - kept)
    notes = [
        *naming("Not exported", settings_in_use(profile, besides=carried)),
        *naming("Native tools not exported", (n for n in profile.native_tools if n not in natives)),
        *naming("Grants not exported", unheld),
        *naming("Left out, since they could allow more than the profile", unsafe),
        *naming("Rules not exported, nor the tools they bind", (rule.name for rule in unwritten)),
        *shared_rules_left_out(profile),
    ]
    if is_limited:
        notes.append(
            "Its rules became entries such as Bash(git:*). Claude Code matches those as text, "
            "and may not hold them in a subagent, so add them to its permissions too."
        )
    if effort != profile.reasoning_effort:
        notes.append("The effort minimal became low, which is Claude Code's lowest.")
    asking = (native for native in natives if decide_native(access, native).effect is Effect.ASK)
    notes += naming("These ask first here, and follow Claude Code's own settings there", asking)
    if any(tool.startswith("mcp__") for tool in tools):
        notes.append("Claude Code calls MCP tools directly, without approvals or budgets.")
    return Exported({f"{profile.slug}.md": f"---\n{front_matter}---\n\n{body}\n".encode()}, notes)


def _model(profile: Profile) -> str | None:
    """Another system may have called a model by its display name, which Claude Code cannot run."""
    if re.fullmatch(MODEL_ID, profile.unmapped_model):
        return profile.unmapped_model
    return profile.fixed_model if profile.default_agent == Agent.CLAUDE else None


def _mcp_tools(profile: Profile, access: Access, grant: str) -> list[str]:
    name, _, tool = grant.partition(".")
    server = servers_of(profile.workspace).filter(name=name).first()
    if name in RESERVED_SERVER_NAMES or "__" in name or (server and not server.enabled):
        return []
    if server is None and grant in builtin_tools:
        return []
    records = server.tools.filter(kind=Kind.TOOL) if server else []
    is_allowed = {record.name: _is_offered(access, as_tool(record)) for record in records}
    # A tool that is not on record could be of any kind.
    allows_others = _is_offered(access, Tool(grant, Tier.OPS, destructive=True))
    if tool != "*":
        verdicts = [allowed for each, allowed in is_allowed.items() if each.lower() == tool.lower()]
        names = [tool] if all(verdicts or [allows_others]) else []
    elif allows_others and all(is_allowed.values()):
        names = ["*"]
    else:
        names = [each for each, allowed in is_allowed.items() if allowed and each != "*"]
    return [f"mcp__{name}__{each}" for each in names if re.fullmatch(r"[\w.-]+|\*", each)]


def _is_offered(access: Access, tool: Tool) -> bool:
    return decide(access, tool).effect is not Effect.DENY


def _is_safe(key: str, value: Any, natives: list[str]) -> bool:
    if key == "permissionMode":
        return value in ASKING_MODES
    is_covered = NEEDS.get(key, set()) <= set(natives)
    is_about_tools = any(each.fullmatch(key) for each in (SERVERS_KEY, TOOLS_KEY, DENIAL_KEY))
    return is_covered and not is_about_tools and key not in WRITTEN


def _is_in_its_mode(rule: Rule, foreign: dict[str, Any]) -> bool:
    """Whether the kept `permissionMode`, which asks before edits and commands, says all of it."""
    asks_the_person = rule.effect is Effect.ASK and rule.approver == Approver.PERSON
    is_covered = rule.keys <= {"native.edit", "native.shell"} and not (rule.when or rule.unless)
    return asks_the_person and is_covered and foreign.get("permissionMode") in ASKING_MODES
