"""From an agent in any dialect to a profile, and the servers that its file lists."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from django.core.exceptions import ValidationError

from capabilities.agents import Agent
from profiles.choices import Effort
from profiles.formats.agents import instructions, tools
from profiles.formats.agents.definition import SERVERS_KEY, Definition, Keys, table, typed
from profiles.formats.agents.dialects import claude, opencode_permissions
from profiles.formats.drafts import save_translated
from profiles.formats.mcp.drafts import is_another, server_draft
from profiles.formats.mcp.entries import excluded_in, is_switched_off, says_where
from profiles.formats.mcp.files import require_few
from profiles.formats.model_choice import AUTO, in_catalog, model_values, was_configured
from profiles.formats.notes import Cosmetic, fitted, mentioning, naming, unlisted_tools
from profiles.formats.reading import Draft, Kind, Outcome, labelled
from profiles.models.settings import MAX_TURNS
from profiles.rules.services import SLUG_IN_NAME
from profiles.services.editing import Attachments

FOREIGN = "claude-agent"
"""Where in `Profile.foreign` the keys that were not carried over are kept."""
EFFORT_KEYS = ("effort", "model_reasoning_effort", "reasoningEffort", "reasoning-effort")
NEAREST_EFFORT = {"xhigh": Effort.HIGH.value, "none": Effort.MINIMAL.value}
# Each setting, its highest value, and the keys that give it.
COUNTS = [
    ("max_turns", MAX_TURNS, ("maxTurns", "max_turns", "max-turns", "maxSteps", "steps")),
    ("timeout_minutes", 7 * 24 * 60, ("timeout_mins",)),
]
INHERITED_MODELS = {"", "inherit", "auto", "default"}
# These change how some client runs an agent, and a profile has nothing like them.
BEHAVIOUR_KEYS = {
    *("memory", "isolation", "initialPrompt", "omitClaudeMd", "executor"),
    *("temperature", "top_p", "modelConfig", "runConfig", "include-custom-instructions"),
}
LIKE_A_LIMIT = re.compile(r"tool|permi|allow|deny|denied|forbid|sandbox|approv", re.IGNORECASE)
INNER_LIMIT = re.compile(r"tools|(allowed|blocked|denied|disallowed|forbidden|restricted).*")
# These say only how the client shows the agent.
DISPLAY_KEYS = {"hidden", "nickname_candidates"}


def drafts_of(agent: Definition) -> list[Draft]:
    notes = list(agent.dialect.read_own_keys(agent))
    servers = _take_servers(agent)
    # A configuration file's servers have been read already, as that file's.
    own = {t: e for t, e in servers.items() if says_where(e) and agent.file.suffix == ".md"}
    drafts = [server_draft(agent.into, title, entry, []) for title, entry in own.items()]
    entries = {draft.name: entry for draft, entry in zip(drafts, own.values(), strict=True)}
    notes += [
        *_identity(agent),
        *instructions.read(agent),
        *_tools(agent, servers),
        *_delegation(agent),
        *_model(agent),
        *_effort_and_counts(agent),
        *_other_keys(agent),
    ]
    values = agent.values
    if denied := values.get("denied_skills"):
        namesakes = (agent.into.namesakes.get((Kind.SKILL, name), ()) for name in denied)
        values["denied_skills"] = [*denied, *chain(*namesakes)]

    def draft(slug: str, folder: str = "") -> Draft:
        named = values | {"slug": slug, "name": labelled(values["name"], folder)}
        save = partial(_save, replace(agent, values=named), entries)
        return Draft(slug, save, notes, [(Kind.MCP, name) for name in entries], renamed=draft)

    return [*(replace(each, kind=Kind.MCP) for each in drafts), draft(values["slug"])]


def _take_servers(agent: Definition) -> Keys:
    """A table of entries. Or a list of names, of such tables, or of entries with a `name`."""
    servers: Keys = {}
    for key, given in agent.take_all(SERVERS_KEY).items():
        for each in given if isinstance(given, list) else [given]:
            if isinstance(each, str) and re.fullmatch(r"[\w ,.-]*", each):
                servers |= dict.fromkeys(tools.names_in(key, each))
            elif not isinstance(each, dict):
                raise ValidationError(
                    f"{key} must be a table of servers, or a list of their names."
                )
            elif isinstance(each.get("name"), str):
                servers[each["name"]] = typed(each)
            else:
                servers |= typed(each)
    require_few(servers)
    return servers


def _identity(agent: Definition) -> Iterator[str]:
    values, notes = agent.values, list[str]()
    if agent.dialect is not claude.DIALECT:
        notes.append(Cosmetic(f"It was read as an agent of {agent.dialect.client}."))
    title = agent.take("name") or agent.title
    values["name"] = fitted("name", agent.take("display_name") or title, notes)
    values["slug"] = agent.into.profile_slugs.claim(title, notes, name=values["name"])
    description = agent.take("description").replace("\\n", " ")
    values["description"] = fitted("description", description, notes)
    yield from notes

    color = agent.take("color").lower()
    if color in claude.COLORS or re.fullmatch(r"#[0-9a-f]{6}", color):
        values["color"] = claude.COLORS.get(color, color)
    elif color:
        yield Cosmetic(f"The colour “{color}” is unknown, so it is not used.")
    for key, off in [("disable", True), ("disabled", True), ("enabled", False)]:
        if agent.take_flag(key) is off:
            values["enabled"] = False
            yield Cosmetic(f"With {key}: {str(off).lower()}, it is disabled.")


def _tools(agent: Definition, servers: Keys) -> Iterator[str]:
    reach, ordered = agent.reach, opencode_permissions.take(agent)
    yield from tools.read_list(agent, servers)
    yield from opencode_permissions.read(agent, ordered)
    yield from tools.read_denials(agent)
    for title, entry in servers.items():
        if is_switched_off(entry):
            yield from tools.withhold(agent, (title, "*"))
        for tool in excluded_in(entry):
            yield from tools.withhold(agent, (title, tool))
    yield from tools.read_modes(agent)
    could_run = replace(reach, must_not_write=False).natives
    if "shell" in could_run and "shell" not in reach.natives:
        yield "It may not edit, so the shell is left out too, since it could write."
    if not reach.lists_its_tools and not reach.grants:
        yield unlisted_tools(reach.natives, reach.allowlist)


def _delegation(agent: Definition) -> Iterator[str]:
    values, reach = agent.values, agent.reach
    is_hidden_from_agents = any(
        [
            agent.take_flag("disable-model-invocation"),
            agent.take_flag("infer") is False,
            agent.keys.pop("mode", None) == "primary",
        ]
    )
    is_hidden_from_people = agent.take_flag("user-invocable", "user-invokable") is False
    if is_hidden_from_agents or agent.into.keep_subagents_callable:
        values["allow_as_subagent"] = not is_hidden_from_agents
        values["subagent_only"] = is_hidden_from_people and not is_hidden_from_agents
    if is_hidden_from_people and not values.get("subagent_only"):
        yield Cosmetic("Its client does not list it for people. Here they can launch it.")
    if reach.delegates_to and reach.only_subagents is not None:
        allowed = reach.delegates_to
        reach.delegates_to = [s for s in reach.only_subagents if s and {s, "*"} & {*allowed}]
    if reach.delegates_to and agent.into.keep_subagents_callable:
        values["can_delegate"] = True
    elif reach.delegates_to:
        reach.delegates_to = []
        yield "It cannot delegate. To carry that over, import it with subagents kept callable."


def _model(agent: Definition) -> Iterator[str]:
    """As in Copilot, the first of several models that is available is used."""
    given, catalog = agent.keys.get("model"), agent.into.catalog
    if isinstance(given, list):
        available = (each for each in given if in_catalog(str(each), catalog))
        agent.keys["model"] = next(available, given[0] if given else "")
    # Cursor writes `model[effort=high]`, Claude Code `model[1m]`, and OpenCode `model#high`.
    wanted, *options = (each.strip() for each in re.split(r"[\[\],#]", agent.take("model")))
    notes: list[str] = []
    for option in filter(None, options):
        if (effort := option.removeprefix("effort=")) in {*Effort.values, *NEAREST_EFFORT}:
            agent.keys.setdefault("effort", effort)
        else:
            notes.append(f"The model's option “{option}” is not carried over.")
    agent.values["default_agent"] = agent.dialect.agent.value
    if wanted.lower() == "fast":
        notes.append("“fast” names no model, so it uses Auto.")
    is_open = wanted.lower() in {*INHERITED_MODELS, "fast"}
    agent.values |= AUTO if is_open else model_values(wanted, catalog, notes)
    yield from notes
    if (chosen := Agent(agent.values["default_agent"])) != agent.dialect.agent:
        yield Cosmetic(f"For that model, its agent is {chosen.label}.")


def _effort_and_counts(agent: Definition) -> Iterator[str]:
    effort = agent.take(*EFFORT_KEYS).lower()
    if effort in NEAREST_EFFORT:
        yield f"The effort {effort} became {NEAREST_EFFORT[effort]}."
        effort = NEAREST_EFFORT[effort]
    elif effort and effort not in Effort.values:
        yield f"The effort “{effort}” is unknown, so effort is inherited."
    agent.values["reasoning_effort"] = effort if effort in Effort.values else None

    agent.values["max_turns"] = None
    for setting, most, spellings in COUNTS:
        plain = (key for key in spellings if isinstance(agent.keys.get(key), str | int | float))
        key = next(plain, spellings[0])
        if not (count := agent.take(key).removesuffix(".0")):
            continue
        # Dropping a limit that cannot be read would allow more than the file meant to.
        if not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= most):
            raise ValidationError(f"{key} must be a whole number from 1 to {most}.")
        agent.values[setting] = int(count)


def _other_keys(agent: Definition) -> Iterator[str]:
    def matters(key: str, value: Any) -> bool:
        if key == "skills":  # A list of names has gone into the instructions.
            return isinstance(value, dict)
        if key == "hooks":
            return claude.are_hooks(value)
        if tools.MODE_KEY.fullmatch(key):
            return str(value).lower() not in {"default", "manual"}  # Those became rules.
        is_passed_on = agent.dialect.passes_on_other_keys and key not in DISPLAY_KEYS
        # No client obeys `constraints: {forbidden_paths: …}`, but its author relies on it.
        holds_limits = any(map(INNER_LIMIT.fullmatch, table(value)))
        is_a_limit = holds_limits or bool(LIKE_A_LIMIT.search(key))
        return is_passed_on or key in BEHAVIOUR_KEYS or is_a_limit

    lost = [key for key, value in agent.keys.items() if matters(key, value)]
    yield from naming("Not carried over", lost)
    if "pretooluse" in str(agent.keys.get("hooks")).lower():
        yield "Its PreToolUse hooks do not run here, so they block nothing."
    rest = (key for key in agent.keys if key not in lost)
    yield from mentioning("Keys that change nothing about a run", rest)


def _save(agent: Definition, own_servers: Keys) -> Outcome:
    values, existing = agent.values, agent.into.profile(agent.values["slug"])
    # A grant for the file's own `db` must not reach another `db` that was here first.
    others = [name for name, entry in own_servers.items() if is_another(agent.into, name, entry)]
    grants = [grant for grant in agent.reach.grants if grant.partition(".")[0] not in others]
    reach = replace(agent.reach, grants=grants)
    values = values | {"native_tools": reach.natives, "capability_allowlist": reach.allowlist}
    foreign = dict(existing.foreign) if existing else {}
    foreign.pop(FOREIGN, None)
    # What a client passes on to its provider may be a credential, so that is not kept.
    if agent.keys and not agent.dialect.passes_on_other_keys:
        foreign[FOREIGN] = agent.keys
    status, notes = save_translated(
        agent.into,
        agent.file,
        existing,
        instructions.fitted_to(existing, values),
        Attachments(foreign=foreign),
        keep_model=was_configured(existing, values),
        rules=list(reach.rules(values["slug"][:SLUG_IN_NAME])),
    )
    return status, [*naming("Not granted, since a different server has the name", others), *notes]
