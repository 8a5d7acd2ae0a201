"""Importing Claude Code's `settings.json`, whose `permissions` become rules.

A checkout's file speaks for that checkout, so its rules go to the project of that name. With no
such project they only watch, since one repository must not stop everyone. An `allow` lifts a
question that the workspace chose to ask, so it arrives switched off.
"""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.checkouts import CLIENT_FOLDER
from agentsettings.common.errors import Conflict
from agentsettings.common.masks import mask
from agentsettings.common.text import derive_slug, one_line
from agentsettings.workspaces.access import Actor
from profiles.formats.claude.permission_rules import Home, Translation
from profiles.formats.mcp.files import parse
from profiles.formats.notes import Cosmetic, mentioning, naming
from profiles.formats.reading import (
    Destination,
    Draft,
    Format,
    Kind,
    Outcome,
    Skipped,
    Source,
    Status,
    Unread,
)
from profiles.formats.sources import SourceFile
from profiles.models.rules import Origin
from profiles.rules import services

FILE_NAME = re.compile(r"(.+[.-])?settings(\.\w+)*\.json", re.IGNORECASE)
LOADED_NAME = re.compile(r"(managed-)?settings(\.local)?\.json")
EFFECTS = ("deny", "ask", "allow")
NOT_RULES = {
    "hooks": "Its hooks are not imported, so what they block is not blocked here.",
    "env": "Its env is not imported.",
    "sandbox": "Its sandbox is not imported. Rules on paths and hosts set up the sandbox here.",
    "defaultMode": "Its defaultMode is not imported. The autonomy level decides that here.",
    "additionalDirectories": "Its additionalDirectories are not imported, so none is opened.",
}
LOOKS = {"$schema", "statusLine", "theme", "spinnerTipsEnabled", "companyAnnouncements"}
MOST_ENTRIES, MOST_NAMED = 2_000, 12


def recognises(file: SourceFile) -> bool:
    folder = file.location.parent.name
    is_named = FILE_NAME.fullmatch(file.location.name) or (
        folder == "managed-settings.d" and file.suffix == ".json"
    )
    is_another_clients = folder != ".claude" and CLIENT_FOLDER.fullmatch(folder)
    has_settings = re.search(rb'"(permissions|hooks)"', file.content.replace(b"\0", b""))
    return bool(is_named and has_settings and not is_another_clients)


def read(source: Source, into: Destination) -> Iterator[Draft | Unread]:
    document = parse(source.file)
    permissions = document.get("permissions", {}) if isinstance(document, dict) else None
    if not isinstance(permissions, dict):
        raise Skipped("It is not one of Claude Code's settings files.")
    home = _home_of(source.file.place, into.actor)
    notes = list(_other_settings(document, permissions))
    lists = {effect: _entries(permissions, effect) for effect in EFFECTS}
    effects = [e for e in EFFECTS if lists[e] or _earlier(into.actor, f"{home.stem}-{e}")]
    if not effects:
        raise Skipped("It has no permissions to make rules of.", *notes)

    for effect in effects:
        translation, name = Translation(effect, home, into.servers), f"{home.stem}-{effect}"
        for entry in lists[effect]:
            translation.take(entry)
        rules = list(translation.rules())
        notes += _notes(translation, lists[effect], has_rules=bool(rules))
        if rules or _earlier(into.actor, name):
            needs = [(Kind.PROJECT, home.project)] if home.project else []
            yield Draft(name, partial(_save, into.actor, name, rules), notes, needs)
            notes = []
        elif effect == "allow":
            yield Unread(Kind.RULE, name, Skipped(*reversed(notes)))
        if translation.unsaid and effect != "allow":
            problem = f"No rule can say {_some(translation.unsaid)}. Write a rule by hand."
            yield Unread(Kind.RULE, name, ValidationError(problem))


def _home_of(place: PurePosixPath, actor: Actor) -> Home:
    stem = derive_slug(re.sub(r"\.claude|settings|\.json$", " ", str(place)), fallback="claude")
    folders = place.parts[1:-1]
    if len(stem) > 32 or folders not in {(), (".claude",)}:
        stem = f"{stem[:23]}-{zlib.crc32(str(place).encode()):08x}"
    is_named_so = bool(LOADED_NAME.fullmatch(place.name)) or len(place.parts) == 1
    is_drop_in = place.parent.name == "managed-settings.d"
    if is_drop_in or "managed-settings" in place.name:
        is_loaded = len(folders) <= 1 if is_drop_in else is_named_so and not folders
        return Home(stem, is_loaded=is_loaded, is_managed=True)
    checkout = place.parts[0].lower() if len(place.parts) > 1 else None
    projects = list(actor.workspace.projects.values_list("name", "repository"))
    named = [name for name, _ in projects if name == checkout] or [
        name
        for name, repository in projects
        if re.split(r"[/:]", repository.lower().rstrip("/"))[-1].removesuffix(".git") == checkout
    ]
    folder = "/".join(folders[:-1]) if folders[-1:] == (".claude",) else ""
    project = named[0] if len(named) == 1 else None
    return Home(stem, project, folder, is_loaded=is_named_so and folders in {(), (".claude",)})


def _entries(permissions: dict[str, Any], effect: str) -> list[str]:
    entries = permissions.get(effect) or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValidationError(f"permissions.{effect} must be a list of texts.")
    if len(entries) > MOST_ENTRIES:
        raise ValidationError(f"permissions.{effect} has more than {MOST_ENTRIES:,} entries.")
    return [one_line(entry) for entry in entries if entry.strip()]


def _other_settings(document: dict[str, Any], permissions: dict[str, Any]) -> Iterator[str]:
    rest = {key: value for key, value in (document | permissions).items() if value not in ([], {})}
    if rest.get("defaultMode") == "default":
        del rest["defaultMode"]
    yield from (note for key, note in NOT_RULES.items() if key in rest)
    said = {"permissions", "mcpServers", *EFFECTS, *NOT_RULES, *LOOKS}
    yield from naming("Other settings are not imported", (key for key in rest if key not in said))


def _notes(translation: Translation, entries: list[str], *, has_rules: bool) -> Iterator[str]:
    home, allows = translation.home, translation.effect == "allow"
    if has_rules:
        yield from _where_it_holds(home, translation.effect)
    if broader := [entry for entry in translation.broader if not _also_starred(entry, entries)]:
        yield f"A rule covers more than these entries do: {_some(broader)}."
    if allows and translation.unsaid:
        yield f"Left out, since a rule would allow more: {_some(translation.unsaid)}."


def _where_it_holds(home: Home, effect: str) -> Iterator[str]:
    where = f"only in the project “{home.project}”" if home.project else "in every project"
    if effect == "allow":
        yield Cosmetic(f"It is off, since it spares people a question. Enforced, it holds {where}.")
    elif home.mode(effect) == "enforce":
        yield Cosmetic(f"It is enforced {where}.")
    elif home.is_loaded:
        yield f"It stops nothing yet, and only watches {where}."
    else:
        yield f"It stops nothing, and only watches {where}: Claude Code would not load that path."
    if not home.project and not home.is_managed:
        yield (
            "No project matches its checkout's folder. Add that project and import again, "
            "or choose one under Rules."
        )


def _also_starred(entry: str, entries: list[str]) -> bool:
    return any(f"{entry[:-1]}{star})" in entries for star in (" *", ":*", "*"))


def _some(entries: list[str]) -> str:
    """Claude Code saves each command that a person allowed, with any token that was in it."""
    named = ", ".join(mask(entry)[:80] for entry in entries[:MOST_NAMED])
    return named + (f" and {len(entries) - MOST_NAMED} more" if entries[MOST_NAMED:] else "")


def _earlier(actor: Actor, name: str) -> dict[str, Any]:
    """The rules that an import made of this list, by name."""
    ours = rf"{re.escape(name)}-(tools|(shell|read|edit|web|other)-[a-z]+)(-\d+)?"
    alike = services.rules_of(actor.workspace).filter(name__startswith=name)
    return {rule.name: rule for rule in alike if re.fullmatch(ours, rule.name)}


def _save(actor: Actor, name: str, rules: list[dict[str, Any]]) -> Outcome:
    """A rule that someone has changed is theirs. An import neither undoes nor extends it."""
    earlier = _earlier(actor, name)
    status, added, changed = Status.UPDATED if earlier else Status.CREATED, [], []
    for rule in rules:
        wanted = services.rule_drafted(actor, rule).as_json()
        if (existing := earlier.pop(wanted["name"], None)) is None:
            added.append(services.rule_create(actor, wanted, origin=Origin.IMPORT).name)
        elif existing.origin != Origin.IMPORT:
            if any(existing.as_json()[key] != wanted[key] for key in ("tools", "when")):
                raise _changed_here(existing.name)
        elif existing.as_json() != wanted:
            changed.append(existing.name)
            services.rule_update(actor, existing.name, wanted, origin=Origin.IMPORT)
    for existing in earlier.values():
        if existing.origin != Origin.IMPORT:
            raise _changed_here(existing.name)
        services.rule_delete(actor, existing.name)
    return status if added or changed or earlier else Status.UNCHANGED, [
        *mentioning("Adds the rules", added),
        *mentioning("Replaces the rules", changed),
        *mentioning("Removes the rules", earlier),
    ]


def _changed_here(name: str) -> Conflict:
    return Conflict(
        f"The file differs from the rule “{name}”, which someone has changed here. "
        "Edit that rule, or delete it and import again."
    )


FORMAT = Format(Kind.RULE, recognises, read, shares=True)
