"""A profile with every setting in the field table, its rules, its avatar and its foreign fields."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

from django.db import models

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.services.teams import MOST_TEAMS, find_team
from agentsettings.workspaces.services.workspaces import project_update
from capabilities.agents import Agent
from profiles.catalog import Catalog
from profiles.choices import RunnableBy
from profiles.cleaning import canonical
from profiles.formats.drafts import Rules, references_in, save_profile
from profiles.formats.model_choice import unmapped, was_configured
from profiles.formats.native import folders, library
from profiles.formats.native.folders import BOOLEAN, FILE, STRING, TEXT, FolderReader, FolderWriter
from profiles.formats.notes import naming
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status
from profiles.formats.rules import named_by
from profiles.models import SETTINGS, Avatar, Profile
from profiles.policy.rules.rule import MOST_RULES
from profiles.selectors import chosen_team_names, get_profile
from profiles.services.editing import Attachments, original_of
from profiles.services.lifecycle import profile_promote

LONG_TEXTS = [name for name, s in SETTINGS.items() if isinstance(s.field, models.TextField)]
JSON_TYPES = {
    models.BooleanField: ["boolean"],
    models.IntegerField: ["integer"],
    models.FloatField: ["number"],
    models.CharField: ["string"],
    models.JSONField: ["array", "object"],
}
# Fragment names that are safe as file names everywhere. Windows reserves names such as `con`.
PORTABLE_NAME = re.compile(r"(?ai)(memory/)?(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]*")


def write(profile: Profile, *, default: bool = False) -> dict[str, bytes]:
    folder = FolderWriter(Kind.PROFILE, profile.slug)
    settings = profile.values(SETTINGS)
    settings |= {name: folder.text(name, settings[name]) for name in LONG_TEXTS}
    spellings = Counter(name.lower() for name in profile.fragments)
    for name, text in profile.fragments.items():
        if PORTABLE_NAME.fullmatch(name) and spellings[name.lower()] == 1:
            settings["fragments"][name] = folder.text(f"fragments/{name}", text)
    document = {"settings": settings, "foreign": profile.foreign, "default": default}
    rules = [rule.as_json() for rule in profile.rules.select_related("project")]
    document["rules"] = [
        {key: value for key, value in rule.items() if key != "profile"}
        for rule in sorted(rules, key=itemgetter("name"))
    ]
    document["teams"] = chosen_team_names(profile)
    if avatar := Avatar.objects.filter(profile=profile).first():
        document["avatar"] = folder.file("avatar.png", bytes(avatar.png))
    if original := original_of(profile):
        document["original"] = {"name": original[0]} | folder.file("original.bin", original[1])
    return folder.finish(document)


def write_built_in_default(profile: Profile) -> dict[str, bytes]:
    """Only which built-in is the default. Its settings come with the release."""
    document = {"settings": {"slug": profile.slug}, "built_in": True, "default": True}
    return FolderWriter(Kind.PROFILE, profile.slug).finish(document)


def settings_in(folder: FolderReader) -> dict[str, Any]:
    """All of them. One that the file omits takes its default."""
    values: dict[str, Any] = Profile().values(SETTINGS) | folder.document["settings"]
    values |= {name: folder.text(values[name]) for name in LONG_TEXTS}
    values["fragments"] = {name: folder.text(text) for name, text in values["fragments"].items()}
    return values | {"slug": canonical("slug", values["slug"])}


def image_in(folder: FolderReader) -> bytes | None:
    return folder.file(folder.document["avatar"]).content if "avatar" in folder.document else None


def original_in(folder: FolderReader) -> tuple[str, bytes] | None:
    reference = folder.document.get("original")
    return (reference["name"], folder.file(reference).content) if reference else None


def _read(folder: FolderReader, into: Destination) -> Draft:
    document = folder.document
    slug = canonical("slug", document["settings"]["slug"])
    is_default = document.get("default", False)
    if document.get("built_in"):
        return Draft(slug, partial(_save_built_in, into.actor, slug, is_default))

    values, image = settings_in(folder), image_in(folder)
    rules, teams, notes = document.get("rules", []), document.get("teams") or None, []
    if values["runnable_by"] != RunnableBy.EVERYONE and not teams:
        notes.append("Only some people may run it, and the file names no one. Check who.")
    attachments = Attachments(
        image, foreign=document.get("foreign", {}), original=original_in(folder)
    )
    save = partial(_save, into, values, attachments, rules, teams, is_default)
    wanted = [values["fixed_model"], *values["candidate_models"]]
    named = [(Kind.MODEL, library.model_name(values["default_agent"], model)) for model in wanted]
    named += [*named_by(rules), *((Kind.TEAM, name) for name in teams or ())]
    named += [(Kind.PROJECT, name) for name in into.projects_awaiting[slug]]
    return Draft(slug, save, notes, [*references_in(values), *named])


def _fit_to_catalog(
    values: dict[str, Any], saved: Profile | None, into: Destination
) -> Iterator[str]:
    """A catalog belongs to its workspace, so this one may lack the file's models."""
    agent = values["default_agent"]
    if agent not in list(Agent):
        return
    current = Catalog(into.actor.workspace).current(agent)  # With those that this import added.
    usable = [None, *(entry.model_id for entry in current)]
    if saved and saved.default_agent == agent:
        usable += [saved.fixed_model, *saved.candidate_models]
    if unknown := [model for model in values["candidate_models"] if model not in usable]:
        values["candidate_models"] = [m for m in values["candidate_models"] if m in usable]
        yield from naming("Candidates that are not in the catalog", map(str, unknown))
    if values["fixed_model"] not in usable:
        values |= unmapped(values["fixed_model"])


def _save(
    into: Destination,
    values: dict[str, Any],
    attachments: Attachments,
    rules: Rules,
    teams: list[str] | None,
    is_default: bool,
) -> Outcome:
    values, existing = dict(values), into.profile(values["slug"])
    unusable = list(_fit_to_catalog(values, existing, into))
    if teams is not None:  # A file that names none leaves them as they are, as it does people.
        found = {name: find_team(into.actor.workspace, name) for name in teams}
        attachments = replace(attachments, chosen_teams={t.pk for t in found.values() if t})
        unusable += naming("Teams that are not here", (n for n in found if not found[n]))
    status, notes = save_profile(
        into,
        existing,
        values,
        attachments,
        note="Imported from an export",
        keep_model=was_configured(existing, values),
        becomes_default=is_default,
        rules=rules,
    )
    inherits = not values["autonomy_level"] and Kind.WORKSPACE not in into.arriving
    if inherits and status is Status.CREATED:
        autonomy = library.describe_autonomy(into.actor.workspace)
        notes.append(
            f"It takes this workspace's autonomy, {autonomy}. The files do not say what it had."
        )
    profile = get_profile(into.actor, slug=values["slug"])
    for project in into.actor.workspace.projects.filter(
        name__in=into.projects_awaiting[profile.slug]
    ):
        project_update(into.actor, project.name, profile=profile)
    promotion = _promote(into.actor, profile, is_default)
    if promotion and status is Status.UNCHANGED:
        status = Status.UPDATED
    return status, unusable + notes + promotion


def _save_built_in(actor: Actor, slug: str, is_default: bool) -> Outcome:
    profile = get_profile(actor, slug=slug)
    if not profile.built_in:
        raise Conflict(f"The file means the built-in “{slug}”, which this workspace has replaced.")
    notes = _promote(actor, profile, is_default)
    return (Status.UPDATED if notes else Status.UNCHANGED), notes


def _promote(actor: Actor, profile: Profile, is_default: bool) -> list[str]:
    if not is_default or profile.is_workspace_default:
        return []
    profile_promote(actor, profile)
    return ["Becomes the workspace default."]


def _schema_of(name: str) -> dict[str, Any]:
    """A setting's JSON schema. It checks only the type, as saving checks the rest."""
    if name in LONG_TEXTS:
        return TEXT
    if name == "fragments":
        return {"type": "object", "additionalProperties": TEXT}
    if name == "slug":
        return STRING | {"pattern": r"\S"}
    field = SETTINGS[name].field
    types = next(types for kind, types in JSON_TYPES.items() if isinstance(field, kind))
    return {"type": [*types, "null"] if field.null else types}


DOCUMENT = {
    "settings": folders.record_of({name: _schema_of(name) for name in SETTINGS}, "slug"),
    "avatar": FILE,
    "original": folders.record_of({"name": STRING, "file": STRING}),
    "foreign": {"type": "object", "additionalProperties": {"type": "object"}},
    "rules": {"type": "array", "items": {"type": "object"}, "maxItems": MOST_RULES},
    "teams": {"type": "array", "items": STRING, "maxItems": MOST_TEAMS},
    "default": BOOLEAN,
    "built_in": BOOLEAN,
}
FORMAT = folders.format_of(Kind.PROFILE, _read, DOCUMENT, "settings")
