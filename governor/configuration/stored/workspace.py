"""The workspace's own settings, and its projects, teams, caps and notification channels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import OVERRIDES_SCHEMA, Level
from agentsettings.common.errors import Conflict
from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, SignIn, Team, Workspace
from agentsettings.workspaces.services import teams, workspaces
from agentsettings.workspaces.services.sign_in import sign_in_require
from capabilities.secrets.references import secret_values
from governor.configuration.things import Files, Key, Thing, ThingKind, Values, profile_with
from governor.inbox.models import Channel, Service
from governor.inbox.notifications.services import channel_add, channel_delete
from governor.runs.models import Cap, CapScope
from governor.spend.caps import services as caps
from profiles.formats.native import teams as team_folders
from profiles.formats.native.folders import (
    BOOLEAN,
    NAME_OR_NULL,
    STRING,
    FolderReader,
    FolderWriter,
    folder_name,
)
from profiles.formats.notes import naming
from profiles.formats.reading import Kind, Outcome, Skipped

LEVELS = [level.value for level in Level]
OVERRIDES = {"anyOf": [OVERRIDES_SCHEMA, {"type": "null"}]}


class Settings(ThingKind[Workspace]):
    """A key that the file omits keeps its value."""

    name = Kind.WORKSPACE
    properties = {
        "autonomy_level": {"enum": LEVELS},
        "autonomy_overrides": OVERRIDES,
        "offline_hours": {"type": "integer"},
        # The page offers nothing shorter, and a slip here would delete the log for good.
        "audit_retention_days": {"type": ["integer", "null"], "minimum": 7, "maximum": 36_500},
        "sign_in": {"enum": SignIn.values},
    }
    required = ("autonomy_level",)
    can_be_deleted = False
    NOT_IMPORTED = ("audit_retention_days", "sign_in")

    def rows(self, workspace: Workspace) -> Mapping[str, Workspace]:
        return {self.name_in({}): Workspace.objects.get(pk=workspace.pk)}

    def write(self, row: Workspace) -> Files:
        return FolderWriter(self.name, self.name_in({})).finish(self._of(row))

    def values_in(self, folder: FolderReader) -> Values:
        return {key: None if value == {} else value for key, value in folder.document.items()}

    def name_in(self, values: Values) -> str:
        return "settings"

    def is_as_new(self, values: Values) -> bool:
        return self._of(Workspace()) | values == self._of(Workspace())

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = dict(thing.values)
        sign_in = values.pop("sign_in", None)
        saved = workspaces.workspace_update(actor, **values)
        if sign_in not in (None, saved.sign_in):
            sign_in_require(actor, SignIn(sign_in))
        actor.workspace.refresh_from_db(fields=list(self.properties))
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        raise Conflict("A workspace always has its settings.")

    def save_imported(self, actor: Actor, thing: Thing) -> Outcome:
        """An import takes only what somebody chose, and neither deletes events nor bars people."""
        new, now = self._of(Workspace()), self._of(Workspace.objects.get(pk=actor.workspace.pk))
        chosen = {
            k: v for k, v in thing.values.items() if v != new[k] and k not in self.NOT_IMPORTED
        }
        status, notes = super().save_imported(actor, replace(thing, values=chosen))
        kept = (
            key for key, value in thing.values.items() if key not in chosen and value != now[key]
        )
        return status, [*notes, *naming("This workspace keeps its own, which apply changes", kept)]

    def _of(self, workspace: Workspace) -> Values:
        values = {name: getattr(workspace, name) for name in self.properties}
        return values | {"autonomy_overrides": workspace.autonomy_overrides or None}


class Projects(ThingKind[Project]):
    name = Kind.PROJECT
    properties = {
        **dict.fromkeys(["name", "description", "repository", "base_branch"], STRING),
        "profile": NAME_OR_NULL,
        "trusted": BOOLEAN,
        "required_worker_groups": {"type": ["array", "null"], "items": STRING},
        "autonomy_level": {"enum": [*LEVELS, None]},
        "autonomy_overrides": OVERRIDES,
    }

    def rows(self, workspace: Workspace) -> Mapping[str, Project]:
        return {project.name: project for project in workspace.projects.select_related("profile")}

    def row_for(self, workspace: Workspace, thing: Thing) -> Project | None:
        return workspace.projects.filter(name=thing.name).first()

    def write(self, row: Project) -> Files:
        return FolderWriter(self.name, row.name).finish(self._of(row))

    def values_in(self, folder: FolderReader) -> Values:
        given = self._of(Project()) | folder.document
        overrides = given["autonomy_overrides"] or None
        return given | {"name": given["name"].strip().lower(), "autonomy_overrides": overrides}

    def is_as_new(self, values: Values) -> bool:
        return values == self._of(Project(name=workspaces.DEFAULT_PROJECT))

    def prepare(self, actor: Actor, thing: Thing) -> None:
        """A profile's rule may name the project, and the project may name that profile."""
        if not actor.workspace.projects.filter(name=thing.name).exists():
            workspaces.project_create(actor, name=thing.name)

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        self.prepare(actor, thing)
        values = dict(thing.values)
        if "profile" in values:
            values["profile"] = (
                profile_with(actor, values["profile"]) if values["profile"] else None
            )
        profile = workspaces.project_update(actor, any_profile=True, **values).profile
        if profile and (profile.subagent_only or not profile.enabled):
            return [f"Its profile, {profile.slug}, is disabled or subagent-only."]
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        workspaces.project_delete(actor, thing.name)
        return []

    def _of(self, project: Project) -> Values:
        return {name: getattr(project, name) for name in self.properties} | {
            "profile": project.profile.slug if project.profile else None,
            "autonomy_level": project.autonomy_level or None,
            "autonomy_overrides": project.autonomy_overrides or None,
        }


class Teams(ThingKind[Team]):
    name = Kind.TEAM
    properties = team_folders.FIELDS

    def rows(self, workspace: Workspace) -> Mapping[str, Team]:
        return {team.name: team for team in workspace.teams.all()}

    def write(self, row: Team) -> Files:
        return team_folders.write(row)

    def values_in(self, folder: FolderReader) -> Values:
        document = folder.document
        return {"name": one_line(document["name"]), "group": document.get("group", "").strip()}

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        if team := teams.find_team(actor.workspace, thing.name):
            teams.team_update(actor, team.pk, **thing.values)
            return []
        teams.team_create(actor, **thing.values)
        return [] if thing.values["group"] else ["It has no people until you add them."]

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        team = actor.workspace.teams.filter(name=thing.name).first()  # Its capitals may be new.
        if team and team.scim_id:
            return ["It stays, because the identity provider keeps it."]
        if team:
            teams.team_delete(actor, team.pk)
        return []


class Caps(ThingKind[Cap]):
    name = Kind.CAP
    properties = {
        "scope": {"enum": [scope for scope in CapScope.values if scope != CapScope.PERSON]},
        "name": NAME_OR_NULL,
        "monthly_usd": {"type": "number", "exclusiveMinimum": 0, "maximum": 10**7},
    }
    required = ("scope", "monthly_usd")

    def rows(self, workspace: Workspace) -> Mapping[str, Cap]:
        shared = workspace.caps.exclude(scope=CapScope.PERSON).with_subjects()
        return {self.name_in(self._of(cap)): cap for cap in shared}

    def write(self, row: Cap) -> Files:
        values = self._of(row)
        return FolderWriter(self.name, folder_name(self.name_in(values))).finish(values)

    def values_in(self, folder: FolderReader) -> Values:
        given: Values = {"name": None} | folder.document
        if (given["scope"] == CapScope.WORKSPACE) == bool(given["name"]):
            raise ValidationError(
                {"name": "Name the team or project. The workspace needs no name."}
            )
        return given | {"monthly_usd": float(given["monthly_usd"])}

    def name_in(self, values: Values) -> str:
        return "-".join(filter(None, [values["scope"], values["name"]]))

    def refers_to(self, values: Values) -> list[Key]:
        return [(Kind(values["scope"]), values["name"])] if values["name"] else []

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        amount = Decimal(str(thing.values["monthly_usd"]))
        if cap := self.rows(actor.workspace).get(thing.name):
            caps.cap_update(actor, cap.pk, monthly_usd=amount)
        else:
            scope, name = thing.values["scope"], thing.values["name"]
            caps.cap_create(actor, scope=scope, name=name, monthly_usd=amount)
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        if cap := self.rows(actor.workspace).get(thing.name):
            caps.cap_delete(actor, cap.pk)
        return []

    def _of(self, cap: Cap) -> Values:
        return {"scope": cap.scope, "name": cap.name, "monthly_usd": float(cap.monthly_usd)}


class Channels(ThingKind[Channel]):
    """An address is a credential. A new channel copies it from a secret that is named after it."""

    name = Kind.CHANNEL
    properties = {"name": STRING, "service": {"enum": Service.values}}
    required = ("name", "service")

    def rows(self, workspace: Workspace) -> Mapping[str, Channel]:
        return {channel.name: channel for channel in workspace.channels.all()}

    def write(self, row: Channel) -> Files:
        folder = FolderWriter(self.name, folder_name(row.name, fallback="channel"))
        return folder.finish({"name": row.name, "service": row.service})

    def values_in(self, folder: FolderReader) -> Values:
        return {**folder.document, "name": one_line(folder.document["name"])}

    def secrets_needed(self, workspace: Workspace, values: Values) -> list[str]:
        is_here = workspace.channels.filter(**values).exists()
        return [] if is_here else [address_secret(values["name"])]

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        if not self.secrets_needed(actor.workspace, thing.values):
            return []
        secret = address_secret(thing.name)
        address = secret_values(actor.workspace.pk, [secret]).get(secret)
        if address is None:
            raise Conflict(f"Put its address in the secret {secret}.")
        self.delete(actor, thing)
        channel = channel_add(actor, name=thing.name, url=address.strip())
        if channel.service != thing.values["service"]:
            raise ValidationError({"service": f"The address in {secret} is for {channel.service}."})
        return [f"It copies its address from the secret {secret}."]

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        if channel := actor.workspace.channels.filter(name=thing.name).first():
            channel_delete(actor, channel.pk)
        return []

    def save_imported(self, actor: Actor, thing: Thing) -> Outcome:
        if missing := thing.secrets(actor.workspace):
            raise Skipped(f"Put its address in the secret {missing[0]}, and import it again.")
        return super().save_imported(actor, thing)


def address_secret(channel: str) -> str:
    """The file does not choose it, so that it cannot have any other secret used as an address."""
    is_plain = re.fullmatch(r"[A-Za-z0-9]+( [A-Za-z0-9]+)*", channel)
    stem = channel if is_plain else folder_name(channel, fallback="channel")
    return "CHANNEL_" + re.sub(r"\W", "_", stem).upper()[-56:]
