"""OpenCode's `permission`, `permissions` and map of `tools`: lists in which the last match wins."""

import fnmatch
import re
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from profiles.formats.agents.definition import NATIVE_OF, WHOLE, Definition, Power, vocabulary
from profiles.formats.agents.dialects import claude
from profiles.formats.agents.reach import CHECKOUT, LOOSER_THAN, Limit, Step
from profiles.formats.claude.specifiers import pattern_for
from profiles.formats.notes import Cosmetic, naming

KEY = re.compile(r"permissions?", re.IGNORECASE)
SWITCHES = "tools, as permissions"
"""Where `tools` goes once several layers of it have been made one list."""
MOST = 500
EVERYTHING, OUTSIDE = "*", "external_directory"
EVERY_SERVER = {EVERYTHING, "mcp_*"}
EFFECTS = {effect.value: effect for effect in Effect} | {"true": Effect.ALLOW, "false": Effect.DENY}
TOOLS = claude.TOOLS | vocabulary(
    {
        Power.SOME_READING: "list",
        Power.EDIT: "patch apply_patch",
        Power.SHELL: "shell",
        Power.DELEGATE: "subagent",
        Power.BOOKKEEPING: "question doom_loop plan_enter plan_exit lsp codesearch",
    }
)
WILDCARD = re.compile(r"[*?]")
PLAIN_WORDS = re.compile(r"\w[\w.+-]*( [\w@%+=:,./~-]+(?= |$))*(?= |$)")


class Permission(NamedTuple):
    action: str
    resource: str
    effect: Effect

    def is_for(self, name: str) -> bool:
        return fnmatch.fnmatchcase(name, self.action.lower())


def parsed(key: str, given: Any) -> list[Permission]:
    if isinstance(given, list) and all(isinstance(r, dict) and "action" in r for r in given):
        rows = [(rule["action"], rule.get("resource", "*"), rule.get("effect")) for rule in given]
    else:
        rules = given if isinstance(given, dict) else {EVERYTHING: given}
        rows = [
            (action, resource, effect)
            for action, rule in rules.items()
            for resource, effect in (rule if isinstance(rule, dict) else {"*": rule}).items()
        ]
    if len(rows) > MOST:
        raise ValidationError(f"“{key}” has more than {MOST} entries.")
    if not all(str(effect).lower() in EFFECTS for *_, effect in rows):
        raise ValidationError(f"“{key}” must give each tool allow, ask or deny.")
    return [
        Permission(str(a), re.sub(r"^\*+$", "*", str(r)), EFFECTS[str(e).lower()])
        for a, r, e in rows
    ]


def take(agent: Definition) -> dict[str, list[Permission]]:
    given = agent.take_all(KEY)
    if isinstance(agent.keys.get("tools"), dict):
        given = {"tools": agent.keys.pop("tools")} | given
    elif SWITCHES in agent.keys:
        given = {"tools": agent.keys.pop(SWITCHES)} | given
    return {key: parsed(key, value) for key, value in given.items()}


def read(agent: Definition, by_key: dict[str, list[Permission]]) -> Iterator[str]:
    """Each key holds by itself, so one cannot free what another denies."""
    together: list[Permission] = []
    for key, permissions in by_key.items():
        effects = {each.effect for each in permissions}
        if key == "tools" and effects == {Effect.ALLOW}:
            # OpenCode adds these to the rest, but their authors mean them as the whole list.
            yield "It gets only the tools that “tools” names."
            permissions.insert(0, Permission(EVERYTHING, EVERYTHING, Effect.DENY))
            permissions.append(Permission(OUTSIDE, EVERYTHING, Effect.ALLOW))
        yield from _natives(agent, permissions)
        yield from _skills(agent, _steps_for(permissions, "skill"))
        together += permissions
    yield from _servers(agent, together)
    if any(TOOLS.get(each.action.lower()) is Power.DELEGATE for each in together):
        allowed = _allowed_in_the_end(_steps_for(together, "task", "subagent"))
        agent.reach.delegates_to = [each.lower() for each in allowed]


def _natives(agent: Definition, permissions: list[Permission]) -> Iterator[str]:
    reach, named = agent.reach, {each.action.lower() for each in permissions}
    searches = _steps_for(permissions, "websearch")
    for power, native in WHOLE.items():
        family = [name for name, each in TOOLS.items() if NATIVE_OF.get(each) == native]
        whole = [name for name in family if TOOLS[name] is power]
        for name in [name for name in whole if name in named] or whole[:1]:
            limit = yield from _limit(native, _steps_for(permissions, name))
            if native == "web" and limit.refuses_all and _allowed_in_the_end(searches) == ["*"]:
                reach.only_searches_the_web = True
                continue
            reach.limits.append(limit)
            reach.must_not_write |= native == "edit" and limit.refuses_all
            reach.names_the_shell |= native == "shell" and name in named
        for name in (name for name in family if name in named and name not in whole):
            effects = {each.effect for each in _steps_for(permissions, name)} - {Effect.ALLOW}
            if effects and native in reach.natives:
                strictest = Effect.DENY if Effect.DENY in effects else Effect.ASK
                reach.limits.append(Limit.only(native, [], strictest))
                yield f"The limit on {name} holds for the whole {native} tool."
            elif not effects and native not in reach.natives:
                yield f"Without the whole {native} tool, it cannot have {name}."

    outside = yield from _limit("read", _steps_for(permissions, OUTSIDE))
    if any(step.effect is not Effect.ALLOW for step in outside.steps):
        steps = [*outside.steps, Step(Effect.ALLOW, CHECKOUT)]
        reach.limits += [Limit("read", steps), Limit("edit", steps)]


def _steps_for(permissions: list[Permission], *names: str) -> list[Permission]:
    """Those that can decide a call: the last one for everything, and what follows it."""
    found = [each for each in permissions if any(map(each.is_for, names))]
    catch_alls = (at for at, each in enumerate(found) if each.resource == EVERYTHING)
    return found[max(catch_alls, default=0) :]


def _allowed_in_the_end(steps: list[Permission]) -> list[str]:
    """The resources that are allowed, with nothing stricter after them."""
    stricter = (at + 1 for at, each in enumerate(steps) if each.effect is not Effect.ALLOW)
    return [each.resource for each in steps[max(stricter, default=0) :]]


def _limit(native: str, permissions: list[Permission]) -> Generator[str, None, Limit]:
    steps: list[Step] = []
    unexcused, overreaching = [], []
    for _, resource, effect in permissions:
        if resource == EVERYTHING:
            steps.append(Step(effect))
            continue
        exact, wider = _specifiers(native, resource)
        narrow = pattern_for(native, exact, denies=False)
        broad = pattern_for(native, exact, denies=True) if wider is None else None
        if effect is not Effect.ALLOW and not broad:
            overreaching.append(resource)
            broad = pattern_for(native, wider, denies=True) if wider else None
        if not narrow and any(effect in LOOSER_THAN.get(step.effect, ()) for step in steps):
            unexcused.append(resource)
        steps.append(Step(effect, narrow, broad))
    yield from naming("No rule can make an exception for only these", unexcused)
    yield from naming("No rule can stop only these, so more is stopped", overreaching)
    return Limit(native, steps)


def _specifiers(native: str, resource: str) -> tuple[str, str | None]:
    """The pattern as Claude Code writes it, and a wider one if that misses some of its calls."""
    if native == "shell":
        if pattern_for(native, resource, denies=True):
            return resource, None
        return "", found[0] if (found := PLAIN_WORDS.match(resource)) else ""
    if native == "web":
        return "", ""
    # OpenCode's * matches slashes too.
    path = re.sub(r"^\$HOME", "~", re.sub(r"^/", "//", re.sub(r"\*\*+/\*|\*\*+", "*", resource)))
    path = re.sub(r"(^|/)\*(?=[^/])", r"\1**/*", re.sub(r"/\*$", "/**", path))
    path = re.sub(r"^\*/", "**/", path).replace("/*/", "/*/**/")
    path = path if path.startswith(("**/", "//", "~", "./")) else f"./{path}"
    inner = re.search(r"[^/*]\*(?=.)", path)
    return path, path[: inner.end()] if inner else None


def _skills(agent: Definition, steps: list[Permission]) -> Iterator[str]:
    """A profile lists skills by name, so a pattern stands for those that are here now."""
    values, stopped = agent.values, [each for each in steps if each.effect is not Effect.ALLOW]
    if any(WILDCARD.search(each.resource) for each in stopped):
        named = (each.resource for each in steps if not WILDCARD.search(each.resource))
        known = values.get("visible_skills", sorted({*named, *agent.into.skill_names.names}))
        values["visible_skills"] = [name for name in known if _is_allowed(name, steps)]
        yield Cosmetic(f"Of the skills, it sees {', '.join(values['visible_skills']) or 'none'}.")
    elif stopped:
        values["denied_skills"] = [*values.get("denied_skills", ()), *(s.resource for s in stopped)]
    asking = (each.resource for each in stopped if each.effect is Effect.ASK)
    yield from naming("Nothing asks before a skill is read, so these are hidden", asking)


def _is_allowed(name: str, steps: list[Permission]) -> bool:
    matching = (each for each in reversed(steps) if fnmatch.fnmatchcase(name, each.resource))
    return next((each.effect is Effect.ALLOW for each in matching), True)


def _servers(agent: Definition, permissions: list[Permission]) -> Iterator[str]:
    """Any action that is not OpenCode's own may name a server's tools, as `hub_*` does."""
    reach, own = agent.reach, {*TOOLS, OUTSIDE}
    others = [each for each in permissions if each.action.lower() not in own]
    catch_alls = (at for at, each in enumerate(others) if each.action == each.resource == "*")
    others = others[max(catch_alls, default=0) :]
    stopped = [each for each in others if each.effect is not Effect.ALLOW]
    granted, lost = [], []
    for at, each in enumerate(others):
        if each.effect is Effect.ALLOW and each.action != EVERYTHING:
            later = (other for other in others[at:] if other.effect is not Effect.ALLOW)
            is_taken_back = any(_overlap(each, other) for other in later)
            grant = None if is_taken_back or each.resource != "*" else _grant(agent, each.action)
            granted += [grant] if grant else []
            lost += [] if grant else [each.action]
    asks_for_all = all(
        each.effect is Effect.ASK and each.action in EVERY_SERVER for each in stopped
    )
    if stopped and asks_for_all and not (granted or reach.grants):
        reach.asks_before_servers = True
    elif stopped:
        if stopped[0] != Permission(EVERYTHING, EVERYTHING, Effect.DENY):
            actions = dict.fromkeys(each.action for each in stopped)
            yield f"It limits {', '.join(actions)}, so it gets no server's tools unless named."
        reach.grants, reach.has_floor = [], False
    if not reach.lists_its_tools:
        reach.grants += granted
    yield from naming("Tools not carried over", lost)


def _overlap(one: Permission, other: Permission) -> bool:
    first, second = (WILDCARD.split(each.action.lower())[0] for each in (one, other))
    return first.startswith(second) or second.startswith(first)


def _grant(agent: Definition, action: str) -> str | None:
    """OpenCode joins a server and its tool with `_`, which either name may hold too."""
    titles = sorted({*agent.into.servers, *agent.into.server_names.names}, key=len, reverse=True)
    for title in titles:
        if action.lower() == f"{title}*" or action.lower().startswith(f"{title}_"):
            return agent.grant_for(title, action[len(title) + 1 :] or "*")
    return agent.grant_for(action[:-2], "*") if action.endswith("_*") else None
