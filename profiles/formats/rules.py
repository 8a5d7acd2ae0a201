"""Importing rules: those that come with a profile, and a file of them written by hand."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.yaml_lists import read_entries
from agentsettings.workspaces.access import Actor
from profiles.formats.notes import mentioning, naming
from profiles.formats.reading import (
    Destination,
    Draft,
    Format,
    Kind,
    Outcome,
    Source,
    Status,
    replaced,
)
from profiles.formats.sources import SourceFile
from profiles.models import Profile
from profiles.models.rules import Origin
from profiles.policy.rules.rule import TEAM_PREFIX
from profiles.rules import services

FILE_NAME = re.compile(r"(.*[._-])?rules\.ya?ml", re.IGNORECASE)


def draft_of(actor: Actor, values: Mapping[str, Any], *, fallback_name: str = "") -> Draft:
    needs = [(Kind.PROFILE, str(values["profile"]))] if values.get("profile") else []
    name = str(values.get("name") or fallback_name)
    return Draft(name, partial(_save, actor, values), refers_to=[*named_by([values]), *needs])


def named_by(rules: Iterable[Mapping[str, Any]]) -> Iterator[tuple[Kind, str]]:
    """The teams that they ask, and the projects that they hold in."""
    for rule in rules:
        if team := str(rule.get("approver")).partition(TEAM_PREFIX)[2]:
            yield Kind.TEAM, team
        if project := rule.get("project"):
            yield Kind.PROJECT, str(project).lower()


def set_own_rules(
    actor: Actor, profile: Profile, rules: Sequence[Mapping[str, Any]]
) -> tuple[bool, list[str]]:
    """Whether that changed any, and notes. Of its other rules, only an earlier import's go."""
    left = {rule.name: rule for rule in services.rules_of(actor.workspace).filter(profile=profile)}
    added, changed, elsewhere = [], [], []
    for given in rules:
        project = given.get("project")
        if project and not actor.workspace.projects.filter(name=str(project).lower()).exists():
            elsewhere.append(str(given.get("name")))
            continue
        wanted = services.rule_drafted(actor, {**given, "profile": profile.slug}).as_json()
        alike = (name for name, rule in left.items() if rule.as_json() == wanted | {"name": name})
        if (name := wanted["name"] if wanted["name"] in left else next(alike, None)) is None:
            added.append(name := services.free_name(actor.workspace, wanted["name"]))
            services.rule_create(actor, wanted | {"name": name}, origin=Origin.IMPORT)
        elif left.pop(name).as_json() != wanted | {"name": name}:
            changed.append(name)
            services.rule_update(actor, name, wanted, origin=Origin.IMPORT)
    removed = [name for name, rule in left.items() if rule.origin == Origin.IMPORT]
    for name in removed:
        services.rule_delete(actor, name)
    return bool(added or changed or removed), [
        *mentioning("Adds rules to the profile", added),
        *mentioning("Replaces these rules", changed),
        *mentioning("Removes the rules of an earlier import", removed),
        *naming("Rules for projects that are not here", elsewhere),
    ]


def _recognises(file: SourceFile) -> bool:
    """Other programs have a rules.yaml too. In UTF-16, every second byte is a NUL."""
    is_named = FILE_NAME.fullmatch(file.location.name)
    return bool(is_named) and b"effect" in file.content.replace(b"\0", b"")


def _read(source: Source, into: Destination) -> Iterator[Draft]:
    try:
        entries = read_entries(source.file.content)
    except ValueError as error:
        raise ValidationError(str(error)) from None
    for line, values in entries:
        yield draft_of(into.actor, values, fallback_name=f"line {line}")


def _save(actor: Actor, values: Mapping[str, Any]) -> Outcome:
    """A field that the file omits takes its default."""
    wanted = services.rule_drafted(actor, values).as_json()
    existing = services.rules_of(actor.workspace).filter(name=wanted["name"]).first()
    if existing is None:
        services.rule_create(actor, wanted)
        return Status.CREATED, []
    services.rule_update(actor, existing.name, wanted)
    return replaced(field for field, was in existing.as_json().items() if was != wanted[field])


FORMAT = Format(Kind.RULE, _recognises, _read)
