"""Profiles, rules, and what hangs on a profile: its projects' overlays and its golden cases."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.services.teams import find_team
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT, project_named
from governor.configuration.things import Files, Key, Thing, ThingKind, Values, profile_with
from governor.learning.golden.cases import case_delete, case_save
from governor.learning.golden.checks import TOOL_CHECKS
from governor.learning.models import CHECKS_SCHEMA, Case
from profiles.choices import RunnableBy
from profiles.cleaning import canonical
from profiles.formats.native import profiles as profile_folders
from profiles.formats.native import rules as rule_folders
from profiles.formats.native.folders import (
    NAME_OR_NULL,
    STRING,
    TEXT,
    FolderReader,
    FolderWriter,
    folder_name,
)
from profiles.formats.reading import Kind
from profiles.models import Avatar, Overlay, Profile, StoredRule
from profiles.models.rules import Origin
from profiles.overlays import rules as overlay_fields
from profiles.overlays.services import overlay_delete, overlay_update
from profiles.policy.rules import Rule, RuleError
from profiles.policy.starter import STARTER_RULES
from profiles.rules import services as rules
from profiles.services import lifecycle
from profiles.services.built_ins import BUILT_INS
from profiles.services.editing import Attachments, profile_create, profile_update

SHIPPED_RULES = {rule.name: rule.as_json() for rule in STARTER_RULES}
NOT_SETTINGS = ("default", "built_in", "foreign", "avatar", "original", "rules", "teams")
LATER_SETTINGS = {"tool_search", "can_hand_off", "max_handoff_depth", "allow_as_handoff_target"}
"""Exports by 0.1.0 lack these. Like `rules` and `teams`, they are kept if a file omits them."""


class Profiles(ThingKind[Profile]):
    name = Kind.PROFILE
    properties = profile_folders.DOCUMENT
    required = ("settings",)

    def rows(self, workspace: Workspace) -> Mapping[str, Profile]:
        held = workspace.profiles.exclude(built_in=True, is_workspace_default=False)
        return {profile.slug: profile for profile in held}

    def write(self, row: Profile) -> Files:
        if row.built_in:
            return profile_folders.write_built_in_default(row)
        return profile_folders.write(row, default=row.is_workspace_default)

    def values_in(self, folder: FolderReader) -> Values:
        document = folder.document
        flags = {key: document.get(key, False) for key in ("default", "built_in")}
        if flags["built_in"]:
            return flags | {"slug": canonical("slug", document["settings"]["slug"])}
        unmentioned = LATER_SETTINGS - document["settings"].keys()
        settings = profile_folders.settings_in(folder)
        values = {k: canonical(k, v) for k, v in settings.items() if k not in unmentioned}
        image = profile_folders.image_in(folder)
        values["avatar"] = image and f"sha256:{sha256(image).hexdigest()}"
        if original := profile_folders.original_in(folder):
            values["original"] = f"{original[0]} sha256:{sha256(original[1]).hexdigest()}"
        values["foreign"] = document.get("foreign", {})
        if "teams" in document:
            values["teams"] = sorted(set(document["teams"]))
        if "rules" in document:
            own = [_rule_in(rule | {"profile": None}) for rule in document["rules"]]
            own = [{k: v for k, v in rule.items() if k != "profile"} for rule in own]
            values["rules"] = sorted(own, key=lambda rule: rule["name"])
        return values | flags

    def name_in(self, values: Values) -> str:
        return str(values["slug"])

    def is_as_new(self, values: Values) -> bool:
        return values == {"slug": "coder", "built_in": True, "default": True}

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values, notes = thing.values, []
        if values["built_in"]:
            profile = lifecycle.profile_reset(actor, profile_with(actor, thing.name))
        else:
            profile = self._save_own(actor, thing)
            is_limited = profile.runnable_by != RunnableBy.EVERYONE
            if is_limited and not (profile.chosen_teams.exists() or profile.chosen_people.exists()):
                notes.append("Only some people may run it, and files name no people. Check who.")
        if values["default"]:
            lifecycle.profile_promote(actor, profile)
        elif profile.is_workspace_default:
            notes.append("It stays the workspace default, since no file names another.")
        return notes

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        profile = profile_with(actor, thing.name)
        lifecycle.profile_demote(actor, profile)
        if profile.slug not in BUILT_INS:
            lifecycle.profile_delete(actor, profile)
        elif not profile.built_in:
            lifecycle.profile_reset(actor, profile)
            return ["The built-in takes its place."]
        return []

    def _save_own(self, actor: Actor, thing: Thing) -> Profile:
        values = thing.values
        settings = {name: value for name, value in values.items() if name not in NOT_SETTINGS}
        for name in ("memory_policy", "file_roots"):  # A save would keep the keys that these omit.
            settings[name] = getattr(Profile(), name) | _an_object(name, settings[name])
        teams = {_team_id(actor, name) for name in values["teams"]} if "teams" in values else None
        image = profile_folders.image_in(thing.folder)
        how: dict[str, Any] = {
            "attachments": Attachments(
                image,
                foreign=values["foreign"],
                chosen_teams=teams,
                original=profile_folders.original_in(thing.folder),
            ),
            "note": thing.note,
        }
        if saved := actor.workspace.profiles.filter(slug=thing.name, built_in=False).first():
            profile_update(actor, saved, settings, **how)
            # A save clears a model that the new agent or policy may not suit, unless it is new too.
            profile = profile_update(actor, saved, settings, note=thing.note)
            if image is None:
                Avatar.objects.filter(profile=profile).delete()
        else:
            profile = profile_create(actor, settings, **how)
        if "rules" in values:
            wanted = {rule["name"]: rule | {"profile": profile.slug} for rule in values["rules"]}
            for rule in profile.rules.exclude(name__in=wanted):
                rules.rule_delete(actor, rule.name)
            for each in wanted.values():
                _put_rule(actor, each)
        return profile


class Rules(ThingKind[StoredRule | str]):
    """Those that no profile's file holds. A name alone stands for a deleted starter rule."""

    name = Kind.RULE
    properties = rule_folders.FIELDS

    def rows(self, workspace: Workspace) -> Mapping[str, StoredRule | str]:
        stored = rules.rules_of(workspace)
        deleted = SHIPPED_RULES.keys() - stored.values_list("name", flat=True)
        shared = stored.exclude(profile__built_in=False).exclude(origin=Origin.STARTER)
        changed = {r.name: r for r in shared if r.as_json() != SHIPPED_RULES.get(r.name)}
        return {**changed, **{name: name for name in sorted(deleted)}}

    def write(self, row: StoredRule | str) -> Files:
        return rule_folders.write_deleted(row) if isinstance(row, str) else rule_folders.write(row)

    def values_in(self, folder: FolderReader) -> Values:
        document = dict(folder.document)
        if not document.pop("deleted", False):
            return _rule_in(document) | {"deleted": False}
        if str(document["name"]) not in SHIPPED_RULES:
            raise ValidationError({"deleted": "This is for starter rules. Delete the folder."})
        return {"name": document["name"], "deleted": True}

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = dict(thing.values)
        if not values.pop("deleted"):
            _put_rule(actor, values)
        elif actor.workspace.rules.filter(name=thing.name).exists():
            rules.rule_delete(actor, thing.name)
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        named = actor.workspace.rules.filter(name=thing.name)
        if named.filter(profile__built_in=False).exists():  # It has moved into a profile's file.
            return []
        if thing.name in SHIPPED_RULES:
            _put_rule(actor, SHIPPED_RULES[thing.name], origin=Origin.STARTER)
            return ["It goes back to how it ships."]
        if named.exists():
            rules.rule_delete(actor, thing.name)
        return []


class Overlays(ThingKind[Overlay]):
    name = Kind.OVERLAY
    properties = {"profile": STRING, "project": STRING, "values": {"type": "object"}}
    required = tuple(properties)

    def rows(self, workspace: Workspace) -> Mapping[str, Overlay]:
        overlays = Overlay.objects.filter(project__workspace=workspace)
        return {
            f"{each.profile.slug}/{each.project}": each
            for each in overlays.select_related("profile", "project")
            if self._in_force(each)
        }

    def row_for(self, workspace: Workspace, thing: Thing) -> Overlay | None:
        named = {"profile__slug": thing.values["profile"], "project__name": thing.values["project"]}
        return Overlay.objects.filter(project__workspace=workspace, **named).first()

    def write(self, row: Overlay) -> Files:
        folder, values = (
            FolderWriter(self.name, f"{row.profile.slug}.{row.project}"),
            self._in_force(row),
        )
        if "instructions" in values:
            values["instructions"] = folder.text("instructions", values["instructions"])
        owners = {"profile": row.profile.slug, "project": str(row.project)}
        return folder.finish(owners | {"values": values})

    def values_in(self, folder: FolderReader) -> Values:
        values = dict(folder.document["values"])
        if isinstance(text := values.get("instructions"), dict) and isinstance(
            text.get("file"), str
        ):
            values["instructions"] = folder.text(text)
        owners = {key: folder.document[key].lower() for key in ("profile", "project")}
        return owners | {"values": overlay_fields.validated(values)}

    def name_in(self, values: Values) -> str:
        return f"{values['profile']}/{values['project']}"

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = thing.values
        owners = profile_with(actor, values["profile"]), project_named(actor, values["project"])
        overlay_update(actor, *owners, dict.fromkeys(overlay_fields.FIELDS) | values["values"])
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        profile = profile_with(actor, thing.values["profile"])
        overlay_delete(actor, profile, project_named(actor, thing.values["project"]))
        return []

    def _in_force(self, overlay: Overlay) -> Values:
        """Without a model that the profile can no longer use, which no save would accept."""
        values, profile = dict(overlay.values), overlay.profile
        model = values.get("model")
        if model and overlay_fields.model_problem(profile, profile.default_agent, model):
            del values["model"]
        return values


class Cases(ThingKind[Case]):
    name = Kind.CASE
    properties = {
        **dict.fromkeys(["profile", "name"], STRING),
        "project": NAME_OR_NULL,
        **dict.fromkeys(["prompt", "rubric"], TEXT),
        "checks": CHECKS_SCHEMA,
    }
    required = ("profile", "name", "prompt", "checks")

    def rows(self, workspace: Workspace) -> Mapping[str, Case]:
        cases = Case.objects.filter(profile__workspace=workspace).select_related(
            "profile", "project"
        )
        return {f"{case.profile.slug}/{case.name}": case for case in cases}

    def row_for(self, workspace: Workspace, thing: Thing) -> Case | None:
        of_profile = {"profile__workspace": workspace, "profile__slug": thing.values["profile"]}
        return Case.objects.filter(**of_profile, name=thing.values["name"]).first()

    def write(self, row: Case) -> Files:
        slug, project = row.profile.slug, row.project.name if row.project else None
        folder = FolderWriter(self.name, f"{slug}.{folder_name(row.name, fallback='case')}")
        texts = {name: folder.text(name, getattr(row, name)) for name in ("prompt", "rubric")}
        return folder.finish(
            {"profile": slug, "name": row.name, "project": project, "checks": row.checks, **texts}
        )

    def values_in(self, folder: FolderReader) -> Values:
        given = {"project": DEFAULT_PROJECT, "rubric": ""} | folder.document
        texts = {name: folder.text(given[name]) for name in ("prompt", "rubric")}
        return (
            given | texts | {"profile": given["profile"].lower(), "name": one_line(given["name"])}
        )

    def name_in(self, values: Values) -> str:
        return f"{values['profile']}/{values['name']}"

    def refers_to(self, values: Values) -> list[Key]:
        tools = (name for check in TOOL_CHECKS for name in values["checks"].get(check, ()))
        return [*super().refers_to(values), *((Kind.MCP, t.partition(".")[0]) for t in tools)]

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = dict(thing.values)
        profile = profile_with(actor, values.pop("profile"))
        case = profile.cases.filter(name=values["name"]).first() or Case(profile=profile)
        # Its project was deleted. A save needs one, so any stands in until the case is stored.
        stand_in = case.project or actor.workspace.projects.all()[0]
        values["project"] = values["project"] or stand_in.name
        case_save(actor, case, **values)
        if thing.values["project"]:
            return []
        profile.cases.filter(pk=case.pk).update(project=None)
        return ["It has no project."]

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        profile = profile_with(actor, thing.values["profile"])
        case_delete(actor, profile.cases.get(name=thing.values["name"]))
        return []


def _rule_in(document: Values) -> Values:
    try:
        return Rule.from_json(document).as_json()
    except RuleError as error:
        where = ", ".join(filter(None, [f"The rule “{document.get('name')!s:.64}”", error.field]))
        raise ValidationError(f"{where}: {error.message}") from None


def _put_rule(actor: Actor, values: Values, *, origin: str = "") -> None:
    if actor.workspace.rules.filter(name=values["name"]).exists():
        rules.rule_update(actor, values["name"], values, origin=origin)
    else:
        rules.rule_create(actor, values, origin=origin)


def _team_id(actor: Actor, name: str) -> int:
    if team := find_team(actor.workspace, name):
        return team.pk
    raise ValidationError({"teams": f"There is no team “{name}”."})


def _an_object(name: str, value: Any) -> Values:
    if not isinstance(value, dict):
        raise ValidationError({name: "Must be a JSON object."})
    return value
