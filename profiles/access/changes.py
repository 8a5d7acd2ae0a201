"""What a change lets runs do that they could not before.

The stored state is compared before and after, so it does not matter which service made the change.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django.db import connection

from agentsettings.workspaces.access import Actor, members_of
from agentsettings.workspaces.models import Project, Workspace
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from capabilities.tools import Tool
from profiles.access.overlays import Layer, layer_of, narrowed
from profiles.access.stored import PARTS, PARTS_ON_INSERT, Stored
from profiles.choices import RunnableBy
from profiles.models import Profile
from profiles.policy import Access, offered, widening
from profiles.policy.rules import Mode, Rule, rule_gains
from profiles.policy.rules.rule import TEAM_PREFIX
from profiles.policy.rules.ruleset import keys_of

WRITE = re.compile(r'(?P<verb>INSERT|UPDATE|DELETE)\b[^"]*"(?P<table>\w+)"')
MODELS = {model._meta.db_table: model for model in PARTS}

Found = Iterator[tuple[str, Iterable[str]]]
"""Who gains, and what."""


@dataclass
class Widening:
    groups: list[tuple[list[str], list[str]]] = field(default_factory=list)
    """Each group is those who gain the same things, and what they gain."""

    @property
    def gains(self) -> list[str]:
        return list(dict.fromkeys(gain for _, gains in self.groups for gain in gains))

    @property
    def digest(self) -> str:
        """Identifies exactly these gains, so that accepting them cannot accept any others."""
        return hashlib.sha256(json.dumps(self.groups).encode()).hexdigest()[:20] if self else ""

    def __bool__(self) -> bool:
        return bool(self.groups)


@contextmanager
def noticing(actor: Actor) -> Iterator[Widening]:
    """Yields a `Widening` that is filled in when the block ends.

    Each part of the old state is read just before the first write to it, so most changes read none.
    """
    before, written, noticed = Stored(actor), set[str](), Widening()

    def read_first(execute: Callable[..., Any], sql: str, *args: Any) -> Any:
        # This watches the SQL, because bulk updates send no model signals.
        if (write := WRITE.match(sql)) and (model := MODELS.get(write["table"])):
            for part in (PARTS_ON_INSERT if write["verb"] == "INSERT" else PARTS)[model]:
                getattr(before, part)
                written.add(part)
        return execute(sql, *args)

    with connection.execute_wrapper(read_first):
        yield noticed
    # Adding a profile widens nothing. Nor does leaving the workspace, or deleting it.
    if written - {"newest_profile_id"} and (
        actor.is_service or members_of(actor.workspace).contains(actor.user)
    ):
        noticed.groups = Change(before, Stored(actor), written).grouped_gains()


@dataclass
class Change:
    before: Stored
    after: Stored
    written: set[str]
    """The parts of `Stored` that were written to. The others are the same on both sides."""

    def grouped_gains(self) -> list[tuple[list[str], list[str]]]:
        comparisons = {
            "workspace": self._workspace,
            "projects": self._projects,
            "default_id": self._default,
            "profiles": self._profiles,
            "chosen_people": self._chosen_people,
            "teams": self._teams,
            "overlays": self._overlays,
            "personal_profiles": self._personal_profiles,
            "rules": self._rules,
            "tools": self._tools,
            "scripts": self._scripts,
            "skills": self._skills,
        }
        gained: dict[str, list[str]] = defaultdict(list)
        for part, compare in comparisons.items():
            for who, gains in compare() if part in self.written else ():
                gained[who] += gains
        groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for who, gains in gained.items():
            groups[tuple(dict.fromkeys(gains))].append(who)
        return [(who, list(gains)) for gains, who in groups.items() if gains]

    def _workspace(self) -> Found:
        if self.after.workspace.offline_hours > self.before.workspace.offline_hours:
            yield "Connected machines", ["going on for longer without the server"]
        if _autonomy(self.before.workspace) != _autonomy(self.after.workspace):
            for_each = (self._autonomy_gains(place, place) for place in self.places)
            yield "Runs in this workspace", [gain for gains in for_each for gain in gains]

    def _projects(self) -> Found:
        """A new project is compared with one that inherits everything."""
        for project_id, project in self.after.projects.items():
            old = self.before.projects.get(project_id)
            if _kind_of(old or Project()) != _kind_of(project):
                yield f"Runs in the project {project}", self._autonomy_gains(old, project)
            if project.profile_id != (old.profile_id if old else None):
                who = f"Runs in the project {project} that name no profile"
                yield who, self._gains_by_default(old, project)
        yield from self._checkouts()

    def _checkouts(self) -> Found:
        """A repository decides which project, and so which rules, its sessions come under."""
        before, after = (
            _by_repository(each.projects.values()) for each in (self.before, self.after)
        )
        for repository in sorted((before.keys() | after.keys()) - {""}):
            old, new = (each.get(repository) or each[""] for each in (before, after))
            if old.pk != new.pk:
                yield f"Sessions in a checkout of {repository}", self._gains_by_default(old, new)

    def _gains_by_default(self, old: Project | None, new: Project) -> list[str]:
        def access(stored: Stored, project: Project | None) -> Access:
            own = project and project.profile_id
            return stored.access(stored.profile(own) if own else stored.default, project)

        before, after = access(self.before, old), access(self.after, new)
        gains = widening.gains(before, after, self.after.tools.values())
        return [*gains, *self._scoped_skills_gained(old, new)]

    def _scoped_skills_gained(self, old: Project | None, new: Project | None) -> list[str]:
        """By runs that name no profile, and now come under another profile or project."""

        def reached(stored: Stored, project: Project | None) -> set[str]:
            profile_id = (project and project.profile_id) or stored.default_id
            scopes = {
                (profile_id, None),
                (profile_id, project and project.pk),
                (None, project and project.pk),
            } - {(None, None)}
            return {name for name, scope in self.after.skills.items() if scope in scopes}

        gained = reached(self.after, new) - reached(self.before, old)
        return [f"the skill {name}" for name in sorted(gained)]

    def _autonomy_gains(self, old: Project | None, new: Project | None) -> Iterator[str]:
        """Checked for each profile's autonomy too, as overrides also limit one with a level."""
        profiles = (self.after.profile(ids[0]) for ids in self.after.alike_profiles)
        for profile in [Profile(), *{_autonomy(each): each for each in profiles}.values()]:
            before, after = self.before.access(profile, old), self.after.access(profile, new)
            yield from widening.gains_in_kind(before, after)

    def _default(self) -> Found:
        if self.before.default_id != self.after.default_id:
            who = "Runs that name no profile"
            yield who, self._gains(self.before.default, self.after.default)
            for project in self.after.projects.values():
                yield who, self._scoped_skills_gained(project, project)

    def _profiles(self) -> Found:
        """Those that were edited, and those that take their allowlist from the default."""
        before, after = self.before, self.after
        inherited = [each.default and each.default.capability_allowlist for each in (before, after)]
        edited = [i for i, row in after.profiles.items() if before.profiles.get(i, row) != row]
        for profile_id in edited:
            gains = self._gains(before.profile(profile_id), after.profile(profile_id))
            yield self._name(profile_id), [*gains, *self._newcomers(profile_id)]
        yield from self._slugs_taken_over()
        for ids in after.alike_profiles if inherited[0] != inherited[1] else ():
            profile = after.profile(ids[0])
            gains = [] if profile.capability_allowlist else self._gains(profile, profile)
            yield from ((self._name(i), gains) for i in ids if i not in edited)

    def _slugs_taken_over(self) -> Found:
        """Renaming the replacement of a built-in brings the built-in back under the old slug."""
        held_by = {row.slug: i for i, row in self.before.profiles.items()}
        for profile_id, row in self.after.profiles.items():
            if (old_id := held_by.get(row.slug, profile_id)) != profile_id:
                old, new = self.before.profile(old_id), self.after.profile(profile_id)
                yield f"Runs that name {row.slug}", self._gains(old, new)

    def _chosen_people(self) -> Found:
        for profile_id, people in self.after.chosen_people.items():
            is_new = profile_id > self.before.newest_profile_id
            if not is_new and people != self.before.chosen_people.get(profile_id):
                yield self._name(profile_id), self._newcomers(profile_id)

    def _teams(self) -> Found:
        """What its people may run is compared with the other chosen people."""
        for team_id, team in self.after.teams.items():
            old = self.before.teams.get(team_id)
            joined = sorted(team.people - old.people) if old else []
            for _, rule in self.after.rules.entries:
                if rule.team == team.name and rule.mode is Mode.ENFORCE:
                    who = f"Calls that the rule {rule.name} asks about"
                    yield who, [f"approval by {person}" for person in joined]

    def _with_teams_renamed(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        """A team that has been renamed is the same approver."""
        old, new = (self.before.teams, self.after.teams) if "teams" in self.written else ({}, {})
        names = {team.name: new[i].name for i, team in old.items() if i in new}
        for rule in rules:
            name = names.get(rule.team)
            yield replace(rule, approver=TEAM_PREFIX + name) if name else rule

    def _gains(self, old: Profile | None, new: Profile | None) -> list[str]:
        """Checked in every project, because a gain may show in some and not in others."""
        pairs = ((self.before.access(old, p), self.after.access(new, p)) for p in self.places)
        return [
            gain
            for before, after in pairs
            if before != after
            for gain in widening.gains(before, after, self.after.tools.values())
        ]

    def _newcomers(self, profile_id: int) -> list[str]:
        old, new = (_audience(stored, profile_id) for stored in (self.before, self.after))
        if old.callers or old.givers:  # A caller that has been renamed is the same caller.
            now = self.after.profiles
            slugs = {row.slug: now[i].slug for i, row in self.before.profiles.items() if i in now}
            callers, givers = (
                frozenset(slugs.get(slug, slug) for slug in each)
                for each in (old.callers, old.givers)
            )
            old = replace(old, callers=callers, givers=givers)
        return widening.newcomers(old, new)

    def _overlays(self) -> Found:
        for (profile_id, project_id), old in self.before.overlays.items():
            new = self.after.overlays.get((profile_id, project_id), {})
            project = self.after.projects.get(project_id or 0)
            is_gone = profile_id not in self.after.profiles or (project_id and not project)
            if new != old and not is_gone:
                access = self.after.access(self.after.profile(profile_id), project)
                before, after = (narrowed(access, [Layer("", values)]) for values in (old, new))
                where = f"in the project {project}" if project else "in your own runs"
                gains = widening.gains(before, after, self.after.tools.values())
                yield f"{self._name(profile_id)}, {where}", gains

    def _personal_profiles(self) -> Found:
        for pk, new in self.after.personal_profiles.items():
            if (old := self.before.personal_profiles.get(pk, new)).values != new.values:
                access = self.after.access(self.after.profile(new.based_on_id), None)
                before, after = (narrowed(access, [layer_of(each)]) for each in (old, new))
                gains = widening.gains(before, after, self.after.tools.values())
                yield f"Your profile {new}", gains

    def _rules(self) -> Found:
        """Judged wherever a changed rule applies or applied, whatever is granted there today."""
        before, after = self.before.rules, self.after.rules
        changed = {scope for scope, _ in set(before.entries) ^ set(after.entries)}
        for profile_id, project_id in sorted(changed, key=lambda ids: [i or 0 for i in ids]):
            project = self.after.projects.get(project_id or 0)
            is_gone = profile_id not in (None, *self.after.profiles) or (project_id and not project)
            if is_gone or (profile_id or 0) > self.before.newest_profile_id:
                continue
            where = f"the project {project}" if project else "this workspace"
            who = f"Runs in {where}"
            if profile_id:
                who = self._name(profile_id) + (f", in {where}" if project else "")
            old, new = (each.for_run(profile_id, project_id) for each in (before, after))
            yield who, rule_gains(self._with_teams_renamed(old), new)

    def _tools(self) -> Found:
        changes = [
            widening.ToolChange(tool.name, self.before.tools.get(key), tool)
            for key, tool in self.after.tools.items()
            if tool != self.before.tools.get(key)
        ]
        return self._gains_by(changes)

    def _scripts(self) -> Found:
        changes = [
            widening.ToolChange(f"the script {name}", self.before.scripts[name], tool, script=name)
            for name, tool in self.after.scripts.items()
            if tool != self.before.scripts.get(name, tool)
        ]
        return self._gains_by(changes)

    def _skills(self) -> Found:
        """A scope widens when it drops, or swaps, a profile or a project."""
        for name, scope in self.after.skills.items():
            pairs = zip(self.before.skills.get(name, scope), scope, strict=True)
            if any(old not in (None, new) for old, new in pairs):
                profile_id, project_id = scope
                of = f" of {self._name(profile_id)}" if profile_id else ""
                where = (
                    f"the project {self.after.projects[project_id]}"
                    if project_id
                    else "this workspace"
                )
                yield f"Runs{of} in {where}", [f"the skill {name}"]

    def _gains_by(self, changes: list[widening.ToolChange]) -> Found:
        def gains_of(profile: Profile | None) -> list[str]:
            accesses = (self.after.access(profile, place) for place in self.places)
            return [
                gain
                for access in accesses
                for gain in (*widening.tool_gains(access, changes), *_rules_shed(access, changes))
            ]

        if not changes:
            return
        yield "Every run that may call it", [gain for c in changes for gain in c.eased()]
        yield "The floor", gains_of(None)
        for ids in self.after.alike_profiles:
            gains = gains_of(self.after.profile(ids[0]))
            yield from ((self._name(profile_id), gains) for profile_id in ids)

    @cached_property
    def places(self) -> list[Project | None]:
        """One project for each distinct set of settings and rules. None has the defaults."""
        kinds = {_kind_of(project): project for project in self.after.projects.values()}
        distinct = [project for kind, project in kinds.items() if kind != _kind_of(Project())]
        ruled = [p for pk, p in self.after.projects.items() if pk in self.after.rules.project_ids]
        return [None, *dict.fromkeys([*distinct, *ruled])]

    def _name(self, profile_id: int) -> str:
        role = " (the workspace default)" if profile_id == self.after.default_id else ""
        return self.after.profiles[profile_id].name + role


def _rules_shed(access: Access, changes: list[widening.ToolChange]) -> Iterator[str]:
    """A rule can name a tier, so a tool that moves to another comes under other rules."""

    def rules_over(tool: Tool) -> list[Rule]:
        return [rule for rule in access.rules if not rule.keys.isdisjoint(keys_of(tool))]

    for change in changes:
        old, new = change.before, change.after
        if old and old.tier != new.tier and offered(access, [old, new]) == [old, new]:
            gains = rule_gains(rules_over(old), rules_over(new))
            yield from (f"for {change.label}, {gain}" for gain in gains)


def _audience(stored: Stored, profile_id: int) -> widening.Audience:
    profile = stored.profile(profile_id)
    is_open = profile.runnable_by == RunnableBy.EVERYONE
    callers = [widening.ANY_CALLER] if profile.allowed_callers is None else profile.allowed_callers
    return widening.Audience(
        enabled=profile.enabled,
        launchable=not profile.subagent_only,
        people=None if is_open else frozenset(stored.chosen_people.get(profile_id, ())),
        callers=frozenset(callers if profile.allow_as_subagent else ()),
        givers=frozenset(callers if profile.allow_as_handoff_target else ()),
    )


def _by_repository(projects: Iterable[Project]) -> dict[str, Project]:
    """The oldest project of each. Under "" is the one that takes every other checkout."""
    newest_first = sorted(projects, key=lambda project: -project.pk)
    default = next(
        (each for each in newest_first if each.name == DEFAULT_PROJECT), newest_first[-1]
    )
    return {project.repository: project for project in newest_first} | {"": default}


def _autonomy(scope: Profile | Project | Workspace) -> str:
    return repr((scope.autonomy_level, scope.autonomy_overrides))


def _kind_of(project: Project) -> str:
    return repr((_autonomy(project), project.required_worker_groups, project.trusted))
