"""Everything stored in a workspace that decides what its runs may do."""

import json
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import JSONField, Max, Model, Q, TextField
from django.db.models.functions import Cast

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Team, TeamMember, Workspace
from capabilities.inventory import inventory_of
from capabilities.models import Capability, Script, ServerTool, Skill
from capabilities.tools import Kind, Tier, Tool
from profiles.access.resolution import access_under
from profiles.access.rulebook import Rulebook, rulebook_of
from profiles.models import (
    SETTINGS,
    ChosenTeam,
    Overlay,
    PersonalProfile,
    Profile,
    ProfilePermission,
    StoredRule,
)
from profiles.policy import Access
from profiles.selectors import personal_profiles_of

# The settings that can decide what a run may do.
DECIDING = [name for name, setting in SETTINGS.items() if not setting.harmless]
AS_JSON = {name for name in DECIDING if isinstance(SETTINGS[name].field, JSONField)}


class Row(NamedTuple):
    slug: str
    name: str
    settings: tuple[Any, ...]
    """The `DECIDING` ones. JSON is left as text, which is quick to read and to compare."""


class TeamRow(NamedTuple):
    name: str
    people: set[str]


class Stored:
    """Each part is read when it is first used, and then stays as it was."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace.objects.get(pk=self.actor.workspace.pk)

    @cached_property
    def projects(self) -> dict[int, Project]:
        return {project.pk: project for project in self.actor.workspace.projects.all()}

    @cached_property
    def profiles(self) -> dict[int, Row]:
        columns = [Cast(name, TextField()) if name in AS_JSON else name for name in DECIDING]
        rows = self.actor.workspace.profiles.values_list("pk", "slug", "name", *columns)
        return {row[0]: Row(row[1], row[2], row[3:]) for row in rows}

    @cached_property
    def default_id(self) -> int | None:
        defaults = self.actor.workspace.profiles.filter(is_workspace_default=True)
        return defaults.values_list("pk", flat=True).first()

    @cached_property
    def newest_profile_id(self) -> int:
        return self.actor.workspace.profiles.aggregate(newest=Max("pk"))["newest"] or 0

    @cached_property
    def chosen_people(self) -> dict[int, set[str]]:
        rows = ProfilePermission.objects.filter(content_object__workspace=self.actor.workspace)
        people = defaultdict(set)
        for profile_id, email in rows.values_list("content_object", "user__email"):
            people[profile_id].add(email)
        chosen = ChosenTeam.objects.filter(profile__workspace=self.actor.workspace)
        for profile_id, team_id in chosen.values_list("profile", "team"):
            people[profile_id] |= self.teams[team_id].people
        return people

    @cached_property
    def teams(self) -> dict[int, TeamRow]:
        teams: dict[int, TeamRow] = {}
        rows = self.actor.workspace.teams.values_list("pk", "name", "members__email")
        for team_id, name, email in rows:
            teams.setdefault(team_id, TeamRow(name, set())).people.update([email] if email else [])
        return teams

    @cached_property
    def overlays(self) -> dict[tuple[int, int | None], dict[str, Any]]:
        """By profile and project. With no project it is the actor's own: others' are private."""
        visible = Q(person=None) | Q(person=self.actor.user)
        rows = Overlay.objects.filter(visible, profile__workspace=self.actor.workspace)
        return {(row.profile_id, row.project_id): row.values for row in rows.order_by("pk")}

    @cached_property
    def personal_profiles(self) -> dict[int, PersonalProfile]:
        """The actor's own."""
        return {row.pk: row for row in personal_profiles_of(self.actor)}

    @cached_property
    def rules(self) -> Rulebook:
        return rulebook_of(self.actor.workspace)

    @cached_property
    def tools(self) -> dict[tuple[Kind, str], Tool]:
        return {(tool.kind, tool.name): tool for tool in inventory_of(self.actor.workspace)}

    @cached_property
    def scripts(self) -> dict[str, Tool]:
        """Each as the call that runs it."""
        rows = self.actor.workspace.scripts.values_list("name", "tier", "destructive")
        return {
            name: Tool("script.run", Tier(tier), destructive=destructive)
            for name, tier, destructive in rows
        }

    @cached_property
    def skills(self) -> dict[str, tuple[int | None, int | None]]:
        """By name, the ids of the profile and the project that each is limited to."""
        rows = Skill.objects.filter(workspace=self.actor.workspace)
        return {row[0]: row[1:] for row in rows.values_list("name", "profile", "project")}

    @cached_property
    def default(self) -> Profile | None:
        return None if self.default_id is None else self.profile(self.default_id)

    @cached_property
    def alike_profiles(self) -> list[list[int]]:
        """Profile ids, grouped by equal settings and rules. Only one of a group need be judged."""
        groups = defaultdict(list)
        for profile_id, row in self.profiles.items():
            own_rules = profile_id if profile_id in self.rules.profile_ids else None
            groups[row.settings, own_rules].append(profile_id)
        return list(groups.values())

    def profile(self, profile_id: int) -> Profile:
        """With its deciding settings only, so it must never be saved."""
        values = {
            name: json.loads(value) if name in AS_JSON and value is not None else value
            for name, value in zip(DECIDING, self.profiles[profile_id].settings, strict=True)
        }
        return Profile(pk=profile_id, **values)

    def access(self, profile: Profile | None, project: Project | None) -> Access:
        return access_under(self.default, self.rules, self.workspace, profile, project)


PARTS: dict[type[Model], list[str]] = {
    Workspace: ["workspace"],
    Project: ["projects"],
    Profile: ["profiles", "default_id"],
    ProfilePermission: ["chosen_people"],
    ChosenTeam: ["chosen_people"],
    Team: ["teams"],
    TeamMember: ["teams", "chosen_people"],
    Overlay: ["overlays"],
    PersonalProfile: ["personal_profiles"],
    StoredRule: ["rules"],
    Capability: ["tools", "skills"],
    ServerTool: ["tools"],
    Script: ["scripts"],
}
"""The parts of `Stored` that writing to each table can change."""

# Adding a profile, script or server widens nothing that was there, so it is not compared.
PARTS_ON_INSERT = PARTS | {Profile: ["newest_profile_id"], Script: [], Capability: []}
